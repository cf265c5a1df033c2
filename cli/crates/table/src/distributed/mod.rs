//! Distributes the staging of a commit over a cluster.
//!
//! The writer cuts the work up from keys and sizes alone. The tasks stage files under names that no
//! other run of a task has, and report them; the writer commits those of the one report that it
//! gets for each task. So a task that runs twice, or dies, leaves only staged files that no record
//! names.

mod payload;
mod task;

use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{InputStatistics, MergeCounts, Plan};
use lalian_core::engine::table::{FileKind, Part, Storage};
use lalian_core::{Result, refuse};
use lalian_io::formats::{Input, Recipe};

use self::payload::{Payload, Site, StageJob, Step, TaskReport, garbled};
pub use self::task::run_task;
use super::Table;
use super::files::Files;
use super::folder::Purpose;
use super::transaction::Transaction;
use crate::cluster::{Cluster, ShuffleMessage, Stage};

/// With fewer, one slow task would keep the others' slots idle for long.
const TASKS_PER_SLOT: usize = 2;
/// The most of the load's files that one task reads, as in Spark's own scans.
const MOST_BYTES_TO_READ: u64 = 128 << 20;
/// The most rows, of the load and the table together, that one partition has.
const MOST_BATCHES_IN_PARTITION: usize = 40;
/// Each partition of a compaction ends with files that are not full.
const LEAST_BATCHES_TO_COMPACT: usize = 8;
/// So many neighbouring partitions send their spare rows to one task, which fills files with them.
const PARTITIONS_PER_FINISHER: usize = 32;

pub struct Distributed<'a> {
    cluster: &'a dyn Cluster,
    transaction: &'a Transaction,
    in_place: bool,
}

impl<'a> Distributed<'a> {
    /// Nothing, if the table has no cluster.
    pub fn of(table: &'a Table, transaction: &'a Transaction) -> Option<Self> {
        Some(Self {
            cluster: table.cluster.as_deref()?,
            transaction,
            in_place: table.in_place,
        })
    }

    pub fn merge(&self, plan: &Plan, input: &Input, files: &Files) -> Result<(Plan, MergeCounts)> {
        let recipes = input.recipes()?;
        let context = &self.transaction.context;
        let share = Recipe::total_bytes(&recipes) / self.wanted_tasks()? as u64;
        let shares = Recipe::deal(&recipes, share.clamp(1, MOST_BYTES_TO_READ));
        let reads = address(shares.into_iter().map(Payload::Read))?;
        let site = self.site(plan.is_dry_run())?;

        context.stage("reading on the cluster", "", None);
        let mut input_statistics = InputStatistics::default();
        let mut samples = Vec::new();
        for message in self.cluster.run(
            &[stage(&site, Step::Sample(plan.clone()), reads.len())?],
            reads.clone(),
        )? {
            let (Payload::Sampled(more, keys), _) = Payload::open(message)? else {
                return Err(garbled("no survey"));
            };
            input_statistics.absorb(more);
            samples.extend(keys);
        }

        let kept = input_statistics.kept();
        let plan = plan.clone().with_input(input_statistics)?;

        let stored = files
            .parts()
            .iter()
            .enumerate()
            .filter(|(_, part)| plan.may_read(part));
        let mut pieces =
            Vec::from_iter(stored.map(|(at, part)| (&part.first, files.entry(at).weight)));
        pieces.extend(samples.iter().map(|(key, weight)| (key, *weight)));
        let partitions = KeyRange::ALL.cut(
            pieces.clone(),
            self.partition_weight(pieces.iter().map(|piece| piece.1).sum())?,
        );
        let is_shared = |part: &&Part| {
            KeyRange::position(&partitions, &part.first)
                != KeyRange::position(&partitions, &part.last)
        };
        let finishers = files.parts().iter().filter(is_shared).count().clamp(
            partitions.len().div_ceil(PARTITIONS_PER_FINISHER),
            partitions.len(),
        );

        context.stage("merging on the cluster", "", None);
        let detect = Step::Detect {
            plan: plan.clone(),
            partitions: partitions.clone(),
            finishers,
        };
        let stages = [
            stage(
                &site,
                Step::Route {
                    plan: plan.clone(),
                    partitions: partitions.clone(),
                },
                reads.len(),
            )?,
            stage(&site, detect, partitions.len())?,
            stage(&site, Step::Finish(plan.spec().clone()), finishers)?,
        ];
        let (rows, counts) = self.stage_files(&stages, reads)?;
        if rows != kept {
            refuse!(
                Input,
                "the load had {kept} rows and then {rows}",
                hints = ["run the command again once its files are whole"],
                kept,
                rows
            );
        }
        Ok((plan, counts))
    }

    /// Gathers the rows of each kind's parts into new files.
    pub fn compact(&self, files: &Files, chosen: &[(FileKind, Vec<usize>)]) -> Result<()> {
        let mut tasks = Vec::new();
        for (kind, parts) in chosen {
            let pieces = Vec::from_iter(
                parts
                    .iter()
                    .map(|&at| (&files.parts()[at].first, files.entry(at).weight)),
            );
            let weight = self.partition_weight(pieces.iter().map(|piece| piece.1).sum())?;
            for partition in KeyRange::ALL.cut(
                pieces,
                weight.max(LEAST_BATCHES_TO_COMPACT * self.transaction.context.batch_budget),
            ) {
                let meets = |&at: &usize| {
                    partition.meets(&files.parts()[at].first, &files.parts()[at].last)
                };
                tasks.push(Payload::Gather(
                    *kind,
                    parts.iter().copied().filter(meets).collect(),
                    partition,
                ));
            }
        }
        self.transaction
            .context
            .stage("compacting on the cluster", "", None);
        let stage = stage(
            &self.site(false)?,
            Step::Compact(files.spec().clone()),
            tasks.len(),
        )?;
        self.stage_files(&[stage], address(tasks.into_iter())?)
            .map(drop)
    }

    fn wanted_tasks(&self) -> Result<usize> {
        Ok(self.cluster.slots()?.max(1) * TASKS_PER_SLOT)
    }

    fn partition_weight(&self, total: usize) -> Result<usize> {
        // A little more than an even share, since cuts fall short of it, and the rest would make a
        // task of its own.
        Ok((total / self.wanted_tasks()? * 11 / 10)
            .min(MOST_BATCHES_IN_PARTITION * self.transaction.context.batch_budget))
    }

    fn site(&self, is_dry_run: bool) -> Result<Site> {
        let Transaction { folder, base, .. } = self.transaction;
        let witness = if is_dry_run {
            base.as_ref().map(|base| folder.commit(base.number))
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

    /// Returns how many of the load's rows the tasks took, and their counts.
    fn stage_files(
        &self,
        stages: &[Stage],
        messages: Vec<ShuffleMessage>,
    ) -> Result<(u64, MergeCounts)> {
        let reports = self.cluster.run(stages, messages);
        // Those of a job that failed too, so that they are removed.
        let owned = self.transaction.own_staged_files();
        let mut total = TaskReport::default();
        for message in reports? {
            let (Payload::Done(report), _) = Payload::open(message)? else {
                return Err(garbled("no report"));
            };
            total.absorb(report);
        }
        owned.and_then(|()| self.transaction.take_over(total.changed))?;
        Ok((total.rows, total.counts))
    }
}

/// A message for each task of a first stage.
fn address(payloads: impl Iterator<Item = Payload>) -> Result<Vec<ShuffleMessage>> {
    payloads
        .enumerate()
        .map(|(task, payload)| payload.message(task, None))
        .collect()
}

fn stage(site: &Site, step: Step, tasks: usize) -> Result<Stage> {
    let name = match step {
        Step::Sample(_) => "survey",
        Step::Route { .. } => "route",
        Step::Detect { .. } => "detect",
        Step::Finish(_) => "finish",
        Step::Compact(_) => "compact",
    };
    Ok(Stage {
        name,
        tasks: tasks.max(1),
        job: serde_json::to_string(&StageJob {
            site: site.clone(),
            step,
        })
        .map_err(garbled)?,
    })
}
