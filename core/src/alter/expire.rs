//! Gives up old history. No key needs matching: what closed by a day goes, and so do the notes that
//! no late day can need any more.

use serde::Serialize;

use crate::merge::changes::{Edit, Edits, Sweep};
use crate::table::ledger::{Horizon, Ledger};
use crate::table::storage::{FileKind, Storage, parts_where, read_spans};
use crate::{Day, Result, refuse};

/// What an `expire` did, or in a dry run would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Expiry {
    pub before: Day,
    pub rows_removed: usize,
    pub notes_removed: usize,
    pub warnings: Vec<String>,
    #[serde(skip)]
    keeps_versions: bool,
    #[serde(skip)]
    fixed_through: Day,
}

impl Expiry {
    /// The ledger afterwards, and a report with nothing counted yet.
    pub fn plan(stored: &Ledger, before: Day, notes_only: bool) -> Result<(Ledger, Self)> {
        if stored.last_day().is_none_or(|last| before > last.next()) {
            refuse!(
                Day,
                "the table's loads end before {before}, so days that are yet to come would expire",
                hints = ["check the day"],
                before
            );
        }
        // A correction of the day itself could bring back a version that its load ended, and that
        // is about to go.
        let fixes_the_day = !notes_only && stored.loads.contains_key(&before);
        let through = if fixes_the_day {
            before
        } else {
            before.previous()
        };
        let mut ledger = stored.clone();
        ledger.fix(Horizon::Expired { through });
        if !notes_only {
            ledger.expired_before = ledger.expired_before.max(Some(before));
        }
        let report = Self {
            before,
            rows_removed: 0,
            notes_removed: 0,
            warnings: Vec::new(),
            keeps_versions: notes_only,
            fixed_through: through,
        };
        Ok((ledger, report))
    }
}

impl Sweep for Expiry {
    fn parts(&self, storage: &impl Storage) -> Vec<usize> {
        parts_where(storage, |part| match part.statistics.kind {
            FileKind::Notes => part.statistics.starts.0 <= self.fixed_through.end(),
            FileKind::Versions => {
                !self.keeps_versions
                    && part
                        .statistics
                        .closes
                        .is_some_and(|(first, _)| first <= self.before.start())
            }
        })
    }

    fn edits(&self, storage: &impl Storage, part: usize) -> Result<Edits> {
        let mut edits = Edits::default();
        for (row, span) in (0..).zip(read_spans(storage, part, None)?) {
            let has_expired = match storage.parts()[part].statistics.kind {
                FileKind::Notes => span.start <= self.fixed_through.end(),
                FileKind::Versions => span.close.is_some_and(|close| close <= self.before.start()),
            };
            if has_expired {
                edits.0.push((row, Edit::Remove));
            }
        }
        Ok(edits)
    }

    fn count(&mut self, kind: FileKind, edits: &Edits) {
        match kind {
            FileKind::Versions => self.rows_removed += edits.removed(),
            FileKind::Notes => self.notes_removed += edits.removed(),
        }
    }
}
