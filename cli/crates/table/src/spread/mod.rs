//! Spreads the staging of a commit over a cluster.
//!
//! The writer cuts the work up from keys and sizes alone. The tasks stage files under names that no other run of a
//! task has, and report them; the writer commits those of the one report that it gets for each task. So a task that
//! runs twice, or dies, leaves only staged files that no record names.

mod message;
mod task;

use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{Plan, Survey, Tally};
use lalian_core::engine::table::{Part, Shelf, Storage};
use lalian_core::{Result, refuse};

use self::message::{Job, Message, Report, Site, Step, garbled};
pub use self::task::run_task;
use super::Table;
use super::files::Files;
use super::folder::Purpose;
use super::transaction::Transaction;
use crate::cluster::{Cluster, Parcel, Stage};
use lalian_io::formats::{Input, Recipe};

/// With fewer, one slow task would keep the others' slots idle for long.
const TASKS_PER_SLOT: usize = 2;
/// The most of the load's files that one task reads, as in Spark's own scans.
const MOST_BYTES_TO_READ: u64 = 128 << 20;
/// The most rows, of the load and the table together, that one span has.
const MOST_UNITS_IN_SPAN: usize = 40;
/// Each span of a compaction ends with files that are not full.
const LEAST_UNITS_TO_COMPACT: usize = 8;
/// So many neighbouring spans send their spare rows to one task, which fills files with them.
const SPANS_PER_FINISHER: usize = 32;

pub struct Spread<'a> {
    cluster: &'a dyn Cluster,
    transaction: &'a Transaction,
    in_place: bool,
}

impl<'a> Spread<'a> {
    /// Nothing, if the table has no cluster.
    pub fn of(table: &'a Table, transaction: &'a Transaction) -> Option<Self> {
        Some(Self { cluster: table.cluster.as_deref()?, transaction, in_place: table.in_place })
    }

    pub fn merge(&self, plan: &Plan, input: &Input, files: &Files) -> Result<(Survey, Tally)> {
        let (recipes, work) = (input.recipes()?, &self.transaction.work);
        let share = Recipe::total_bytes(&recipes) / self.wanted_tasks()? as u64;
        let shares = Recipe::deal(&recipes, share.clamp(1, MOST_BYTES_TO_READ));
        let reads = address(shares.into_iter().map(Message::Read))?;
        let site = self.site(plan.is_dry_run())?;

        work.stage("reading on the cluster", "", None);
        let (mut survey, mut samples) = (Survey::default(), Vec::new());
        for parcel in self.cluster.run(&[stage(&site, Step::Survey(plan.clone()), reads.len())?], reads.clone())? {
            let (Message::Surveyed(surveyed, keys), _) = Message::open(parcel)? else {
                return Err(garbled("no survey"));
            };
            survey.absorb(surveyed);
            samples.extend(keys);
        }

        let stored = files.parts().iter().enumerate().filter(|(_, part)| plan.may_read(part));
        let mut pieces = Vec::from_iter(stored.map(|(at, part)| (&part.first, files.entry(at).weight)));
        pieces.extend(samples.iter().map(|(key, weight)| (key, *weight)));
        let spans = KeyRange::ALL.cut(pieces.clone(), self.span_weight(pieces.iter().map(|piece| piece.1).sum())?);
        let is_shared =
            |part: &&Part| KeyRange::position(&spans, &part.first) != KeyRange::position(&spans, &part.last);
        let finishers =
            files.parts().iter().filter(is_shared).count().clamp(spans.len().div_ceil(SPANS_PER_FINISHER), spans.len());

        work.stage("merging on the cluster", "", None);
        let detect = Step::Detect { plan: plan.clone(), survey: survey.clone(), spans: spans.clone(), finishers };
        let stages = [
            stage(&site, Step::Route { plan: plan.clone(), spans: spans.clone() }, reads.len())?,
            stage(&site, detect, spans.len())?,
            stage(&site, Step::Finish(plan.layout().clone()), finishers)?,
        ];
        let (rows, tally) = self.stage_files(&stages, reads)?;
        if rows != survey.kept() {
            refuse!(
                Input,
                "the load had {} rows and then {rows}; run the command again once its files are whole",
                survey.kept()
            );
        }
        Ok((survey, tally))
    }

    /// Gathers the rows of each shelf's parts into new files.
    pub fn compact(&self, files: &Files, chosen: &[(Shelf, Vec<usize>)]) -> Result<()> {
        let mut tasks = Vec::new();
        for (shelf, parts) in chosen {
            let pieces = Vec::from_iter(parts.iter().map(|&at| (&files.parts()[at].first, files.entry(at).weight)));
            let weight = self.span_weight(pieces.iter().map(|piece| piece.1).sum())?;
            for span in KeyRange::ALL.cut(pieces, weight.max(LEAST_UNITS_TO_COMPACT * self.transaction.work.unit)) {
                let meets = |&at: &usize| span.meets(&files.parts()[at].first, &files.parts()[at].last);
                tasks.push(Message::Gather(*shelf, parts.iter().copied().filter(meets).collect(), span));
            }
        }
        self.transaction.work.stage("compacting on the cluster", "", None);
        let stage = stage(&self.site(false)?, Step::Compact(files.layout().clone()), tasks.len())?;
        self.stage_files(&[stage], address(tasks.into_iter())?).map(drop)
    }

    fn wanted_tasks(&self) -> Result<usize> {
        Ok(self.cluster.slots()?.max(1) * TASKS_PER_SLOT)
    }

    fn span_weight(&self, total: usize) -> Result<usize> {
        // A little more than an even share, since cuts fall short of it, and the rest would make a task of its own.
        Ok((total / self.wanted_tasks()? * 11 / 10).min(MOST_UNITS_IN_SPAN * self.transaction.work.unit))
    }

    fn site(&self, is_dry_run: bool) -> Result<Site> {
        let Transaction { folder, base, .. } = self.transaction;
        let witness = if is_dry_run {
            base.as_ref().map(|base| folder.record(base.number))
        } else {
            let (_, witness) = self.transaction.stage(Purpose::Witness)?;
            Some(witness.write(&[]).map(|()| witness)?)
        };
        Ok(Site {
            address: folder.root.address()?,
            witness: witness.map(|witness| witness.address()).transpose()?,
            base: base.clone(),
            writer: self.transaction.writer().to_owned(),
            in_place: self.in_place,
        })
    }

    /// Returns how many of the load's rows the tasks took, and their tally.
    fn stage_files(&self, stages: &[Stage], parcels: Vec<Parcel>) -> Result<(u64, Tally)> {
        let reports = self.cluster.run(stages, parcels);
        // Those of a job that failed too, so that they are removed.
        let owned = self.transaction.own_staged_files();
        let mut total = Report::default();
        for parcel in reports? {
            let (Message::Done(report), _) = Message::open(parcel)? else { return Err(garbled("no report")) };
            total.absorb(report);
        }
        owned.and_then(|()| self.transaction.take_over(total.changed))?;
        Ok((total.rows, total.tally))
    }
}

/// A parcel for each task of a first stage.
fn address(messages: impl Iterator<Item = Message>) -> Result<Vec<Parcel>> {
    messages.enumerate().map(|(task, message)| message.parcel(task, None)).collect()
}

fn stage(site: &Site, step: Step, tasks: usize) -> Result<Stage> {
    let name = match step {
        Step::Survey(_) => "survey",
        Step::Route { .. } => "route",
        Step::Detect { .. } => "detect",
        Step::Finish(_) => "finish",
        Step::Compact(_) => "compact",
    };
    Ok(Stage {
        name,
        tasks: tasks.max(1),
        job: serde_json::to_string(&Job { site: site.clone(), step }).map_err(garbled)?,
    })
}
