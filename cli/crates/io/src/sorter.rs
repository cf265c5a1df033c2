//! Sorts any number of rows in bounded memory, and serves them by key range.
//!
//! Rows are sorted in runs and spilled in small blocks whose first and last keys are known. A range
//! is then read by itself, from the blocks that meet it, so ranges can be worked on in parallel.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use lalian_core::Result;
use lalian_core::engine::day::Moment;
use lalian_core::engine::key::{Key, KeyRange, OneKeyPiece, Share, Window};
use lalian_core::engine::sort::{IN_TURN, MakeColumns, Order, detached, slices};
use lalian_core::engine::table::weight;

use crate::context::{Context, into_inner, lock};
use crate::spill::Spill;

/// A range reads a little too much at each end of every run, so a block is this much smaller than a
/// range.
const BLOCKS_PER_BATCH: usize = 128;
/// Each column of a batch takes about this much beside its values.
const COLUMN_BYTES: usize = 256;
const BATCHES_PER_RUN: usize = 2;
/// Where one thread alone adds rows, no other run is being sorted beside its own.
const BATCHES_PER_LONE_RUN: usize = 6;
/// Small enough for the processor's cache.
const DRAINED_ROWS: usize = 8192;

/// Sorted rows that can be fetched when a range needs them.
pub struct Block {
    pub first: Key,
    pub last: Key,
    /// If all the rows have one key: the first and the last of their moments.
    pub moments: Option<(Moment, Moment)>,
    pub weight: usize,
    pub fetch: Fetch,
}

/// Gives at least the rows of a range.
pub type Fetch = Box<dyn Fn(&KeyRange) -> Result<Vec<RecordBatch>> + Send + Sync>;

impl Block {
    /// Whether nothing orders its rows, so that any range wants all of them or none.
    fn is_point(&self) -> bool {
        self.first == self.last && self.moments.is_none_or(|(first, last)| first == last)
    }
}

/// What a batch counts while it is one of many. A few rows of many columns are mostly headers.
fn held_weight(rows: &RecordBatch) -> usize {
    weight(rows).max(rows.num_columns() * COLUMN_BYTES)
}

/// Blocks in key order.
#[derive(Default)]
pub struct SortedRun(Vec<Block>);

impl SortedRun {
    /// Adds the block, unless it overlaps another.
    pub fn try_add(&mut self, block: Block) -> bool {
        let at = self.0.partition_point(|other| other.last < block.first);
        let fits = self.0.get(at).is_none_or(|next| block.last < next.first);
        if fits {
            self.0.insert(at, block);
        }
        fits
    }
}

/// Takes rows from many threads.
pub struct Sorter {
    order: Order,
    context: Context,
    waiting: Mutex<(Vec<RecordBatch>, usize)>,
    runs: Mutex<Vec<Vec<Block>>>,
    spill: Arc<Spill>,
}

impl Sorter {
    pub fn new(order: Order, context: &Context) -> Self {
        Self {
            order,
            context: context.clone(),
            waiting: Mutex::default(),
            runs: Mutex::default(),
            spill: Arc::default(),
        }
    }

    pub fn push(&self, rows: RecordBatch) -> Result<()> {
        self.hold(rows);
        let mut waiting = lock(&self.waiting);
        if waiting.1 >= BATCHES_PER_RUN * self.context.batch_budget {
            let full = std::mem::take(&mut *waiting).0;
            drop(waiting);
            self.push_run(self.sort(full, true, IN_TURN)?);
        }
        Ok(())
    }

    /// As `push`, for a lone thread, which must then call `share_memory`.
    pub fn hold(&self, rows: RecordBatch) {
        let mut waiting = lock(&self.waiting);
        waiting.1 += held_weight(&rows);
        waiting.0.push(rows);
    }

    /// Has the fullest of several sorters spill, until all together hold what one may.
    pub fn share_memory<'a>(sorters: impl Iterator<Item = &'a Self> + Clone) -> Result<()> {
        let weight = |sorter: &&Self| lock(&sorter.waiting).1;
        while let Some(fullest) = sorters.clone().max_by_key(weight)
            && sorters.clone().map(|it| weight(&it)).sum::<usize>()
                >= BATCHES_PER_LONE_RUN * fullest.context.batch_budget
        {
            let rows = std::mem::take(&mut *lock(&fullest.waiting)).0;
            fullest.push_run(fullest.sort(rows, true, IN_TURN)?);
        }
        Ok(())
    }

    /// Adds rows that are sorted already and stay where they are.
    pub fn push_run(&self, run: SortedRun) {
        lock(&self.runs).push(run.0);
    }

    /// Fewer for very wide rows, whose blocks would be mostly headers.
    fn blocks_per_batch(&self) -> usize {
        let least = self.order.schema.fields().len().saturating_sub(32) * 8 * COLUMN_BYTES;
        (self.context.batch_budget / least.max(1)).clamp(4, BLOCKS_PER_BATCH)
    }

    fn sort(
        &self,
        batches: Vec<RecordBatch>,
        spill: bool,
        make_columns: MakeColumns,
    ) -> Result<SortedRun> {
        let (rows, bytes) = batches.iter().fold((0, 1), |(rows, bytes), batch| {
            (rows + batch.num_rows(), bytes + weight(batch))
        });
        // A load that fits into one range needs no cutting.
        let block_bytes = if !spill && bytes <= self.context.batch_budget {
            bytes
        } else {
            self.context.batch_budget / self.blocks_per_batch()
        };
        let mut blocks = Vec::new();
        self.order.sort_into(
            batches,
            (rows * block_bytes / bytes).max(1),
            make_columns,
            &mut |rows| self.cut(rows, block_bytes, spill, &mut blocks),
        )?;
        Ok(SortedRun(blocks))
    }

    /// Adds sorted rows as a block, or as several if they are far heavier than the others.
    fn cut(
        &self,
        rows: RecordBatch,
        bytes: usize,
        spill: bool,
        blocks: &mut Vec<Block>,
    ) -> Result<()> {
        let count = rows.num_rows();
        if count > 1 && weight(&rows) > 4 * bytes {
            return slices(&rows, count.div_ceil(2))
                .try_for_each(|half| self.cut(half, bytes, spill, blocks));
        }
        let key_of = |row| Result::<_>::Ok(self.order.keys(&rows.slice(row, 1))?.get(0).to_owned());
        let first = key_of(0)?;
        let last = key_of(count - 1)?;
        let moments = self.order.moments(&rows).filter(|_| first == last);
        blocks.push(Block {
            moments: moments.map(|all| (Moment(all[0]), Moment(all[count - 1]))),
            first,
            last,
            weight: held_weight(&rows),
            fetch: if spill {
                let fetch = self.spill.put(&rows)?;
                Box::new(move |_| Ok(vec![fetch()?]))
            } else {
                Box::new(move |_| Ok(vec![rows.clone()]))
            },
        });
        Ok(())
    }

    /// Hands over all the rows in order. Those that fit in memory are copied only once.
    pub fn drain(self, mut take: impl FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        if !lock(&self.runs).is_empty() {
            return self.finish()?.map(Ok).try_for_each(|rows| take(rows?));
        }
        let (batches, bytes) = into_inner(self.waiting);
        let rows: usize = batches.iter().map(RecordBatch::num_rows).sum();
        let at_a_time = (rows * self.context.batch_budget / bytes.max(1)).clamp(1, DRAINED_ROWS);
        self.order.sort_into(batches, at_a_time, IN_TURN, &mut take)
    }

    pub fn finish(self) -> Result<Sorted> {
        let rest = std::mem::take(&mut lock(&self.waiting).0);
        let has_spilled = !self.spill.is_empty();
        // No other run is being sorted now, so this one's columns can have all the threads.
        let at_once: MakeColumns = &|columns, make| self.context.each_owned(columns, make);
        self.push_run(self.sort(rest, has_spilled, at_once)?);
        let blocks_per_batch = self.blocks_per_batch();
        let Self {
            order,
            context,
            runs,
            ..
        } = self;
        let mut runs = into_inner(runs);
        let of_runs = runs
            .iter_mut()
            .flat_map(|run| run.extract_if(.., |block| block.is_point()));
        let points = Vec::from_iter(of_runs);
        // With too many runs over the same keys, a range would read more ends of blocks than rows.
        while overlap(&runs) > 2 * blocks_per_batch {
            let merger = Self::new(order.clone(), &context);
            let mut shorter = runs.into_iter().peekable();
            while shorter.peek().is_some() {
                let blocks = shorter.by_ref().take(blocks_per_batch).flatten().collect();
                let group = Sorted {
                    order: order.clone(),
                    context: context.clone(),
                    blocks,
                };
                let pieces = context.each_large(&group.ranges(), |(keys, window)| {
                    merger.sort(vec![group.read_in(keys, window)?], true, IN_TURN)
                })?;
                merger.push_run(SortedRun(
                    pieces.into_iter().flat_map(|piece| piece.0).collect(),
                ));
            }
            runs = into_inner(merger.runs);
        }
        let blocks = Vec::from_iter(runs.into_iter().flatten().chain(points));
        let heaviest = blocks.iter().map(|block| block.weight).max();
        Ok(Sorted {
            order,
            context: context.for_rows_of(heaviest.unwrap_or_default()),
            blocks,
        })
    }
}

/// The greatest number of runs that span one key.
fn overlap(runs: &[Vec<Block>]) -> usize {
    let ends = runs.iter().filter_map(|run| run.first().zip(run.last()));
    let mut ends: Vec<_> = ends
        .flat_map(|(first, last)| [(&first.first, false), (&last.last, true)])
        .collect();
    ends.sort();
    let depths = ends.iter().scan(0, |depth, (_, is_last)| {
        *depth = if *is_last { *depth - 1 } else { *depth + 1 };
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}

pub struct Sorted {
    order: Order,
    context: Context,
    blocks: Vec<Block>,
}

impl Sorted {
    /// It has as many workers as may each hold a range.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The first key and the weight of each block.
    pub fn pieces(&self) -> Vec<(&Key, usize)> {
        self.blocks
            .iter()
            .map(|block| (&block.first, block.weight))
            .collect()
    }

    pub fn one_key_pieces(&self) -> Vec<OneKeyPiece<'_>> {
        let blocks = self.blocks.iter();
        let pieces = blocks.filter_map(|block| {
            Some(OneKeyPiece {
                key: &block.first,
                start: block.moments?.0,
                weight: block.weight,
            })
        });
        pieces.collect()
    }

    /// Ranges of whole keys, of about a batch budget of rows each, which together cover all keys.
    pub fn key_ranges(&self) -> Vec<KeyRange> {
        KeyRange::ALL.cut(self.pieces(), self.context.batch_budget)
    }

    /// The same, but a key that is heavier than that comes in several windows.
    pub fn ranges(&self) -> Vec<(KeyRange, Window)> {
        let pieces = self.one_key_pieces();
        let shares = Share::of(self.key_ranges(), pieces, self.context.batch_budget);
        let ranges = shares.into_iter().flat_map(|Share { keys, windows }| {
            windows
                .into_iter()
                .map(move |window| (keys.clone(), window))
        });
        ranges.collect()
    }

    pub fn read(&self, range: &KeyRange) -> Result<RecordBatch> {
        self.read_in(range, &Moment::ALWAYS)
    }

    /// Only a lone key can be read in a window of time.
    pub fn read_in(&self, range: &KeyRange, window: &Window) -> Result<RecordBatch> {
        self.read_thinned(range, window, Ok)
    }

    /// The same, where one key may have more rows than fit. `thin` is then given some of the rows,
    /// sorted, and keeps those that may matter.
    pub fn read_thinned(
        &self,
        range: &KeyRange,
        window: &Window,
        thin: impl Fn(RecordBatch) -> Result<RecordBatch>,
    ) -> Result<RecordBatch> {
        let may_be_in = |(first, last)| first < window.end && last >= window.start;
        let (mut points, mut others) = (Vec::new(), Vec::new());
        let (mut held, mut most) = (0, self.context.batch_budget);
        for block in &self.blocks {
            if !range.meets(&block.first, &block.last) || !block.moments.is_none_or(may_be_in) {
                continue;
            }
            for rows in (block.fetch)(range)? {
                let rows = self.within(rows, block, range, window)?;
                if block.is_point() {
                    held += held_weight(&rows);
                    points.push(rows);
                } else {
                    others.push(rows);
                }
            }
            if held > most {
                points = vec![detached(&thin(self.order.sort(points)?)?)?];
                held = weight(&points[0]);
                most = most.max(2 * held);
            }
        }
        others.append(&mut points);
        self.order.sort(others)
    }

    fn within(
        &self,
        rows: RecordBatch,
        block: &Block,
        range: &KeyRange,
        window: &Window,
    ) -> Result<RecordBatch> {
        let mut within = 0..rows.num_rows();
        if !range.holds(&block.first, &block.last) {
            within = self.order.keys(&rows)?.rows_in(range);
        }
        if let Some(moments) = self.order.moments(&rows)
            && *window != Moment::ALWAYS
        {
            let of_key = &moments[within.clone()];
            let row_of = |at: Moment| within.start + of_key.partition_point(|&it| it < at.0);
            within = row_of(window.start)..row_of(window.end);
        }
        let slice = rows.slice(within.start, within.len());
        // With many runs, the unwanted ends of blocks would outweigh the range.
        if within.len() * 4 < rows.num_rows() * 3 {
            detached(&slice)
        } else {
            Ok(slice)
        }
    }

    /// Runs `task` on the rows of each range of whole keys, in no order.
    pub fn for_each(&self, task: impl Fn(RecordBatch) -> Result<()> + Sync) -> Result<()> {
        self.context
            .each_large(&self.key_ranges(), |range| task(self.read(range)?))
            .map(drop)
    }

    /// What `task` makes of each range, in order. A few ranges at a time are worked on in parallel.
    pub fn map<T: Send, F: Fn(RecordBatch) -> Result<T> + Sync>(
        self,
        task: F,
    ) -> impl Iterator<Item = Result<T>> + use<T, F> {
        let ranges = self.ranges();
        self.map_over(&ranges, task)
    }

    /// The same for a task that needs all of a key's rows at once.
    pub fn map_keys<T: Send, F: Fn(RecordBatch) -> Result<T> + Sync>(
        self,
        task: F,
    ) -> impl Iterator<Item = Result<T>> + use<T, F> {
        let ranges = self.key_ranges().into_iter();
        let ranges = Vec::from_iter(ranges.map(|keys| (keys, Moment::ALWAYS)));
        self.map_over(&ranges, task)
    }

    fn map_over<T: Send, F: Fn(RecordBatch) -> Result<T> + Sync>(
        self,
        ranges: &[(KeyRange, Window)],
        task: F,
    ) -> impl Iterator<Item = Result<T>> + use<T, F> {
        let waves = Vec::from_iter(ranges.chunks(self.context.workers).map(<[_]>::to_vec));
        waves.into_iter().flat_map(move |wave| {
            match self
                .context
                .each_large(&wave, |(keys, window)| task(self.read_in(keys, window)?))
            {
                Ok(results) => results.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::cast::AsArray;
    use arrow_array::types::Int64Type;
    use arrow_array::{ArrayRef, Int64Array};

    use super::*;
    use crate::context::DEFAULT_MEMORY;

    fn batch(keys: &[i64]) -> RecordBatch {
        RecordBatch::try_from_iter([("k", Arc::new(Int64Array::from(keys.to_vec())) as ArrayRef)])
            .unwrap()
    }

    #[test]
    fn narrow_rows_come_in_ranges_of_few_enough_rows() {
        let mut context = Context::new(DEFAULT_MEMORY).unwrap();
        context.batch_budget = 64_000;
        let rows = batch(&Vec::from_iter((0..5000).rev()));
        let sorter = Sorter::new(
            Order {
                schema: rows.schema(),
                key: vec![0],
                then_by: None,
            },
            &context,
        );
        sorter.push(rows).unwrap();
        let sizes: Vec<usize> = sorter
            .finish()
            .unwrap()
            .map(|rows| Ok(rows.num_rows()))
            .collect::<Result<_>>()
            .unwrap();
        assert!(
            sizes.iter().sum::<usize>() == 5000 && sizes.iter().all(|&rows| rows <= 1000),
            "{sizes:?}"
        );
    }

    #[test]
    fn more_runs_than_one_pass_can_merge_come_back_in_order() {
        let mut context = Context::new(DEFAULT_MEMORY).unwrap();
        context.batch_budget = 512;
        let mut random = fastrand::Rng::with_seed(7);
        let mut keys: Vec<i64> = (0..16 * 300).map(|_| random.i64(-2000..2000)).collect();
        let sorter = Sorter::new(
            Order {
                schema: batch(&[]).schema(),
                key: vec![0],
                then_by: None,
            },
            &context,
        );
        keys.chunks(16)
            .for_each(|keys| sorter.push(batch(keys)).unwrap());
        assert!(overlap(&lock(&sorter.runs)) > 2 * BLOCKS_PER_BATCH);

        let ranges = sorter
            .finish()
            .unwrap()
            .map(|rows| Ok(rows.column(0).as_primitive::<Int64Type>().values().to_vec()));
        let ranges: Vec<Vec<i64>> = ranges.collect::<Result<_>>().unwrap();
        keys.sort_unstable();
        assert_eq!(ranges.concat(), keys);
        assert!(ranges.iter().all(|range| range.len() <= 16));
    }
}
