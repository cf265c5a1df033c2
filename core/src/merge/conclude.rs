//! Judges a load as a whole once all its keys are counted, and enters it in the ledger.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Plan;
use super::changes::MergeCounts;
use super::intake::InputStatistics;
use super::rollback::nothing_left;
use crate::table::column_ids::ColumnIds;
use crate::table::ledger::{Counts, Kind, Ledger, LoadRecord};
use crate::terms::Control;
use crate::{Day, Result, error, refuse};

/// Below this many keys, losing over half of them may well be meant.
const GUARDED_KEYS: u64 = 100;

/// Whether so many of the live keys are gone that the extract is more likely broken than true.
pub fn is_mass_delete(gone: u64, live: u64, allowed_share: Option<f64>) -> bool {
    match allowed_share {
        Some(share) => gone as f64 > share * live as f64,
        None => gone > 0 && (gone == live || live >= GUARDED_KEYS && gone * 2 > live),
    }
}

/// What a merge did, or in a dry run would do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The load's day.
    pub day: Day,
    /// The kind that the day has now.
    pub kind: Kind,
    /// Rows read by this merge.
    pub read: u64,
    /// The effect of the day's whole load, appended batches included.
    #[serde(flatten)]
    pub counts: Counts,
    /// Rows dropped for NULL in a key column.
    pub dropped_null_keys: u64,
    /// Rows added to the table.
    pub rows_added: u64,
    /// Stored rows whose end was set or moved.
    pub rows_ended: u64,
    /// Stored rows that a corrected or late day removed.
    pub rows_removed: u64,
    /// In a dry run, the number of changed keys for each column that changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed_columns: Option<BTreeMap<String, u64>>,
    /// What a person should look at.
    pub warnings: Vec<String>,
}

impl Plan {
    /// The ledger and the summary after the load, given the counts of all its key ranges; or a
    /// refusal.
    pub fn conclude(
        &self,
        input_statistics: &InputStatistics,
        counts: &MergeCounts,
    ) -> Result<(Ledger, Summary)> {
        let day = self.merge.day;
        let mut warnings = self.warnings.clone();
        match self.kind {
            _ if self.merge.drops_load => warnings.clear(),
            Kind::Snapshot => self.guard_snapshot(counts)?,
            _ => warnings.extend(self.guard_second_batch(counts)?),
        }
        let mut ledger = self.ledger.clone();
        ledger.loads.insert(day, self.load_record(input_statistics));
        counts.move_in(&mut ledger);
        let of_the_day = ledger.loads[&day].counts;
        if self.merge.drops_load {
            ledger.loads.remove(&day);
            warnings.extend(nothing_left(&ledger, self.merge.terms));
        }
        let by_column = counts
            .by_column
            .iter()
            .map(|(&column, &keys)| (self.spec().columns[column].name.clone(), keys));
        let summary = Summary {
            day,
            kind: self.kind,
            read: input_statistics.read,
            counts: of_the_day,
            dropped_null_keys: input_statistics.dropped_null_keys,
            rows_added: counts.rows_added,
            rows_ended: counts.rows_ended,
            rows_removed: counts.rows_removed,
            changed_columns: self.merge.dry_run.then(|| by_column.collect()),
            warnings,
        };
        Ok((ledger, summary))
    }

    /// The day's entry in the ledger, with the counts that it had before this merge.
    fn load_record(&self, input_statistics: &InputStatistics) -> LoadRecord {
        let mut columns = self.present.clone();
        let mut record = LoadRecord {
            kind: self.kind,
            read: input_statistics.read,
            counts: self
                .earlier_load()
                .map(|load| load.counts)
                .unwrap_or_default(),
            approximate: self.merge.approximate.clone(),
            partial: self.merge.partial,
            read_at: self.merge.read_at.clone(),
            columns: ColumnIds::default(),
        };
        if self.merge.append
            && let Some(joined) = self.earlier_load()
        {
            record.read += joined.read;
            record.approximate.extend(&joined.approximate);
            record.partial |= joined.partial;
            record.read_at.clone_from(&joined.read_at);
            columns.extend(self.spec().positions_of(&joined.columns));
        }
        record.columns = self.spec().ids(columns);
        record
    }

    fn guard_snapshot(&self, &MergeCounts { live, left_out, .. }: &MergeCounts) -> Result<()> {
        if is_mass_delete(left_out, live, self.merge.max_delete) && !self.merge.allow_mass_delete {
            let against = if self.is_first_day_again() {
                "of the load that it replaces"
            } else {
                "that were live the day before"
            };
            refuse!(
                MassDelete,
                "the snapshot of {day} leaves out {left_out} of the {live} keys {against}",
                hints =
                    ["if the extract is whole and they are really gone, pass {allow_mass_delete}"],
                day = self.merge.day,
                left_out,
                live,
                against,
                allow_mass_delete = Control::AllowMassDelete
            );
        }
        Ok(())
    }

    /// A delta that shares little with the load it replaces is more likely a second batch than a
    /// correction.
    fn guard_second_batch(
        &self,
        &MergeCounts { had, lost, .. }: &MergeCounts,
    ) -> Result<Option<String>> {
        // A delta in place of a later snapshot lacks the unchanged keys, which loses nothing.
        if lost * 2 <= had || self.was_snapshot() && !self.is_first_day_again() {
            return Ok(None);
        }
        let day = self.merge.day;
        let finding = error!(
            MassDelete,
            "this load lacks {lost} of the {had} keys of the load that it replaces for {day}",
            hints = ["if it is a second batch, use {append}"],
            lost,
            had,
            day,
            append = Control::Append
        );
        if had >= GUARDED_KEYS && !self.merge.allow_mass_delete {
            return Err(finding.with_hint(
                "if it is a correction, pass {control}",
                Some(Control::AllowMassDelete),
            ));
        }
        Ok(Some(finding.worded(self.merge.terms)))
    }
}
