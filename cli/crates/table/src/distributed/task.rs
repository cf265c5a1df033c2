//! One task on a cluster. It takes all its messages before it sends any, and does its work with the
//! local engine's code.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use lalian_core::engine::key::{Key, KeyRange};
use lalian_core::engine::merge::{EditsByPart, Plan};
use lalian_core::engine::sort::slices;
use lalian_core::engine::table::{FileKind, TableSpec, weight};
use lalian_core::{Error, Result};
use lalian_io::context::{Context, into_inner, lock};
use lalian_io::formats::{Input, Recipe};
use lalian_io::sorter::Sorter;
use lalian_io::store::Location;

use super::payload::{Payload, Site, StageJob, Step, TaskReport, garbled};
use crate::cluster::{Attempt, ShuffleMessage};
use crate::compact::gather;
use crate::files::Files;
use crate::folder::Folder;
use crate::load::{admit, sort_load};
use crate::partition::{Partition, PartitionOutcome};
use crate::rewriter::Rewriter;
use crate::transaction::Transaction;

const SAMPLES_PER_BATCH: usize = 16;
const SAMPLES_PER_TASK: usize = 256;
/// Spark's workers hold up to a thousand messages before they look at their memory.
const MESSAGE_BYTES: usize = 256 << 10;

pub fn run_task(
    job: &[u8],
    attempt: Attempt,
    messages: &mut dyn Iterator<Item = Result<ShuffleMessage>>,
    send: &mut dyn FnMut(ShuffleMessage) -> Result<()>,
    context: &Context,
) -> Result<()> {
    let StageJob { site, step } = serde_json::from_slice(job).map_err(garbled)?;
    let Site {
        address,
        witness,
        base,
        writer,
        in_place,
    } = site;
    let reach = || {
        witness
            .iter()
            .try_for_each(|witness| Location::parse(witness)?.is_folder().map(drop))?;
        Ok(Folder {
            root: Location::parse(&address)?,
        })
    };
    let folder = reach().map_err(|why: Error| Location::out_of_reach(&address, &why))?;
    let transaction = &Transaction::assist(folder, base, writer, attempt.attempt, context);
    let inbox = &mut messages.map(|message| Payload::open(message?));
    let mut task = Task {
        position: attempt.task,
        inbox,
        send,
        transaction,
        in_place,
        context,
    };
    match step {
        Step::Sample(plan) => task.sample(&plan),
        Step::Route { plan, partitions } => task.route(&plan, &partitions),
        Step::Detect {
            plan,
            partitions,
            finishers,
        } => task.detect(&plan, &partitions, finishers),
        Step::Finish(spec) => task.finish(&spec),
        Step::Compact(spec) => task.compact(&spec),
    }
}

struct Task<'a> {
    position: usize,
    inbox: &'a mut dyn Iterator<Item = Result<(Payload, Option<RecordBatch>)>>,
    send: &'a mut dyn FnMut(ShuffleMessage) -> Result<()>,
    transaction: &'a Transaction,
    in_place: bool,
    context: &'a Context,
}

impl Task<'_> {
    fn sample(&mut self, plan: &Plan) -> Result<()> {
        let order = plan.load_order();
        let samples = Mutex::new(Vec::new());
        let input_statistics = admit(plan, &self.input()?, self.context, |rows| {
            let keys = order.keys(&rows)?;
            let sampled = (0..keys.len()).step_by(keys.len().div_ceil(SAMPLES_PER_BATCH).max(1));
            let each = weight(&rows) / sampled.len().max(1);
            lock(&samples).extend(sampled.map(|row| (keys.get(row).to_owned(), each)));
            Ok(())
        })?;
        self.tell(
            0,
            &Payload::Sampled(input_statistics, thinned(into_inner(samples))),
        )
    }

    fn route(&mut self, plan: &Plan, partitions: &[KeyRange]) -> Result<()> {
        let (sorted, _) = sort_load(plan, &self.input()?, self.context)?;
        for rows in sorted.map(Ok) {
            let rows = rows?;
            let mut routed = 0;
            let keys = plan.load_order().keys(&rows)?;
            while routed < keys.len() {
                let partition = KeyRange::position(partitions, &keys.get(routed).to_owned());
                let within = keys.rows_in(&partitions[partition]);
                self.send_rows(
                    partition,
                    &Payload::Load,
                    &rows.slice(within.start, within.len()),
                )?;
                routed = within.end;
            }
        }
        Ok(())
    }

    fn detect(&mut self, plan: &Plan, partitions: &[KeyRange], finishers: usize) -> Result<()> {
        let sorter = Sorter::new(plan.load_order(), self.context);
        let mut arrived = 0;
        for received in &mut self.inbox {
            let (Payload::Load, Some(rows)) = received? else {
                return Err(garbled("no rows"));
            };
            arrived += rows.num_rows() as u64;
            sorter.push(rows)?;
        }
        let files = self.files(plan.spec())?;
        let partition = &partitions[self.position];
        let PartitionOutcome {
            counts,
            shared_parts,
            spare_rows,
        } = Partition {
            keys: partition,
            rows: &sorter.finish()?,
            plan,
        }
        .stage(
            &files,
            &Rewriter::new(self.transaction, &files, self.in_place),
            self.context,
        )?;
        shared_parts.into_iter().try_for_each(|(part, edits)| {
            self.tell(part % finishers, &Payload::Edit(part, edits))
        })?;
        // Which rows are spare differs from run to run, so they go to the task that gets this run's
        // report.
        let finisher = (self.position / super::PARTITIONS_PER_FINISHER) % finishers;
        spare_rows
            .iter()
            .try_for_each(|(kind, rows)| self.send_rows(finisher, &Payload::Add(*kind), rows))?;
        self.report(
            finisher,
            TaskReport {
                rows: arrived,
                counts,
                ..TaskReport::default()
            },
        )
    }

    fn finish(&mut self, spec: &TableSpec) -> Result<()> {
        let files = self.files(spec)?;
        let mut report = TaskReport::default();
        let mut edits = EditsByPart::default();
        let sorters = FileKind::BOTH.map(|_| Sorter::new(spec.version_order(), self.context));
        for received in &mut self.inbox {
            match received? {
                (Payload::Edit(part, more), _) => edits.add(part, more),
                (Payload::Add(kind), Some(rows)) => sorters[kind as usize].push(rows)?,
                (Payload::Done(done), _) => report.absorb(done),
                _ => return Err(garbled("nothing to finish")),
            }
        }
        let rewriter = Rewriter::new(self.transaction, &files, self.in_place);
        for (kind, sorter) in FileKind::BOTH.into_iter().zip(sorters) {
            let collector = rewriter.collector(kind);
            sorter
                .finish()?
                .map(Ok)
                .try_for_each(|rows| collector.add_in_order(rows?))?;
            collector.flush()?;
        }
        rewriter.edit(edits.0.into_iter().collect())?;
        rewriter.flush_tails()?;
        self.report(0, report)
    }

    fn compact(&mut self, spec: &TableSpec) -> Result<()> {
        let files = self.files(spec)?;
        for received in self.inbox.collect::<Result<Vec<_>>>()? {
            let (Payload::Gather(kind, parts, partition), _) = received else {
                return Err(garbled("nothing to gather"));
            };
            gather(self.transaction, &files, kind, parts, partition)?;
        }
        self.report(0, TaskReport::default())
    }

    fn input(&mut self) -> Result<Input> {
        let mut recipes = Vec::new();
        for received in &mut self.inbox {
            let (Payload::Read(more), _) = received? else {
                return Err(garbled("nothing to read"));
            };
            recipes.extend(more);
        }
        Recipe::open_all(&recipes)
    }

    fn files(&self, spec: &TableSpec) -> Result<Arc<Files>> {
        Files::new(
            &self.transaction.folder,
            self.transaction.base.as_ref(),
            spec,
            self.context,
        )
    }

    fn tell(&mut self, to: usize, payload: &Payload) -> Result<()> {
        (self.send)(payload.message(to, None)?)
    }

    fn send_rows(&mut self, to: usize, payload: &Payload, rows: &RecordBatch) -> Result<()> {
        let rows_in_message = (rows.num_rows() * MESSAGE_BYTES / weight(rows).max(1)).max(1);
        slices(rows, rows_in_message)
            .try_for_each(|rows| (self.send)(payload.message(to, Some(&rows))?))
    }

    fn report(&mut self, to: usize, mut report: TaskReport) -> Result<()> {
        report.changed.extend(self.transaction.hand_over());
        self.tell(to, &Payload::Done(report))
    }
}

/// Fewer samples that weigh as much. They are not sorted first: every task would then pick the same
/// quantiles.
fn thinned(samples: Vec<(Key, usize)>) -> Vec<(Key, usize)> {
    let groups = samples.chunks(samples.len().div_ceil(SAMPLES_PER_TASK).max(1));
    groups
        .map(|group| {
            (
                group[0].0.clone(),
                group.iter().map(|(_, weight)| weight).sum(),
            )
        })
        .collect()
}
