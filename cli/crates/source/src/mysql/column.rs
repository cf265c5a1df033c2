//! MySQL's column types as a table's.

use lalian_core::engine::column::ColumnType;
use lalian_core::engine::table::Column;
use mysql::consts::{ColumnFlags, ColumnType as Wire};
use serde::{Deserialize, Serialize};

/// What a column is in MySQL, where its Arrow type does not tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SourceKind {
    Integer,
    /// `TINYINT(1)`, which JDBC takes for a boolean.
    TinyOne,
    Year,
    Bit(u32),
    Decimal,
    Float,
    Date,
    DateTime,
    Timestamp,
    Time,
    Text,
    Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceColumn {
    pub name: String,
    pub kind: SourceKind,
    pub ty: ColumnType,
}

/// Choices of how values are kept.
#[derive(Debug, Clone, Copy, Default)]
pub struct Decoding {
    pub times_as_strings: bool,
    /// Floats stay as the server prints them, which needs the text protocol.
    pub floats_as_strings: bool,
}

/// The narrowest type that holds an unsigned integer of this many bits, or a signed one of one
/// more.
fn integer_of(bits: u32) -> ColumnType {
    match bits {
        0..8 => ColumnType::TinyInt,
        8..16 => ColumnType::SmallInt,
        16..32 => ColumnType::Int,
        32..64 => ColumnType::BigInt,
        _ => ColumnType::Decimal {
            precision: 20,
            scale: 0,
        },
    }
}

impl SourceColumn {
    pub fn of(column: &mysql::Column, decoding: Decoding) -> Self {
        use {SourceKind as Is, Wire::*};
        const BINARY_CHARSET: u16 = 63;
        let length = column.column_length();
        let sign = u32::from(!column.flags().contains(ColumnFlags::UNSIGNED_FLAG));
        let unless = |as_string, ty| if as_string { ColumnType::String } else { ty };
        let (kind, ty) = match column.column_type() {
            MYSQL_TYPE_NULL => (Is::Text, ColumnType::Void),
            MYSQL_TYPE_TINY => (
                if length == 1 {
                    Is::TinyOne
                } else {
                    Is::Integer
                },
                integer_of(8 - sign),
            ),
            MYSQL_TYPE_SHORT => (Is::Integer, integer_of(16 - sign)),
            MYSQL_TYPE_INT24 => (Is::Integer, integer_of(24 - sign)),
            MYSQL_TYPE_LONG => (Is::Integer, integer_of(32 - sign)),
            MYSQL_TYPE_LONGLONG => (Is::Integer, integer_of(64 - sign)),
            MYSQL_TYPE_YEAR => (Is::Year, ColumnType::SmallInt),
            MYSQL_TYPE_BIT => (Is::Bit(length), integer_of(length)),
            MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
                let digits = length.saturating_sub(sign + u32::from(column.decimals() > 0));
                let decimal = u8::try_from(digits)
                    .ok()
                    .and_then(|digits| ColumnType::decimal(digits, column.decimals()));
                (Is::Decimal, decimal.unwrap_or(ColumnType::String))
            }
            MYSQL_TYPE_FLOAT => (
                Is::Float,
                unless(decoding.floats_as_strings, ColumnType::Float),
            ),
            MYSQL_TYPE_DOUBLE => (
                Is::Float,
                unless(decoding.floats_as_strings, ColumnType::Double),
            ),
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => (Is::Date, ColumnType::Date),
            MYSQL_TYPE_DATETIME | MYSQL_TYPE_DATETIME2 => (
                Is::DateTime,
                unless(decoding.times_as_strings, ColumnType::Timestamp),
            ),
            MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2 => (
                Is::Timestamp,
                unless(decoding.times_as_strings, ColumnType::Timestamp),
            ),
            MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 => (Is::Time, ColumnType::String),
            MYSQL_TYPE_JSON => (Is::Text, ColumnType::String),
            _ if column.character_set() == BINARY_CHARSET => (Is::Bytes, ColumnType::Binary),
            _ => (Is::Text, ColumnType::String),
        };
        Self {
            name: column.name_str().into_owned(),
            kind,
            ty,
        }
    }

    /// The column as a table has it.
    pub fn column(&self) -> Column {
        Column {
            name: self.name.clone(),
            ty: self.ty,
        }
    }
}
