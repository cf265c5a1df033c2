//! MySQL's column types as a table's, and its rows as Arrow columns. Every value stays exact.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema, SchemaRef};
use lalian_core::engine::{ColumnBuilder, ColumnType, MICROS_PER_SECOND, Value, day_of};
use lalian_core::{Day, Result, error};
use mysql::consts::{ColumnFlags, ColumnType as Wire};

use super::zone::{Zone, midnight};

/// What a column is in MySQL, where its Arrow type does not tell.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

#[derive(Debug, Clone, PartialEq, Eq)]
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

/// The narrowest type that holds an unsigned integer of this many bits, or a signed one of one more.
fn integer_of(bits: u32) -> ColumnType {
    match bits {
        0..8 => ColumnType::TinyInt,
        8..16 => ColumnType::SmallInt,
        16..32 => ColumnType::Int,
        32..64 => ColumnType::BigInt,
        _ => ColumnType::Decimal { precision: 20, scale: 0 },
    }
}

impl SourceColumn {
    pub fn of(column: &mysql::Column, decoding: Decoding) -> Self {
        use {SourceKind as Is, Wire::*};
        const BINARY_CHARSET: u16 = 63;
        let (length, sign) = (column.column_length(), u32::from(!column.flags().contains(ColumnFlags::UNSIGNED_FLAG)));
        let unless = |as_string, ty| if as_string { ColumnType::String } else { ty };
        let (kind, ty) = match column.column_type() {
            MYSQL_TYPE_NULL => (Is::Text, ColumnType::Void),
            MYSQL_TYPE_TINY => (if length == 1 { Is::TinyOne } else { Is::Integer }, integer_of(8 - sign)),
            MYSQL_TYPE_SHORT => (Is::Integer, integer_of(16 - sign)),
            MYSQL_TYPE_INT24 => (Is::Integer, integer_of(24 - sign)),
            MYSQL_TYPE_LONG => (Is::Integer, integer_of(32 - sign)),
            MYSQL_TYPE_LONGLONG => (Is::Integer, integer_of(64 - sign)),
            MYSQL_TYPE_YEAR => (Is::Year, ColumnType::SmallInt),
            MYSQL_TYPE_BIT => (Is::Bit(length), integer_of(length)),
            MYSQL_TYPE_DECIMAL | MYSQL_TYPE_NEWDECIMAL => {
                let digits = length.saturating_sub(sign + u32::from(column.decimals() > 0));
                let decimal =
                    u8::try_from(digits).ok().and_then(|digits| ColumnType::decimal(digits, column.decimals()));
                (Is::Decimal, decimal.unwrap_or(ColumnType::String))
            }
            MYSQL_TYPE_FLOAT => (Is::Float, unless(decoding.floats_as_strings, ColumnType::Float)),
            MYSQL_TYPE_DOUBLE => (Is::Float, unless(decoding.floats_as_strings, ColumnType::Double)),
            MYSQL_TYPE_DATE | MYSQL_TYPE_NEWDATE => (Is::Date, ColumnType::Date),
            MYSQL_TYPE_DATETIME | MYSQL_TYPE_DATETIME2 => {
                (Is::DateTime, unless(decoding.times_as_strings, ColumnType::Timestamp))
            }
            MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIMESTAMP2 => {
                (Is::Timestamp, unless(decoding.times_as_strings, ColumnType::Timestamp))
            }
            MYSQL_TYPE_TIME | MYSQL_TYPE_TIME2 => (Is::Time, ColumnType::String),
            MYSQL_TYPE_JSON => (Is::Text, ColumnType::String),
            _ if column.character_set() == BINARY_CHARSET => (Is::Bytes, ColumnType::Binary),
            _ => (Is::Text, ColumnType::String),
        };
        Self { name: column.name_str().into_owned(), kind, ty }
    }
}

fn schema_of(columns: &[SourceColumn]) -> SchemaRef {
    Arc::new(Schema::new(
        columns.iter().map(|column| Field::new(&column.name, column.ty.arrow(), true)).collect::<Vec<_>>(),
    ))
}

/// Collects rows of either protocol into batches.
pub struct Decoder {
    columns: Vec<(SourceColumn, ColumnBuilder)>,
    schema: SchemaRef,
    /// The session's zone and the one wanted, where they differ.
    zones: Option<(Zone, Zone)>,
    pub rows: usize,
    pub bytes: usize,
    /// Days that no calendar has, such as `0000-00-00`, which became NULL.
    pub zero_dates: u64,
}

impl Decoder {
    pub fn new(columns: &[SourceColumn], zones: Option<(Zone, Zone)>) -> Self {
        let builders = columns.iter().map(|column| (column.clone(), ColumnBuilder::new(column.ty, 0))).collect();
        Self { columns: builders, schema: schema_of(columns), zones, rows: 0, bytes: 0, zero_dates: 0 }
    }

    pub fn push(&mut self, row: &mysql::Row) -> Result<()> {
        for (position, (column, builder)) in self.columns.iter_mut().enumerate() {
            let sent = row.as_ref(position).unwrap_or(&mysql::Value::NULL);
            self.bytes += if let mysql::Value::Bytes(bytes) = sent { bytes.len() + 4 } else { 8 };
            let value = match (value_of(sent, column.kind), self.zones) {
                (Ok(Some(Value::Timestamp(micros))), Some((session, wanted)))
                    if column.kind == SourceKind::Timestamp =>
                {
                    Ok(Value::Timestamp(wanted.local(session.utc(micros))))
                }
                (Ok(None), _) => {
                    self.zero_dates += 1;
                    Ok(Value::Null)
                }
                (other, _) => other.map(|value| value.unwrap_or(Value::Null)),
            };
            value
                .and_then(|value| builder.push(value))
                .map_err(|error| error.at(format_args!("column {}", column.name)))?;
        }
        self.rows += 1;
        Ok(())
    }

    /// The rows since the last batch.
    pub fn batch(&mut self) -> Result<RecordBatch> {
        let rows = std::mem::take(&mut self.rows);
        let arrays = self
            .columns
            .iter_mut()
            .map(|(column, builder)| std::mem::replace(builder, ColumnBuilder::new(column.ty, rows)).finish());
        self.bytes = 0;
        Ok(RecordBatch::try_new(self.schema.clone(), arrays.collect())?)
    }
}

/// The value that the server sent, or nothing for a day that no calendar has.
#[inline]
fn value_of(sent: &mysql::Value, kind: SourceKind) -> Result<Option<Value<'_>>> {
    use mysql::Value as Sent;
    let micros = |hours: u32, minutes: u8, seconds: u8, micros: u32| {
        (i64::from(hours) * 3600 + i64::from(minutes) * 60 + i64::from(seconds)) * MICROS_PER_SECOND + i64::from(micros)
    };
    Ok(Some(match (sent, kind) {
        (Sent::NULL, _) => Value::Null,
        (&Sent::Int(value), _) => Value::Int(value),
        (&Sent::UInt(value), _) => Value::Decimal(value.into(), 0),
        (&Sent::Float(value), _) => Value::Float(value),
        (&Sent::Double(value), _) => Value::Double(value),
        (&Sent::Date(year, month, day, hours, minutes, seconds, fraction), _) => {
            let day = Day::from_ymd(year.into(), month.into(), day.into());
            return Ok(
                day.map(|day| Value::Timestamp(midnight(day) + micros(hours.into(), minutes, seconds, fraction)))
            );
        }
        (&Sent::Time(is_negative, days, hours, minutes, seconds, fraction), _) => Value::Time(
            micros(days * 24 + u32::from(hours), minutes, seconds, fraction) * if is_negative { -1 } else { 1 },
        ),
        (Sent::Bytes(bytes), SourceKind::Bytes) => Value::Bytes(bytes),
        (Sent::Bytes(bytes), SourceKind::Bit(_)) => {
            Value::Decimal(bytes.iter().fold(0, |bits, &byte| bits << 8 | i128::from(byte)), 0)
        }
        (Sent::Bytes(bytes), _) => {
            let text = str::from_utf8(bytes)
                .map_err(|_| error!(Value, "a value is not valid UTF-8; mend it, or select the column as binary"))?;
            let is_day = matches!(kind, SourceKind::Date | SourceKind::DateTime | SourceKind::Timestamp);
            return Ok(Some(Value::Text(text)).filter(|&text| !is_day || matches!(day_of(text), Ok(Some(_)))));
        }
    }))
}
