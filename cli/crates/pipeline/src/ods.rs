//! The extracted rows as they left the source: a `dt=DAY` folder for each day, whole or absent.
//!
//! Hidden files in a day say how it was read, which keys a key scan found gone, and what `verify
//! --fix` added, so that merging the day again gives the same load.

use arrow_schema::SchemaRef;
use lalian_core::engine::table::{Column, Header, schema_of};
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Result, error, refuse};
use lalian_io::formats::{Format, Input, InputFile, InputOptions, Opener};
use lalian_io::output::staging::{Staging, recover};
use lalian_io::output::text::{DelimiterConflict, TextOutput};
use lalian_io::output::{FileFormat, FileWriter, ParquetOutput};
use lalian_io::store::{Location, if_found};
use lalian_table::sql::ddl::StorageFormat;
use serde::{Deserialize, Serialize};

const MANIFEST: &str = "_lalian_day.json";
pub const DELETES: &str = "_lalian_deletes";
pub const FIX_ROWS: &str = "_lalian_rows";
const FIX: &str = "_lalian_fix_";
const EARLIER: &str = "_lalian_earlier_";
/// A layer's number is a `u8`, and each new extraction adds one.
const MOST_LAYERS: usize = 200;

/// How a day was read.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Manifest {
    /// The rows are the whole table.
    pub snapshot: bool,
    /// The day was not over.
    pub partial: bool,
    /// Rows that had changed again since the day, and so carry later values.
    pub later_rows: u64,
    pub zero_dates: u64,
    pub stored: StorageFormat,
    pub columns: Vec<Column>,
}

#[derive(Clone)]
pub struct Ods {
    pub root: Location,
    /// The format of new days.
    pub stored: StorageFormat,
}

pub struct OdsDay {
    folder: Location,
    /// A day that another tool wrote has none.
    pub manifest: Option<Manifest>,
}

pub fn folder_name(day: Day) -> String {
    format!("dt={day}")
}

/// A file for lalian's own use, whatever the format of the days.
pub fn create_own_file(location: &Location, schema: &SchemaRef) -> Result<FileWriter> {
    FileFormat::Parquet(ParquetOutput::default()).create(location, schema)
}

fn open_own_file(location: Location) -> Result<Input> {
    let options = InputOptions {
        format: Some(Format::Parquet),
        ..InputOptions::default()
    };
    Opener {
        options: &options,
        key: &[],
        partition_column: None,
    }
    .open_file(&InputFile::at(location))
}

impl Ods {
    pub fn new(root: Location, stored: StorageFormat) -> Self {
        Self { root, stored }
    }

    fn folder(&self, day: Day) -> Location {
        self.root.join(&folder_name(day))
    }

    pub fn days(&self) -> Result<Vec<Day>> {
        let day_of = |name: &str| {
            name.strip_prefix("dt=")?
                .parse()
                .ok()
                .filter(|&day| folder_name(day) == name)
        };
        Ok(self
            .root
            .list()?
            .iter()
            .filter_map(|entry| day_of(&entry.name))
            .collect())
    }

    /// Puts back a day whose replacement was interrupted.
    pub fn recover(&self, day: Day) -> Result<()> {
        recover(&self.folder(day))
    }

    pub fn day(&self, day: Day) -> Result<Option<OdsDay>> {
        let folder = self.folder(day);
        let entries = folder.list()?;
        if entries.is_empty() {
            return Ok(None);
        }
        if entries.iter().all(|entry| entry.name != "_SUCCESS") {
            refuse!(
                Input,
                "{folder} has no _SUCCESS, so it may not be whole",
                hints = ["add that file if it is, or pass {re_extract} to replace the day"],
                folder,
                re_extract = Control::ReExtract
            );
        }
        let parse = |bytes: bytes::Bytes| {
            serde_json::from_slice(&bytes).map_err(|why| {
                error!(
                    Damaged,
                    "{folder}/{manifest} is damaged ({why})",
                    hints = ["pass {re_extract}"],
                    folder,
                    manifest = MANIFEST,
                    why,
                    re_extract = Control::ReExtract
                )
            })
        };
        Ok(Some(OdsDay {
            manifest: if_found(folder.join(MANIFEST).read())?
                .map(parse)
                .transpose()?,
            folder,
        }))
    }

    pub fn begin(&self, day: Day) -> Result<Staging> {
        Staging::beside(&self.folder(day))
    }

    /// The `number`th file of a staged day.
    pub fn create_file(
        &self,
        staging: &Staging,
        number: usize,
        schema: &SchemaRef,
    ) -> Result<FileWriter> {
        let (format, suffix) = match self.stored {
            StorageFormat::Text { delimiter, escape } => (
                FileFormat::Text(TextOutput::hive(
                    delimiter,
                    escape.map_or(DelimiterConflict::Refuse, DelimiterConflict::Escape),
                )),
                "",
            ),
            _ => (FileFormat::Parquet(ParquetOutput::default()), ".parquet"),
        };
        format.create(&staging.file(&format!("part-{number:05}{suffix}"))?, schema)
    }

    pub fn publish(&self, day: Day, staging: Staging, manifest: Manifest) -> Result<OdsDay> {
        staging
            .file(MANIFEST)?
            .write(&serde_json::to_vec(&manifest).map_err(|why| error!(Internal, "{why}", why))?)?;
        staging.replace_folder()?;
        Ok(OdsDay {
            folder: self.folder(day),
            manifest: Some(manifest),
        })
    }

    /// Stages what the stored day knows and MySQL can no longer tell, its deletes and fixes, below
    /// the new rows. A new key scan knows better than any earlier delete.
    pub fn carry_over(&self, day: Day, staging: &Staging, was_scanned: bool) -> Result<()> {
        for (number, layer) in layers(&self.folder(day))?
            .iter()
            .rev()
            .take(MOST_LAYERS)
            .rev()
            .enumerate()
        {
            for file in [FIX_ROWS]
                .into_iter()
                .chain((!was_scanned).then_some(DELETES))
            {
                let Some(source) = if_found(layer.join(file).open())? else {
                    continue;
                };
                staging
                    .file(&format!("{EARLIER}{number:04}/{file}"))?
                    .write_from(&source)?;
            }
        }
        Ok(())
    }

    /// Hides the day first, so that no half of it is ever taken for the whole.
    pub fn remove(&self, day: Day) -> Result<()> {
        let expired = self.root.join("_lalian-expired");
        expired
            .remove_folder()
            .and_then(|()| self.folder(day).rename(&expired))
            .and_then(|()| expired.remove_folder())
    }
}

impl OdsDay {
    /// The day's load.
    pub fn open(&self, key: &[String]) -> Result<Input> {
        let mut options = InputOptions::default();
        if let Some(Manifest {
            stored: StorageFormat::Text { delimiter, escape },
            columns,
            ..
        }) = &self.manifest
        {
            options.format = Some(Format::Hive);
            options.delimiter = Some(delimiter.to_string());
            options.escaped_by = escape.map(String::from);
            options.columns = columns.iter().map(|column| column.name.clone()).collect();
        }
        let mut input = Opener {
            options: &options,
            key,
            partition_column: None,
        }
        .open_location(&self.folder)?;
        if let Some(manifest) = self
            .manifest
            .as_ref()
            .filter(|_| !options.columns.is_empty())
        {
            input.headers = vec![Header::of_arrow(
                &self.folder.to_string(),
                &schema_of(&manifest.columns),
            )?];
        }
        let layers = layers(&self.folder)?;
        let mut load = Input::default();
        for (layer, folder) in (0..=u8::MAX).zip(&layers) {
            if folder.name() == self.folder.name() {
                // First, so that a new table has its columns in the order of the day's own files.
                let above =
                    std::mem::replace(&mut load, std::mem::take(&mut input).in_layer(layer, false));
                load.absorb(above);
            }
            load.absorb(open_layer(folder, layer)?);
        }
        Ok(load)
    }

    pub fn next_fix(&self) -> Result<Location> {
        match layers(&self.folder)?.len() {
            MOST_LAYERS.. => refuse!(
                Limit,
                "{folder} has {most_layers} fixes already",
                hints = ["run the next day first"],
                folder = self.folder,
                most_layers = MOST_LAYERS
            ),
            number => Ok(self.folder.join(&format!("{FIX}{number:04}"))),
        }
    }
}

/// The folders that have a say in a day's load, from the lowest: what earlier extractions left, the
/// day, its fixes.
fn layers(day: &Location) -> Result<Vec<Location>> {
    let entries = day.list()?;
    let named = |prefix: &'static str| {
        entries
            .iter()
            .filter(move |entry| entry.name.starts_with(prefix))
            .map(|entry| day.join(&entry.name))
    };
    Ok(named(EARLIER)
        .chain([day.clone()])
        .chain(named(FIX))
        .collect())
}

/// The fixed rows and the deletes in a folder.
pub fn open_layer(folder: &Location, layer: u8) -> Result<Input> {
    let mut input = Input::default();
    for (file, deletes) in [(FIX_ROWS, false), (DELETES, true)] {
        input.absorb(
            if_found(open_own_file(folder.join(file)))?
                .unwrap_or_default()
                .in_layer(layer, deletes),
        );
    }
    Ok(input)
}
