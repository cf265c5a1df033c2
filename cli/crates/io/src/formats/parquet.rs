//! Parquet that Hive 2.3 and 3.1 can read: Snappy, plain and dictionary encodings, fixed-length
//! decimals.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema};
use bytes::Bytes;
use lalian_core::engine::column::{ColumnType, convert};
use lalian_core::engine::table::{Column, TableSpec, Timestamps};
use lalian_core::{Error, Result, error};
use parquet::arrow::ArrowSchemaConverter;
use parquet::basic::{Compression, LogicalType, Repetition, Type as Physical};
use parquet::errors::ParquetError;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder};
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::{SchemaDescriptor, Type};

use crate::store::{ByteSource, SourceReader};

/// Reading a few rows unpacks their whole pages. Snappy gains nothing from more than 64 KiB at a
/// time.
pub const ROWS_PER_PAGE: usize = 8 << 10;

/// Spark 3 refuses days before 1582 and times before 1900, unless this names a version from which on
/// it wrote the Gregorian calendar too.
pub const SPARK_VERSION: &str = "org.apache.spark.version";

pub fn failed(error: ParquetError) -> Error {
    match error {
        ParquetError::External(why) => error!(Io, "cannot write Parquet: {why}", why),
        why => error!(Io, "cannot write Parquet: {why}", why),
    }
}

pub fn properties() -> WriterPropertiesBuilder {
    WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_key_value_metadata(Some(vec![KeyValue::new(
            SPARK_VERSION.to_owned(),
            "3.1.0".to_owned(),
        )]))
        // A page index would lie between the last column and the footer, where a table's tail is
        // cut.
        .set_statistics_enabled(EnabledStatistics::Chunk)
        .set_offset_index_disabled(true)
        // A dictionary that outgrows this saves little, and every read of the column would pay for
        // it.
        .set_dictionary_page_size_limit(64 << 10)
        .set_data_page_row_count_limit(ROWS_PER_PAGE)
}

/// A zipper table's columns with the types that its files have.
pub fn stored_columns(spec: &TableSpec) -> Vec<Column> {
    let bounds = [&spec.convention.start_column, &spec.convention.end_column].map(|name| Column {
        name: name.clone(),
        ty: spec.convention.column_type(),
    });
    let mut columns = [&spec.plain_columns()[..], &bounds].concat();
    for column in &mut columns {
        column.ty = spec.stored_type(column.ty);
    }
    columns
}

pub fn hive_schema(schema: &Schema, int96: bool) -> Result<SchemaDescriptor, ParquetError> {
    let usual = ArrowSchemaConverter::new().convert(schema)?;
    let fields = schema
        .fields()
        .iter()
        .zip(usual.root_schema().get_fields())
        .map(|(field, usual)| {
            if int96 && matches!(field.data_type(), DataType::Timestamp(..)) {
                return Type::primitive_type_builder(field.name(), Physical::INT96)
                    .with_repetition(Repetition::OPTIONAL)
                    .build()
                    .map(Arc::new);
            }
            let DataType::Decimal128(precision, scale) = *field.data_type() else {
                return Ok(usual.clone());
            };
            let bytes = (1..16)
                .find(|bytes| 10_u128.pow(precision.into()) <= 1 << (8 * bytes - 1))
                .unwrap_or(16);
            let decimal =
                Type::primitive_type_builder(field.name(), Physical::FIXED_LEN_BYTE_ARRAY)
                    .with_repetition(Repetition::OPTIONAL)
                    .with_id(
                        usual
                            .get_basic_info()
                            .has_id()
                            .then(|| usual.get_basic_info().id()),
                    )
                    .with_length(bytes)
                    .with_logical_type(Some(LogicalType::decimal(scale.into(), precision.into())))
                    .with_precision(precision.into())
                    .with_scale(scale.into());
            decimal.build().map(Arc::new)
        });
    let root = Type::group_type_builder("schema")
        .with_fields(fields.collect::<Result<_, _>>()?)
        .build()?;
    Ok(SchemaDescriptor::new(Arc::new(root)))
}

/// The rows with the columns whose type passes the test as strings.
pub fn as_strings(rows: &RecordBatch, test: impl Fn(&DataType) -> bool) -> Result<RecordBatch> {
    let columns = rows
        .columns()
        .iter()
        .map(|column| match test(column.data_type()) {
            true => convert(column, ColumnType::String, &|_, error| error),
            false => Ok(column.clone()),
        });
    let columns = columns.collect::<Result<Vec<_>>>()?;
    let fields = rows
        .schema_ref()
        .fields()
        .iter()
        .zip(&columns)
        .map(|(field, column)| Field::new(field.name(), column.data_type().clone(), true));
    Ok(RecordBatch::try_new(
        Arc::new(Schema::new(fields.collect::<Vec<_>>())),
        columns,
    )?)
}

/// The rows with their times as files store them.
pub fn with_stored_times(rows: &RecordBatch, timestamps: Timestamps) -> Result<RecordBatch> {
    as_strings(rows, |ty| {
        timestamps == Timestamps::String && matches!(ty, DataType::Timestamp(..))
    })
}

/// The bytes of a file from `offset` on, for the Parquet reader.
pub struct ParquetBytes {
    pub source: Arc<dyn ByteSource>,
    pub offset: u64,
}

impl ParquetBytes {
    pub fn whole(source: Arc<dyn ByteSource>) -> Self {
        Self { source, offset: 0 }
    }

    fn inside(&self, start: u64) -> Result<u64, ParquetError> {
        start
            .checked_sub(self.offset)
            .ok_or_else(|| ParquetError::EOF("a page lies outside its column".into()))
    }
}

impl Length for ParquetBytes {
    fn len(&self) -> u64 {
        self.offset + self.source.size()
    }
}

impl ChunkReader for ParquetBytes {
    type T = SourceReader;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(SourceReader::new(
            self.source.clone(),
            self.inside(start)?..self.source.size(),
        ))
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes, ParquetError> {
        let start = self.inside(start)?;
        Ok(self
            .source
            .read(start..start.saturating_add(length as u64))?)
    }
}
