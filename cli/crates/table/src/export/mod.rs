//! A copy of a table in another format, published whole or not at all.

mod files;

use std::collections::BTreeSet;

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use lalian_core::engine::column::ColumnType;
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::table::{Column, Layout, TableSpec};
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Result, error, refuse};
use lalian_io::context::Context;
use lalian_io::formats::parquet::{as_strings, stored_columns, with_stored_times};
use lalian_io::output::staging::{Staging, refuse_to_replace_tables};
use lalian_io::output::text::{Codec, DelimiterConflict, TextOutput};
use lalian_io::output::{FileFormat, OrcCodec, ParquetOutput};
use lalian_io::settings::parse_character;
use lalian_io::store::{Location, if_found};
use lalian_io::zone::Zone;
use serde::{Deserialize, Serialize};

use self::files::{ExportFiles, PARTITION, partition_folder};
use crate::Table;
use crate::sql::ddl::{Comments, External, StorageFormat};

const DESCRIPTION: &str = "_lalian_export.json";

lalian_core::choice! {
    #[derive(Default)]
    pub enum ExportFormat {
        #[default]
        Text = "text",
        Orc = "orc",
        Parquet = "parquet",
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Export {
    pub path: String,
    pub format: ExportFormat,
    pub partition_by_end: bool,
    pub delimiter: Option<String>,
    pub escaped_by: Option<String>,
    pub replace_delimiters: Option<String>,
    pub compress: Option<Codec>,
    pub decimals_as_strings: bool,
    /// The zone of the engines that read Parquet's times.
    pub time_zone: Option<Zone>,
    /// Replace the folder even if it holds other files than an earlier export.
    pub overwrite: bool,
}

/// What an export's folder says of itself, so that `lalian sql` can describe it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Description {
    #[serde(
        rename = "layout",
        deserialize_with = "crate::commit::format1::spec_of_any_format"
    )]
    pub spec: TableSpec,
    pub last_day: Option<Day>,
    columns: Vec<Column>,
    stored: StorageFormat,
    /// Each partition's value and folder, if there are partitions.
    pub partitions: Option<Vec<(String, String)>>,
    /// The files of rows, by their paths in the folder. Format 1 did not list them.
    files: Option<BTreeSet<String>>,
}

impl Description {
    pub fn read(folder: &Location) -> Result<Option<Self>> {
        let location = folder.join(DESCRIPTION);
        let parse = |bytes: bytes::Bytes| {
            let damaged = |why| {
                error!(
                    Damaged,
                    "{location} is damaged",
                    hints = ["export again with {overwrite}"],
                    location,
                    overwrite = Control::Overwrite
                )
                .caused_by(why)
            };
            let description: Self = serde_json::from_slice(&bytes)
                .map_err(|why| damaged(error!(Damaged, "{why}", why)))?;
            description.spec.check().map_err(damaged)?;
            Ok(description)
        };
        if_found(location.read())?.map(parse).transpose()
    }

    fn has_written(&self, path: &str) -> bool {
        let name = path.rsplit('/').next().unwrap_or(path);
        match &self.files {
            _ if [DESCRIPTION, "_SUCCESS"].contains(&path) => true,
            Some(files) => files.contains(path),
            None => name
                .strip_prefix("part-")
                .is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit())),
        }
    }

    pub fn external(&self, name: &str, folder: &Location) -> Result<External> {
        let partitioned_by = self.partitions.as_ref().map(|_| PARTITION.to_owned());
        Ok(External {
            name: name.to_owned(),
            columns: self.columns.clone(),
            comments: Comments::default(),
            address: folder.address()?,
            stored: self.stored,
            partitioned_by,
            layout: Layout::Folder,
        })
    }
}

#[derive(Debug, Clone, Default, Serialize)]
pub struct Exported {
    pub rows: usize,
    pub files: usize,
}

impl Export {
    fn file_format(&self) -> Result<(FileFormat, StorageFormat, &'static str)> {
        let is_for_text = self.delimiter.is_some()
            || self.escaped_by.is_some()
            || self.replace_delimiters.is_some()
            || self.compress.is_some();
        Ok(match self.format {
            ExportFormat::Orc | ExportFormat::Parquet if is_for_text => {
                refuse!(
                    Options,
                    "{delimiter}, {escaped_by}, {replace_delimiters} and {compress} are for \
                     {format} text",
                    delimiter = Control::ExportDelimiter,
                    escaped_by = Control::ExportEscapedBy,
                    replace_delimiters = Control::ReplaceDelimiters,
                    compress = Control::Compress,
                    format = Control::ExportFormat
                )
            }
            ExportFormat::Orc => (FileFormat::Orc(OrcCodec::Zlib), StorageFormat::Orc, ".orc"),
            ExportFormat::Parquet => (
                FileFormat::Parquet(ParquetOutput {
                    int96: true,
                    zone: self.time_zone,
                    ..ParquetOutput::default()
                }),
                StorageFormat::HiveParquet,
                ".parquet",
            ),
            ExportFormat::Text => {
                let delimiter = parse_character(
                    Control::ExportDelimiter,
                    self.delimiter.as_deref().unwrap_or("\t"),
                )?;
                let conflict = DelimiterConflict::from_flags(
                    self.escaped_by.as_deref(),
                    self.replace_delimiters.as_deref(),
                )?
                .unwrap_or(DelimiterConflict::Refuse);
                let escape = if let DelimiterConflict::Escape(escape) = conflict {
                    Some(escape)
                } else {
                    None
                };
                let text = TextOutput {
                    codec: self.compress,
                    ..TextOutput::hive(delimiter, conflict)
                };
                (
                    FileFormat::Text(text.clone()),
                    StorageFormat::Text { delimiter, escape },
                    text.suffix(),
                )
            }
        })
    }

    /// Removes the files that earlier exports wrote, and no others. Returns whether there were any.
    pub fn withdraw(destination: &Location) -> Result<bool> {
        // This sweeps what a killed export left.
        drop(Staging::beside(destination)?);
        let Some(earlier) = Description::read(destination)? else {
            return Ok(false);
        };
        for path in destination.files_under()? {
            if path != DESCRIPTION && earlier.has_written(&path) {
                destination.join(&path).remove()?;
            }
        }
        destination.join(DESCRIPTION).remove().map(|()| true)
    }

    fn refuse_to_destroy(&self, table: &Table, destination: &Location) -> Result<()> {
        let ours = table.location();
        if destination.holds(ours)? || ours.holds(destination)? {
            refuse!(
                Options,
                "{destination} is a table, lies in one or holds one",
                hints = ["export to a folder of its own"],
                destination
            );
        }
        refuse_to_replace_tables(destination)?;
        if self.overwrite {
            return Ok(());
        }
        let earlier = Description::read(destination)?;
        let is_own = |path: &str| {
            earlier
                .as_ref()
                .is_some_and(|earlier| earlier.has_written(path))
        };
        if let Some(path) = destination.files_under()?.iter().find(|path| !is_own(path)) {
            refuse!(
                Options,
                "{destination} holds {path}, which is of no earlier export",
                hints = [
                    "move it away",
                    "name another folder",
                    "pass {overwrite} to replace all that the folder holds"
                ],
                destination,
                path,
                overwrite = Control::Overwrite
            );
        }
        Ok(())
    }

    pub fn run(
        &self,
        table: &Table,
        destination: &Location,
        context: &Context,
        dry_run: bool,
    ) -> Result<Exported> {
        let (format, stored, suffix) = self.file_format()?;
        let scan = table.scan(DayFilter::All, None)?;
        self.refuse_to_destroy(table, destination)?;
        let spec = scan.spec.clone();
        let last_day = scan.last_day;
        let as_string =
            |ty: &DataType| self.decimals_as_strings && matches!(ty, DataType::Decimal128(..));
        let shape = |versions: &RecordBatch| {
            as_strings(
                &with_stored_times(&spec.show(versions)?, spec.timestamps)?,
                as_string,
            )
        };

        format.check(shape(&RecordBatch::new_empty(spec.version_order().schema))?.schema_ref())?;
        let types = stored_columns(&spec).into_iter().map(|column| column.ty);
        if let Some(doubt) = format.doubt_of_zone(types) {
            context.notice(&format!("warning: {}", doubt.worded(context.terms)));
        }
        if dry_run {
            return Ok(Exported {
                rows: scan
                    .versions
                    .map(|rows| Ok(rows.num_rows()))
                    .sum::<Result<_>>()?,
                files: 0,
            });
        }

        let staging = Staging::beside(destination)?;
        let partition_by_end = self.partition_by_end;
        context.stage("exporting", "rows", None);
        let written = ExportFiles {
            staging: &staging,
            format: &format,
            suffix,
            partition_by_end,
            shape: &shape,
            context,
        }
        .write(scan)?;
        let exported = Exported {
            rows: written.iter().map(|file| file.rows).sum(),
            files: written.len(),
        };
        let values = written.iter().filter_map(|file| file.partition.as_ref());
        let mut partitions =
            Vec::from_iter(values.map(|value| (value.clone(), partition_folder(value))));
        partitions.dedup();

        let retype = |column: Column| {
            if as_string(&column.ty.arrow()) {
                Column {
                    ty: ColumnType::String,
                    ..column
                }
            } else {
                column
            }
        };
        let columns = stored_columns(&spec).into_iter().map(retype).collect();
        let description = Description {
            spec,
            last_day,
            columns,
            stored,
            partitions: partition_by_end.then_some(partitions),
            files: Some(staging.names().into_iter().collect()),
        };
        staging.file(DESCRIPTION)?.write(
            &serde_json::to_vec(&description).map_err(|why| error!(Internal, "{why}", why))?,
        )?;
        staging.replace_folder().map(|()| exported)
    }
}
