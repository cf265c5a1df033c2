//! What must be known of a table to read its rows from the log, which names no columns and has no
//! signs, character sets or labels.

use lalian_core::Result;
use serde::{Deserialize, Serialize};

use super::cascade::Ancestor;
use super::packed::Decimal;
use super::rows::Field;
use crate::mysql::catalog::{IS_TABLE, TableName};
use crate::mysql::quote;
use crate::mysql::session::Session;

/// A table's name as the server spells it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FullName {
    pub database: String,
    pub table: String,
}

impl FullName {
    pub fn table_name(&self) -> TableName {
        TableName {
            database: Some(self.database.clone()),
            table: self.table.clone(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Layout {
    /// One for each column that is read.
    pub columns: Vec<LoggedColumn>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub ancestors: Vec<Ancestor>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LoggedColumn {
    /// Among all the table's columns, from 0.
    pub position: usize,
    pub encoding: Encoding,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Encoding {
    /// These two have their bytes.
    Signed(u8),
    Unsigned(u8),
    Float,
    Double,
    Decimal(Decimal),
    Zerofill(Decimal),
    Bit,
    Year,
    Date,
    /// These three have their digits after the second.
    Time(u8),
    DateTime(u8),
    Timestamp(u8),
    /// With its character set.
    Text(String),
    /// BINARY, with its length.
    Padded(usize),
    Bytes,
    /// A label is none where the catalog cannot spell it.
    Enum(Vec<Option<String>>),
    Set(Vec<Option<String>>),
    Json,
    Uuid,
    Inet4,
    Inet6,
}

impl Encoding {
    /// From a type as the catalog prints it, such as `decimal(10,2) unsigned`.
    fn of(definition: &str, charset: Option<&str>) -> Option<Self> {
        let end = definition.find(['(', ' ']).unwrap_or(definition.len());
        let (name, rest) = definition.split_at(end);
        let inner = rest
            .strip_prefix('(')
            .and_then(|rest| rest.rsplit_once(')'));
        let (arguments, attributes) = inner.unwrap_or(("", rest));
        let number = |at| arguments.split(',').nth(at)?.parse::<u8>().ok();
        let integer = |bytes| {
            if attributes.contains("unsigned") {
                Self::Unsigned(bytes)
            } else {
                Self::Signed(bytes)
            }
        };
        // The log does not tell how wide such a time is.
        if attributes.contains("mariadb-5.3") && !arguments.is_empty() {
            return None;
        }
        Some(match name {
            "tinyint" => integer(1),
            "smallint" => integer(2),
            "mediumint" => integer(3),
            "int" => integer(4),
            "bigint" => integer(8),
            "float" => Self::Float,
            "double" => Self::Double,
            "decimal" if attributes.contains("zerofill") => {
                Self::Zerofill(Decimal::new(number(0)?, number(1)?)?)
            }
            "decimal" => Self::Decimal(Decimal::new(number(0)?, number(1)?)?),
            "bit" => Self::Bit,
            "year" if arguments != "2" => Self::Year,
            "date" => Self::Date,
            "time" => Self::Time(number(0).unwrap_or(0)),
            "datetime" => Self::DateTime(number(0).unwrap_or(0)),
            "timestamp" => Self::Timestamp(number(0).unwrap_or(0)),
            "char" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => {
                Self::Text(match charset? {
                    "utf8" => "utf8mb3".to_owned(),
                    name => name.to_owned(),
                })
            }
            "binary" => Self::Padded(number(0)?.into()),
            "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "geometry"
            | "point" | "linestring" | "polygon" | "multipoint" | "multilinestring"
            | "multipolygon" | "geometrycollection" | "geomcollection" => Self::Bytes,
            "enum" => Self::Enum(labels(arguments, charset?)?),
            "set" => Self::Set(labels(arguments, charset?)?),
            "json" => Self::Json,
            "uuid" => Self::Uuid,
            "inet4" => Self::Inet4,
            "inet6" => Self::Inet6,
            _ => return None,
        })
    }

    pub fn lacks_labels(&self) -> bool {
        matches!(self, Self::Enum(labels) | Self::Set(labels) if labels.contains(&None))
    }

    /// Whether a table map may describe such a column so.
    pub fn fits(&self, field: Field) -> bool {
        match (self, field) {
            (Self::Signed(own) | Self::Unsigned(own), Field::Integer(logged))
            | (Self::Time(own), Field::Time(logged))
            | (Self::DateTime(own), Field::DateTime(logged))
            | (Self::Timestamp(own), Field::Timestamp(logged)) => *own == logged,
            (Self::Decimal(own) | Self::Zerofill(own), Field::Decimal(logged)) => *own == logged,
            (Self::Float, Field::Float)
            | (Self::Double, Field::Double)
            | (Self::Bit, Field::Bit)
            | (Self::Year, Field::Year)
            | (Self::Date, Field::Date)
            | (Self::Time(0), Field::OldTime)
            | (Self::DateTime(0), Field::OldDateTime)
            | (Self::Timestamp(0), Field::OldTimestamp)
            | (Self::Text(_) | Self::Bytes, Field::Varying | Field::Compressed)
            | (Self::Text(_) | Self::Padded(_), Field::Fixed)
            | (Self::Uuid | Self::Inet4 | Self::Inet6, Field::Fixed)
            | (Self::Enum(_), Field::Enum)
            | (Self::Set(_), Field::Set)
            | (Self::Json, Field::Json) => true,
            _ => false,
        }
    }
}

/// From a list such as `'a','it''s'`.
fn labels(list: &str, charset: &str) -> Option<Vec<Option<String>>> {
    if charset == "binary" {
        return None;
    }
    // The catalog prints a question mark for a character that needs four bytes in UTF-8.
    let may_be_misprinted = ["utf8mb4", "utf16", "utf16le", "utf32", "gb18030"].contains(&charset);
    let mut labels = Vec::new();
    let mut rest = list.chars();
    while rest.next() == Some('\'') {
        let mut label = String::new();
        loop {
            label.push(match rest.next()? {
                '\'' if rest.next() != Some('\'') => break,
                '\\' => match rest.next()? {
                    '0' => '\0',
                    'n' => '\n',
                    'r' => '\r',
                    other => other,
                },
                other => other,
            });
        }
        let is_doubtful = may_be_misprinted && label.contains('?');
        labels.push((!is_doubtful).then_some(label));
    }
    Some(labels)
}

/// Their rows are in other tables or other servers, or go with a restart.
const UNLOGGED_ENGINES: [&str; 5] = ["connect", "federated", "memory", "mrg_myisam", "spider"];

impl Session {
    /// The layout of these columns, or why the log cannot tell the table's changes.
    pub(in crate::mysql) fn layout(
        &mut self,
        table: &TableName,
        names: &[&str],
    ) -> Result<Result<(FullName, Layout), String>> {
        let sql = format!(
            "select table_schema, table_name, lower(table_type), lower(coalesce(engine, '')) from \
             information_schema.tables where {IS_TABLE}"
        );
        let found: Option<(String, String, String, String)> =
            self.rows(&sql, table.parameters())?.pop();
        let Some((database, name, kind, engine)) = found else {
            return Ok(Err("it is not in the catalog".to_owned()));
        };
        if kind != "base table" {
            return Ok(Err(format!("its type is {kind}")));
        }
        if UNLOGGED_ENGINES.contains(&engine.as_str()) {
            return Ok(Err(format!("its engine is {engine}")));
        }
        if !self.log_end()?.has_database(&database) {
            return Ok(Err(format!(
                "binlog_do_db or binlog_ignore_db keeps {database} out of the log"
            )));
        }

        let sql = format!(
            "select column_name, ordinal_position, column_type, character_set_name from \
             information_schema.columns where {IS_TABLE}"
        );
        let all: Vec<(String, usize, String, Option<String>)> =
            self.rows(&sql, table.parameters())?;
        let mut columns = Vec::new();
        for name in names {
            let Some((_, ordinal, definition, charset)) =
                all.iter().find(|column| column.0 == *name)
            else {
                return Ok(Err(format!("its column {name} is not in the catalog")));
            };
            let Some(encoding) = Encoding::of(definition, charset.as_deref()) else {
                return Ok(Err(format!(
                    "the log cannot be read for its column {name}, a {definition}"
                )));
            };
            columns.push(LoggedColumn {
                position: ordinal.saturating_sub(1),
                encoding,
            });
        }
        let name = FullName {
            database,
            table: name,
        };
        let ancestors = self.ancestors(&name)?;
        Ok(Ok((name, Layout { columns, ancestors })))
    }

    /// Fills in the labels that the catalog cannot spell, as far as the table's rows have them.
    pub(super) fn spell_labels(
        &mut self,
        table: &FullName,
        column: &str,
        encoding: &mut Encoding,
    ) -> Result<()> {
        let is_set = matches!(encoding, Encoding::Set(_));
        let (Encoding::Enum(labels) | Encoding::Set(labels)) = encoding else {
            return Ok(());
        };
        let column = quote(column);
        let sql = format!(
            "select distinct cast({column} as unsigned), {column} from {} where {column} is not \
             null",
            table.table_name().sql()
        );
        for (number, text) in self.rows::<(u64, String)>(&sql, ())? {
            let places = (0..labels.len()).filter(|&place| {
                if is_set {
                    number >> place & 1 == 1
                } else {
                    number == place as u64 + 1
                }
            });
            for (place, label) in places.zip(text.split(|c| is_set && c == ',')) {
                labels[place].get_or_insert_with(|| label.to_owned());
            }
        }
        Ok(())
    }
}
