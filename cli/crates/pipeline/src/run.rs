//! Runs a pipeline: for each table and day, extract unless ODS has it, then merge.

use lalian_core::engine::table::Approximation;
use lalian_core::engine::table::Ledger;
use lalian_core::engine::terms::Control;
use lalian_core::{Code, Day, Result, Summary, refuse};
use lalian_io::context::Context;
use serde::Serialize;

use crate::config::Config;
pub use crate::days::RunDays;
use crate::extract::DayTask;
use crate::ods::{Manifest, Ods, OdsDay};
use crate::{TableJob, scratch_folder};

#[derive(Debug, Clone, Default)]
pub struct Run {
    pub days: RunDays,
    /// The tables to run, if not all.
    pub tables: Vec<String>,
    pub re_extract: bool,
    pub allow_mass_delete: bool,
    pub allow_missing_columns: bool,
    pub dry_run: bool,
}

/// What became of one table on one day.
#[derive(Debug, Clone, Serialize)]
pub struct Report {
    pub table: String,
    #[serde(flatten)]
    pub outcome: Outcome,
}

#[derive(Debug, Clone, Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Outcome {
    Merged {
        #[serde(flatten)]
        summary: Summary,
        /// The rows came from MySQL, and not from ODS.
        extracted: bool,
        /// Rows that carry values from after the day.
        later_rows: u64,
        zero_dates: u64,
        partial: bool,
    },
    Skipped {
        day: Day,
        reason: String,
    },
    UpToDate {
        day: Option<Day>,
    },
    /// The table's later days were not tried.
    Failed {
        day: Option<Day>,
        code: &'static str,
        error: String,
    },
}

impl Run {
    /// Runs every table, whatever becomes of the others. Returns whether all went well.
    pub fn run(
        &self,
        config: &Config,
        context: &Context,
        report: &mut dyn FnMut(Report) -> Result<()>,
    ) -> Result<bool> {
        let today = config.time_zone.today()?;
        let last = self.days.last(today)?;
        let mut is_well = true;
        for job in TableJob::select(config, &self.tables, context)? {
            let mut report = |outcome| {
                report(Report {
                    table: job.table.name.clone(),
                    outcome,
                })
            };
            let mut day = None;
            if let Err(error) = self.run_table(&job, last, today, &mut day, &mut report) {
                is_well = false;
                report(Outcome::Failed {
                    day,
                    code: error.code().as_str(),
                    error: error.worded(context.terms),
                })?;
                if error.code() == Code::Aborted {
                    break;
                }
            }
        }
        Ok(is_well)
    }

    /// `current` holds the day that is being worked on.
    fn run_table(
        &self,
        job: &TableJob,
        last: Day,
        today: Day,
        current: &mut Option<Day>,
        report: &mut dyn FnMut(Outcome) -> Result<()>,
    ) -> Result<()> {
        let _lock = (!self.dry_run).then(|| job.lock()).transpose()?;
        let ledger = job.zipper.ledger_if_any()?;
        let mut dropped = job.zipper.dropped_days()?;
        let in_ods = job.ods.days()?;
        dropped.retain(|day| in_ods.contains(day));
        let days = self.days.list(
            last,
            ledger.as_ref(),
            &dropped,
            !job.table.is_daily_snapshot(),
        );
        if days.is_empty() {
            report(Outcome::UpToDate {
                day: ledger.as_ref().and_then(Ledger::last_day),
            })?;
        }
        let mut merged = Vec::new();
        let outcome = days.iter().try_for_each(|&day| {
            *current = Some(day);
            if self.dry_run && !merged.is_empty() {
                return report(Outcome::Skipped {
                    day,
                    reason: "a dry run tries only the first day, on which the others would build"
                        .into(),
                });
            }
            let is_latest = days.last() == Some(&day)
                && ledger.as_ref().and_then(Ledger::last_day) <= Some(day);
            let outcome = self.run_day(
                job,
                DayTask {
                    day,
                    is_latest,
                    is_partial: day == today,
                    allow_mass_delete: self.allow_mass_delete,
                },
            )?;
            merged.extend(matches!(outcome, Outcome::Merged { .. }).then_some(day));
            report(outcome)
        });
        if outcome.is_ok() {
            *current = None;
        }
        // The hook hears of the days that did get in, even if a later one failed.
        let is_stopped = outcome
            .as_ref()
            .is_err_and(|error| error.code() == Code::Aborted);
        let hooked = if self.dry_run || is_stopped {
            Ok(())
        } else {
            job.run_post_commit_hook(&merged)
        };
        if let (Err(_), Err(also)) = (&outcome, &hooked) {
            job.context.notice(&format!(
                "warning: {}: {}",
                job.table.name,
                also.worded(job.context.terms)
            ));
        }
        outcome.and(hooked)
    }

    fn run_day(&self, job: &TableJob, task: DayTask) -> Result<Outcome> {
        log::info!("{} {}", job.table.name, task.day);
        let day = task.day;
        let ledger = job.zipper.ledger_if_any()?;
        if !self.dry_run {
            job.ods.recover(day)?;
        }
        let stored = if self.re_extract {
            None
        } else {
            job.ods.day(day)?
        };
        let is_in_ods = stored.is_some();
        let stored = stored.filter(|stored| {
            stored
                .manifest
                .as_ref()
                .is_none_or(|manifest| !manifest.partial)
        });
        let skip = |reason: &str| {
            Ok(Outcome::Skipped {
                day,
                reason: reason.to_owned(),
            })
        };
        let is_loaded = ledger
            .as_ref()
            .and_then(|ledger| ledger.loads.get(&day))
            .is_some_and(|load| !load.partial);
        match stored {
            None if job.table.is_daily_snapshot() && !task.is_latest => {
                return skip(
                    "the table has no time column, so MySQL cannot say what it held on a day \
                     before the last",
                );
            }
            None if is_loaded && !is_in_ods && !self.re_extract => {
                let again = job.context.terms.spell(Control::ReExtract);
                return skip(&format!(
                    "the day is in the table and no longer in ODS; {again} reads it again as \
                     MySQL has it now"
                ));
            }
            Some(OdsDay {
                manifest: Some(Manifest {
                    snapshot: false, ..
                }),
                ..
            }) if ledger.as_ref().is_none_or(|ledger| ledger.loads.is_empty()) => {
                refuse!(
                    Day,
                    "the table has no loads, and ODS has only the changes of {day}",
                    hints = [
                        "rebuild it with {from} and the day of a full load, or pass {re_extract} \
                         to begin anew from MySQL"
                    ],
                    day,
                    from = Control::From,
                    re_extract = Control::ReExtract
                );
            }
            _ => {}
        }

        let extracted = stored.is_none();
        let mut warnings = Vec::new();
        let scratch = (self.dry_run && extracted)
            .then(scratch_folder)
            .transpose()?;
        let ods = scratch.as_ref().map_or_else(
            || job.ods.clone(),
            |(_, root)| Ods::new(root.clone(), job.ods.stored),
        );
        let stored = stored.map_or_else(
            || job.with_retries(|| job.extract(task, ledger.as_ref(), &ods, &mut warnings)),
            Ok,
        )?;
        let mut summary = self.merge(job, day, &stored).map_err(|error| match error.code() {
            Code::MassDelete | Code::DuplicateKey | Code::Columns | Code::Value if !self.dry_run => error.with_hint(
                "if MySQL's rows were wrong, mend them and pass {control}, since the day's rows \
                 stay in ODS",
                Some(Control::ReExtract),
            ),
            _ => error,
        })?;

        let before = ledger
            .as_ref()
            .and_then(|ledger| ledger.loads.range(..day).next_back())
            .map(|(before, _)| before.next());
        if let Some(first) = before.filter(|&first| first < day && !job.table.is_daily_snapshot()) {
            warnings.push(format!(
                "{first} to {} have no load, so changes of those days are missing; {} with no \
                 date fills them in",
                day.previous(),
                job.context.terms.spell(Control::Run)
            ));
        }
        summary.warnings.extend(warnings);
        let (later_rows, zero_dates, partial) = stored
            .manifest
            .map(|it| (it.later_rows, it.zero_dates, it.partial))
            .unwrap_or_default();
        Ok(Outcome::Merged {
            summary,
            extracted,
            later_rows,
            zero_dates,
            partial,
        })
    }

    fn merge(&self, job: &TableJob, day: Day, stored: &OdsDay) -> Result<Summary> {
        let mut merge = job.merge_of(day);
        merge.dry_run = self.dry_run;
        merge.allow_mass_delete = self.allow_mass_delete;
        merge.allow_missing_columns |= self.allow_missing_columns;
        merge.snapshot = job.table.is_daily_snapshot();
        if let Some(manifest) = &stored.manifest {
            merge.snapshot = manifest.snapshot;
            merge.partial = manifest.partial;
            if manifest.later_rows > 0 {
                merge.approximate.insert(Approximation::ChangedAgain);
            }
        }
        let mut zipper = job.zipper.clone();
        // A dry run extracts into a folder of this machine's.
        zipper.cluster.take_if(|_| self.dry_run);
        zipper.merge(|key| stored.open(key), &job.table.options, &merge)
    }
}
