//! One day in ODS. Hidden files say how it was read and what was learnt of it since, so that
//! merging it again gives the same load.
//!
//! A day is a stack of layers, in which a higher one wins for its keys. From the lowest:
//!
//! ```text
//! _lalian_earlier_N/    fixes and deletes that were carried over from an earlier extraction
//! (the day's folder)    the extracted rows, and the deletes that the binlog had
//! _lalian_settled/      a key scan's deletes, or the rows that the table knew better than a backfill
//! _lalian_fix_N/        what a verification found
//! ```

use std::collections::{BTreeMap, BTreeSet};

use arrow_schema::SchemaRef;
use lalian_core::engine::column::Mask;
use lalian_core::engine::merge::Layer;
use lalian_core::engine::table::{Approximation, Column, Header, schema_of};
use lalian_core::engine::terms::Control;
use lalian_core::{Result, error, refuse};
use lalian_io::formats::{Format, Input, InputFile, InputOptions, Opener};
use lalian_io::output::staging::Staging;
use lalian_io::output::{FileFormat, FileWriter, ParquetOutput};
use lalian_io::store::{Location, if_found};
use lalian_source::Bookmark;
use lalian_table::sql::ddl::StorageFormat;
use serde::{Deserialize, Serialize};

use super::EXPIRED;

pub const MANIFEST: &str = "_lalian_day.json";
/// An empty file that marks the day as approximate.
pub const UNVERIFIED: &str = "_lalian_unverified";
/// A folder with all the keys that a scan saw, until the day is merged.
pub const KEYS: &str = "_lalian_keys";
pub const DELETES: &str = "_lalian_deletes";
/// The deletes of keys that came back on the same day, where every commit is kept.
pub const PASSING_DELETES: &str = "_lalian_passing_deletes";
pub const FIX_ROWS: &str = "_lalian_rows";
const EARLIER: &str = "_lalian_earlier_";
const SETTLED: &str = "_lalian_settled";
const FIX: &str = "_lalian_fix_";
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
    /// Days of format 1 lack this and the next.
    pub read_at: Option<String>,
    #[serde(default)]
    pub approximate: BTreeSet<Approximation>,
    /// By folded name, the masks that the day's values have been through.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub masks: BTreeMap<String, Mask>,
    /// Of a day that came from the binlog: its bookmark.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub binlog: Option<serde_json::Value>,
}

impl Manifest {
    /// One that cannot be understood costs a whole read of the table, and no day.
    pub(crate) fn bookmark(&self) -> Option<Bookmark> {
        Bookmark::deserialize(self.binlog.as_ref()?).ok()
    }

    pub(super) fn encode(&self) -> Result<Vec<u8>> {
        serde_json::to_vec(self).map_err(|why| error!(Internal, "{why}", why))
    }

    /// How to read the day's own files.
    pub(super) fn input_options(&self) -> InputOptions {
        let StorageFormat::Text { delimiter, escape } = self.stored else {
            return InputOptions::default();
        };
        InputOptions {
            format: Some(Format::Hive),
            delimiter: Some(delimiter.to_string()),
            escaped_by: escape.map(String::from),
            columns: self
                .columns
                .iter()
                .map(|column| column.name.clone())
                .collect(),
            ..InputOptions::default()
        }
    }
}

pub struct OdsDay {
    pub(super) folder: Location,
    /// A day that another tool wrote has none.
    pub manifest: Option<Manifest>,
}

/// A file for lalian's own use, whatever the format of the days.
pub fn create_own_file(location: &Location, schema: &SchemaRef) -> Result<FileWriter> {
    FileFormat::Parquet(ParquetOutput::default()).create(location, schema)
}

fn open_own_file(location: Location) -> Result<Input> {
    open_file(location, &InputOptions::default())
}

/// Parquet, whatever its name, unless the options give another format.
pub(super) fn open_file(location: Location, options: &InputOptions) -> Result<Input> {
    let options = InputOptions {
        format: options.format.or(Some(Format::Parquet)),
        ..options.clone()
    };
    Opener {
        options: &options,
        key: &[],
        partition_column: None,
    }
    .open_file(&InputFile::at(location))
}

impl OdsDay {
    pub fn at(folder: Location) -> Result<Option<Self>> {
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
        let manifest = if_found(folder.join(MANIFEST).read())?
            .map(parse)
            .transpose()?;
        Ok(Some(Self { folder, manifest }))
    }

    pub fn approximations(&self) -> Result<BTreeSet<Approximation>> {
        let Some(manifest) = &self.manifest else {
            return Ok(BTreeSet::new());
        };
        let mut reasons = manifest.approximate.clone();
        if manifest.later_rows > 0 {
            reasons.insert(Approximation::ChangedAgain);
        }
        if self.folder.join(UNVERIFIED).exists()? {
            reasons.insert(Approximation::Unverified);
        }
        Ok(reasons)
    }

    /// The day's load. A dry run keeps the settled layer elsewhere.
    pub fn open(&self, key: &[String], settled_elsewhere: Option<&Location>) -> Result<Input> {
        let mut layers = layers(&self.folder)?;
        let own = layers
            .iter()
            .position(|layer| layer.name() == self.folder.name())
            .unwrap_or_default();
        if let Some(settled) = settled_elsewhere {
            layers.insert(own + 1, settled.clone());
        }
        // First, so that a new table has its columns in the order of the day's own files.
        let mut load = self.open_rows(key)?.in_layer(Layer {
            number: own as u8,
            ..Layer::default()
        });
        for (number, layer) in (0..=u8::MAX).zip(&layers) {
            let is_fix = [EARLIER, FIX]
                .iter()
                .any(|kind| layer.name().starts_with(kind));
            load.absorb(open_layer(layer, number, is_fix)?);
        }
        Ok(load)
    }

    /// The rows that were extracted.
    pub fn open_rows(&self, key: &[String]) -> Result<Input> {
        let options = self
            .manifest
            .as_ref()
            .map(Manifest::input_options)
            .unwrap_or_default();
        let mut input = Opener {
            options: &options,
            key,
            partition_column: None,
        }
        .open_location(&self.folder)?;
        if let Some(Manifest {
            stored: StorageFormat::Text { .. },
            columns,
            ..
        }) = &self.manifest
        {
            input.headers = vec![Header::of_arrow(
                &self.folder.to_string(),
                &schema_of(columns),
            )?];
        }
        Ok(input)
    }

    /// Whether what its settled layer should say has yet to be found, or may have changed with the
    /// key.
    pub fn is_unsettled(&self) -> Result<bool> {
        Ok(self.folder.join(KEYS).exists()? || !self.settled_layer().exists()?)
    }

    pub fn scanned_keys(&self) -> Result<Option<Input>> {
        let folder = self.folder.join(KEYS);
        let mut keys = None;
        for entry in folder.list()? {
            keys.get_or_insert_with(Input::default)
                .absorb(open_own_file(folder.join(&entry.name))?);
        }
        Ok(keys)
    }

    /// Once the day is merged, its settled layer says all that they did. They go all at once: a
    /// part of them would say that the other keys were deleted.
    pub fn forget_keys(&self) -> Result<()> {
        let keys = self.folder.join(KEYS);
        if !keys.exists()? {
            return Ok(());
        }
        keys.discard_folder(&self.folder.parent().join(EXPIRED))
    }

    pub fn settled_layer(&self) -> Location {
        self.folder.join(SETTLED)
    }

    /// Whether it is a delta that was polled with no key scan, and not verified.
    pub fn is_blind_to_deletes(&self) -> Result<bool> {
        if !matches!(
            self.manifest,
            Some(Manifest {
                snapshot: false,
                binlog: None,
                ..
            })
        ) {
            return Ok(false);
        }
        for layer in layers(&self.folder)? {
            if layer.join(DELETES).exists()? {
                return Ok(false);
            }
        }
        Ok(!self.folder.join(KEYS).exists()?)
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

/// From the lowest.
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
        .chain(named(SETTLED))
        .chain(named(FIX))
        .collect())
}

/// The fixed rows and the deletes in a folder.
pub fn open_layer(folder: &Location, number: u8, is_fix: bool) -> Result<Input> {
    let mut input = Input::default();
    for (file, deletes) in [(FIX_ROWS, false), (DELETES, true), (PASSING_DELETES, true)] {
        let layer = Layer {
            number,
            is_fix,
            deletes,
        };
        input.absorb(
            if_found(open_own_file(folder.join(file)))?
                .unwrap_or_default()
                .in_layer(layer),
        );
    }
    Ok(input)
}

/// Stages a day's deletes and fixes below the rows that replace it. A new key scan knows better
/// than any earlier delete.
pub fn carry_over(day: &Location, staging: &Staging, was_scanned: bool) -> Result<()> {
    let files: &[&str] = if was_scanned {
        &[FIX_ROWS]
    } else {
        &[FIX_ROWS, DELETES]
    };
    let layers = layers(day)?;
    for (number, layer) in layers[layers.len().saturating_sub(MOST_LAYERS)..]
        .iter()
        .enumerate()
    {
        for file in files {
            if let Some(source) = if_found(layer.join(file).open())? {
                staging
                    .file(&format!("{EARLIER}{number:04}/{file}"))?
                    .write_from(&source)?;
            }
        }
    }
    Ok(())
}
