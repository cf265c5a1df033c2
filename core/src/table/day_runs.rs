//! A column of days as its few distinct values and its runs, which is how such columns are cheapest to spell and store.

use std::collections::BTreeMap;

use arrow_array::{Array, ArrayRef, Date32Array, UInt32Array};

use crate::{Day, Result};

pub struct DayRuns {
    pub values: ArrayRef,
    /// Each run's position in `values`, and its length.
    pub runs: Vec<(usize, usize)>,
}

impl DayRuns {
    /// The column with a value for each row.
    pub fn flatten(&self) -> Result<ArrayRef> {
        let positions = self.runs.iter().flat_map(|&(position, length)| std::iter::repeat_n(position as u32, length));
        Ok(arrow_select::take::take(&self.values, &UInt32Array::from(Vec::from_iter(positions)), None)?)
    }
}

/// The distinct days, and the runs of them. A stretch of NULL costs nothing for each row.
pub(crate) fn runs(days: &Date32Array) -> (Vec<Option<Day>>, Vec<(usize, usize)>) {
    let (mut positions, mut distinct, mut runs, mut done) = (BTreeMap::new(), Vec::new(), Vec::new(), 0);
    let mut push = |day: Option<Day>, length: usize| {
        if length > 0 {
            let position = *positions.entry(day).or_insert(distinct.len());
            distinct.extend((position == distinct.len()).then_some(day));
            runs.push((position, length));
        }
    };
    for (start, end) in days.nulls().map_or(vec![(0, days.len())], |nulls| nulls.valid_slices().collect()) {
        push(None, start - done);
        days.values()[start..end].chunk_by(|a, b| a == b).for_each(|run| push(Some(Day(run[0])), run.len()));
        done = end;
    }
    push(None, days.len() - done);
    (distinct, runs)
}
