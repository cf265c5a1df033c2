//! Drops loads. For all those after a day, no key needs matching: what started later goes, and what
//! closed later is open again. One load alone is dropped by [a merge](super::Merge::dropping).

use serde::Serialize;

use super::changes::{Edit, Edits, Sweep};
use crate::table::ledger::Ledger;
use crate::table::storage::{FileKind, Storage, parts_where, read_spans};
use crate::terms::{Control, Terms};
use crate::{Day, Result, Summary, error, refuse};

/// What a rollback did, or in a dry run would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Rollback {
    /// The last day that is kept.
    pub to: Day,
    /// The days whose loads were dropped.
    pub dropped_days: Vec<Day>,
    /// Rows that had started after the day.
    pub rows_removed: u64,
    /// Rows that had ended after the day.
    pub rows_reopened: u64,
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What dropping one load did, or in a dry run would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct DroppedLoad {
    pub only: Day,
    pub rows_added: u64,
    pub rows_ended: u64,
    pub rows_removed: u64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl DroppedLoad {
    pub fn of(summary: Summary) -> Self {
        let Summary {
            day,
            rows_added,
            rows_ended,
            rows_removed,
            warnings,
            ..
        } = summary;
        Self {
            only: day,
            rows_added,
            rows_ended,
            rows_removed,
            warnings,
        }
    }
}

pub(super) fn admit_only(stored: Option<&Ledger>, day: Day) -> Result<()> {
    let Some(ledger) = stored.filter(|ledger| ledger.loads.contains_key(&day)) else {
        refuse!(
            Day,
            "the table has no load for {day}",
            hints = ["its log lists those that it has"],
            day
        );
    };
    let admitted = ledger.admit_rollback(day.previous());
    admitted.map_err(|why| error!(Day, "the load of {day} cannot be dropped", day).caused_by(why))
}

/// A warning, if dropping loads has left none. A mistyped year is all that it takes.
pub(super) fn nothing_left(ledger: &Ledger, terms: Terms) -> Option<String> {
    if !ledger.loads.is_empty() {
        return None;
    }
    let warning = error!(
        Day,
        "this drops every load, and leaves the table with no history",
        hints = [
            "if that is a mistake, {undo} brings it all back, until another command changes the \
             table"
        ],
        undo = Control::Undo
    );
    Some(warning.worded(terms))
}

impl Rollback {
    /// The ledger without the loads after `to`, and a report with no rows counted yet.
    #[doc(hidden)]
    pub fn plan(stored: &Ledger, to: Day, terms: Terms) -> Result<(Ledger, Self)> {
        stored.admit_rollback(to)?;
        let mut ledger = stored.clone();
        let dropped_days = Vec::from_iter(ledger.loads.split_off(&to.next()).into_keys());
        let mut warnings = Vec::new();
        if !dropped_days.is_empty() {
            warnings.extend(nothing_left(&ledger, terms));
        }
        Ok((
            ledger,
            Self {
                to,
                dropped_days,
                rows_removed: 0,
                rows_reopened: 0,
                warnings,
            },
        ))
    }
}

impl Sweep for Rollback {
    fn parts(&self, storage: &impl Storage) -> Vec<usize> {
        parts_where(storage, |part| {
            part.statistics.starts.1 > self.to.end()
                || part
                    .statistics
                    .closes
                    .is_some_and(|(_, last)| last > self.to.end())
        })
    }

    fn edits(&self, storage: &impl Storage, part: usize) -> Result<Edits> {
        let edits =
            (0..)
                .zip(read_spans(storage, part, None)?)
                .filter_map(|(row, span)| match span.close {
                    _ if span.start > self.to.end() => Some((row, Edit::Remove)),
                    Some(close) if close > self.to.end() => Some((row, Edit::Close(None))),
                    _ => None,
                });
        Ok(Edits(edits.collect()))
    }

    fn count(&mut self, kind: FileKind, edits: &Edits) {
        if kind == FileKind::Versions {
            self.rows_removed += edits.removed() as u64;
            self.rows_reopened += (edits.0.len() - edits.removed()) as u64;
        }
    }
}
