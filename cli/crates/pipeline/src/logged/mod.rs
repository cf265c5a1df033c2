//! A run's first pass for the tables whose days come from the binlog. It has two rounds, and each
//! reads the log once for all its tables.
//!
//! 1. A table whose last day is exact goes **forward** from that day's bookmark, as far as the last
//!    day with a gap: a change that the log does not tell. Most nights have none, and end here.
//! 2. Any other table is read whole and wound **back** to the end of that day, or of its first.
//!    That day is a snapshot, and the later ones are deltas again.
//!
//! A day is thus unknown only if it has a gap before its end and another after it. It gets what is
//! known, and is marked.

mod journal;
mod publish;

use std::collections::{BTreeMap, BTreeSet};

use lalian_core::engine::table::Approximation;
use lalian_core::engine::terms::Control;
use lalian_core::{Code, Day, Kind, Result, refuse};
use lalian_io::sorter::Sorter;
use lalian_io::zone::now;
use lalian_source::{Bookmark, Changes, Reading, SourceTable, Subscription, TableLog, read_logs};

use self::journal::TableJournal;
use self::publish::DayPlan;
use crate::TableJob;
use crate::days::between;
use crate::extract::{DayLoad, Step};
use crate::mask::{MaskedSource, Masking};
use crate::run::Run;
use crate::standing::Standing;

/// A table's days in one run.
pub struct Agenda<'a> {
    job: &'a TableJob<'a>,
    pub standing: Standing,
    pub days: BTreeSet<Day>,
    /// What the binlog gave. The other days are left to ODS and to polling.
    pub logged: BTreeMap<Day, Result<DayLoad>>,
    pub why_polled: Option<String>,
}

/// Days in a row that one table needs from the source.
struct Stretch {
    /// A position among the agendas.
    table: usize,
    first: Day,
    last: Day,
    /// Of the first day or the one before.
    bookmark: Option<Bookmark>,
    /// Why it does not go forward, if a person would wonder.
    why_whole: Option<String>,
}

/// All that is needed to read a stretch from the log.
struct Task {
    subscription: Subscription,
    journal: TableJournal,
    masking: Masking,
    read_at: String,
    /// In the table itself, if it was read.
    zero_dates: u64,
}

pub fn extract(run: &Run, mut tables: Vec<&mut Agenda>) {
    let mut forward = Vec::new();
    let mut whole = Vec::new();
    for (position, agenda) in tables.iter_mut().enumerate() {
        for mut stretch in agenda.stretches(run, position) {
            let task = agenda.job.with_retries(|| agenda.resume(run, &mut stretch));
            match agenda.attempt(&stretch, task) {
                Some(Some(task)) => forward.push((stretch, task)),
                Some(None) => whole.push(stretch),
                None => {}
            }
        }
    }
    for (stretch, task, changes) in read(&mut tables, forward) {
        let agenda = &mut tables[stretch.table];
        let (plans, rest) = plan_forward(&stretch, &changes);
        let published = agenda.publish(run, task, &changes, agenda.wanted(plans));
        whole.extend(agenda.attempt(&stretch, published).and(rest));
    }

    let mut back: Vec<(Stretch, Task)> = Vec::new();
    for stretch in whole {
        let agenda = &mut tables[stretch.table];
        let task = agenda.job.with_retries(|| {
            Sorter::share_memory(back.iter().map(|(_, task)| &task.journal.sorter))?;
            agenda.read_whole(run, &stretch)
        });
        back.extend(
            agenda
                .attempt(&stretch, task)
                .flatten()
                .map(|task| (stretch, task)),
        );
    }
    for (stretch, task, changes) in read(&mut tables, back) {
        let agenda = &mut tables[stretch.table];
        let plans = agenda.wanted(plan_back(&stretch, &changes));
        let published = agenda.publish(run, task, &changes, plans);
        agenda.attempt(&stretch, published);
    }
}

/// Reads the log for all the tasks, and again for those whose failure may pass.
fn read(tables: &mut [&mut Agenda], tasks: Vec<(Stretch, Task)>) -> Vec<(Stretch, Task, Changes)> {
    let Some((first, _)) = tasks.first() else {
        return Vec::new();
    };
    let sorters = tasks.iter().map(|(_, task)| &task.journal.sorter);
    let sinks = Vec::from_iter(tasks.iter().map(|(_, task)| {
        |images| {
            task.journal.hold(images, &task.masking)?;
            Sorter::share_memory(sorters.clone())
        }
    }));
    let mut read = BTreeMap::new();
    let outcome = tables[first.table].job.with_retries(|| {
        let due = Vec::from_iter((0..tasks.len()).filter(|task| !read.contains_key(task)));
        let readings = Vec::from_iter(due.iter().map(|&task| Reading {
            subscription: &tasks[task].1.subscription,
            last_day: tasks[task].0.last,
            keeps_moments: tasks[task].1.journal.keeps_moments(),
            sink: &sinks[task],
        }));
        let mut outcome = Ok(());
        for (task, changes) in due.into_iter().zip(read_logs(&readings)) {
            match changes {
                Err(error) if error.code() == Code::Unavailable => outcome = Err(error),
                changes => drop(read.insert(task, changes)),
            }
        }
        outcome
    });
    drop(sinks);
    let mut done = Vec::new();
    for (position, (stretch, task)) in tasks.into_iter().enumerate() {
        let changes = read.remove(&position).or(outcome.clone().err().map(Err));
        let changes = changes.and_then(|changes| tables[stretch.table].attempt(&stretch, changes));
        done.extend(changes.map(|changes| (stretch, task, changes)));
    }
    done
}

/// The days before the last gap, and the stretch that is left.
fn plan_forward(stretch: &Stretch, changes: &Changes) -> (Vec<DayPlan>, Option<Stretch>) {
    let gap_by = |day| changes.gaps.range(..=day).next_back();
    let rest = gap_by(stretch.last).map(|(&day, gap)| Stretch {
        first: day,
        bookmark: Some(changes.bookmark(day)),
        why_whole: Some(gap.clone()),
        ..*stretch
    });
    let last = rest
        .as_ref()
        .map_or(stretch.last, |rest| rest.first.previous());
    let plan = |day| DayPlan {
        day,
        kind: Kind::Delta,
        is_exact: gap_by(day).is_none(),
        warning: changes
            .gaps
            .get(&day)
            .map(|gap| format!("the day is approximate, since {gap}")),
    };
    (between(stretch.first, last).map(plan).collect(), rest)
}

fn plan_back(stretch: &Stretch, changes: &Changes) -> Vec<DayPlan> {
    let last_gap = changes.gaps.last_key_value();
    // A gap of today still leaves yesterday a snapshot, or a table that has one each night would
    // never be brought up to date.
    let whole_again = last_gap.map(|(&day, _)| day.min(stretch.last));
    let plan = |day| {
        let is_whole = day == stretch.first || Some(day) == whole_again;
        let later_gap = last_gap.filter(|(gap_day, _)| **gap_day > day);
        let why_whole = changes.gaps.get(&day).or(stretch.why_whole.as_ref());
        let warning = match (later_gap, why_whole) {
            (Some((_, gap)), _) => Some(format!("the day is approximate, since {gap}")),
            (None, why) => why.map(|why| format!("the table was read whole, since {why}")),
        };
        DayPlan {
            day,
            kind: if is_whole {
                Kind::Snapshot
            } else {
                Kind::Delta
            },
            is_exact: later_gap.is_none(),
            warning: warning.filter(|_| is_whole),
        }
    };
    between(stretch.first, stretch.last).map(plan).collect()
}

impl<'a> Agenda<'a> {
    pub fn new(job: &'a TableJob<'a>, standing: Standing, days: BTreeSet<Day>) -> Self {
        Self {
            job,
            standing,
            days,
            logged: BTreeMap::new(),
            why_polled: None,
        }
    }

    /// A failure goes to the first day that the stretch has not given.
    fn attempt<T>(&mut self, stretch: &Stretch, outcome: Result<T>) -> Option<T> {
        let mut days = between(stretch.first, stretch.last);
        let day = days.find(|day| !self.logged.contains_key(day));
        outcome
            .map_err(|error| self.logged.insert(day.unwrap_or(stretch.last), Err(error)))
            .ok()
    }

    /// A guess from the log is no better than polling for a day that a later one has put right.
    fn wanted(&self, mut plans: Vec<DayPlan>) -> Vec<DayPlan> {
        plans.retain(|plan| plan.is_exact || !self.standing.has_day_after(plan.day));
        plans
    }

    fn stretches(&self, run: &Run, table: usize) -> Vec<Stretch> {
        let mut stretches: Vec<Stretch> = Vec::new();
        for &day in &self.days {
            let step = self
                .job
                .without_source(run, day, &self.days, &self.standing);
            match (&step, stretches.last_mut()) {
                (Some(_), _) => {}
                (None, Some(open)) if open.last.next() == day && !self.standing.was_whole(day) => {
                    open.last = day
                }
                (None, _) => stretches.push(Stretch {
                    table,
                    first: day,
                    last: day,
                    bookmark: None,
                    why_whole: None,
                }),
            }
            // A dry run tries only the first day.
            if run.dry_run && !matches!(step, Some(Step::Skip(_))) {
                break;
            }
        }
        stretches
    }

    /// The table once the source has passed the day, unless it can only be polled.
    fn open(
        &mut self,
        run: &Run,
        stretch: &Stretch,
    ) -> Result<Option<(MaskedSource<'a>, TableLog)>> {
        let job = self.job;
        job.context.go_on()?;
        let source = job.open_source(self.standing.ledger.as_ref())?;
        let log = match source.log()? {
            Ok(log) => log,
            Err(reason) => {
                self.why_polled = Some(reason);
                return Ok(None);
            }
        };
        if !run.dry_run {
            job.note_key(stretch.first, source.schema())?;
        }
        source.wait_until_past(stretch.last.min(job.today.previous()))?;
        job.refuse_shared_keys(&source)?;
        Ok(Some((source, log)))
    }

    /// None if the stretch cannot go forward.
    fn resume(&mut self, run: &Run, stretch: &mut Stretch) -> Result<Option<Task>> {
        let before = stretch.first.previous();
        let manifest = self
            .job
            .ods
            .manifest(before)
            .filter(|manifest| !manifest.partial);
        stretch.bookmark = manifest.as_ref().and_then(|manifest| manifest.bookmark());
        if !self.standing.known_days().contains(&before) || self.standing.was_whole(stretch.first) {
            return Ok(None);
        }
        let (Some(manifest), Some(bookmark)) = (manifest, &stretch.bookmark) else {
            stretch.why_whole = Some(format!(
                "ODS has no place in the binary log for the end of {before}"
            ));
            return Ok(None);
        };
        if manifest.approximate.contains(&Approximation::Unlogged) {
            stretch.why_whole = Some(format!("{before} is approximate"));
            return Ok(None);
        }
        let Some((_, log)) = self.open(run, stretch)? else {
            return Ok(None);
        };
        match log.resume(bookmark)? {
            Ok(subscription) => self.task(subscription, stretch).map(Some),
            Err(reason) => {
                stretch.why_whole = Some(reason);
                Ok(None)
            }
        }
    }

    /// None if the stretch is left to polling.
    fn read_whole(&mut self, run: &Run, stretch: &Stretch) -> Result<Option<Task>> {
        let Some((source, log)) = self.open(run, stretch)? else {
            return Ok(None);
        };
        let subscription = log.rewind_to(stretch.first, stretch.bookmark.as_ref())?;
        if let Some(reached) = subscription.blind_until() {
            if reached > stretch.last && self.standing.has_day_after(stretch.last) {
                return Ok(None);
            }
            if self.standing.known_days().is_empty() && stretch.first.next() < self.job.today {
                refuse!(
                    Day,
                    "the binary log begins on {reached}, so it cannot tell what the table held on \
                     {first}",
                    hints = [
                        "begin with {from} {earliest}",
                        "poll the days before with capture = \"poll\", and then change it"
                    ],
                    reached,
                    first = stretch.first,
                    from = Control::From,
                    earliest = reached.min(self.job.today.previous())
                );
            }
        }
        let mut task = self.task(subscription, stretch)?;
        task.zero_dates = task.journal.read_table(&source, self.job.today)?.zero_dates;
        Ok(Some(task))
    }

    fn task(&self, subscription: Subscription, stretch: &Stretch) -> Result<Task> {
        let job = self.job;
        let mut columns = subscription.columns();
        let masking = job.mask_columns(&mut columns, self.standing.spec())?;
        Ok(Task {
            journal: TableJournal::new(job, self.standing.in_order(&columns, stretch.first))?,
            subscription,
            masking,
            read_at: job.config.time_zone.spell(now()),
            zero_dates: 0,
        })
    }
}
