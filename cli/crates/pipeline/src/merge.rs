//! A run's second pass: merges a day from ODS, after settling what only the zipper table can tell
//! of it.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::sync::Mutex;

use lalian_core::engine::column::Mask;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{InputStatistics, Plan};
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::table::{Approximation, Ledger, folded, schema_of};
use lalian_core::engine::terms::Control;
use lalian_core::{Code, Day, Error, Merge, Result, Summary, error, refuse};
use lalian_io::context::{into_inner, lock};
use lalian_io::output::staging::Staging;
use lalian_io::sorter::Sorter;
use lalian_io::store::Location;

use crate::extract::{DayLoad, Place};
use crate::key_scan::many_deletes_warning;
use crate::ods::{FIX_ROWS, Manifest, OdsDay, create_own_file};
use crate::report::Outcome;
use crate::run::Run;
use crate::{TableJob, scratch_folder};

impl TableJob<'_> {
    pub(crate) fn merge(&self, run: &Run, day: Day, load: DayLoad) -> Result<Outcome> {
        let ods = self.ods_at(&load.place);
        let stored = ods.day(day)?.ok_or_else(|| {
            error!(
                NotFound,
                "the day is no longer in {ods}",
                hints = ["run the command again"],
                ods = ods.root
            )
        })?;
        let ledger = self.zipper.ledger_if_any()?;
        let merge = self.merge_for(run, day, &stored)?;
        let merged = self
            .prepare(run, &merge, ledger.as_ref(), &stored)
            .and_then(|conversions| {
                if run.dry_run && !conversions.is_empty() {
                    return Ok((None, conversions));
                }
                match self.merge_stored(&merge, self.zipper.ledger_if_any()?.as_ref(), &stored) {
                    Ok(summary) => Ok((Some(summary), conversions)),
                    Err(error) if run.dry_run => Err(error.for_fixed_input()),
                    Err(error) => {
                        conversions.iter().for_each(|line| self.warn(line));
                        Err(advise(
                            error,
                            &load.place,
                            ledger.is_none() && !load.is_extracted,
                        ))
                    }
                }
            });
        if let Place::Pending = load.place {
            self.ods
                .resolve_pending_day(day, self.zipper.ledger()?.loads.get(&day))?;
        }
        let (summary, conversions) = merged?;
        let Some(mut summary) = summary else {
            let reason = format!(
                "a run would first change the table, since {}",
                conversions.join("; ")
            );
            return Ok(Outcome::Skipped { day, reason });
        };

        summary.warnings.extend(load.warnings);
        summary
            .warnings
            .extend(self.gap_warning(day, ledger.as_ref()));
        if merge.snapshot {
            let counts = summary.counts;
            summary.warnings.extend(many_deletes_warning(
                counts.deleted,
                counts.deleted + counts.changed + counts.unchanged,
            ));
        }
        let manifest = stored.manifest.as_ref();
        Ok(Outcome::Merged {
            summary,
            extracted: load.is_extracted,
            later_rows: manifest.map_or(0, |manifest| manifest.later_rows),
            zero_dates: manifest.map_or(0, |manifest| manifest.zero_dates),
            partial: merge.partial,
            approximate_because: merge.approximate,
            conversions,
        })
    }

    /// Holds the day's merge, or makes the table follow its types and returns a line for each that
    /// changed.
    fn prepare(
        &self,
        run: &Run,
        merge: &Merge,
        ledger: Option<&Ledger>,
        stored: &OdsDay,
    ) -> Result<Vec<String>> {
        let Some(ledger) = ledger else {
            return self.admit_key(run, merge.day, None).map(|()| Vec::new());
        };
        let spec = &ledger.spec;
        self.admit_versions(spec)?;
        let columns = stored
            .manifest
            .as_ref()
            .map_or(&[][..], |manifest| &manifest.columns);
        if !merge.allow_missing_columns && !columns.is_empty() {
            self.admit_columns(ledger, merge.day, columns)?;
        }
        self.admit_settings(spec)?;
        self.admit_key(run, merge.day, Some(spec))?;
        let mut conversions = Vec::new();
        for (column, was) in self.retyped_columns(spec, columns) {
            conversions.extend(self.follow(stored, spec, column, was, run.dry_run)?);
        }
        Ok(conversions)
    }

    fn merge_for(&self, run: &Run, day: Day, stored: &OdsDay) -> Result<Merge> {
        let mut merge = self.merge_of(day);
        merge.dry_run = run.dry_run;
        merge.allow_mass_delete = run.allow_mass_delete;
        merge.allow_missing_columns |= run.allow_missing_columns;
        merge.snapshot = self.table.is_daily_snapshot();
        merge.approximate = stored.approximations()?;
        if let Some(manifest) = &stored.manifest {
            merge.snapshot = manifest.snapshot;
            merge.partial = manifest.partial;
            merge.read_at.clone_from(&manifest.read_at);
            merge.masks.clone_from(&manifest.masks);
        }
        // A day that was read before a mask was set is masked on its way into the table.
        merge.secret = self.config.mask_secret()?;
        for (name, &rule) in &self.table.mask {
            if let Entry::Vacant(entry) = merge.masks.entry(folded(name)) {
                entry.insert(Mask::new(rule, merge.secret.as_ref())?);
            }
        }
        Ok(merge)
    }

    fn merge_stored(
        &self,
        merge: &Merge,
        ledger: Option<&Ledger>,
        stored: &OdsDay,
    ) -> Result<Summary> {
        let day = merge.day;
        let ledger = ledger.filter(|ledger| !ledger.loads.is_empty());
        if ledger.is_none()
            && matches!(
                stored.manifest,
                Some(Manifest {
                    snapshot: false,
                    ..
                })
            )
        {
            refuse!(
                Day,
                "the table has no loads, and ODS has only the changes of {day}",
                hints = [
                    "rebuild it with {from} and the day of a full load, or pass {re_extract} to \
                     begin anew from MySQL"
                ],
                day,
                from = Control::From,
                re_extract = Control::ReExtract
            );
        }
        let scratch = merge.dry_run.then(scratch_folder).transpose()?;
        let settled = scratch.as_ref().map_or_else(
            || stored.settled_layer(),
            |(_, folder)| folder.join("settled"),
        );
        let mut warnings = Vec::new();
        let is_settled_now = match ledger {
            Some(ledger) if stored.is_unsettled()? => {
                self.settle(merge, ledger, stored, &settled, &mut warnings)?
            }
            _ => false,
        };

        let mut zipper = self.zipper.clone();
        if merge.dry_run {
            // Executors cannot reach this machine's scratch folder.
            zipper.cluster = None;
        }
        let elsewhere = if merge.dry_run && is_settled_now {
            Some(&settled)
        } else {
            None
        };
        let mut summary = zipper.merge(
            |key| stored.open(key, elsewhere),
            &self.table.options,
            merge,
        )?;
        if !merge.dry_run {
            stored.forget_keys()?;
        }
        summary.warnings.extend(warnings);
        Ok(summary)
    }

    /// Writes the layer that goes above the day's own rows, and tells whether the day needs one:
    /// the deletes that its key scan shows, or for a backfill the rows that the table knows better.
    /// Both stay in ODS, so that a rebuild gives the same table.
    fn settle(
        &self,
        merge: &Merge,
        ledger: &Ledger,
        stored: &OdsDay,
        layer: &Location,
        warnings: &mut Vec<String>,
    ) -> Result<bool> {
        let day = merge.day;
        if let Some(keys) = stored.scanned_keys()? {
            let staging = Staging::beside(layer)?;
            let (gone, live) = self.stage_deletes(merge, keys, &staging)?;
            self.guard_deletes(gone, live, merge.allow_mass_delete)?;
            warnings.extend(many_deletes_warning(gone, live));
            if gone > 0 && !merge.dry_run {
                self.mark_unverified(&self.ods.unscanned_days_before(day)?)?;
            }
            return staging.replace_folder().map(|()| true);
        }
        let has_later_load = ledger
            .loads
            .range(day.next()..self.today.next())
            .next()
            .is_some();
        if has_later_load && merge.approximate.contains(&Approximation::Backfill) {
            let staging = Staging::beside(layer)?;
            self.stage_nearer_rows(merge, ledger, stored, &staging)?;
            return staging.replace_folder().map(|()| true);
        }
        Ok(false)
    }

    fn stage_nearer_rows(
        &self,
        merge: &Merge,
        ledger: &Ledger,
        stored: &OdsDay,
        staging: &Staging,
    ) -> Result<()> {
        let input = stored.open(&self.table.options.key, None)?;
        let plan = Plan::new(Some(ledger), &self.table.options, merge, &input.headers)?;
        let sorter = Sorter::new(plan.load_order(), self.context);
        let statistics = Mutex::new(InputStatistics::default());
        input.read(self.context, |batch, origin| {
            let (rows, more) = plan.admit(&batch, &origin)?;
            lock(&statistics).absorb(more);
            sorter.push(rows)
        })?;
        let plan = plan.with_input(into_inner(statistics))?;
        let loaded = sorter.finish()?;
        let versions = self.zipper.scan_as(DayFilter::All, plan.spec())?;

        // In the day's own columns, so that the layer adds none to the load.
        let spec = plan.spec();
        let names = input.headers.iter().flat_map(|header| &header.columns);
        let own = Vec::from_iter(BTreeSet::from_iter(
            names.filter_map(|(name, _)| spec.position(name)),
        ));
        let schema = schema_of(&spec.plain_columns()).project(&own)?.into();
        let mut file = create_own_file(&staging.file(FIX_ROWS)?, &schema)?;
        for range in KeyRange::ALL.cut(
            [loaded.pieces(), versions.pieces()].concat(),
            self.context.batch_budget,
        ) {
            let rows = loaded.read(&range)?;
            if rows.num_rows() > 0 {
                file.write(
                    &plan
                        .nearer_rows(&rows, &versions.read(&range)?, self.today)?
                        .project(&own)?,
                )?;
            }
            self.context.go_on()?;
        }
        file.finish()
    }

    /// In ODS first, so that merging such a day again keeps the mark.
    pub(crate) fn mark_unverified(&self, days: &[Day]) -> Result<()> {
        if days.is_empty() {
            return Ok(());
        }
        days.iter()
            .try_for_each(|&day| self.ods.mark_unverified(day))?;
        self.zipper
            .mark_approximate(days, Approximation::Unverified)
    }

    fn gap_warning(&self, day: Day, ledger: Option<&Ledger>) -> Option<String> {
        let first = ledger?.loads.range(..day).next_back()?.0.next();
        let run = self.context.terms.spell(Control::Run);
        (first < day && !self.table.is_daily_snapshot()).then(|| {
            format!(
                "{first} to {} have no load, so changes of those days are missing; {run} with no \
                 date fills in up to a year of them",
                day.previous()
            )
        })
    }
}

/// Puts a refused merge's ways out as a pipeline has them.
fn advise(error: Error, place: &Place, is_rebuild: bool) -> Error {
    if !matches!(
        error.code(),
        Code::MassDelete | Code::DuplicateKey | Code::Columns | Code::Value | Code::Options
    ) {
        return error;
    }
    let error = error.for_fixed_input();
    match (error.code(), place) {
        (_, Place::Pending) => {
            error.with_hint("do nothing: ODS and the table keep the day as it was", None)
        }
        (Code::MassDelete, _) => error.with_hint(
            "if MySQL has them again, read the day again with {control}",
            Some(Control::ReExtract),
        ),
        (Code::Value, _) => error
            .with_hint(
                "correct the value in MySQL, and read the day again with {control}",
                Some(Control::ReExtract),
            )
            .with_hint(
                "change the column's type with {control}",
                Some(Control::Alter),
            ),
        (Code::DuplicateKey, _) => error
            .with_hint(
                "correct {control} if it does not identify a row",
                Some(Control::Key),
            )
            .with_hint(
                "if MySQL now has one row for the key, read the day again with {control}",
                Some(Control::ReExtract),
            ),
        (Code::Columns, _) if is_rebuild => error.with_hint(
            "if {control} has changed since this day, set it as it was then, until a run prints \
             the alter command that changes it",
            Some(Control::Key),
        ),
        _ => error.with_hint(
            "begin a new history under another `name`, with this table as its `source`; until \
             then its days wait in ODS",
            None,
        ),
    }
}
