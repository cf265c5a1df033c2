//! Writes an export's rows as files, several at once.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::{DataType, Field, Schema};
use lalian_core::Result;
use lalian_core::engine::day::Moment;
use lalian_core::engine::sort::{Order, slices};
use lalian_core::engine::table::closes;
use lalian_io::context::Context;
use lalian_io::formats::HIVE_NULL_PARTITION;
use lalian_io::output::staging::Staging;
use lalian_io::output::{FileFormat, FileWriter, GROUP_BYTES};
use lalian_io::sorter::{Sorted, Sorter};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::Scan;

pub const PARTITION: &str = "dt";
/// With the default memory, these make a file of about an HDFS block or two.
const RANGES_PER_SHARE: usize = 20;

pub struct ExportFiles<'a> {
    pub staging: &'a Staging,
    pub format: &'a FileFormat,
    pub suffix: &'a str,
    pub partition_by_end: bool,
    /// Turns versions into the files' rows.
    pub shape: &'a (dyn Fn(&RecordBatch) -> Result<RecordBatch> + Sync),
    pub context: &'a Context,
}

/// A file, by its partition's value.
pub struct Written {
    pub partition: Option<String>,
    pub rows: usize,
}

pub fn partition_folder(value: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    format!("{PARTITION}={}", utf8_percent_encode(value, ESCAPED))
}

impl ExportFiles<'_> {
    /// The files come back in the order of their partitions and keys.
    pub fn write(&self, scan: Scan) -> Result<Vec<Written>> {
        let sorted = if self.partition_by_end {
            by_end(scan, self.context)?
        } else {
            scan.versions
        };
        let ranges = sorted.ranges();
        let shares = Vec::from_iter(ranges.chunks(RANGES_PER_SHARE).enumerate());
        let mut writers = sorted.context().clone();
        // A writer's buffers do not shrink with the budget, as its ranges do.
        writers.workers = (writers.memory / (4 * GROUP_BYTES)).clamp(1, writers.workers);
        let written = writers.each_large(&shares, |&(number, ranges)| {
            self.write_share(
                number,
                ranges
                    .iter()
                    .map(|(keys, window)| sorted.read_in(keys, window)),
            )
        })?;
        Ok(written.into_iter().flatten().collect())
    }

    /// Neighbouring ranges become one file in each partition that they meet.
    fn write_share(
        &self,
        number: usize,
        ranges: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<Vec<Written>> {
        let mut open = None::<(FileWriter, Written)>;
        let mut closed = Vec::new();
        let mut close =
            |(file, written): (FileWriter, Written)| file.finish().map(|()| closed.push(written));
        for rows in ranges {
            for (partition, versions) in self.partitions(rows?)? {
                let rows = (self.shape)(&versions)?;
                open.take_if(|(_, written)| written.partition != partition)
                    .map(&mut close)
                    .transpose()?;
                let (file, written) = match &mut open {
                    Some(open) => open,
                    none => none.insert(self.create(number, partition, rows.schema_ref())?),
                };
                slices(&rows, 8192).try_for_each(|rows| file.write(&rows))?;
                written.rows += rows.num_rows();
                self.context.advance(rows.num_rows())?;
            }
        }
        open.map(close).transpose()?;
        Ok(closed)
    }

    fn partitions(&self, rows: RecordBatch) -> Result<Vec<(Option<String>, RecordBatch)>> {
        if !self.partition_by_end {
            return Ok(vec![(None, rows)]);
        }
        let ends = Vec::from_iter(rows.column(0).as_string::<i32>());
        let versions = rows.project(&Vec::from_iter(1..rows.num_columns()))?;
        let mut done = 0;
        let partitions = ends.chunk_by(|a, b| a == b).map(|same| {
            done += same.len();
            (
                same[0].map(str::to_owned),
                versions.slice(done - same.len(), same.len()),
            )
        });
        Ok(partitions.collect())
    }

    fn create(
        &self,
        number: usize,
        partition: Option<String>,
        schema: &Arc<Schema>,
    ) -> Result<(FileWriter, Written)> {
        let folder = partition
            .as_deref()
            .map(|value| partition_folder(value) + "/")
            .unwrap_or_default();
        let location = self
            .staging
            .file(&format!("{folder}part-{number:05}{}", self.suffix))?;
        Ok((
            self.format.create(&location, schema)?,
            Written { partition, rows: 0 },
        ))
    }
}

/// The versions after a first column with their partition, ordered by it, so that a writer has one
/// file open at a time.
fn by_end(Scan { spec, versions, .. }: Scan, context: &Context) -> Result<Sorted> {
    let order = spec.version_order();
    let fields = [Arc::new(Field::new("", DataType::Utf8, false))]
        .into_iter()
        .chain(order.schema.fields().iter().cloned());
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    let key = [0]
        .into_iter()
        .chain(order.key.iter().map(|column| column + 1));
    let sorter = Sorter::new(
        Order {
            schema: schema.clone(),
            key: key.collect(),
            then_by: order.then_by.map(|column| column + 1),
        },
        context,
    );
    let with_partition = |rows: RecordBatch| {
        let ends = closes(&rows)
            .iter()
            .map(|close| spec.convention.spell_end_day(close.map(Moment)));
        let ends: ArrayRef =
            Arc::new(StringArray::from_iter_values(ends.map(|end| {
                end.unwrap_or_else(|| HIVE_NULL_PARTITION.to_owned())
            })));
        sorter.push(RecordBatch::try_new(
            schema.clone(),
            [&[ends], rows.columns()].concat(),
        )?)
    };
    Result::<()>::from_iter(versions.map(with_partition))?;
    sorter.finish()
}
