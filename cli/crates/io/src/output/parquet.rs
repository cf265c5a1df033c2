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
use parquet::file::metadata::KeyValue;
use parquet::file::writer::{SerializedFileWriter, SerializedRowGroupWriter};
use parquet::schema::types::ColumnPath;

use super::{GROUP_BYTES, write_failed};
use crate::formats::parquet::{failed, hive_schema, properties};
use crate::formats::{WRITER_ZONE, dictionary_label};
use crate::store::Sink;
use crate::zone::Zone;

#[derive(Debug, Clone, Copy)]
pub struct ParquetOutput {
    pub compression: Compression,
    /// Timestamps in the old form, the only one that Hive 2 and 3 read.
    pub int96: bool,
    /// The zone of the engines that read those as instants.
    pub zone: Option<Zone>,
}

impl Default for ParquetOutput {
    fn default() -> Self {
        Self {
            compression: Compression::SNAPPY,
            int96: false,
            zone: None,
        }
    }
}

pub struct ParquetWriter {
    /// It holds one row group at a time, after the bytes that the sink has.
    file: SerializedFileWriter<Vec<u8>>,
    sink: Box<dyn Sink>,
    sent: u64,
    zone: Option<Zone>,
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
        let mut properties = properties().set_compression(format.compression);
        for column in root
            .get_fields()
            .iter()
            .filter(|it| it.get_physical_type() == Type::INT96)
        {
            let path = ColumnPath::new(vec![column.name().to_owned()]);
            properties = properties.set_column_dictionary_enabled(path, false);
        }
        if format.zone.is_some() {
            // Hive takes INT96 for instants only if the writer's name begins so.
            let version = env!("CARGO_PKG_VERSION");
            properties = properties
                .set_created_by(format!("parquet-mr-compatible lalian version {version}"));
        }
        let mut file = SerializedFileWriter::new(Vec::new(), root, properties.build().into())
            .map_err(failed)?;
        if format.int96 {
            let zone = format
                .zone
                .map_or("UTC".to_owned(), |zone| zone.to_string());
            file.append_key_value_metadata(KeyValue::new(WRITER_ZONE.to_owned(), zone));
        }
        Ok(Self {
            factory: ArrowRowGroupWriterFactory::new(&file, schema.clone()),
            file,
            sink,
            sent: 0,
            zone: format.zone,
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
            self.flush()
        } else {
            Ok(())
        }
    }

    fn flush(&mut self) -> Result<()> {
        if std::mem::take(&mut self.bytes) == 0 {
            return Ok(());
        }
        let mut group = self.file.next_row_group().map_err(failed)?;
        for (writer, waiting) in self.group.drain(..) {
            if let Some(arrays) = waiting {
                write_int96(&mut group, &arrays, self.zone).map_err(failed)?;
                continue;
            }
            let mut chunk = writer.close().map_err(failed)?;
            dictionary_label::in_footer(chunk.close_mut())?;
            chunk.append_to_row_group(&mut group).map_err(failed)?;
        }
        let group = group.close().map_err(failed)?;
        self.file.flush().map_err(write_failed)?;
        let mut bytes = std::mem::take(self.file.inner_mut());
        for column in group.columns() {
            dictionary_label::in_pages(column, &mut bytes, self.sent)?;
        }
        self.sent += bytes.len() as u64;
        self.sink.write_all(&bytes).map_err(write_failed)
    }

    pub fn finish(mut self) -> Result<Box<dyn Sink>> {
        self.flush()?;
        let footer = self.file.into_inner().map_err(failed)?;
        self.sink.write_all(&footer).map_err(write_failed)?;
        Ok(self.sink)
    }
}

fn write_int96(
    group: &mut SerializedRowGroupWriter<Vec<u8>>,
    arrays: &[ArrayRef],
    zone: Option<Zone>,
) -> Result<(), ParquetError> {
    const JULIAN_DAY_OF_1970: i64 = 2_440_588;
    let times = || {
        arrays
            .iter()
            .flat_map(|array| array.as_primitive::<TimestampMicrosecondType>())
    };
    let values = times().flatten().map(|micros| {
        let micros = zone.map_or(micros, |zone| zone.utc(micros));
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
