//! Stages the changes within a partition of keys. One machine takes all keys as its partition, and a cluster a partition for each task.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use lalian_core::Result;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{Changes, Edits, EditsByPart, Plan, InputStatistics, MergeCounts};
use lalian_core::engine::table::{Part, FileKind, Storage};

use crate::files::Files;
use crate::rewrite::Rewriter;
use lalian_io::sorter::Sorted;
use lalian_io::context::{Context, into_inner, lock};

/// What the general path holds in memory for each stored row that it concerns.
const BYTES_PER_CONCERNED_ROW: usize = 256;

pub struct Partition<'a> {
    pub keys: &'a KeyRange,
    /// The load's rows within the partition.
    pub rows: &'a Sorted,
    pub plan: &'a Plan,
    /// That of the whole load.
    pub input_statistics: &'a InputStatistics,
}

/// A partition's counts, and what it cannot finish alone. The partition of all keys leaves nothing unfinished.
pub struct PartitionOutcome {
    pub counts: MergeCounts,
    /// The parts that reach into other partitions, each with this partition's edits to it.
    pub shared_parts: Vec<(usize, Edits)>,
    /// New rows that are too few for a file.
    pub spare_rows: Vec<(FileKind, RecordBatch)>,
}

impl Partition<'_> {
    pub fn stage(&self, files: &Files, rewriter: &Rewriter, context: &Context) -> Result<PartitionOutcome> {
        let Self { keys, rows, plan, input_statistics } = *self;
        let parts = files.parts().iter().filter(|part| keys.meets(&part.first, &part.last));
        let mut pieces = rows.pieces();
        pieces.extend(
            parts
                .filter(|part| plan.weighs_on_memory(part))
                .map(|part| (&part.first, part.statistics.rows * BYTES_PER_CONCERNED_ROW)),
        );
        // A late row can add two versions, its own and the one that resumes after it.
        let ranges = keys.cut(pieces, if plan.is_next_day() { context.batch_budget } else { context.batch_budget / 2 });
        context.stage("merging", "key ranges", Some(ranges.len() as u64));

        let (collectors, is_alone) = (FileKind::BOTH.map(|kind| rewriter.collector(kind)), *keys == KeyRange::ALL);
        let progress = Mutex::new(Progress::new(files.parts(), keys, &ranges));
        context.each_large(&ranges, |range| {
            let Changes { edits, versions, notes, counts } = plan.detect(&rows.read(range)?, input_statistics, range, files)?;
            let (settled, total) = lock(&progress).finish(range, edits, counts);
            let total = total.filter(|_| is_alone);
            // A refusal should not wait for the files that it makes useless.
            total.iter().try_for_each(|total| plan.conclude(input_statistics, total).map(drop))?;
            let add = || {
                let mut added = collectors.iter().zip([versions, notes]);
                added.try_for_each(
                    |(collector, rows)| {
                        if total.is_some() { collector.add_last(rows) } else { collector.add(rows) }
                    },
                )
            };
            if !plan.is_dry_run() {
                context.join(add, || rewriter.edit(settled))?;
            }
            context.advance(1)
        })?;
        collectors.iter().filter(|_| is_alone).try_for_each(|collector| collector.flush())?;
        rewriter.flush_tails()?;

        let Progress { waiting, mut edits, counts, .. } = into_inner(progress);
        let shared = waiting.into_iter().filter(|_| !plan.is_dry_run());
        let spare = FileKind::BOTH.into_iter().zip(&collectors);
        Ok(PartitionOutcome {
            counts,
            shared_parts: shared.map(|(part, ..)| (part, edits.take(part))).collect(),
            spare_rows: spare.flat_map(|(kind, it)| it.take().into_iter().map(move |rows| (kind, rows))).collect(),
        })
    }
}

/// Keeps a part's edits only until the last range that meets it is done, so that they do not pile up.
struct Progress<'a> {
    /// The parts that ranges have yet to meet, with the number of those ranges. Other partitions count as one more.
    waiting: Vec<(usize, &'a Part, usize)>,
    ranges_left: usize,
    edits: EditsByPart,
    counts: MergeCounts,
}

impl<'a> Progress<'a> {
    fn new(parts: &'a [Part], partition: &KeyRange, ranges: &[KeyRange]) -> Self {
        let range_of = |key| KeyRange::position(ranges, key).min(ranges.len() - 1);
        let met = parts.iter().enumerate().filter(|(_, part)| partition.meets(&part.first, &part.last));
        let waiting = met.map(|(at, part @ Part { first, last, .. })| {
            (at, part, range_of(last) - range_of(first) + 1 + usize::from(!partition.holds(first, last)))
        });
        Self {
            waiting: waiting.collect(),
            ranges_left: ranges.len(),
            edits: EditsByPart::default(),
            counts: MergeCounts::default(),
        }
    }

    /// The parts whose edits are now all known, and the partition's counts if this was its last range.
    fn finish(&mut self, range: &KeyRange, edits: EditsByPart, counts: MergeCounts) -> (Vec<(usize, Edits)>, Option<MergeCounts>) {
        self.edits.absorb(edits);
        self.counts.absorb(counts);
        self.ranges_left -= 1;
        let settled = self.waiting.extract_if(.., |(_, part, left)| {
            *left -= usize::from(range.meets(&part.first, &part.last));
            *left == 0
        });
        let settled = settled.map(|(part, ..)| (part, self.edits.take(part))).collect();
        (settled, (self.ranges_left == 0).then(|| self.counts.clone()))
    }
}
