//! Batches of versions: a table's columns, then `start` and `close` as moments (see
//! [`super::convention`]).

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, new_null_array};

use super::bounds::Bounds;
use super::spec::TableSpec;
use crate::Result;
use crate::column::cells::convert;
use crate::moment::Moment;

/// When a row holds: from `start`, and before `close` if it has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    pub start: Moment,
    pub close: Option<Moment>,
}

impl Span {
    pub(crate) fn open(start: Moment) -> Self {
        Self { start, close: None }
    }

    pub(crate) fn covers(self, moment: Moment) -> bool {
        self.start <= moment && self.close.is_none_or(|close| moment < close)
    }

    /// Whether it is open, or closes at the moment or later.
    pub(crate) fn reaches(self, moment: Moment) -> bool {
        self.close.is_none_or(|close| close >= moment)
    }

    /// Whether the row never holds.
    pub fn is_empty(self) -> bool {
        !self.covers(self.start)
    }

    /// How a note says that a load repeated a key, or deleted one that had no row.
    pub(crate) fn of_note(at: Moment, is_gone: bool) -> Self {
        Self {
            start: at,
            close: is_gone.then_some(at),
        }
    }

    pub fn of(versions: &RecordBatch) -> Vec<Self> {
        Self::zip(starts(versions), closes(versions))
    }

    pub fn zip(starts: &Bounds, closes: &Bounds) -> Vec<Self> {
        starts
            .values()
            .iter()
            .zip(closes)
            .map(|(&start, close)| Self {
                start: Moment(start),
                close: close.map(Moment),
            })
            .collect()
    }
}

pub fn starts(versions: &RecordBatch) -> &Bounds {
    versions.column(versions.num_columns() - 2).as_primitive()
}

pub fn closes(versions: &RecordBatch) -> &Bounds {
    versions.column(versions.num_columns() - 1).as_primitive()
}

/// Versions made of a table's columns and a span for each row.
pub fn with_spans(
    spec: &TableSpec,
    mut columns: Vec<ArrayRef>,
    spans: &[Span],
) -> Result<RecordBatch> {
    columns.truncate(spec.columns.len());
    columns.push(Arc::new(Bounds::from_iter_values(
        spans.iter().map(|span| span.start.0),
    )));
    columns.push(Arc::new(
        spans
            .iter()
            .map(|span| span.close.map(|close| close.0))
            .collect::<Bounds>(),
    ));
    Ok(RecordBatch::try_new(spec.version_order().schema, columns)?)
}

/// A column that was stored under an older spec, as this one has it: wider, or all NULL if it is
/// new.
pub fn conform(
    spec: &TableSpec,
    column: usize,
    stored: Option<&ArrayRef>,
    rows: usize,
) -> Result<ArrayRef> {
    let ty = spec.columns[column].ty;
    match stored {
        Some(array) if *array.data_type() == ty.arrow() => Ok(array.clone()),
        Some(array) => convert(array, ty, &|_, error| error),
        None => Ok(new_null_array(&ty.arrow(), rows)),
    }
}

/// About how much memory the rows take, not counting what a slice shares with others.
pub fn byte_size(rows: &RecordBatch) -> usize {
    let bytes = |column: &ArrayRef| {
        column
            .to_data()
            .get_slice_memory_size()
            .unwrap_or_else(|_| column.get_array_memory_size())
    };
    rows.columns().iter().map(bytes).sum()
}

/// What the rows count toward a memory budget. Sorting and merging keep lists with an entry for
/// each row, which outweigh a narrow row itself.
pub fn weight(rows: &RecordBatch) -> usize {
    const LEAST_FOR_A_ROW: usize = 64;
    byte_size(rows).max(rows.num_rows() * LEAST_FOR_A_ROW)
}
