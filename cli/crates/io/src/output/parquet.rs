//! Streams rows into Parquet files that Hive 2.3 and 3.1 can read.

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::SchemaRef;
use lalian_core::Result;
use lalian_core::engine::day::MICROS_PER_DAY;
use parquet::arrow::arrow_writer::{ArrowColumnWriter, ArrowRowGroupWriterFactory, compute_leaves};
use parquet::basic::{Compression, Type};
use parquet::data_type::{Int96, Int96Type};
use parquet::errors::ParquetError;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};

use super::GROUP_BYTES;
use crate::formats::parquet::{failed, hive_schema, properties};
use crate::store::Sink;

#[derive(Debug, Clone, Copy)]
pub struct ParquetOutput {
    pub compression: Compression,
    /// Timestamps in the old form, the only one that Hive 2 and 3 read.
    pub int96: bool,
}

impl Default for ParquetOutput {
    fn default() -> Self {
        Self {
            compression: Compression::SNAPPY,
            int96: false,
        }
    }
}

pub struct ParquetWriter {
    file: SerializedFileWriter<Box<dyn Sink>>,
    factory: ArrowRowGroupWriterFactory,
    schema: SchemaRef,
    /// The row group in progress. Arrow's writer has no INT96, so such columns wait as arrays.
    group: Vec<(ArrowColumnWriter, Option<Vec<ArrayRef>>)>,
    bytes: usize,
}

impl ParquetWriter {
    pub fn new(sink: Box<dyn Sink>, format: ParquetOutput, schema: &SchemaRef) -> Result<Self> {
        let root = hive_schema(schema, format.int96)
            .map_err(failed)?
            .root_schema_ptr();
        let file = SerializedFileWriter::new(
            sink,
            root,
            properties()
                .set_compression(format.compression)
                .build()
                .into(),
        )
        .map_err(failed)?;
        Ok(Self {
            factory: ArrowRowGroupWriterFactory::new(&file, schema.clone()),
            file,
            schema: schema.clone(),
            group: Vec::new(),
            bytes: 0,
        })
    }

    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        if self.group.is_empty() {
            let writers = self
                .factory
                .create_column_writers(self.file.flushed_row_groups().len())
                .map_err(failed)?;
            let waiting = self
                .file
                .schema_descr()
                .columns()
                .iter()
                .map(|column| (column.physical_type() == Type::INT96).then(Vec::new));
            self.group = writers.into_iter().zip(waiting).collect();
        }
        for (((writer, waiting), field), array) in self
            .group
            .iter_mut()
            .zip(self.schema.fields())
            .zip(rows.columns())
        {
            match waiting {
                Some(waiting) => waiting.push(array.clone()),
                None => compute_leaves(field, array)
                    .and_then(|leaves| leaves.iter().try_for_each(|leaf| writer.write(leaf)))
                    .map_err(failed)?,
            }
        }
        self.bytes += lalian_core::engine::table::byte_size(rows);
        if self.bytes >= GROUP_BYTES {
            self.flush().map_err(failed)
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<(), ParquetError> {
        if std::mem::take(&mut self.bytes) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group()?;
        for (writer, waiting) in self.group.drain(..) {
            match waiting {
                Some(arrays) => write_int96(&mut group, &arrays)?,
                None => writer.close()?.append_to_row_group(&mut group)?,
            }
        }
        group.close().map(drop)
    }

    pub fn finish(mut self) -> Result<Box<dyn Sink>> {
        self.flush()
            .and_then(|()| self.file.into_inner())
            .map_err(failed)
    }
}

fn write_int96(
    group: &mut SerializedRowGroupWriter<Box<dyn Sink>>,
    arrays: &[ArrayRef],
) -> Result<(), ParquetError> {
    const JULIAN_DAY_OF_1970: i64 = 2_440_588;
    let times = || {
        arrays
            .iter()
            .flat_map(|array| array.as_primitive::<TimestampMicrosecondType>())
    };
    let values = times().flatten().map(|micros| {
        let day = micros.div_euclid(MICROS_PER_DAY) + JULIAN_DAY_OF_1970;
        let nanos = micros.rem_euclid(MICROS_PER_DAY) * 1000;
        Int96::from(vec![nanos as u32, (nanos >> 32) as u32, day as u32])
    });
    let levels: Vec<i16> = times().map(|time| time.is_some().into()).collect();
    let mut column = group
        .next_column()?
        .ok_or_else(|| ParquetError::General("a column is missing".into()))?;
    column
        .typed::<Int96Type>()
        .write_batch(&values.collect::<Vec<_>>(), Some(&levels), None)?;
    column.close()
}
