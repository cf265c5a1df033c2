//! What a run says of each table and day, and of itself.

use std::collections::BTreeSet;

use lalian_core::engine::table::Approximation;
use lalian_core::{Day, Summary};
use serde::Serialize;

use crate::verify::Verification;

/// What became of one table on one day.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub table: String,
    #[serde(flatten)]
    pub outcome: Outcome,
    /// On a table's last report, if the run verified it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub verification: Option<Verification>,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Merged {
        #[serde(flatten)]
        summary: Summary,
        /// The rows came from the source in this run, and not from ODS.
        extracted: bool,
        /// Rows that carry values from after the day.
        later_rows: u64,
        zero_dates: u64,
        partial: bool,
        #[serde(skip_serializing_if = "BTreeSet::is_empty")]
        approximate_because: BTreeSet<Approximation>,
        /// A line for each column whose new type the table has followed.
        #[serde(skip_serializing_if = "Vec::is_empty")]
        conversions: Vec<String>,
    },
    Skipped {
        day: Day,
        reason: String,
    },
    UpToDate {
        day: Option<Day>,
    },
    /// The table's later days were not merged.
    Failed {
        day: Option<Day>,
        code: &'static str,
        error: String,
    },
}

#[derive(Debug, Clone, Default)]
pub struct Totals {
    pub tables: usize,
    pub merged_days: usize,
    /// Keys that were new, changed or deleted.
    pub changes: u64,
    pub verified_tables: usize,
    pub fixed_keys: usize,
    pub has_failed: bool,
    pub need_a_person: Vec<String>,
}

impl Totals {
    pub(crate) fn count(&mut self, report: &Report) {
        match &report.outcome {
            Outcome::Merged {
                summary: Summary { counts, .. },
                ..
            } => {
                self.merged_days += 1;
                self.changes += counts.new + counts.changed + counts.deleted;
            }
            Outcome::Failed { .. } => {
                self.has_failed = true;
                self.call_a_person(&report.table);
            }
            Outcome::Skipped { .. } | Outcome::UpToDate { .. } => {}
        }
        if let Some(verification) = &report.verification {
            self.verified_tables += 1;
            self.fixed_keys += verification.differing_keys;
        }
    }

    pub(crate) fn call_a_person(&mut self, table: &str) {
        if !self.need_a_person.iter().any(|other| other == table) {
            self.need_a_person.push(table.to_owned());
        }
    }
}
