//! Stages the changes within a partition of keys. One machine takes all keys as its partition, and
//! a cluster a partition for each task.

use std::sync::Mutex;

use arrow_array::RecordBatch;
use lalian_core::Result;
use lalian_core::engine::day::Moment;
use lalian_core::engine::key::{Key, KeyRange, Share, Window};
use lalian_core::engine::merge::{Changes, Edits, EditsByPart, HeavyKey, MergeCounts, Plan};
use lalian_core::engine::table::{FileKind, Part, Storage};
use lalian_io::context::{Context, into_inner, lock};
use lalian_io::sorter::Sorted;

use crate::files::Files;
use crate::rewriter::{Collector, Rewriter};

/// What the general path holds in memory for each stored row that it concerns.
const BYTES_PER_CONCERNED_ROW: usize = 256;

pub struct Partition<'a> {
    pub keys: &'a KeyRange,
    /// The load's rows within the partition.
    pub rows: &'a Sorted,
    pub plan: &'a Plan,
}

/// A partition's counts, and what it cannot finish alone. The partition of all keys leaves nothing
/// unfinished.
pub struct PartitionOutcome {
    pub counts: MergeCounts,
    /// The parts that reach into other partitions, each with this partition's edits to it.
    pub shared_parts: Vec<(usize, Edits)>,
    /// New rows that are too few for a file.
    pub spare_rows: Vec<(FileKind, RecordBatch)>,
}

impl Partition<'_> {
    /// Detects each key range's changes, several ranges at once, and writes them as they come.
    pub fn stage(
        &self,
        files: &Files,
        rewriter: &Rewriter,
        context: &Context,
    ) -> Result<PartitionOutcome> {
        let shares = self.cut_into_shares(files.parts(), context);
        let ranges = Vec::from_iter(shares.iter().map(|share| share.keys.clone()));
        context.stage("merging", "key ranges", Some(ranges.len() as u64));

        let is_whole_table = *self.keys == KeyRange::ALL;
        let collectors = FileKind::BOTH.map(|kind| rewriter.collector(kind));
        let progress = Mutex::new(Progress::new(files.parts(), self.keys, &ranges));
        files.context().each_large(&shares, |share| {
            let range = &share.keys;
            let changes = match (&range.from, &share.windows[..]) {
                (Some(key), windows @ [_, _, ..]) => {
                    self.stage_heavy_key(key, windows, files, rewriter, context)?
                }
                _ => self
                    .plan
                    .detect(&self.read(range, &Moment::ALWAYS)?, range, files)?,
            };
            let Changes {
                edits,
                versions,
                notes,
                counts,
            } = changes;
            let Finished {
                edits,
                final_counts,
            } = lock(&progress).finish(range, edits, counts);
            let ends_the_merge = is_whole_table && final_counts.is_some();
            if is_whole_table && let Some(counts) = final_counts {
                // A refusal should not wait for the files that it makes useless.
                self.plan.conclude(&counts)?;
            }
            let add_rows = || {
                for (collector, rows) in collectors.iter().zip([versions, notes]) {
                    if ends_the_merge {
                        collector.add_last(rows)?
                    } else {
                        collector.add(rows)?
                    }
                }
                Ok(())
            };
            if !self.plan.is_dry_run() {
                context.join(add_rows, || rewriter.edit(edits))?;
            }
            context.advance(1)
        })?;

        let mut spare_rows = Vec::new();
        for (kind, collector) in FileKind::BOTH.into_iter().zip(&collectors) {
            if is_whole_table {
                collector.flush()?;
            }
            spare_rows.extend(collector.take().into_iter().map(|rows| (kind, rows)));
        }
        rewriter.flush_tails()?;

        let Progress {
            waiting,
            mut edits,
            counts,
            ranges_left,
        } = into_inner(progress);
        debug_assert_eq!(ranges_left, 0);
        debug_assert!(
            !is_whole_table || waiting.is_empty(),
            "no part reaches beyond all keys"
        );
        let mut shared_parts = Vec::new();
        if !self.plan.is_dry_run() {
            shared_parts.extend(
                waiting
                    .iter()
                    .map(|part| (part.position, edits.take(part.position))),
            );
        }
        Ok(PartitionOutcome {
            counts,
            shared_parts,
            spare_rows,
        })
    }

    fn read(&self, range: &KeyRange, window: &Window) -> Result<RecordBatch> {
        self.rows
            .read_thinned(range, window, |rows| self.plan.thin(rows))
    }

    /// Takes one key window by window, and writes its rows into files of their own. Returns its
    /// counts, and the edits to the parts that other keys may share.
    fn stage_heavy_key(
        &self,
        key: &Key,
        windows: &[Window],
        files: &Files,
        rewriter: &Rewriter,
        context: &Context,
    ) -> Result<Changes> {
        let range = KeyRange::through(key.as_ref(), key.as_ref());
        let mut heavy = HeavyKey::new(key.clone());
        for window in windows {
            heavy.survey(self.plan, &self.read(&range, window)?);
            context.go_on()?;
        }
        let collectors = FileKind::BOTH.map(|kind| rewriter.collector(kind));
        let mut left = Changes::none(self.plan.spec());
        for window in windows {
            let rows = self.read(&range, window)?;
            let changes = heavy.detect(self.plan, &rows, window, files)?;
            drop(rows);
            left.counts.absorb(changes.counts);
            if !self.plan.is_dry_run() {
                for (collector, rows) in collectors.iter().zip([changes.versions, changes.notes]) {
                    collector.add_in_order(rows)?;
                }
                left.edits.absorb(changes.edits);
                let is_done = |&part: &usize, _: &mut Edits| {
                    heavy.is_done_with(part, &files.parts()[part], window)
                };
                rewriter.edit(left.edits.0.extract_if(.., is_done).collect())?;
            }
            context.go_on()?;
        }
        collectors.iter().try_for_each(Collector::flush)?;
        Ok(left)
    }

    /// Shares whose loaded rows, with the stored rows that they concern, fit the batch budget.
    fn cut_into_shares(&self, parts: &[Part], context: &Context) -> Vec<Share> {
        let mut weights = self.rows.pieces();
        let mut of_one_key = self.rows.one_key_pieces();
        for part in parts {
            if self.keys.meets(&part.first, &part.last) && self.plan.weighs_on_memory(part) {
                let weight = part.statistics.rows * BYTES_PER_CONCERNED_ROW;
                weights.push((&part.first, weight));
                of_one_key.extend(self.plan.one_key_piece(part, weight));
            }
        }
        // A late row can add two versions, its own and the one that resumes after it.
        let for_late_rows = context.batch_budget / 2;
        let ranges = if self.plan.is_first() {
            // Each range is to fill a file, also where it is made of a few large row groups.
            self.keys.cut_between(
                weights,
                context.batch_budget * 7 / 8,
                context.batch_budget * 3 / 2,
            )
        } else if self.plan.is_next_day() {
            self.keys.cut(weights, context.batch_budget)
        } else {
            self.keys.cut(weights, for_late_rows)
        };
        Share::of(ranges, of_one_key, for_late_rows)
    }
}

/// Keeps a part's edits only until the last range that meets it is done, so that they do not pile
/// up.
struct Progress<'a> {
    waiting: Vec<WaitingPart<'a>>,
    ranges_left: usize,
    edits: EditsByPart,
    counts: MergeCounts,
}

struct WaitingPart<'a> {
    position: usize,
    part: &'a Part,
    /// The ranges that have yet to meet it. Other partitions count as one more, which never comes.
    ranges_left: usize,
}

/// What the end of a range makes known.
struct Finished {
    /// The parts whose edits are now all known.
    edits: Vec<(usize, Edits)>,
    /// The partition's counts, if that was its last range.
    final_counts: Option<MergeCounts>,
}

impl<'a> Progress<'a> {
    fn new(parts: &'a [Part], partition: &KeyRange, ranges: &[KeyRange]) -> Self {
        let range_of = |key| KeyRange::position(ranges, key).min(ranges.len() - 1);
        let mut waiting = Vec::new();
        for (position, part) in parts.iter().enumerate() {
            if partition.meets(&part.first, &part.last) {
                let own_ranges = range_of(&part.last) - range_of(&part.first) + 1;
                let is_shared = !partition.holds(&part.first, &part.last);
                waiting.push(WaitingPart {
                    position,
                    part,
                    ranges_left: own_ranges + usize::from(is_shared),
                });
            }
        }
        Self {
            waiting,
            ranges_left: ranges.len(),
            edits: EditsByPart::default(),
            counts: MergeCounts::default(),
        }
    }

    fn finish(&mut self, range: &KeyRange, edits: EditsByPart, counts: MergeCounts) -> Finished {
        self.edits.absorb(edits);
        self.counts.absorb(counts);
        self.ranges_left -= 1;
        for waiting in &mut self.waiting {
            if range.meets(&waiting.part.first, &waiting.part.last) {
                waiting.ranges_left -= 1;
            }
        }
        let complete = self
            .waiting
            .extract_if(.., |waiting| waiting.ranges_left == 0);
        Finished {
            edits: complete
                .map(|part| (part.position, self.edits.take(part.position)))
                .collect(),
            final_counts: (self.ranges_left == 0).then(|| self.counts.clone()),
        }
    }
}
