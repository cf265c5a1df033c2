//! Runs a pipeline in three passes over its tables: the source to ODS, ODS to the zipper tables,
//! and verification. So the source is read soon after midnight, and a merge that is refused costs
//! no day.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use lalian_core::engine::terms::Control;
use lalian_core::{Code, Day, Error, Gap, Result};
use lalian_io::context::Context;
use lalian_io::store::Lock;
use lalian_io::zone::now;

use crate::TableJob;
use crate::config::Config;
pub use crate::days::RunDays;
use crate::extract::{DayLoad, Step};
use crate::logged::{self, Agenda};
use crate::report::{Outcome, Report, Totals};
use crate::standing::Standing;
use crate::state::LastError;
use crate::verify::{Fix, Verification};

/// Each table's lock is an open file, of which a process may usually have 1,024.
const TABLES_AT_ONCE: usize = 500;

#[derive(Debug, Clone, Default)]
pub struct Run {
    pub days: RunDays,
    /// The tables to run, if not all.
    pub tables: Vec<String>,
    pub re_extract: bool,
    pub allow_mass_delete: bool,
    pub allow_missing_columns: bool,
    pub accept_key: bool,
    pub dry_run: bool,
}

impl Run {
    /// Runs every table, whatever becomes of the others.
    pub fn run(
        &self,
        config: &Config,
        context: &Context,
        report: &mut dyn FnMut(Report) -> Result<()>,
    ) -> Result<Totals> {
        let last = self.days.last(config.time_zone.today()?)?;
        let jobs = TableJob::select(config, &self.tables, context)?;
        let mut reporter = Reporter {
            report,
            totals: Totals {
                tables: jobs.len(),
                ..Totals::default()
            },
        };
        for wave in jobs.chunks(TABLES_AT_ONCE) {
            let mut tables = Vec::from_iter(wave.iter().map(|job| TableRun::new(self, job, last)));
            if self
                .run_wave(&mut tables, config, &mut reporter)?
                .is_break()
            {
                break;
            }
        }
        Ok(reporter.totals)
    }

    /// Breaks off if a table was stopped.
    fn run_wave<'a>(
        &self,
        tables: &mut [TableRun<'a>],
        config: &Config,
        reporter: &mut Reporter,
    ) -> Result<ControlFlow<()>> {
        let mut pass = |tables: &mut [TableRun<'a>], step: Pass<'a>| {
            for table in tables {
                step(table, reporter)?;
                if table.is_stopped() {
                    return table.finish(reporter).map(ControlFlow::Break);
                }
            }
            config.disconnect();
            Ok(ControlFlow::Continue(()))
        };
        // The log keeps its days, so the tables that are polled go first.
        if pass(tables, TableRun::begin_and_poll)?.is_break() {
            return Ok(ControlFlow::Break(()));
        }
        logged::extract(
            self,
            tables
                .iter_mut()
                .flat_map(|table| &mut table.agenda)
                .collect(),
        );
        for step in [
            TableRun::provide_logged_days,
            TableRun::merge,
            TableRun::verify,
        ] {
            if pass(tables, step)?.is_break() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    }
}

type Pass<'a> = fn(&mut TableRun<'a>, &mut Reporter) -> Result<()>;

struct Reporter<'a> {
    report: &'a mut dyn FnMut(Report) -> Result<()>,
    totals: Totals,
}

impl Reporter<'_> {
    fn tell(
        &mut self,
        job: &TableJob,
        outcome: Outcome,
        verification: Option<Verification>,
    ) -> Result<()> {
        let report = Report {
            table: job.table.name.clone(),
            outcome,
            verification,
        };
        self.totals.count(&report);
        (self.report)(report)
    }
}

/// One table's way through the passes. A pass fails only if it cannot report; the table's own
/// failures are kept for [`Self::finish`].
struct TableRun<'a> {
    run: &'a Run,
    job: &'a TableJob<'a>,
    last: Day,
    lock: Option<Lock>,
    /// Of a table whose days come from the binlog, until that is read.
    agenda: Option<Agenda<'a>>,
    /// What the first pass leaves for the second, in day order.
    steps: Vec<(Day, Step)>,
    merged: Vec<Day>,
    /// The table's last outcome, which waits for its verification.
    unverified: Option<Outcome>,
    failures: Vec<(Option<Day>, Error)>,
    is_finished: bool,
}

impl<'a> TableRun<'a> {
    fn new(run: &'a Run, job: &'a TableJob<'a>, last: Day) -> Self {
        Self {
            run,
            job,
            last,
            lock: None,
            agenda: None,
            steps: Vec::new(),
            merged: Vec::new(),
            unverified: None,
            failures: Vec::new(),
            is_finished: false,
        }
    }

    fn attempt<T>(&mut self, day: Option<Day>, outcome: Result<T>) -> Option<T> {
        outcome
            .map_err(|error| self.failures.push((day, error)))
            .ok()
    }

    fn is_stopped(&self) -> bool {
        self.failures
            .iter()
            .any(|(_, error)| error.code() == Code::Aborted)
    }

    fn begin_and_poll(&mut self, reporter: &mut Reporter) -> Result<()> {
        let begun = self.begin();
        if let Some(standing) = self.attempt(None, begun) {
            let agenda = self.plan(standing, &mut reporter.totals);
            if self.job.is_logged() {
                self.agenda = Some(agenda);
            } else {
                self.provide_days(agenda);
            }
        }
        Ok(())
    }

    fn provide_logged_days(&mut self, _: &mut Reporter) -> Result<()> {
        if let Some(agenda) = self.agenda.take() {
            self.provide_days(agenda);
        }
        Ok(())
    }

    fn plan(&self, mut standing: Standing, totals: &mut Totals) -> Agenda<'a> {
        let (days, long_gaps) = self.run.days.list(self.last, &standing, self.job);
        for slip in self.slips(&standing, &long_gaps) {
            self.job.warn(&slip);
            totals.call_a_person(&self.job.table.name);
        }
        if standing.first_load().is_none() {
            // Only the days of this run can be the table's beginning.
            standing.waiting.retain(|day, _| days.contains(day));
        }
        Agenda::new(self.job, standing, days)
    }

    /// A day that the binlog has not given is polled.
    fn provide_days(&mut self, mut agenda: Agenda) {
        for &day in &agenda.days {
            let step = match agenda.logged.remove(&day) {
                Some(load) => load.map(Step::Merge),
                None => self.step(day, &agenda.days, &mut agenda.standing),
            };
            let Some(mut step) = self.attempt(Some(day), step) else {
                break;
            };
            if let Step::Merge(
                load @ DayLoad {
                    is_extracted: true, ..
                },
            ) = &mut step
            {
                load.warnings.extend(
                    agenda
                        .why_polled
                        .take()
                        .map(|reason| format!("the table is polled, since {reason}")),
                );
            }
            self.steps.push((day, step));
        }
    }

    fn begin(&mut self) -> Result<Standing> {
        let job = self.job;
        job.context.go_on()?;
        if !self.run.dry_run {
            self.lock = job.lock()?;
        }
        // A table that cannot be opened is for the second pass to report.
        let Ok(ledger) = job.zipper.ledger_if_any() else {
            return job.standing_of_ods();
        };
        if !self.run.dry_run {
            job.ods.resolve_pending(ledger.as_ref())?;
        }
        job.standing()
    }

    /// Signs of a mistyped day, or of a table that was lost.
    fn slips(&self, standing: &Standing, long_gaps: &[Gap]) -> Vec<String> {
        let name = &self.job.table.name;
        let terms = self.job.context.terms;
        let future = standing.future_days.iter().map(|day| {
            format!(
                "it has a load for {day}, which has not begun; `lalian rollback {name} --only \
                 {day}` drops that"
            )
        });
        let gaps = long_gaps.iter().map(|Gap { from, to }| {
            format!(
                "{from} to {to} are too many days to fill in unasked; if the load of {} is a \
                 mistake, drop it with `lalian rollback`, and if not, name those days with {} and {}",
                from.previous(),
                terms.spell(Control::From),
                terms.spell(Control::To)
            )
        });
        let is_own = |&day: &Day| self.job.ods.manifest(day).is_some();
        let is_lost = standing.ledger.is_none()
            && standing.waiting.is_empty()
            && standing.in_ods.iter().any(is_own);
        let lost = is_lost.then(|| {
            "its zipper table is gone, and ODS has no whole day to rebuild it from; to keep its \
             history, restore the table's folder from a backup, in place of any new one"
                .to_owned()
        });
        future.chain(gaps).chain(lost).collect()
    }

    fn step(&self, day: Day, days: &BTreeSet<Day>, standing: &mut Standing) -> Result<Step> {
        if self.run.dry_run
            && self
                .steps
                .iter()
                .any(|(_, step)| matches!(step, Step::Merge(_)))
        {
            return Ok(Step::Skip(
                "a dry run tries only the first day, on which the others would build".into(),
            ));
        }
        self.job.provide(self.run, day, days, standing)
    }

    fn merge(&mut self, reporter: &mut Reporter) -> Result<()> {
        let mut latest = None;
        if self.steps.is_empty() && self.failures.is_empty() {
            let standing = self.job.standing();
            latest = self
                .attempt(None, standing)
                .map(|standing| Outcome::UpToDate {
                    day: standing.last_load(),
                });
        }
        let mut steps = std::mem::take(&mut self.steps).into_iter().peekable();
        while let Some((day, step)) = steps.next() {
            let outcome = match step {
                Step::Skip(reason) => Ok(Outcome::Skipped { day, reason }),
                Step::Merge(load) => self.job.merge(self.run, day, load),
            };
            let Some(outcome) = self.attempt(Some(day), outcome) else {
                break;
            };
            if let Outcome::Merged { .. } = outcome {
                self.merged.push(day);
            }
            if steps.peek().is_some() {
                reporter.tell(self.job, outcome, None)?;
            } else {
                latest = Some(outcome);
            }
        }

        let may_verify =
            self.failures.is_empty() && !self.run.dry_run && self.last.next() >= self.job.today;
        let is_due = if may_verify {
            self.job.is_verification_due()
        } else {
            Ok(false)
        };
        if self.attempt(None, is_due) == Some(true) {
            self.unverified = latest;
            return Ok(());
        }
        latest
            .into_iter()
            .try_for_each(|outcome| reporter.tell(self.job, outcome, None))?;
        self.finish(reporter)
    }

    fn verify(&mut self, reporter: &mut Reporter) -> Result<()> {
        let Some(outcome) = self.unverified.take() else {
            return Ok(());
        };
        let fix = Fix {
            allow_mass_delete: self.run.allow_mass_delete,
            marks_earlier_days: true,
        };
        let verification = match self.job.verify_day(self.job.today.previous(), Some(fix)) {
            Ok(Err(reason)) => {
                self.job.warn(&format!(
                    "its verification waits for the next run, since {reason}"
                ));
                None
            }
            Ok(Ok(verification)) => Some(verification),
            Err(error) => self.attempt(None, Err(error.at("verification"))),
        };
        reporter.tell(self.job, outcome, verification)?;
        self.finish(reporter)
    }

    /// Runs what follows the commits, reports the failures, and lets the table go.
    fn finish(&mut self, reporter: &mut Reporter) -> Result<()> {
        if std::mem::replace(&mut self.is_finished, true) {
            return Ok(());
        }
        let job = self.job;
        let terms = job.context.terms;
        // The hook hears of the days that did get in, even if a later one failed.
        if !self.run.dry_run
            && !self.is_stopped()
            && let Err(error) = job
                .mask_ods()
                .and_then(|()| job.expire_history())
                .and_then(|()| job.run_post_commit_hook(&self.merged))
        {
            if self.failures.is_empty() || error.code() == Code::Aborted {
                self.failures.push((None, error));
            } else {
                job.warn(&error.worded(terms));
            }
        }
        self.failures.sort_by_key(|(day, _)| (day.is_none(), *day));
        if !self.run.dry_run
            && let Err(error) = self.remember_failure()
        {
            job.warn(&error.worded(terms));
        }
        for (day, error) in &self.failures {
            reporter.tell(
                job,
                Outcome::Failed {
                    day: *day,
                    code: error.code().as_str(),
                    error: error.worded(terms),
                },
                None,
            )?;
        }
        self.lock = None;
        Ok(())
    }

    fn remember_failure(&self) -> Result<()> {
        let job = self.job;
        let Some((day, error)) = self.failures.first() else {
            return job.state.last_error.clear();
        };
        job.state.last_error.write(&LastError {
            at: job.config.time_zone.spell(now()),
            day: *day,
            code: error.code().as_str().to_owned(),
            error: error.worded(job.context.terms),
        })
    }
}
