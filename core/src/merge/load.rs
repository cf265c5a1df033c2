//! Settles what a load says of each key at each moment: one row, or that the key is gone.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int16Type;

use super::deduplication::Deduplication;
use super::intake::Layer;
use super::{HeavyKey, Plan};
use crate::column::cells::Cells;
use crate::column::equal::equal_pairs;
use crate::key::Keys;
use crate::moment::Moment;
use crate::sort::{pick, pick_rows};
use crate::table::bounds::Bounds;
use crate::terms::Control;
use crate::{Day, Result, error};

/// A load's rows by key and moment, one for each.
pub struct Load {
    pub rows: RecordBatch,
    /// Each once.
    pub keys: Keys,
    /// Whether the row deletes its key.
    pub gone: Vec<bool>,
    /// When the row takes effect.
    pub moments: Vec<Moment>,
    /// Where each key's rows begin, and where the last end. Empty if each key has one.
    offsets: Vec<u32>,
    /// Whether the row has the key of the one before it. Empty likewise.
    follows: Vec<bool>,
    /// The keys, in order, of which the load has nothing but a fix.
    only_fixed: Vec<usize>,
}

impl Load {
    /// `heavy` is given if the rows are only some of their key's.
    pub fn resolve(plan: &Plan, sorted: &RecordBatch, heavy: Option<&HeavyKey>) -> Result<Self> {
        let spec = plan.spec();
        let order = plan.load_order();
        let mut rows = sorted.clone();
        let mut keys = order.keys(sorted)?;
        let mut offsets = Vec::new();
        let mut follows = Vec::new();
        let only_fixed = only_fixed(plan, sorted, &keys, heavy);
        if heavy.is_some() || !keys.are_distinct() {
            let (winners, firsts) = winners(plan, sorted, &keys, heavy)?;
            rows = pick_rows(sorted, &winners)?;
            let key = spec
                .key
                .iter()
                .map(|&column| pick(rows.column(column), &firsts));
            keys = Keys::of(&key.collect::<Result<Vec<_>>>()?)?;
            if firsts.len() < winners.len() {
                follows = vec![true; winners.len()];
                firsts.iter().for_each(|&row| follows[row as usize] = false);
                offsets = firsts;
                offsets.push(winners.len() as u32);
            }
        }
        let mut gone = match &spec.deleted_when {
            Some((column, value)) => equal_pairs(
                rows.column(*column),
                &spec.parse_value(*column, value)?,
                (0..rows.num_rows()).map(|row| (row, 0)),
            )?,
            None => vec![false; rows.num_rows()],
        };
        let layers = ranks(plan, &rows).iter().map(|&rank| Layer::of_rank(rank));
        for (gone, layer) in gone.iter_mut().zip(layers) {
            *gone |= layer.deletes;
        }
        let mut load = Self {
            moments: moments(plan, &rows),
            rows,
            keys,
            gone,
            offsets,
            follows,
            only_fixed,
        };
        if plan.calendar()?.starts_from_rows && !heavy.is_some_and(|heavy| heavy.has_begun) {
            load.start_from_rows(plan)?;
        }
        Ok(load)
    }

    /// The same with only the last row of each key.
    pub fn latest(plan: &Plan, sorted: &RecordBatch) -> Result<Self> {
        let load = Self::resolve(plan, sorted, None)?;
        if load.offsets.is_empty() {
            return Ok(load);
        }
        let lasts = Vec::from_iter(load.offsets[1..].iter().map(|end| end - 1));
        Self::resolve(plan, &pick_rows(&load.rows, &lasts)?, None)
    }

    #[inline]
    pub fn rows_of(&self, key: usize) -> Range<usize> {
        if self.offsets.is_empty() {
            key..key + 1
        } else {
            self.offsets[key] as usize..self.offsets[key + 1] as usize
        }
    }

    #[inline]
    pub fn follows(&self, row: usize) -> bool {
        self.follows.get(row) == Some(&true)
    }

    /// The rows that are not their key's first.
    pub fn followers(&self) -> impl Iterator<Item = usize> {
        (0..self.follows.len()).filter(|&row| self.follows[row])
    }

    /// Whether the row is its key's only one, and at midnight.
    #[inline]
    pub fn is_alone(&self, row: usize) -> bool {
        self.moments[row].is_midnight() && !self.follows(row) && !self.follows(row + 1)
    }

    pub fn is_only_fixed(&self, key: usize) -> bool {
        self.only_fixed.binary_search(&key).is_ok()
    }

    /// Moves each key's first row, if it is of the first day, back to the first of its
    /// `--start-from` columns that has a value.
    fn start_from_rows(&mut self, plan: &Plan) -> Result<()> {
        let spec = plan.spec();
        let first_day = plan.calendar()?.first;
        let cells = Cells::of_batch(&self.rows)?;
        for key in 0..self.keys.len() {
            let row = self.rows_of(key).start;
            // A fix speaks of the day's end, and a delete of no row at all.
            let is_fix = Layer::of_rank(ranks(plan, &self.rows)[row]).is_fix;
            if self.moments[row].day() > first_day || is_fix || self.gone[row] {
                continue;
            }
            for &column in &spec.start_from {
                let start = Moment::of_value(cells[column].get(row)).or_else(|why| {
                    let error = error!(
                        Value,
                        "{start_from} {name}, key {key}",
                        start_from = Control::StartFrom,
                        name = spec.columns[column].name,
                        key = spec.describe_key(&spec.key_text(&self.rows, row)?)
                    );
                    Err(error.caused_by(why))
                })?;
                if let Some(start) = start {
                    let start = spec.convention.resolution.floor(start);
                    self.moments[row] = start.min(self.moments[row]);
                    break;
                }
            }
        }
        Ok(())
    }
}

impl Plan {
    /// Some of a load's sorted rows, without those that are sure to lose to others among them.
    pub fn thin(&self, sorted: RecordBatch) -> Result<RecordBatch> {
        let moments = moments(self, &sorted);
        let deduplication = Deduplication::new(self, &sorted, ranks(self, &sorted))?;
        let mut kept = Vec::new();
        for of_key in self.load_order().keys(&sorted)?.groups() {
            for rows in runs(of_key, |row| moments[row]) {
                kept.extend(
                    deduplication
                        .contenders(rows)?
                        .into_iter()
                        .map(|row| row as u32),
                );
            }
        }
        pick_rows(&sorted, &kept)
    }
}

fn ranks<'a>(plan: &Plan, rows: &'a RecordBatch) -> &'a [i16] {
    let ranks = rows.column(plan.spec().columns.len());
    ranks.as_primitive::<Int16Type>().values()
}

fn moments(plan: &Plan, rows: &RecordBatch) -> Vec<Moment> {
    match rows.columns().get(plan.spec().columns.len() + 1) {
        Some(moments) => {
            let moments: &Bounds = moments.as_primitive();
            moments.values().iter().copied().map(Moment).collect()
        }
        None => vec![plan.merge.day.start(); rows.num_rows()],
    }
}

/// Cuts some rows wherever `value` changes.
fn runs<T: PartialEq>(
    mut rows: Range<usize>,
    value: impl Fn(usize) -> T,
) -> impl Iterator<Item = Range<usize>> {
    std::iter::from_fn(move || {
        let start = rows.next()?;
        let first = value(start);
        rows.start = rows
            .clone()
            .find(|&row| value(row) != first)
            .unwrap_or(rows.end);
        Some(start..rows.start)
    })
}

/// The highest layer that lists a key, among the ranks of its rows of one day.
fn top_layer(ranks: &[i16]) -> Option<u8> {
    let layers = ranks.iter().map(|&rank| Layer::of_rank(rank));
    layers
        .filter(|layer| !layer.is_fix)
        .map(|layer| layer.number)
        .max()
}

/// The same for each day, in one key's sorted rows.
pub fn top_layers(plan: &Plan, sorted: &RecordBatch) -> Vec<(Day, u8)> {
    let moments = moments(plan, sorted);
    let days = runs(0..moments.len(), |row| moments[row].day());
    days.filter_map(|rows| {
        Some((
            moments[rows.start].day(),
            top_layer(&ranks(plan, sorted)[rows])?,
        ))
    })
    .collect()
}

/// A load with a fix is of one day.
fn only_fixed(
    plan: &Plan,
    sorted: &RecordBatch,
    keys: &Keys,
    heavy: Option<&HeavyKey>,
) -> Vec<usize> {
    if !plan.input_statistics.has_fixes || heavy.is_some_and(|heavy| !heavy.layers.is_empty()) {
        return Vec::new();
    }
    let ranks = ranks(plan, sorted);
    let unlisted = keys
        .groups()
        .enumerate()
        .filter(|(_, rows)| top_layer(&ranks[rows.clone()]).is_none());
    unlisted.map(|(key, _)| key).collect()
}

/// The rows that count, and where among those each key's begin. A layer that lists a key replaces
/// all that lower ones have for it on that day.
fn winners(
    plan: &Plan,
    sorted: &RecordBatch,
    keys: &Keys,
    heavy: Option<&HeavyKey>,
) -> Result<(Vec<u32>, Vec<u32>)> {
    let ranks = ranks(plan, sorted);
    let moments = moments(plan, sorted);
    let deduplication = Deduplication::new(plan, sorted, ranks)?;
    let mut winners = Vec::with_capacity(keys.len());
    let mut firsts = Vec::new();
    for of_key in keys.groups() {
        let first = winners.len();
        for of_day in runs(of_key, |row| moments[row].day()) {
            let top = match heavy {
                Some(heavy) => heavy.layers.get(&moments[of_day.start].day()).copied(),
                None => top_layer(&ranks[of_day.clone()]),
            };
            let counts = |&rank: &i16| Some(Layer::of_rank(rank).number) >= top;
            for rows in runs(of_day, |row| moments[row]) {
                if ranks[rows.clone()].iter().any(counts) {
                    winners.push(deduplication.winner(rows.clone(), moments[rows.start])?);
                }
            }
        }
        firsts.extend((first < winners.len()).then_some(first as u32));
    }
    Ok((winners, firsts))
}
