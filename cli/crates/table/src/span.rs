//! Stages the changes within a span of keys. One machine takes all keys as its span, and a cluster a span for each task.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use lalian_core::Result;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{Changes, Edits, EditsByPart, Plan, Survey, Tally};
use lalian_core::engine::table::{Part, Shelf, Storage};

use crate::files::Files;
use crate::rewrite::Rewriter;
use lalian_io::sorter::Sorted;
use lalian_io::work::{Work, into_inner, lock};

/// What the general path holds in memory for each stored row that it concerns.
const BYTES_PER_CONCERNED_ROW: usize = 256;

pub struct Span<'a> {
    pub keys: &'a KeyRange,
    /// The load's rows within the span.
    pub rows: &'a Sorted,
    pub plan: &'a Plan,
    /// That of the whole load.
    pub survey: &'a Survey,
}

/// A span's counts, and what it cannot finish alone. The span of all keys leaves nothing unfinished.
pub struct Outcome {
    pub tally: Tally,
    /// The parts that reach into other spans, each with this span's edits to it.
    pub shared_parts: Vec<(usize, Edits)>,
    /// New rows that are too few for a file.
    pub spare_rows: Vec<(Shelf, RecordBatch)>,
}

impl Span<'_> {
    pub fn stage(&self, files: &Files, rewriter: &Rewriter, work: &Work) -> Result<Outcome> {
        let Self { keys, rows, plan, survey } = *self;
        let parts = files.parts().iter().filter(|part| keys.meets(&part.first, &part.last));
        let mut pieces = rows.pieces();
        pieces.extend(
            parts
                .filter(|part| plan.weighs_on_memory(part))
                .map(|part| (&part.first, part.outline.rows * BYTES_PER_CONCERNED_ROW)),
        );
        // A late row can add two versions, its own and the one that resumes after it.
        let ranges = keys.cut(pieces, if plan.is_next_day() { work.unit } else { work.unit / 2 });
        work.stage("merging", "key ranges", Some(ranges.len() as u64));

        let (collectors, is_alone) = (Shelf::BOTH.map(|shelf| rewriter.collector(shelf)), *keys == KeyRange::ALL);
        let progress = Mutex::new(Progress::new(files.parts(), keys, &ranges));
        work.each_large(&ranges, |range| {
            let Changes { edits, versions, notes, tally } = plan.detect(&rows.read(range)?, survey, range, files)?;
            let (settled, total) = lock(&progress).finish(range, edits, tally);
            let total = total.filter(|_| is_alone);
            // A refusal should not wait for the files that it makes useless.
            total.iter().try_for_each(|total| plan.conclude(survey, total).map(drop))?;
            let add = || {
                let mut added = collectors.iter().zip([versions, notes]);
                added.try_for_each(
                    |(collector, rows)| {
                        if total.is_some() { collector.add_last(rows) } else { collector.add(rows) }
                    },
                )
            };
            if !plan.is_dry_run() {
                work.join(add, || rewriter.edit(settled))?;
            }
            work.advance(1)
        })?;
        collectors.iter().filter(|_| is_alone).try_for_each(|collector| collector.flush())?;
        rewriter.flush_tails()?;

        let Progress { waiting, mut edits, tally, .. } = into_inner(progress);
        let shared = waiting.into_iter().filter(|_| !plan.is_dry_run());
        let spare = Shelf::BOTH.into_iter().zip(&collectors);
        Ok(Outcome {
            tally,
            shared_parts: shared.map(|(part, ..)| (part, edits.take(part))).collect(),
            spare_rows: spare.flat_map(|(shelf, it)| it.take().into_iter().map(move |rows| (shelf, rows))).collect(),
        })
    }
}

/// Keeps a part's edits only until the last range that meets it is done, so that they do not pile up.
struct Progress<'a> {
    /// The parts that ranges have yet to meet, with the number of those ranges. Other spans count as one more.
    waiting: Vec<(usize, &'a Part, usize)>,
    ranges_left: usize,
    edits: EditsByPart,
    tally: Tally,
}

impl<'a> Progress<'a> {
    fn new(parts: &'a [Part], span: &KeyRange, ranges: &[KeyRange]) -> Self {
        let range_of = |key| KeyRange::position(ranges, key).min(ranges.len() - 1);
        let met = parts.iter().enumerate().filter(|(_, part)| span.meets(&part.first, &part.last));
        let waiting = met.map(|(at, part @ Part { first, last, .. })| {
            (at, part, range_of(last) - range_of(first) + 1 + usize::from(!span.holds(first, last)))
        });
        Self {
            waiting: waiting.collect(),
            ranges_left: ranges.len(),
            edits: EditsByPart::default(),
            tally: Tally::default(),
        }
    }

    /// The parts whose edits are now all known, and the span's tally if this was its last range.
    fn finish(&mut self, range: &KeyRange, edits: EditsByPart, tally: Tally) -> (Vec<(usize, Edits)>, Option<Tally>) {
        self.edits.absorb(edits);
        self.tally.absorb(tally);
        self.ranges_left -= 1;
        let settled = self.waiting.extract_if(.., |(_, part, left)| {
            *left -= usize::from(range.meets(&part.first, &part.last));
            *left == 0
        });
        let settled = settled.map(|(part, ..)| (part, self.edits.take(part))).collect();
        (settled, (self.ranges_left == 0).then(|| self.tally.clone()))
    }
}
