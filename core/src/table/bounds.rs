//! A column of starts or closes, and the same as its distinct values and its runs, which is how such
//! columns are cheapest to spell and store.

use std::collections::BTreeMap;

use arrow_array::{Array, ArrayRef, TimestampMicrosecondArray, UInt32Array};

use crate::Result;
use crate::moment::Moment;

pub type Bounds = TimestampMicrosecondArray;

pub struct BoundRuns {
    pub values: ArrayRef,
    /// Each run's position in `values`, and its length.
    pub runs: Vec<(usize, usize)>,
}

impl BoundRuns {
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

/// The first row and the bounds of each slice that has no NULL. A slice of NULL costs nothing for
/// each row.
fn valid_slices(bounds: &Bounds) -> impl Iterator<Item = (usize, &[i64])> {
    let all = bounds.nulls().is_none().then_some((0, bounds.len()));
    let valid = bounds
        .nulls()
        .into_iter()
        .flat_map(|nulls| nulls.valid_slices());
    valid
        .chain(all)
        .map(|(start, end)| (start, &bounds.values()[start..end]))
}

/// The earliest and the latest bound.
pub fn extremes(bounds: &Bounds) -> Option<(Moment, Moment)> {
    let bounds = valid_slices(bounds).flat_map(|(_, bounds)| bounds);
    let (first, last) = bounds.fold((i64::MAX, i64::MIN), |(first, last), &bound| {
        (first.min(bound), last.max(bound))
    });
    (first <= last).then_some((Moment(first), Moment(last)))
}

/// The distinct bounds, and the runs of them.
pub(crate) fn runs(bounds: &Bounds) -> (Vec<Option<Moment>>, Vec<(usize, usize)>) {
    let mut positions = BTreeMap::new();
    let mut null_position = None;
    let mut distinct = Vec::new();
    let mut runs = Vec::new();
    let mut done = 0;
    let mut push = |bound: Option<Moment>, length: usize| {
        if length > 0 {
            let position = *match bound {
                Some(bound) => positions.entry(bound).or_insert(distinct.len()),
                None => null_position.get_or_insert(distinct.len()),
            };
            if position == distinct.len() {
                distinct.push(bound);
            }
            runs.push((position, length));
        }
    };
    for (start, slice) in valid_slices(bounds) {
        push(None, start - done);
        slice
            .chunk_by(|a, b| a == b)
            .for_each(|run| push(Some(Moment(run[0])), run.len()));
        done = start + slice.len();
    }
    push(None, bounds.len() - done);
    (distinct, runs)
}
