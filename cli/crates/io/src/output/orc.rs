//! Streams rows into ORC files that Hive 2.3 and 3.1 can read.

use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use lalian_core::engine::column::Value;
use lalian_core::engine::terms::Control;
use lalian_core::{Result, refuse};
use orc_rust::compression::CompressionType;
use orc_rust::proto::{
    BinaryStatistics, CalendarKind, ColumnStatistics, CompressionKind, Footer, PostScript,
    StringStatistics,
};
use prost::Message;

use super::{GROUP_BYTES, write_failed};
use crate::context::lock;
use crate::formats::orc::as_stored;
use crate::store::Sink;

/// The times, in microseconds, that every ORC reader would take for a second later.
pub const ORC_GAP: std::ops::Range<i64> = -999_000..0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OrcCodec {
    None,
    Zlib,
    Snappy,
}

/// The ORC writer keeps what it writes to, so it writes here, and the bytes are passed on after
/// each call.
#[derive(Clone, Default)]
struct Outbox(Arc<Mutex<Vec<u8>>>);

impl Write for Outbox {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        lock(&self.0).write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Outbox {
    fn send(&self, sink: &mut dyn Sink) -> Result<()> {
        sink.write_all(&std::mem::take(&mut *lock(&self.0)))
            .map_err(write_failed)
    }
}

pub struct OrcWriter {
    writer: orc_rust::ArrowWriter<Outbox>,
    schema: SchemaRef,
    /// The rows so far; and for each column, its values that are not NULL and their bytes.
    rows: u64,
    counts: Vec<(u64, i64)>,
    outbox: Outbox,
    sink: Box<dyn Sink>,
}

impl OrcWriter {
    pub fn check(schema: &SchemaRef) -> Result<()> {
        if let Some(field) = schema
            .fields()
            .iter()
            .find(|field| matches!(field.data_type(), DataType::Decimal128(..)))
        {
            refuse!(
                Columns,
                "lalian cannot write the decimal column {name} to ORC",
                hints = ["pass {decimals_as_strings}, or write Parquet"],
                name = field.name(),
                decimals_as_strings = Control::DecimalsAsStrings
            );
        }
        Ok(())
    }

    pub fn new(sink: Box<dyn Sink>, codec: OrcCodec, schema: &SchemaRef) -> Result<Self> {
        // Hive has its names in lower case, and ORC matches them exactly.
        let fields = schema
            .fields()
            .iter()
            .map(|field| Field::clone(field).with_name(field.name().to_lowercase()));
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let outbox = Outbox::default();
        let builder = orc_rust::ArrowWriterBuilder::new(outbox.clone(), schema.clone())
            .with_stripe_byte_size(GROUP_BYTES);
        let builder = match codec {
            OrcCodec::None => builder,
            OrcCodec::Zlib => builder.with_compression(CompressionType::Zlib),
            OrcCodec::Snappy => builder.with_compression(CompressionType::Snappy),
        };
        Ok(Self {
            writer: builder.try_build().map_err(write_failed)?,
            outbox,
            sink,
            rows: 0,
            counts: vec![(0, 0); schema.fields().len()],
            schema,
        })
    }

    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        for (field, column) in self.schema.fields().iter().zip(rows.columns()) {
            let mut times = column
                .as_primitive_opt::<TimestampMicrosecondType>()
                .into_iter()
                .flatten()
                .flatten();
            if let Some(time) = times.find(|time| ORC_GAP.contains(time)) {
                refuse!(
                    Value,
                    "column {name} has {time}, and ORC has no fractions of the last second of 1969",
                    hints = ["write Parquet or text"],
                    name = field.name(),
                    time = Value::Timestamp(time)
                );
            }
        }
        self.rows += rows.num_rows() as u64;
        for ((values, bytes), column) in self.counts.iter_mut().zip(rows.columns()) {
            let offsets = column
                .as_string_opt::<i32>()
                .map(|text| text.offsets())
                .or(column.as_binary_opt::<i32>().map(|bytes| bytes.offsets()));
            *values += (column.len() - column.null_count()) as u64;
            *bytes += offsets.map_or(0, |offsets| offsets.lengths().sum::<usize>() as i64);
        }
        self.writer
            .write(&RecordBatch::try_new(
                self.schema.clone(),
                rows.columns().to_vec(),
            )?)
            .map_err(write_failed)?;
        self.outbox.send(&mut *self.sink)
    }

    pub fn finish(mut self) -> Result<Box<dyn Sink>> {
        let statistics = self.statistics();
        self.writer.close().map_err(write_failed)?;
        extend_footer(
            &mut lock(&self.outbox.0),
            &Footer {
                statistics,
                // Or Java's reader takes days before 1582 for Julian ones.
                calendar: Some(CalendarKind::ProlepticGregorian.into()),
                ..Footer::default()
            },
        )
        .ok_or_else(|| write_failed("the ORC footer is malformed"))?;
        self.outbox.send(&mut *self.sink).map(|()| self.sink)
    }

    /// `orc-rust` writes none, and without them Hive fails as it plans a query.
    fn statistics(&self) -> Vec<ColumnStatistics> {
        let counted = |values| ColumnStatistics {
            number_of_values: Some(values),
            has_null: Some(values < self.rows),
            ..Default::default()
        };
        let columns =
            self.schema
                .fields()
                .iter()
                .zip(&self.counts)
                .map(|(field, &(values, bytes))| ColumnStatistics {
                    string_statistics: (*field.data_type() == DataType::Utf8).then(|| {
                        StringStatistics {
                            sum: Some(bytes),
                            ..Default::default()
                        }
                    }),
                    binary_statistics: (*field.data_type() == DataType::Binary)
                        .then_some(BinaryStatistics { sum: Some(bytes) }),
                    ..counted(values)
                });
        [counted(self.rows)].into_iter().chain(columns).collect()
    }
}

/// Adds fields to the footer at the end of these bytes. Protobuf messages merge when they stand one
/// after the other.
fn extend_footer(tail: &mut Vec<u8>, more: &Footer) -> Option<()> {
    let length = usize::from(tail.pop()?);
    let mut postscript =
        PostScript::decode(&tail.split_off(tail.len().checked_sub(length)?)[..]).ok()?;
    let more = as_stored(more, postscript.compression() != CompressionKind::None);
    *postscript.footer_length.as_mut()? += more.len() as u64;
    tail.extend(more);
    let encoded = postscript.encode_to_vec();
    tail.extend(encoded.iter().chain(&[u8::try_from(encoded.len()).ok()?]));
    Some(())
}
