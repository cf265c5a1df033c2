//! Drops the loads after a day. No key needs matching: what started later goes, and what closed later is open again.

use serde::Serialize;

use super::changes::{Edit, Edits};
use crate::table::ledger::Ledger;
use crate::table::storage::{FileKind, Storage, parts_where, read_spans};
use crate::{Day, Result};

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
}

impl Rollback {
    /// The ledger without the loads after `to`, and a report with no rows counted yet.
    #[doc(hidden)]
    pub fn plan(stored: &Ledger, to: Day) -> Result<(Ledger, Self)> {
        stored.admit_change(to, false)?;
        let mut ledger = stored.clone();
        let dropped_days = ledger.loads.split_off(&to.next()).into_keys().collect();
        Ok((ledger, Self { to, dropped_days, rows_removed: 0, rows_reopened: 0 }))
    }

    /// The parts that change.
    #[doc(hidden)]
    pub fn parts(&self, storage: &impl Storage) -> Vec<usize> {
        parts_where(storage, |part| {
            part.statistics.starts.1 > self.to || part.statistics.closes.is_some_and(|(_, last)| last > self.to)
        })
    }

    /// The edits to one of those parts.
    #[doc(hidden)]
    pub fn edits(&self, storage: &impl Storage, part: usize) -> Result<Edits> {
        let edits = (0..).zip(read_spans(storage, part, None)?).filter_map(|(row, span)| match span.close {
            _ if span.start > self.to => Some((row, Edit::Remove)),
            Some(close) if close > self.to => Some((row, Edit::Close(None))),
            _ => None,
        });
        Ok(Edits(edits.collect()))
    }

    /// Counts a part's edits into the report.
    #[doc(hidden)]
    pub fn count(&mut self, kind: FileKind, edits: &Edits) {
        if kind == FileKind::Versions {
            self.rows_removed += edits.removed() as u64;
            self.rows_reopened += (edits.0.len() - edits.removed()) as u64;
        }
    }
}
