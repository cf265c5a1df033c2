//! `hdfswriter` and `txtfilewriter`, as a folder, a file format and column types.

use lalian_core::engine::column::ColumnType;
use lalian_core::engine::error::quoted;
use lalian_core::engine::table::Column;
use lalian_core::{Result, error, refuse};
use lalian_io::output::text::{Codec, DelimiterConflict, Enclosure, TextOutput};
use lalian_io::output::{FileFormat, OrcCodec, ParquetOutput};
use lalian_io::settings::parse_encoding;
use lalian_io::store::{HdfsSettings, Location};
use lalian_io::zone::Zone;
use parquet::basic::Compression;

use super::settings::JobSetting;
use crate::compat::java::date_pattern;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WriteMode {
    Append,
    NonConflict,
    Truncate,
}

pub struct Writer {
    pub folder: Location,
    pub file_name: String,
    pub mode: WriteMode,
    pub format: FileFormat,
    /// `hdfswriter`'s columns. `txtfilewriter` has none, and writes all that it is given as text.
    pub columns: Option<Vec<Column>>,
    /// `txtfilewriter`'s format of days and times.
    pub date_pattern: Option<String>,
    /// NULL is written as `\N`, though the job does not ask for that and DataX would not.
    pub has_own_null: bool,
    suffix: String,
}

const CODECS: [(&str, Option<Codec>); 3] = [
    ("", None),
    ("gzip", Some(Codec::Gzip)),
    ("bzip2", Some(Codec::Bzip2)),
];

fn one_character(setting: &JobSetting, default: Option<char>) -> Result<char> {
    let character = setting.raw().map_or(default, |text| text.parse().ok());
    character.ok_or_else(|| {
        error!(
            Options,
            "{path} must be exactly one character",
            hints = ["write Hive's default as \"\\u0001\""],
            path = setting.path
        )
    })
}

impl Writer {
    fn new(writer: &JobSetting, folder: Location, format: FileFormat) -> Result<Self> {
        let file_name = writer.at("fileName").filled()?.to_owned();
        if file_name.contains('/') {
            refuse!(
                Options,
                "{path}.fileName cannot hold a /",
                hints = ["put the folder into path"],
                path = writer.path
            );
        }
        let mode = writer.at("writeMode").choice(&[
            ("append", WriteMode::Append),
            ("nonConflict", WriteMode::NonConflict),
            ("truncate", WriteMode::Truncate),
        ])?;
        Ok(Self {
            folder,
            file_name,
            mode,
            format,
            columns: None,
            date_pattern: None,
            has_own_null: false,
            suffix: String::new(),
        })
    }

    pub fn text_file(writer: &JobSetting, conflict: DelimiterConflict) -> Result<Self> {
        let is_csv =
            writer
                .at("fileFormat")
                .choice(&[("", false), ("text", false), ("csv", true)])?;
        let text = TextOutput {
            nulls: vec![writer.at("nullFormat").raw().unwrap_or("null").to_owned()],
            enclosure: is_csv.then_some(Enclosure {
                quote: '"',
                always: false,
            }),
            header: writer
                .at("header")
                .items()
                .iter()
                .map(|name| name.raw().unwrap_or_default().to_owned())
                .collect(),
            encoding: writer
                .at("encoding")
                .text()
                .map_or(Ok(encoding_rs::UTF_8), parse_encoding)?,
            codec: writer.at("compress").choice(&CODECS)?,
            ..TextOutput::hive(
                one_character(&writer.at("fieldDelimiter"), Some(','))?,
                conflict,
            )
        };
        let date_pattern = writer
            .at("dateFormat")
            .text()
            .or(writer.at("format").text())
            .map(date_pattern)
            .transpose()?;
        Ok(Self {
            date_pattern,
            ..Self::new(
                writer,
                Location::parse(writer.at("path").filled()?)?,
                FileFormat::Text(text),
            )?
        })
    }

    pub fn hdfs(
        writer: &JobSetting,
        conflict: DelimiterConflict,
        zone: Option<Zone>,
        legacy: bool,
    ) -> Result<Self> {
        let path = writer.at("path").filled()?;
        let compress = writer.at("compress");
        if !path.starts_with('/') || path.contains(['*', '?']) {
            refuse!(
                Options,
                "{path}.path must be absolute, with no * or ?, and {path} is not",
                path = quoted(path)
            );
        }
        let (format, suffix) =
            match writer
                .at("fileType")
                .choice(&[("text", 't'), ("orc", 'o'), ("parquet", 'p')])?
            {
                't' => {
                    // DataX ignores nullFormat, and so makes NULL an empty string.
                    let null = if legacy {
                        ""
                    } else {
                        writer.at("nullFormat").raw().unwrap_or("\\N")
                    };
                    let hive = TextOutput::hive(
                        one_character(&writer.at("fieldDelimiter"), None)?,
                        conflict,
                    );
                    let text = TextOutput {
                        nulls: vec![null.to_owned()],
                        codec: compress.choice(&CODECS)?,
                        ..hive
                    };
                    (FileFormat::Text(text.clone()), text.suffix().to_owned())
                }
                'o' => (
                    FileFormat::Orc(compress.choice(&[
                        ("", OrcCodec::None),
                        ("NONE", OrcCodec::None),
                        ("SNAPPY", OrcCodec::Snappy),
                        ("ZLIB", OrcCodec::Zlib),
                    ])?),
                    String::new(),
                ),
                _ => {
                    let none = (Compression::UNCOMPRESSED, "");
                    let gzip = (Compression::GZIP(Default::default()), ".gz");
                    let zstd = (Compression::ZSTD(Default::default()), ".zstd");
                    let codecs = [
                        ("", none),
                        ("NONE", none),
                        ("UNCOMPRESSED", none),
                        ("SNAPPY", (Compression::SNAPPY, ".snappy")),
                        ("GZIP", gzip),
                        ("ZSTD", zstd),
                    ];
                    let (compression, codec) = compress.choice(&codecs)?;
                    (
                        FileFormat::Parquet(ParquetOutput {
                            compression,
                            int96: true,
                            zone,
                        }),
                        format!("{codec}.parquet"),
                    )
                }
            };
        let columns = match (
            writer.at("parquetSchema").text(),
            matches!(format, FileFormat::Parquet(_)),
        ) {
            (Some(schema), true) => {
                parquet_columns(schema).map_err(|error| error.at("parquetSchema"))?
            }
            _ => writer
                .at("column")
                .items()
                .iter()
                .map(|column| hive_column(column, &format))
                .collect::<Result<_>>()?,
        };
        if columns.is_empty() {
            refuse!(
                Options,
                "{path}.column must list the columns, each with a name and a type",
                path = writer.path
            );
        }
        let kerberos = match writer.at("haveKerberos").choice(&[
            ("", false),
            ("false", false),
            ("true", true),
        ])? {
            true => Some((
                writer.at("kerberosPrincipal").required()?.to_owned(),
                writer.at("kerberosKeytabFilePath").filled()?.to_owned(),
            )),
            false => None,
        };
        let mut settings = HdfsSettings {
            config: writer
                .at("hadoopConfig")
                .members()
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect(),
            kerberos,
        };
        settings.config.extend(settings.kerberos.is_some().then(|| {
            (
                "hadoop.security.authentication".to_owned(),
                "kerberos".to_owned(),
            )
        }));
        let folder = Location::on_file_system(writer.at("defaultFS").filled()?, path, &settings)?;
        Ok(Self {
            columns: Some(columns),
            suffix,
            has_own_null: matches!(format, FileFormat::Text(_))
                && !legacy
                && writer.at("nullFormat").raw().is_none(),
            ..Self::new(writer, folder, format)?
        })
    }

    /// `hdfswriter` drops a task's file that has no rows, and needs its folder to be there.
    pub fn is_hdfs(&self) -> bool {
        self.columns.is_some()
    }

    /// The files in the folder that the write mode considers.
    pub fn earlier_files(&self) -> Result<Vec<String>> {
        let prefix = format!(
            "{}{}",
            self.file_name,
            if self.is_hdfs() { "__" } else { "" }
        );
        Ok(self
            .folder
            .list()?
            .into_iter()
            .filter(|entry| !entry.is_folder && entry.name.starts_with(&prefix))
            .map(|entry| entry.name)
            .collect())
    }

    pub fn new_file_name(&self) -> String {
        format!(
            "{}__{}{}",
            self.file_name,
            crate::compat::uuid("_"),
            self.suffix
        )
    }
}

fn hive_column(column: &JobSetting, format: &FileFormat) -> Result<Column> {
    let is_parquet = matches!(format, FileFormat::Parquet(_));
    let name = column.at("name").required()?.to_owned();
    let given = column.at("type").required()?;
    let ty = match given.trim().to_lowercase().as_str() {
        "long" if is_parquet => Some(ColumnType::BigInt),
        "decimal" if is_parquet => ColumnType::decimal(
            column.at("precision").number()?.unwrap_or(10),
            column.at("scale").number()?.unwrap_or(2),
        ),
        // Hive reads the digits into whatever type its own table says.
        other if other.starts_with("decimal") && matches!(format, FileFormat::Text(_)) => {
            Some(ColumnType::String)
        }
        other => other.parse().ok().filter(|ty| {
            *ty != ColumnType::Void
                && (is_parquet || !matches!(ty, ColumnType::Decimal { .. } | ColumnType::Binary))
        }),
    };
    let ty = ty.ok_or_else(|| {
        error!(
            Options,
            "{path}: hdfswriter has no type {given} for this fileType",
            hints = ["write the column {name} as STRING"],
            path = column.path,
            given = quoted(given),
            name
        )
    })?;
    Ok(Column { name, ty })
}

fn parquet_columns(schema: &str) -> Result<Vec<Column>> {
    // Parquet's parser recurses for each level, and only flat schemas can be written.
    if schema.matches('{').count() != 1 {
        refuse!(Options, "it must be one message with no groups");
    }
    let parsed = parquet::schema::parser::parse_message_type(schema)
        .map(|message| parquet::schema::types::SchemaDescriptor::new(message.into()));
    let schema = parsed
        .and_then(|parsed| parquet::arrow::parquet_to_arrow_schema(&parsed, None))
        .map_err(|why| error!(Options, "{why}", why))?;
    let columns = lalian_core::engine::table::Header::of_arrow("the schema", &schema)?
        .columns
        .into_iter();
    // Jobs declare text as bare `binary`.
    Ok(columns
        .map(|(name, ty)| Column {
            name,
            ty: ty
                .filter(|ty| *ty != ColumnType::Binary)
                .unwrap_or(ColumnType::String),
        })
        .collect())
}
