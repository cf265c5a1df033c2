//! MySQL's rows as Arrow columns. Every value stays exact.

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use lalian_core::engine::column::{ColumnBuilder, Value};
use lalian_core::engine::day::MICROS_PER_SECOND;
use lalian_core::engine::day::Moment;
use lalian_core::engine::table::schema_of;
use lalian_core::{Day, Result, error};
use lalian_io::zone::{Zone, midnight};
use mysql::Value as Sent;

use super::column::{SourceColumn, SourceKind};

/// Collects rows of either protocol into batches.
pub struct RowDecoder {
    columns: Vec<ColumnDecoder>,
    schema: SchemaRef,
    pub rows: usize,
    pub bytes: usize,
}

pub struct ColumnDecoder {
    column: SourceColumn,
    builder: ColumnBuilder,
    /// For a TIMESTAMP, the session's zone and the one wanted, where they differ.
    zones: Option<(Zone, Zone)>,
    zero_dates: u64,
}

impl RowDecoder {
    pub fn new(columns: &[SourceColumn], zones: Option<(Zone, Zone)>) -> Self {
        let decoders = columns.iter().map(|column| ColumnDecoder {
            column: column.clone(),
            builder: ColumnBuilder::new(column.ty, 0),
            zones: if column.kind == SourceKind::Timestamp {
                zones
            } else {
                None
            },
            zero_dates: 0,
        });
        let schema = schema_of(&Vec::from_iter(columns.iter().map(SourceColumn::column)));
        Self {
            columns: decoders.collect(),
            schema,
            rows: 0,
            bytes: 0,
        }
    }

    pub fn push(&mut self, row: &mysql::Row) -> Result<()> {
        for (position, decoder) in self.columns.iter_mut().enumerate() {
            let sent = row.as_ref(position).unwrap_or(&Sent::NULL);
            self.bytes += if let Sent::Bytes(bytes) = sent {
                bytes.len() + 4
            } else {
                8
            };
            decoder
                .push(sent)
                .map_err(|error| error.at(format_args!("column {}", decoder.column.name)))?;
        }
        self.rows += 1;
        Ok(())
    }

    /// Adds rows a column at a time, which keeps the processor on one kind of value. `fill` says
    /// how many values it could push. The rest are NULL, and the error is the first such column.
    #[inline]
    pub fn push_columns(
        &mut self,
        rows: usize,
        mut fill: impl FnMut(usize, &mut ColumnDecoder) -> usize,
    ) -> Result<(), usize> {
        self.rows += rows;
        let mut outcome = Ok(());
        for (position, column) in self.columns.iter_mut().enumerate() {
            for _ in fill(position, column)..rows {
                outcome = outcome.and(Err(position));
                _ = column.push(&Sent::NULL);
            }
        }
        outcome
    }

    /// The rows since the last batch.
    pub fn batch(&mut self) -> Result<RecordBatch> {
        let rows = std::mem::take(&mut self.rows);
        let arrays = self.columns.iter_mut().map(
            |ColumnDecoder {
                 column, builder, ..
             }| {
                std::mem::replace(builder, ColumnBuilder::new(column.ty, rows)).finish()
            },
        );
        self.bytes = 0;
        Ok(RecordBatch::try_new(self.schema.clone(), arrays.collect())?)
    }

    /// Days that no calendar has, such as `0000-00-00`, which became NULL.
    pub fn zero_dates(&self) -> u64 {
        self.columns.iter().map(|decoder| decoder.zero_dates).sum()
    }
}

impl ColumnDecoder {
    /// Each arm pushes by itself, so that the builder is inlined for that kind of value.
    #[inline(always)]
    pub fn push(&mut self, sent: &Sent) -> Result<()> {
        match *sent {
            Sent::NULL => self.builder.push(Value::Null),
            Sent::Int(value) => self.builder.push(Value::Int(value)),
            Sent::UInt(value) => self.builder.push(Value::Decimal(value.into(), 0)),
            Sent::Float(value) => self.builder.push(Value::Float(value)),
            Sent::Double(value) => self.builder.push(Value::Double(value)),
            Sent::Date(year, month, day, hours, minutes, seconds, fraction) => {
                let Some(day) = Day::from_ymd(year.into(), month.into(), day.into()) else {
                    return self.push_zero_date();
                };
                let time = midnight(day) + micros(hours.into(), minutes, seconds, fraction);
                let time = self
                    .zones
                    .as_ref()
                    .map_or(time, |(session, wanted)| wanted.local(session.utc(time)));
                self.builder.push(Value::Timestamp(time))
            }
            Sent::Time(is_negative, days, hours, minutes, seconds, fraction) => {
                let length = micros(days * 24 + u32::from(hours), minutes, seconds, fraction);
                self.builder
                    .push(Value::Time(if is_negative { -length } else { length }))
            }
            Sent::Bytes(ref bytes) => self.push_bytes(bytes),
        }
    }

    #[inline(always)]
    pub fn push_value(&mut self, value: Value) -> Result<()> {
        self.builder.push(value)
    }

    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let text = || {
            str::from_utf8(bytes).map_err(|_| {
                error!(
                    Value,
                    "a value is not valid UTF-8",
                    hints = [
                        "correct the value",
                        "leave the column out",
                        "select it as binary"
                    ]
                )
            })
        };
        match self.column.kind {
            SourceKind::Bytes => self.builder.push(Value::Bytes(bytes)),
            SourceKind::Bit(_) => self.builder.push(Value::Decimal(
                bytes
                    .iter()
                    .fold(0, |bits, &byte| bits << 8 | i128::from(byte)),
                0,
            )),
            SourceKind::Date | SourceKind::DateTime | SourceKind::Timestamp
                if !matches!(Moment::of_value(Value::Text(text()?)), Ok(Some(_))) =>
            {
                self.push_zero_date()
            }
            _ => self.builder.push(Value::Text(text()?)),
        }
    }

    pub fn push_zero_date(&mut self) -> Result<()> {
        self.zero_dates += 1;
        self.builder.push(Value::Null)
    }
}

fn micros(hours: u32, minutes: u8, seconds: u8, fraction: u32) -> i64 {
    (i64::from(hours) * 3600 + i64::from(minutes) * 60 + i64::from(seconds)) * MICROS_PER_SECOND
        + i64::from(fraction)
}
