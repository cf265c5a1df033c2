//! Compares a table's last slice with all that the source has now, in bounded memory, and can
//! record the differences.

use std::sync::Mutex;
use std::time::Duration;

use arrow_array::RecordBatch;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{Discrepancy, InputStatistics, Origin, Plan};
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::sort::{pick_rows, rows_where};
use lalian_core::engine::table::{Header, Ledger, TableSpec, schema_of};
use lalian_core::{Day, Error, Kind, Result, error};
use lalian_io::context::{into_inner, lock};
use lalian_io::output::FileWriter;
use lalian_io::output::staging::Staging;
use lalian_io::sorter::{Sorted, Sorter};
use lalian_io::store::Location;
use lalian_io::zone::now;
use lalian_source::{Batch, Rows, SourceTable};
use lalian_table::LISTED;
use serde::Serialize;

use crate::key_scan::many_deletes_warning;
use crate::ods::{DELETES, FIX_ROWS, create_own_file, open_layer};
use crate::state::LastVerification;
use crate::{TableJob, scratch_folder};

const DAY: Duration = Duration::from_secs(86_400);

#[derive(Debug, Clone, Serialize)]
pub struct Verification {
    pub table: String,
    /// The day whose slice was compared.
    pub day: Day,
    pub compared: u64,
    /// Rows that were created or modified after that day.
    pub set_aside: u64,
    pub differing_keys: usize,
    pub differences: Vec<Discrepancy>,
    pub fixed: bool,
    pub warnings: Vec<String>,
}

/// How to record the differences in the verified day.
#[derive(Debug, Clone, Copy)]
pub struct Fix {
    pub allow_mass_delete: bool,
    /// The days since the last verification become approximate, since any of them may have had the
    /// differences.
    pub marks_earlier_days: bool,
}

/// The source's rows as the table would take them.
struct Present {
    plan: Plan,
    settled: Sorted,
    aside: Sorted,
    set_aside: u64,
    warnings: Vec<String>,
}

impl TableJob<'_> {
    /// Verifies the table's last day, as a command of its own.
    pub fn verify(&self, fix: Option<Fix>) -> Result<Verification> {
        let _lock = if fix.is_some() { self.lock()? } else { None };
        let day = self.standing()?.last_load().ok_or_else(|| {
            error!(
                NotFound,
                "{location} has no loads",
                hints = ["`lalian run` makes the first"],
                location = self.zipper.location()
            )
        })?;
        let verification = self.verify_day(day, fix)?.map_err(|reason| {
            error!(
                Source,
                "MySQL's table cannot be rewound to the end of {day}, since {reason}",
                hints = ["verify it after a run has loaded the day of that"],
                day,
                reason
            )
        })?;
        if verification.fixed {
            self.run_post_commit_hook(&[])?;
        }
        Ok(verification)
    }

    /// Whether `verify_every` asks for a verification of yesterday. Whole days are counted by the
    /// calendar, so a run that starts a second early skips no night.
    pub(crate) fn is_verification_due(&self) -> Result<bool> {
        let Some(every) = self.table.verify_every.map(|period| period.0) else {
            return Ok(false);
        };
        let yesterday = self.today.previous();
        let standing = self.standing()?;
        let (Some(ledger), true) = (
            &standing.ledger,
            standing.has_whole_load(yesterday) && standing.waiting.is_empty(),
        ) else {
            return Ok(false);
        };
        if ledger.is_fixed(yesterday) {
            return Ok(false);
        }
        let Some(agreed_on) = self.last_agreement(ledger, yesterday)? else {
            return Ok(true);
        };
        let days_since = DAY * (yesterday.epoch() - agreed_on.epoch()).unsigned_abs();
        if agreed_on < yesterday || every >= DAY {
            return Ok(days_since >= every);
        }
        let last = self
            .state
            .verification
            .read()?
            .filter(|last| last.day == yesterday);
        Ok(last.is_some_and(|last| i128::from(now() - last.at) >= every.as_micros() as i128))
    }

    /// The last day up to this one that was verified or read whole.
    fn last_agreement(&self, ledger: &Ledger, until: Day) -> Result<Option<Day>> {
        let verified = self
            .state
            .verification
            .read()?
            .and_then(|last| last.agreed_on);
        let mut loads = ledger.loads.range(..=until).rev();
        let whole = loads
            .find(|(_, load)| load.kind == Kind::Snapshot)
            .map(|(&day, _)| day);
        Ok(verified.filter(|&day| day <= until).max(whole))
    }

    /// The inner error says why the binlog cannot tell what the source held when the day ended.
    pub(crate) fn verify_day(
        &self,
        day: Day,
        fix: Option<Fix>,
    ) -> Result<Result<Verification, String>> {
        let ledger = self.zipper.ledger()?;
        let mut report = match self.with_retries(|| self.read_present(&ledger, day))? {
            Ok(present) => self.compare_and_fix(&ledger, present, day, fix)?,
            Err(reason) => return Ok(Err(reason)),
        };
        let agreed_before = self
            .state
            .verification
            .read()?
            .and_then(|last| last.agreed_on);
        let agrees = report.differing_keys == 0 || report.fixed;
        let remembered = self.state.verification.write(&LastVerification {
            at: now(),
            day,
            differing_keys: report.differing_keys,
            fixed: report.fixed,
            agreed_on: if agrees { Some(day) } else { agreed_before },
        });
        // Whoever may only read the warehouse can still verify it.
        report.warnings.extend(
            remembered
                .err()
                .map(|error| error.worded(self.context.terms)),
        );
        Ok(Ok(report))
    }

    fn compare_and_fix(
        &self,
        ledger: &Ledger,
        present: Present,
        day: Day,
        fix: Option<Fix>,
    ) -> Result<Verification> {
        let spec = present.plan.spec();
        let slice = self.zipper.scan_as(DayFilter::AsOf(day.end()), spec)?;
        let mut report = Verification {
            table: self.table.name.clone(),
            day,
            compared: present.plan.input_statistics().kept() - present.set_aside,
            set_aside: present.set_aside,
            differing_keys: 0,
            differences: Vec::new(),
            fixed: false,
            warnings: present.warnings,
        };

        let mut layer = None;
        let mut gone = 0;
        let mut live = 0;
        let weights = [
            present.settled.pieces(),
            present.aside.pieces(),
            slice.pieces(),
        ]
        .concat();
        let ranges = KeyRange::ALL.cut(weights, self.context.batch_budget);
        self.context
            .stage("comparing", "key ranges", Some(ranges.len() as u64));
        for range in &ranges {
            let versions = slice.read(range)?;
            let found = present
                .plan
                .reconcile(
                    &present.settled.read(range)?,
                    &present.aside.read(range)?,
                    &versions,
                )
                .map_err(Error::for_fixed_input)?;
            gone += found.deletes.num_rows() as u64;
            live += versions.num_rows() as u64;
            if fix.is_some() && !found.discrepancies.is_empty() {
                let layer = match &mut layer {
                    Some(layer) => layer,
                    None => layer.insert(FixLayer::begin(self, day, spec)?),
                };
                layer.rows.write(&found.rows)?;
                layer.deletes.write(&found.deletes)?;
            }
            report.differing_keys += found.discrepancies.len();
            report.differences.extend(
                found
                    .discrepancies
                    .into_iter()
                    .take(LISTED - report.differences.len()),
            );
            self.context.advance(1)?;
        }

        if let (Some(fix), Some(layer)) = (fix, layer) {
            if fix.marks_earlier_days {
                let agreed_on = self.last_agreement(ledger, day)?;
                let unverified = ledger
                    .loads
                    .range(..day)
                    .filter(|(day, load)| Some(**day) > agreed_on && load.kind == Kind::Delta);
                self.mark_unverified(&Vec::from_iter(unverified.map(|(&day, _)| day)))?;
            }
            self.guard_deletes(gone, live, fix.allow_mass_delete)?;
            report.warnings.extend(many_deletes_warning(gone, live));
            layer.merge(self, day)?;
            report.fixed = true;
        }
        Ok(report)
    }

    fn read_present(&self, ledger: &Ledger, day: Day) -> Result<Result<Present, String>> {
        let source = self.open_source(Some(ledger))?;
        self.admit_key_in(source.schema(), &ledger.spec)?;
        if ledger.loads.get(&day).is_some_and(|load| !load.partial) {
            source.wait_until_past(day)?;
        }
        let (columns, new): (Vec<_>, Vec<_>) = source
            .schema()
            .columns
            .iter()
            .cloned()
            .partition(|column| ledger.spec.position(&column.name).is_some());
        let mut warnings = self.config.take_warnings();
        warnings.extend(new.iter().map(|column| {
            format!(
                "{} is not compared, since the table does not have it yet; the next run adds it",
                column.name
            )
        }));

        let header = Header::of_arrow("MySQL", &schema_of(&columns))?;
        let plan = Plan::new(
            Some(ledger),
            &self.table.options,
            &self.merge_of(day.next()),
            &[header],
        )
        .map_err(Error::for_fixed_input)?;
        let [settled, aside] = [(); 2].map(|()| Sorter::new(plan.load_order(), self.context));
        let input_statistics = Mutex::new(InputStatistics::default());
        let set_aside = Mutex::new(0);
        let take = |Batch { rows, is_later, .. }: Batch| {
            for (sorter, takes_later) in [(&settled, false), (&aside, true)] {
                let picked = pick_rows(
                    &rows,
                    &rows_where(is_later.len(), |row| is_later[row] == takes_later),
                )?;
                let (admitted, more) = plan.admit(&picked, &Origin::rows_after("MySQL", 0))?;
                lock(&input_statistics).absorb(more);
                if takes_later {
                    *lock(&set_aside) += admitted.num_rows() as u64;
                }
                sorter.push(admitted)?;
            }
            Ok(())
        };
        let log = if self.is_logged() && day < self.today {
            source.log()?.ok()
        } else {
            None
        };
        if let Some(log) = log {
            let take_whole = |rows: RecordBatch| {
                let is_later = vec![false; rows.num_rows()];
                take(Batch {
                    rows,
                    is_later,
                    shard: 0,
                })
            };
            if let Err(reason) = self.wind_back(&source, &log, day, columns, take_whole)? {
                return Ok(Err(reason));
            }
        } else {
            source.read(Rows::All(day), &columns, &|_| Ok(Box::new(&take)))?;
        }
        self.refuse_shared_keys(&source)?;
        Ok(Ok(Present {
            settled: settled.finish()?,
            aside: aside.finish()?,
            plan: plan.with_input(into_inner(input_statistics))?,
            set_aside: into_inner(set_aside),
            warnings,
        }))
    }
}

/// A fix on its way into its ODS day, where it stays so that merging that day again does not undo
/// it.
struct FixLayer {
    rows: FileWriter,
    deletes: FileWriter,
    staging: Staging,
    folder: Location,
    /// Stands in for a day that has left ODS.
    scratch: Option<tempfile::TempDir>,
}

impl FixLayer {
    fn begin(job: &TableJob, day: Day, spec: &TableSpec) -> Result<Self> {
        let (scratch, folder) = match job.ods.day(day)? {
            Some(stored) => (None, stored.next_fix()?),
            None => {
                let (scratch, root) = scratch_folder()?;
                (Some(scratch), root.join("fix"))
            }
        };
        let staging = Staging::beside(&folder)?;
        Ok(Self {
            rows: create_own_file(&staging.file(FIX_ROWS)?, &schema_of(&spec.plain_columns()))?,
            deletes: create_own_file(
                &staging.file(DELETES)?,
                &schema_of(&spec.key_only().plain_columns()),
            )?,
            staging,
            folder,
            scratch,
        })
    }

    fn merge(self, job: &TableJob, day: Day) -> Result<()> {
        self.rows.finish()?;
        self.deletes.finish()?;
        self.staging.replace_folder()?;
        let mut zipper = job.zipper.clone();
        if self.scratch.is_some() {
            // Executors cannot reach this machine's scratch folder.
            zipper.cluster = None;
        }
        let mut merge = job.merge_of(day);
        merge.append = true;
        zipper
            .merge(
                |_| open_layer(&self.folder, 0, true),
                &job.table.options,
                &merge,
            )
            .map(drop)
    }
}
