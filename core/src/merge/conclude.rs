//! Judges a load as a whole once all its keys are counted, and enters it in the ledger.

use std::collections::BTreeMap;

use serde::Serialize;

use super::Plan;
use super::calendar::MergedDay;
use super::changes::{GuardCounts, MergeCounts};
use super::rollback::nothing_left;
use crate::table::ledger::{Counts, Kind, Ledger, LoadRecord};
use crate::terms::Control;
use crate::{Day, Result, error, refuse};

/// Below this many keys, losing over half of them may well be meant.
const GUARDED_KEYS: u64 = 100;
/// Of a merge of many days, only so many warnings are spelled out.
const LISTED_WARNINGS: usize = 10;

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
    /// If the rows gave the days: the first of them. `day` is then the last, and the counts are of
    /// them all.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_day: Option<Day>,
    /// And how many there are.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub loads: Option<usize>,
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
    pub fn conclude(&self, counts: &MergeCounts) -> Result<(Ledger, Summary)> {
        let calendar = self.calendar()?;
        let mut ledger = self.ledger.clone();
        let mut warnings = Vec::new();
        for merged in &calendar.days {
            if !self.merge.drops_load {
                let guard = counts.guards.get(&merged.day).copied().unwrap_or_default();
                warnings.extend(self.judge(merged, guard)?);
            }
            ledger.loads.insert(merged.day, self.load_record(merged));
        }
        let unlisted = warnings
            .drain(LISTED_WARNINGS.min(warnings.len())..)
            .count();
        warnings.extend((unlisted > 0).then(|| format!("and {unlisted} more warnings")));
        warnings.extend(self.doubts_of_new_columns(calendar.last));
        warnings.extend(self.doubts_of_absent_columns(calendar));

        counts.move_in(&mut ledger);
        let mut total = Counts::default();
        for merged in &calendar.days {
            let of_day = ledger.loads[&merged.day].counts;
            total.new += of_day.new;
            total.changed += of_day.changed;
            total.unchanged += of_day.unchanged;
            total.deleted += of_day.deleted;
        }
        let kind = ledger.loads[&calendar.last].kind;
        if self.merge.drops_load {
            ledger.loads.remove(&calendar.last);
            warnings.extend(nothing_left(&ledger, self.merge.terms));
        }
        let by_column = counts
            .by_column
            .iter()
            .map(|(&column, &keys)| (self.spec().columns[column].name.clone(), keys));
        let has_many_days = self.merge.date_from.is_some();
        let summary = Summary {
            day: calendar.last,
            first_day: has_many_days.then_some(calendar.first),
            loads: has_many_days.then_some(calendar.days.len()),
            kind,
            read: self.input_statistics.read,
            counts: total,
            dropped_null_keys: self.input_statistics.dropped_null_keys,
            rows_added: counts.rows_added,
            rows_ended: counts.rows_ended,
            rows_removed: counts.rows_removed,
            changed_columns: self.merge.dry_run.then(|| by_column.collect()),
            warnings,
        };
        Ok((ledger, summary))
    }

    /// Refuses a day's load, or says what may be a mistake in it.
    fn judge(&self, merged: &MergedDay, guard: GuardCounts) -> Result<Vec<String>> {
        let MergedDay { day, kind, .. } = *merged;
        let other_kind = merged.was.filter(|&was| was != kind);
        let mut warnings =
            Vec::from_iter(other_kind.map(|was| format!("{day} was a {was} and is now a {kind}")));
        if merged.is_snapshot() {
            self.guard_snapshot(merged, guard)?;
        } else {
            warnings.extend(self.guard_second_batch(merged, guard)?);
        }
        Ok(warnings)
    }

    /// What is allowed but may be a mistake, in the columns that a load of this day brings.
    fn doubts_of_new_columns(&self, day: Day) -> Vec<String> {
        let spec = self.spec();
        let added = Vec::from_iter(self.stored_columns..spec.columns.len());
        let mut doubts = Vec::new();
        if !added.is_empty() && self.ledger.last_day() > Some(day) {
            doubts.push(format!(
                "the late load of {day} brings {}, which is NULL in the loads after it",
                spec.names(&added).join(", ")
            ));
        }
        let date_from = self.merge.date_from.as_ref();
        let date_from = date_from.and_then(|name| spec.position(name));
        for column in spec.tracked() {
            if column < self.stored_columns {
                continue;
            }
            let name = &spec.columns[column].name;
            let doubt = if name.starts_with("__index_level_") {
                error!(
                    Columns,
                    "{name} is pandas' row number, which makes a version whenever a row moves",
                    hints = [
                        "save with index=False",
                        "create the table with {ignore} {name}"
                    ],
                    name,
                    ignore = Control::Ignore
                )
            } else if self.merge.snapshot && date_from == Some(column) {
                error!(
                    Columns,
                    "{name} is tracked, so each snapshot makes a version of every key",
                    hints = [
                        "create the table with {exclude} {name}",
                        "create the table with {ignore} {name}"
                    ],
                    name,
                    exclude = Control::Exclude,
                    ignore = Control::Ignore
                )
            } else {
                continue;
            };
            doubts.push(doubt.worded(self.merge.terms));
        }
        doubts
    }

    /// The day's entry in the ledger, with the counts that it had before this merge.
    fn load_record(&self, merged: &MergedDay) -> LoadRecord {
        let spec = self.spec();
        let statistics = &self.input_statistics;
        let earlier = self.ledger.loads.get(&merged.day);
        let joined = earlier.filter(|_| self.merge.append);
        let mut columns = self.loaded_columns();
        columns.extend(
            joined
                .iter()
                .flat_map(|joined| spec.positions_of(&joined.columns)),
        );
        let mut record = LoadRecord {
            kind: merged.kind,
            read: *statistics
                .by_day
                .get(&merged.day)
                .unwrap_or(&statistics.read),
            counts: earlier.map(|load| load.counts).unwrap_or_default(),
            approximate: self.merge.approximate.clone(),
            partial: self.merge.partial,
            read_at: self.merge.read_at.clone(),
            columns: spec.ids(columns),
        };
        if let Some(joined) = joined {
            record.read += joined.read;
            record.approximate.extend(&joined.approximate);
            record.partial |= joined.partial;
            record.read_at.clone_from(&joined.read_at);
        }
        record
    }

    fn guard_snapshot(&self, merged: &MergedDay, guard: GuardCounts) -> Result<()> {
        let GuardCounts { live, left_out, .. } = guard;
        if is_mass_delete(left_out, live, self.merge.max_delete) && !self.merge.allow_mass_delete {
            let against = if merged.is_first_again {
                "of the load that it replaces"
            } else {
                "that were live the day before"
            };
            refuse!(
                MassDelete,
                "the snapshot of {day} leaves out {left_out} of the {live} keys {against}",
                hints =
                    ["if the extract is whole and they are really gone, pass {allow_mass_delete}"],
                day = merged.day,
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
    fn guard_second_batch(&self, merged: &MergedDay, guard: GuardCounts) -> Result<Option<String>> {
        let GuardCounts { had, lost, .. } = guard;
        // A delta in place of a later snapshot lacks the unchanged keys, which loses nothing.
        if lost * 2 <= had || merged.was_snapshot() && !merged.is_first_again {
            return Ok(None);
        }
        let day = merged.day;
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
