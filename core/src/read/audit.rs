//! Finds broken chains: rows of one key that overlap, are both open, or run backwards.

use arrow_array::RecordBatch;
use serde::Serialize;

use crate::Result;
use crate::table::spec::TableSpec;
use crate::table::versions::Span;

/// Something wrong with a table.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Problem {
    /// The kind of fault.
    pub kind: ProblemKind,
    /// The key concerned, one value for each key column.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<Vec<String>>,
    /// The file concerned.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The fault in a sentence, which names the key or file.
    pub message: String,
}

/// The kinds of fault that a check finds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProblemKind {
    /// Two rows of a key hold on the same day.
    Overlap,
    /// Two rows of a key are open.
    TwoOpenRows,
    /// A row ends before it starts.
    ReversedInterval,
    /// A file's bytes are not those that were written.
    ChangedFile,
    /// A file is shorter than it was written.
    CutFile,
    /// A file of the table is not there.
    MissingFile,
    /// The table's folder holds a file that is not the table's, which other engines would read.
    ForeignFile,
    /// Other engines see too few rows, or some twice, until a writing command puts the files in
    /// place.
    Unpublished,
    /// Another program has committed to a lake table's log.
    ForeignCommit,
}

impl Problem {
    #[doc(hidden)]
    pub fn of_file(kind: ProblemKind, file: &str, message: String) -> Self {
        Self {
            kind,
            key: None,
            file: Some(file.to_owned()),
            message,
        }
    }
}

/// `2026-03-01..9999-12-31`, as the table writes the span.
pub(crate) fn describe(spec: &TableSpec, span: Span) -> String {
    let convention = &spec.convention;
    format!(
        "{}..{}",
        convention.spell(span.start),
        convention
            .spell_end(span.close)
            .as_deref()
            .unwrap_or("NULL")
    )
}

/// The faults in sorted versions, each with the rows that have it.
pub fn audit(spec: &TableSpec, versions: &RecordBatch) -> Result<Vec<(Problem, Vec<usize>)>> {
    let keys = spec.version_order().keys(versions)?;
    let spans = Span::of(versions);
    let mut problems = Vec::new();
    for rows in keys.groups() {
        // The row that reaches furthest so far is the one that a later row would overlap.
        let mut furthest: Option<usize> = None;
        for row in rows {
            let span = spans[row];
            let fault = match furthest.filter(|&earlier| spans[earlier].covers(span.start)) {
                _ if span.is_empty() => Some((
                    ProblemKind::ReversedInterval,
                    "a reversed interval",
                    vec![row],
                )),
                Some(earlier) if spans[earlier].close.or(span.close).is_none() => Some((
                    ProblemKind::TwoOpenRows,
                    "two open rows",
                    vec![earlier, row],
                )),
                Some(earlier) => {
                    Some((ProblemKind::Overlap, "overlapping rows", vec![earlier, row]))
                }
                None => None,
            };
            if let Some((kind, what, rows)) = fault {
                let key = spec.key_text(versions, row)?;
                let spans = rows
                    .iter()
                    .map(|&row| describe(spec, spans[row]))
                    .collect::<Vec<_>>()
                    .join(" and ");
                let message = format!("{} has {what}: {spans}", spec.describe_key(&key));
                problems.push((
                    Problem {
                        kind,
                        key: Some(key),
                        file: None,
                        message,
                    },
                    rows,
                ));
            }
            let reach = |row: usize| (spans[row].close.is_none(), spans[row].close);
            if !span.is_empty() && furthest.is_none_or(|earlier| reach(row) > reach(earlier)) {
                furthest = Some(row);
            }
        }
    }
    Ok(problems)
}
