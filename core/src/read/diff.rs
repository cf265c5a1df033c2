//! What changed between two slices.

use arrow_array::RecordBatch;
use serde::Serialize;

use crate::Result;
use crate::column::equal::differing_columns;
use crate::moment::Moment;
use crate::table::spec::TableSpec;
use crate::table::versions::Span;

/// The keys that differ between two days, in key order.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Diff {
    /// The versions to which `changes` point, with the table's columns.
    pub rows: RecordBatch,
    /// One entry for each key that differs.
    pub changes: Vec<Change>,
}

/// How one key differs between two days.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Change {
    /// Whether the key came, changed or went.
    pub kind: ChangeKind,
    /// Its row on the first day, in [`Diff::rows`].
    pub before: Option<usize>,
    /// Its row on the second day, in [`Diff::rows`].
    pub after: Option<usize>,
    /// The positions of the tracked columns in which the two rows differ.
    pub columns: Vec<usize>,
}

/// The ways in which a key can differ between two days.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    /// Only the second day has it.
    Added,
    /// Both have it, with different tracked values.
    Changed,
    /// Only the first day has it.
    Removed,
}

impl ChangeKind {
    /// `added`, `changed` or `removed`.
    pub fn as_str(self) -> &'static str {
        ["added", "changed", "removed"][self as usize]
    }
}

/// The diff within sorted versions that [`super::select::DayFilter::Differing`] selected.
pub fn diff(spec: &TableSpec, versions: &RecordBatch, from: Moment, to: Moment) -> Result<Diff> {
    let keys = spec.version_order().keys(versions)?;
    let spans = Span::of(versions);
    let sides: Vec<_> = keys
        .groups()
        .map(|rows| [from, to].map(|at| rows.clone().find(|&row| spans[row].covers(at))))
        .collect();
    let pairs: Vec<_> = sides
        .iter()
        .filter_map(|&[before, after]| before.zip(after))
        .collect();
    let mut differing = differing_columns(versions.columns(), &spec.tracked(), &pairs)?.into_iter();
    let changes = sides.into_iter().filter_map(|[before, after]| {
        let (kind, columns) = match (before, after) {
            (None, _) => (ChangeKind::Added, Vec::new()),
            (_, None) => (ChangeKind::Removed, Vec::new()),
            _ => (
                ChangeKind::Changed,
                differing.next().filter(|columns| !columns.is_empty())?,
            ),
        };
        Some(Change {
            kind,
            before,
            after,
            columns,
        })
    });
    Ok(Diff {
        changes: changes.collect(),
        rows: spec.show(versions)?,
    })
}
