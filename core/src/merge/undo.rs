//! Taking a command back. No rule of history is needed for it: the table is again what it was.

use serde::Serialize;

use crate::table::ledger::Ledger;
use crate::table::storage::{FileKind, FileStatistics};
use crate::{Day, choice};

choice! {
    /// What a command did to a table.
    pub enum Operation {
        Merge = "merge",
        Rollback = "rollback",
        Compact = "compact",
        Adopt = "adopt",
        Alter = "alter",
        Expire = "expire",
        Erase = "erase",
        Undo = "undo",
    }
}

/// What an undo did, or in a dry run would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Undo {
    pub undone: Operation,
    pub dropped_days: Vec<Day>,
    pub restored_days: Vec<Day>,
    pub rows_before: usize,
    pub rows_after: usize,
    pub warnings: Vec<String>,
}

impl Undo {
    /// Each state is the table's ledger, and its number of rows.
    pub fn between(undone: Operation, before: (&Ledger, usize), after: (&Ledger, usize)) -> Self {
        Self {
            undone,
            dropped_days: before.0.days_not_in(after.0),
            restored_days: after.0.days_not_in(before.0),
            rows_before: before.1,
            rows_after: after.1,
            warnings: Vec::new(),
        }
    }
}

/// The number of versions in some parts.
pub fn count_versions<'a>(parts: impl IntoIterator<Item = &'a FileStatistics>) -> usize {
    let versions = parts
        .into_iter()
        .filter(|part| part.kind == FileKind::Versions);
    versions.map(|part| part.rows).sum()
}
