//! Columns that a load, or a part of it, does not have. They count as NULL, which may be a mistake.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::Plan;
use super::calendar::Calendar;
use crate::terms::Control;
use crate::{Day, Result, error, refuse};

#[derive(Clone, Serialize, Deserialize)]
pub struct Source {
    pub name: String,
    /// Those of the table's that it has.
    pub columns: BTreeSet<usize>,
    pub omits_nulls: bool,
}

impl Source {
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.columns, self.omits_nulls) == (&other.columns, other.omits_nulls)
    }
}

impl Plan {
    /// The columns that any source has.
    pub(super) fn loaded_columns(&self) -> BTreeSet<usize> {
        let columns = self.sources.iter().flat_map(|source| &source.columns);
        columns.copied().collect()
    }

    pub(super) fn refuse_missing_columns(&self, day: Day) -> Result<()> {
        let before = if self.merge.append { day.next() } else { day };
        for source in self.sources.iter().filter(|source| !source.omits_nulls) {
            if !self.merge.allow_missing_columns
                && let Some((earlier_day, missing)) =
                    self.ledger.missing_columns(&source.columns, before)
            {
                refuse!(
                    Columns,
                    "{source} lacks {names}, which the load of {earlier_day} has",
                    hints = [
                        "add it",
                        "rename or retire it with {alter}",
                        "count it as NULL with {allow}",
                        "do so always with {always}"
                    ],
                    source = source.name,
                    names = self.spec().names(&missing).join(", "),
                    earlier_day,
                    alter = Control::Alter,
                    allow = Control::AllowMissingColumns,
                    always = Control::AlwaysAllowMissingColumns
                );
            }
        }
        Ok(())
    }

    /// What is absent and not refused: beside another source, beside the load that this one
    /// replaces, or from a source that may only have left its NULLs out.
    pub(super) fn doubts_of_absent_columns(&self, calendar: &Calendar) -> Vec<String> {
        if self.merge.allow_missing_columns || self.sources.is_empty() {
            return Vec::new();
        }
        let loaded = self.loaded_columns();
        let listing = self.sources.iter().filter(|source| !source.omits_nulls);
        let uneven = listing.filter(|source| source.columns != loaded).take(1);
        let uneven = uneven.map(|source| {
            let missing = Vec::from_iter(loaded.difference(&source.columns).copied());
            (source.name.clone(), missing, "another file".to_owned())
        });
        let known = self.ledger.missing_columns(&loaded, calendar.last.next());
        let known = known
            .map(|(day, missing)| ("the load".to_owned(), missing, format!("the load of {day}")));
        let doubts = uneven.chain(known).map(|(source, missing, other)| {
            let doubt = error!(
                Columns,
                "{source} lacks {names}, which {other} has, so it counts as NULL",
                hints = ["if that is meant, {allow} says so"],
                source,
                names = self.spec().names(&missing).join(", "),
                other,
                allow = Control::AllowMissingColumns
            );
            doubt.worded(self.merge.terms)
        });
        doubts.collect()
    }
}
