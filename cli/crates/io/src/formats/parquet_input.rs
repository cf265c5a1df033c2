//! Reads other tools' Parquet files.

use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::{TimestampMicrosecondType, TimestampNanosecondType};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef, TimeUnit};
use lalian_core::engine::merge::Origin;
use lalian_core::engine::table::folded;
use lalian_core::engine::terms::Control;
use lalian_core::{Result, error};
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReader,
    ParquetRecordBatchReaderBuilder,
};
use parquet::basic::{Encoding, Type};
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData, RowGroupMetaData};
use rayon::prelude::*;

use super::clock::{Clock, WRITER_ZONE};
use super::columnar::{UNIT_BYTES, check_unit, guarded, without};
use super::parquet::{ParquetBytes, SPARK_VERSION};
use super::parquet_sizes::{batch_size, largest_page, size};
use super::{Input, InputFile, InputOptions, Skim, Take};
use crate::store::{ByteSource, ReadAhead};

const BYTES_PER_THREAD: usize = 128 << 10;
/// A smaller file's footer is read again, since those of thousands would fill the memory.
const BYTES_THAT_KEEP_A_FOOTER: u64 = 4 << 20;

pub fn open(file: &InputFile, options: &InputOptions) -> Result<Input> {
    let source = file.open()?;
    let footer = Footer::read(file, source.clone())?;
    let found = &footer.with_nanos;
    let (mut input, columns) = without(file, found.schema(), &options.exclude)?;
    let clock = clock_of(found.metadata().file_metadata(), options)?;
    if let Some(&column) = columns.iter().find(|&&column| is_int96(found, column))
        && clock.zone.is_none()
    {
        let doubt = error!(
            Options,
            "{name} is INT96, which names no zone, and is read as UTC",
            hints = ["if Spark or Hive wrote it, give their zone with {time_zone}"],
            name = found.schema().field(column).name(),
            time_zone = Control::TimeZone
        );
        input.warnings.push(doubt.to_string());
    }
    let columns = Arc::<[usize]>::from(columns);
    let groups = found.metadata().row_groups();
    let keeps_footer = groups.len() > 1 || source.size() >= BYTES_THAT_KEEP_A_FOOTER;
    let mut rows_before = 0;
    for (position, described) in groups.iter().enumerate() {
        for column in described.columns() {
            if column.uncompressed_size().unsigned_abs() > UNIT_BYTES {
                check_unit(
                    file,
                    "a page",
                    guarded(file, || largest_page(column, &source))?,
                )?;
            }
        }
        let group = RowGroup {
            file: file.clone(),
            size: source.size(),
            footer: keeps_footer.then(|| footer.clone()),
            clock,
            columns: columns.clone(),
            position,
            rows_before,
        };
        rows_before += described.num_rows().unsigned_abs();
        input.skims.push(group.clone().skim(described));
        input
            .splits
            .push(Box::new(move |take| group.read(|_| true, take)));
    }
    Ok(input)
}

#[derive(Clone)]
struct Footer {
    metadata: ArrowReaderMetadata,
    /// The same, with INT96 as nanoseconds.
    with_nanos: ArrowReaderMetadata,
}

impl Footer {
    fn read(file: &InputFile, source: Arc<dyn ByteSource>) -> Result<Self> {
        guarded(file, || {
            // Parquet's own types say all that matters, and plain arrays are what the table takes.
            let plain = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
            let with_nanos = ArrowReaderMetadata::load(&ParquetBytes::whole(source), plain)?;
            let as_instants =
                ArrowReaderOptions::new().with_schema(with_instants_for_int96(&with_nanos));
            let metadata = ArrowReaderMetadata::try_new(with_nanos.metadata().clone(), as_instants);
            metadata.map(|metadata| Self {
                metadata,
                with_nanos,
            })
        })
    }
}

#[derive(Clone)]
struct RowGroup {
    file: InputFile,
    size: u64,
    footer: Option<Footer>,
    clock: Clock,
    columns: Arc<[usize]>,
    position: usize,
    rows_before: u64,
}

impl RowGroup {
    fn skim(self, described: &RowGroupMetaData) -> Skim {
        // RLE is for the NULLs. Any other encoding may stand for far more text than it takes.
        let is_plain_text = |column: &&ColumnChunkMetaData| {
            column.column_type() == Type::BYTE_ARRAY
                && column
                    .encodings()
                    .all(|encoding| matches!(encoding, Encoding::PLAIN | Encoding::RLE))
        };
        let plain_text = described.columns().iter().filter(is_plain_text);
        let weights = plain_text.map(|column| {
            (
                folded(column.column_descr().name()),
                size(column.uncompressed_size()),
            )
        });
        Skim {
            bytes: size(described.total_byte_size()),
            weights: weights.collect(),
            read: Box::new(move |names, take| {
                self.read(|field| names.contains(&folded(field.name())), take)
            }),
        }
    }

    fn read(&self, is_wanted: impl Fn(&Field) -> bool, take: Take) -> Result<()> {
        let Self { file, .. } = self;
        let source = file.open()?;
        if source.size() != self.size {
            return Err(file.unreadable("it changed while it was read"));
        }
        let footer = self
            .footer
            .clone()
            .map_or_else(|| Footer::read(file, source.clone()), Ok)?;
        let Footer {
            metadata,
            with_nanos,
        } = &footer;
        let described = metadata.metadata().row_group(self.position);
        let chunks = described.columns().iter().map(|column| {
            let start = column
                .dictionary_page_offset()
                .unwrap_or(column.data_page_offset());
            start as u64..start.saturating_add(column.compressed_size()) as u64
        });
        let source = ReadAhead::over(source, chunks);
        let fields = metadata.schema().fields();
        let wanted = self.columns.iter().copied();
        let wanted = Vec::from_iter(wanted.filter(|&column| is_wanted(&fields[column])));
        let batch_size = guarded(file, || batch_size(described, &wanted, &source))?;
        let reader = |metadata: &ArrowReaderMetadata, columns: &[usize]| {
            ParquetRecordBatchReaderBuilder::new_with_metadata(
                ParquetBytes::whole(source.clone()),
                metadata.clone(),
            )
            .with_projection(ProjectionMask::roots(
                metadata.parquet_schema(),
                columns.iter().copied(),
            ))
            .with_row_groups(vec![self.position])
            .with_batch_size(batch_size)
            .build()
        };
        // A day's delta is often one row group. Threads that get none of their own take a share of
        // its columns.
        let in_pool = rayon::current_thread_index().map_or(1, |_| rayon::current_num_threads());
        let threads = (in_pool / metadata.metadata().num_row_groups())
            .min(wanted.len())
            .min(size(described.total_byte_size()) / BYTES_PER_THREAD)
            .max(1);
        let share = |thread: usize| {
            &wanted[thread * wanted.len() / threads..(thread + 1) * wanted.len() / threads]
        };
        let of_thread = |thread| reader(metadata, share(thread));
        let readers = guarded(file, || (0..threads).map(of_thread).collect())?;
        let schema = Arc::new(metadata.schema().project(&wanted)?);
        let int96 = Vec::from_iter(wanted.iter().copied().filter(|&it| is_int96(metadata, it)));
        let nanos = (!int96.is_empty()).then(|| reader(with_nanos, &int96));
        let mut nanos = guarded(file, || nanos.transpose())?.into_iter().flatten();
        let mut before = self.rows_before;
        let mut rows = side_by_side(readers, schema);
        while let Some(rows) = guarded(file, || rows.next().transpose())? {
            let origin = Origin::rows_after(&file.name, before);
            before += rows.num_rows() as u64;
            if let Some(nanos) = guarded(file, || nanos.next().transpose())? {
                refuse_nanos(&rows, &nanos, &origin)?;
            }
            take(self.clock.set(rows, &origin)?, origin)?;
        }
        Ok(())
    }
}

/// Nanoseconds wrap, but by as much as a thousand times the microseconds do.
fn refuse_nanos(rows: &RecordBatch, nanos: &RecordBatch, origin: &Origin) -> Result<()> {
    for (field, nanos) in nanos.schema_ref().fields().iter().zip(nanos.columns()) {
        let micros = rows[field.name()].as_primitive::<TimestampMicrosecondType>();
        let mut pairs = micros
            .iter()
            .zip(nanos.as_primitive::<TimestampNanosecondType>());
        if let Some(row) =
            pairs.position(|(micros, nanos)| micros.map(|it| it.wrapping_mul(1000)) != nanos)
        {
            let error = error!(
                Value,
                "times are kept to the microsecond, and never rounded",
                hints = ["cut the nanoseconds off, or write the column as a string"]
            );
            return Err(origin.locator(field.name())(Some(row), error));
        }
    }
    Ok(())
}

/// Whole rows from readers that each have the next few columns, and decode in parallel.
fn side_by_side(
    mut readers: Vec<ParquetRecordBatchReader>,
    schema: SchemaRef,
) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
    std::iter::from_fn(move || {
        // Outside a pool, a parallel iterator would start threads that nobody has budgeted for.
        if let [only] = &mut readers[..] {
            return only.next();
        }
        let join = |shares: Vec<RecordBatch>| {
            let columns = shares
                .iter()
                .flat_map(RecordBatch::columns)
                .cloned()
                .collect();
            (!shares.is_empty())
                .then(|| RecordBatch::try_new(schema.clone(), columns))
                .transpose()
        };
        readers
            .par_iter_mut()
            .filter_map(Iterator::next)
            .collect::<Result<_, _>>()
            .and_then(join)
            .transpose()
    })
}

/// Hive's and Spark's old timestamps would be read as nanoseconds, which wrap silently after the
/// year 2262.
fn with_instants_for_int96(found: &ArrowReaderMetadata) -> SchemaRef {
    let instant = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let fields = found
        .schema()
        .fields()
        .iter()
        .enumerate()
        .map(|(column, field)| {
            if is_int96(found, column) {
                Field::clone(field).with_data_type(instant.clone())
            } else {
                Field::clone(field)
            }
        });
    Arc::new(Schema::new(Vec::from_iter(fields)))
}

fn is_int96(metadata: &ArrowReaderMetadata, column: usize) -> bool {
    let stored = &metadata.parquet_schema().root_schema().get_fields()[column];
    stored.is_primitive() && stored.get_physical_type() == Type::INT96
}

/// What Spark and Hive say of their clock in the footer. A given zone wins.
fn clock_of(footer: &FileMetaData, options: &InputOptions) -> Result<Clock> {
    let said = |key: &str| {
        let entry = footer
            .key_value_metadata()?
            .iter()
            .find(|it| it.key == key)?;
        Some(entry.value.as_deref().unwrap_or_default())
    };
    let is_spark_before = |version: &str| match said(SPARK_VERSION) {
        Some(found) => found < version,
        None => said("org.apache.spark.sql.parquet.row.metadata").is_some(),
    };
    let is_old_hive = said("writer.date.proleptic") == Some("false");
    let zone = said(WRITER_ZONE).or(said("org.apache.spark.timeZone"));
    Ok(Clock {
        zone: Clock::of(options)?
            .zone
            .or(zone.and_then(|zone| zone.parse().ok())),
        read_in: None,
        has_old_days: is_old_hive
            || is_spark_before("3.0")
            || said("org.apache.spark.legacyDateTime").is_some(),
        has_old_times: is_old_hive
            || is_spark_before("3.1")
            || said("org.apache.spark.legacyINT96").is_some(),
    })
}
