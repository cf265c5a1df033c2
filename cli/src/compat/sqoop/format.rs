//! The files that a Sqoop import writes, and how it spells MySQL's values in them.

use std::collections::HashMap;

use arrow_array::RecordBatch;
use chrono::{DateTime, Local, TimeZone};
use lalian_core::engine::column::{Cells, ColumnBuilder, ColumnType, Value};
use lalian_core::engine::day::parse_timestamp;
use lalian_core::engine::error::quoted;
use lalian_core::engine::table::{Column, folded, schema_of};
use lalian_core::{Result, refuse};
use lalian_io::output::text::{Codec, DelimiterConflict, Enclosure, TextOutput};
use lalian_io::output::{FileFormat, ParquetOutput};
use lalian_io::settings::character_of;
use lalian_io::zone::midnight;
use lalian_source::mysql::column::{SourceColumn, SourceKind};
use parquet::basic::Compression;

use super::arguments::Arguments;
use crate::compat::java;

pub struct SqoopFormat {
    pub file: FileFormat,
    /// What stands for NULL in a column of strings, and in any other.
    nulls: [String; 2],
    /// What replaces Hive's own delimiters inside strings.
    hive_delimiters: Option<String>,
    /// The types of `--map-column-java`, by folded name.
    mapped: HashMap<String, ColumnType>,
    tiny_is_boolean: bool,
    legacy: bool,
}

/// Of plain text, Sqoop takes the first character.
fn character(arguments: &Arguments, flag: &str) -> Result<Option<char>> {
    let Some(text) = arguments.get(flag) else {
        return Ok(None);
    };
    match text
        .chars()
        .next()
        .filter(|&first| first != '\\')
        .or_else(|| character_of(text))
    {
        None => refuse!(
            Options,
            "{flag} takes one character, such as ';', '\\t' or '\\001', not {text}",
            flag,
            text = quoted(text)
        ),
        character => Ok(character),
    }
}

fn codec(arguments: &Arguments) -> Result<Option<Codec>> {
    let Some(name) = arguments.get("--compression-codec") else {
        return Ok(arguments.has("--compress").then_some(Codec::Gzip));
    };
    Ok(
        match name
            .rsplit('.')
            .next()
            .unwrap_or(name)
            .to_lowercase()
            .trim_end_matches("codec")
        {
            "none" => None,
            "gzip" => Some(Codec::Gzip),
            "bzip2" => Some(Codec::Bzip2),
            "snappy" => Some(Codec::Snappy),
            "lzop" => Some(Codec::Lzop),
            _ => refuse!(
                Options,
                "the codec {name} is not supported",
                hints = ["use gzip, bzip2, snappy or lzop"],
                name = quoted(name)
            ),
        },
    )
}

fn mapped_types(arguments: &Arguments) -> Result<HashMap<String, ColumnType>> {
    let types = arguments.types("--map-column-java")?.into_iter();
    let types = types.filter(|(_, class)| !class.starts_with("java.sql."));
    let types = types.map(|(name, class)| {
        let ty = match class.trim_start_matches("java.lang.") {
            "String" | "java.math.BigDecimal" => ColumnType::String,
            "Integer" => ColumnType::Int,
            "Long" => ColumnType::BigInt,
            "Float" => ColumnType::Float,
            "Double" => ColumnType::Double,
            "Boolean" => ColumnType::Boolean,
            _ => refuse!(
                Options,
                "--map-column-java has no type {class}",
                hints = ["use String, Integer, Long, Float, Double or Boolean"],
                class = quoted(class)
            ),
        };
        Ok((name, ty))
    });
    types.collect()
}

impl SqoopFormat {
    pub fn parse(arguments: &Arguments, tiny_is_boolean: Option<bool>) -> Result<Self> {
        let legacy = arguments.has("--legacy");
        arguments.at_most_one(["--hive-drop-import-delims", "--hive-delims-replacement"])?;
        arguments.at_most_one(["--as-parquetfile", "--as-textfile"])?;
        if character(arguments, "--lines-terminated-by")?.is_some_and(|end| end != '\n') {
            refuse!(
                Options,
                "--lines-terminated-by supports only '\\n', as Hive does"
            );
        }
        let always = character(arguments, "--enclosed-by")?.map(|quote| Enclosure {
            quote,
            always: true,
        });
        let as_mysql = |character| arguments.has("--mysql-delimiters").then_some(character);
        let optional = character(arguments, "--optionally-enclosed-by")?.or(as_mysql('\''));
        let enclosure = always.or(optional.map(|quote| Enclosure {
            quote,
            always: false,
        }));
        let as_hive = arguments.has("--hive-import").then_some('\u{1}');
        let delimiter = character(arguments, "--fields-terminated-by")?
            .or(as_mysql(','))
            .or(as_hive);
        let conflict = match (
            character(arguments, "--escaped-by")?.or(as_mysql('\\')),
            arguments.get("--replace-delimiters"),
        ) {
            (Some(escape), _) if legacy => DelimiterConflict::EscapeAsSqoop(escape),
            (Some(escape), _) => DelimiterConflict::Escape(escape),
            (_, Some(with)) => DelimiterConflict::Replace(with.to_owned()),
            _ => {
                if legacy {
                    DelimiterConflict::Ignore
                } else {
                    DelimiterConflict::Refuse
                }
            }
        };
        let file = match (arguments.has("--as-parquetfile"), codec(arguments)?) {
            (false, codec) => FileFormat::Text(TextOutput {
                enclosure,
                codec,
                ..TextOutput::hive(delimiter.unwrap_or(','), conflict)
            }),
            (true, Some(codec @ (Codec::Bzip2 | Codec::Lzop))) => refuse!(
                Options,
                "Parquet has no {codec}",
                hints = ["use snappy or gzip"],
                codec
            ),
            (true, Some(Codec::Gzip)) => FileFormat::Parquet(ParquetOutput {
                compression: Compression::GZIP(Default::default()),
                ..ParquetOutput::default()
            }),
            (true, _) => FileFormat::Parquet(ParquetOutput::default()),
        };
        let null = |flag| {
            let null = arguments.get(flag).map_or_else(
                || if legacy { "null" } else { "\\N" }.to_owned(),
                java::unescape,
            );
            match always {
                Some(Enclosure { quote, .. }) if legacy => format!("{quote}{null}{quote}"),
                _ => null,
            }
        };
        Ok(Self {
            file,
            nulls: [null("--null-string"), null("--null-non-string")],
            hive_delimiters: arguments
                .get("--hive-delims-replacement")
                .or(arguments.get("--hive-drop-import-delims"))
                .map(str::to_owned),
            mapped: mapped_types(arguments)?,
            tiny_is_boolean: tiny_is_boolean.unwrap_or(legacy),
            legacy,
        })
    }

    pub fn is_text(&self) -> bool {
        matches!(self.file, FileFormat::Text(_))
    }

    /// The file format for these columns.
    pub fn of(&self, columns: &[SourceColumn]) -> FileFormat {
        let FileFormat::Text(text) = &self.file else {
            return self.file.clone();
        };
        let nulls = columns.iter().map(|column| {
            let is_string = self
                .mapped(column)
                .map_or(column.kind == SourceKind::Text, |ty| {
                    ty == ColumnType::String
                });
            self.nulls[usize::from(!is_string)].clone()
        });
        FileFormat::Text(TextOutput {
            nulls: nulls.collect(),
            ..text.clone()
        })
    }

    pub fn mapped(&self, column: &SourceColumn) -> Option<ColumnType> {
        self.mapped.get(&folded(&column.name)).copied()
    }

    pub fn is_boolean(&self, kind: SourceKind) -> bool {
        matches!(kind, SourceKind::Bit(bits) if bits == 1 || self.legacy)
            || kind == SourceKind::TinyOne && self.tiny_is_boolean
    }

    pub fn columns(&self, source: &[SourceColumn]) -> Vec<Column> {
        let ty = |column: &SourceColumn| match (column.kind, column.ty) {
            _ if self.is_text() => ColumnType::String,
            _ if let Some(ty) = self.mapped(column) => ty,
            (kind, _) if self.is_boolean(kind) => ColumnType::Boolean,
            (
                SourceKind::Date | SourceKind::DateTime | SourceKind::Timestamp | SourceKind::Time,
                _,
            ) => ColumnType::BigInt,
            (_, ColumnType::Decimal { .. } | ColumnType::Void) => ColumnType::String,
            (_, ColumnType::TinyInt | ColumnType::SmallInt) => ColumnType::Int,
            (_, ty) => ty,
        };
        source
            .iter()
            .map(|column| Column {
                name: column.name.clone(),
                ty: ty(column),
            })
            .collect()
    }

    pub fn shape(&self, rows: &RecordBatch, source: &[SourceColumn]) -> Result<RecordBatch> {
        let columns = self.columns(source);
        let arrays = Cells::of_batch(rows)?
            .into_iter()
            .zip(source)
            .zip(&columns)
            .map(|((cells, source), column)| {
                let mut builder = ColumnBuilder::new(column.ty, rows.num_rows());
                let mapped = self.mapped(source);
                let pushed =
                    (0..rows.num_rows()).try_for_each(|row| match (mapped, cells.get(row)) {
                        (None, value) => self.push(value, source.kind, &mut builder),
                        (Some(ColumnType::Boolean), Value::Int(number)) => {
                            builder.push(Value::Boolean(number != 0))
                        }
                        (Some(_), Value::Bytes(bytes)) if let Ok(text) = str::from_utf8(bytes) => {
                            self.push(Value::Text(text), SourceKind::Text, &mut builder)
                        }
                        (Some(_), text @ Value::Text(_)) => {
                            self.push(text, SourceKind::Text, &mut builder)
                        }
                        (Some(_), exact @ Value::Decimal(..)) => {
                            builder.push(Value::Text(&exact.to_string()))
                        }
                        (Some(_), value) => builder.push(value),
                    });
                pushed
                    .map(|()| builder.finish())
                    .map_err(|error| error.at(format_args!("column {}", column.name)))
            });
        Ok(RecordBatch::try_new(
            schema_of(&columns),
            arrays.collect::<Result<_>>()?,
        )?)
    }

    fn push(&self, value: Value<'_>, kind: SourceKind, builder: &mut ColumnBuilder) -> Result<()> {
        let text = match (value, self.is_text()) {
            (Value::Null, _) => return builder.push(value),
            _ if self.is_boolean(kind) => {
                return builder.push(Value::Boolean(!matches!(
                    value,
                    Value::Int(0) | Value::Decimal(0, _)
                )));
            }
            (Value::Date(day), false) => return builder.push(epoch_millis(midnight(day))),
            (Value::Timestamp(micros), false) => return builder.push(epoch_millis(micros)),
            (Value::Text(time), false) if kind == SourceKind::Time => {
                match parse_timestamp(&format!("1970-01-01 {time}")) {
                    Ok(micros) => return builder.push(epoch_millis(micros)),
                    Err(_) => refuse!(
                        Value,
                        "{time} is no time of day, which Sqoop's Parquet needs",
                        hints = ["select the column as char"],
                        time
                    ),
                }
            }
            (Value::Text(text), true) if let Some(with) = &self.hive_delimiters => {
                text.replace(['\n', '\r', '\u{1}'], with)
            }
            (Value::Float(number), true) => java::float(number),
            (Value::Double(number), true) => java::float(number),
            (Value::Timestamp(micros), true) => java::timestamp(micros),
            (Value::Bytes(bytes), true) => bytes
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect::<Vec<_>>()
                .join(" "),
            _ => return builder.push(value),
        };
        builder.push(Value::Text(&text))
    }
}

/// Sqoop reads a wall-clock time in its own machine's zone, and the SQL that users have expects
/// that.
fn epoch_millis(micros: i64) -> Value<'static> {
    let time = DateTime::from_timestamp_micros(micros)
        .unwrap_or_default()
        .naive_utc();
    let offset = Local
        .offset_from_local_datetime(&time)
        .earliest()
        .unwrap_or_else(|| Local.offset_from_utc_datetime(&time));
    Value::Int(micros.div_euclid(1000) - i64::from(offset.local_minus_utc()) * 1000)
}
