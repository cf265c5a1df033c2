//! A column of days as its few distinct values and its runs, which is how such columns are cheapest
//! to spell and store.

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
        let positions = self
            .runs
            .iter()
            .flat_map(|&(position, length)| std::iter::repeat_n(position as u32, length));
        Ok(arrow_select::take::take(
            &self.values,
            &UInt32Array::from(Vec::from_iter(positions)),
            None,
        )?)
    }
}

/// The first row and the days of each slice that has no NULL. A slice of NULL costs nothing for
/// each row.
fn valid_slices(days: &Date32Array) -> impl Iterator<Item = (usize, &[i32])> {
    let all = days.nulls().is_none().then_some((0, days.len()));
    let valid = days
        .nulls()
        .into_iter()
        .flat_map(|nulls| nulls.valid_slices());
    valid
        .chain(all)
        .map(|(start, end)| (start, &days.values()[start..end]))
}

/// The earliest and the latest day.
pub(crate) fn extremes(days: &Date32Array) -> Option<(Day, Day)> {
    let days = valid_slices(days).flat_map(|(_, days)| days);
    let (first, last) = days.fold((i32::MAX, i32::MIN), |(first, last), &day| {
        (first.min(day), last.max(day))
    });
    (first <= last).then_some((Day(first), Day(last)))
}

/// The distinct days, and the runs of them.
pub(crate) fn runs(days: &Date32Array) -> (Vec<Option<Day>>, Vec<(usize, usize)>) {
    let mut positions = BTreeMap::new();
    let mut null_position = None;
    let mut distinct = Vec::new();
    let mut runs = Vec::new();
    let mut done = 0;
    let mut push = |day: Option<Day>, length: usize| {
        if length > 0 {
            let position = *match day {
                Some(day) => positions.entry(day).or_insert(distinct.len()),
                None => null_position.get_or_insert(distinct.len()),
            };
            if position == distinct.len() {
                distinct.push(day);
            }
            runs.push((position, length));
        }
    };
    for (start, slice) in valid_slices(days) {
        push(None, start - done);
        slice
            .chunk_by(|a, b| a == b)
            .for_each(|run| push(Some(Day(run[0])), run.len()));
        done = start + slice.len();
    }
    push(None, days.len() - done);
    (distinct, runs)
}
