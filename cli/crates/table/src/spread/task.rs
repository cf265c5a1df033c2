//! One task on a cluster. It takes all its parcels before it sends any, and does its work with the local engine's code.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use lalian_core::engine::key::{Key, KeyRange};
use lalian_core::engine::merge::{EditsByPart, Plan, Survey};
use lalian_core::engine::sort::slices;
use lalian_core::engine::table::{Layout, Shelf, weight};
use lalian_core::{Error, Result};

use super::message::{Job, Message, Report, Site, Step, garbled};
use crate::cluster::{Attempt, Parcel};
use lalian_io::formats::{Input, Recipe};
use lalian_io::sorter::Sorter;
use lalian_io::store::Location;
use crate::compact::gather;
use crate::files::Files;
use crate::folder::Folder;
use crate::load::{admit, sort_load};
use crate::rewrite::Rewriter;
use crate::span::{Outcome, Span};
use crate::transaction::Transaction;
use lalian_io::work::{Work, into_inner, lock};

const SAMPLES_PER_BATCH: usize = 16;
const SAMPLES_PER_TASK: usize = 256;
/// Spark's workers hold up to a thousand parcels before they look at their memory.
const PARCEL_BYTES: usize = 256 << 10;

pub fn run_task(
    job: &[u8],
    attempt: Attempt,
    parcels: &mut dyn Iterator<Item = Result<Parcel>>,
    send: &mut dyn FnMut(Parcel) -> Result<()>,
    work: &Work,
) -> Result<()> {
    let Job { site, step } = serde_json::from_slice(job).map_err(garbled)?;
    let Site { address, witness, base, writer, in_place } = site;
    let reach = || {
        witness.iter().try_for_each(|witness| Location::parse(witness)?.is_folder().map(drop))?;
        Ok(Folder { root: Location::parse(&address)? })
    };
    let folder = reach().map_err(|why: Error| Location::out_of_reach(&address, &why))?;
    let transaction = &Transaction::assist(folder, base, writer, attempt.attempt, work);
    let inbox = &mut parcels.map(|parcel| Message::open(parcel?));
    let mut task = Task { position: attempt.task, inbox, send, transaction, in_place, work };
    match step {
        Step::Survey(plan) => task.survey(&plan),
        Step::Route { plan, spans } => task.route(&plan, &spans),
        Step::Detect { plan, survey, spans, finishers } => task.detect(&plan, &survey, &spans, finishers),
        Step::Finish(layout) => task.finish(&layout),
        Step::Compact(layout) => task.compact(&layout),
    }
}

struct Task<'a> {
    position: usize,
    inbox: &'a mut dyn Iterator<Item = Result<(Message, Option<RecordBatch>)>>,
    send: &'a mut dyn FnMut(Parcel) -> Result<()>,
    transaction: &'a Transaction,
    in_place: bool,
    work: &'a Work,
}

impl Task<'_> {
    fn survey(&mut self, plan: &Plan) -> Result<()> {
        let (order, samples) = (plan.layout().load_order(), Mutex::new(Vec::new()));
        let survey = admit(plan, &self.input()?, self.work, |rows| {
            let keys = order.keys(&rows)?;
            let sampled = (0..keys.len()).step_by(keys.len().div_ceil(SAMPLES_PER_BATCH).max(1));
            let each = weight(&rows) / sampled.len().max(1);
            lock(&samples).extend(sampled.map(|row| (keys.get(row).to_owned(), each)));
            Ok(())
        })?;
        self.tell(0, &Message::Surveyed(survey, thinned(into_inner(samples))))
    }

    fn route(&mut self, plan: &Plan, spans: &[KeyRange]) -> Result<()> {
        let (sorted, _) = sort_load(plan, &self.input()?, self.work)?;
        for rows in sorted.map(Ok) {
            let (rows, mut routed) = (rows?, 0);
            let keys = plan.layout().load_order().keys(&rows)?;
            while routed < keys.len() {
                let span = KeyRange::position(spans, &keys.get(routed).to_owned());
                let within = keys.rows_in(&spans[span]);
                self.send_rows(span, &Message::Load, &rows.slice(within.start, within.len()))?;
                routed = within.end;
            }
        }
        Ok(())
    }

    fn detect(&mut self, plan: &Plan, survey: &Survey, spans: &[KeyRange], finishers: usize) -> Result<()> {
        let (sorter, mut arrived) = (Sorter::new(plan.layout().load_order(), self.work), 0);
        for received in &mut self.inbox {
            let (Message::Load, Some(rows)) = received? else { return Err(garbled("no rows")) };
            arrived += rows.num_rows() as u64;
            sorter.push(rows)?;
        }
        let (files, span) = (self.files(plan.layout())?, &spans[self.position]);
        let Outcome { tally, shared_parts, spare_rows } = Span { keys: span, rows: &sorter.finish()?, plan, survey }
            .stage(&files, &Rewriter::new(self.transaction, &files, self.in_place), self.work)?;
        shared_parts
            .into_iter()
            .try_for_each(|(part, edits)| self.tell(part % finishers, &Message::Edit(part, edits)))?;
        // Which rows are spare differs from run to run, so they go to the task that gets this run's report.
        let finisher = (self.position / super::SPANS_PER_FINISHER) % finishers;
        spare_rows.iter().try_for_each(|(shelf, rows)| self.send_rows(finisher, &Message::Add(*shelf), rows))?;
        self.report(finisher, Report { rows: arrived, tally, ..Report::default() })
    }

    fn finish(&mut self, layout: &Layout) -> Result<()> {
        let (files, mut report, mut edits) = (self.files(layout)?, Report::default(), EditsByPart::default());
        let sorters = Shelf::BOTH.map(|_| Sorter::new(layout.version_order(), self.work));
        for received in &mut self.inbox {
            match received? {
                (Message::Edit(part, more), _) => edits.add(part, more),
                (Message::Add(shelf), Some(rows)) => sorters[shelf as usize].push(rows)?,
                (Message::Done(done), _) => report.absorb(done),
                _ => return Err(garbled("nothing to finish")),
            }
        }
        let rewriter = Rewriter::new(self.transaction, &files, self.in_place);
        for (shelf, sorter) in Shelf::BOTH.into_iter().zip(sorters) {
            let collector = rewriter.collector(shelf);
            sorter.finish()?.map(Ok).try_for_each(|rows| collector.add_in_order(rows?))?;
            collector.flush()?;
        }
        rewriter.edit(edits.0.into_iter().collect())?;
        rewriter.flush_tails()?;
        self.report(0, report)
    }

    fn compact(&mut self, layout: &Layout) -> Result<()> {
        let files = self.files(layout)?;
        for received in self.inbox.collect::<Result<Vec<_>>>()? {
            let (Message::Gather(shelf, parts, span), _) = received else { return Err(garbled("nothing to gather")) };
            gather(self.transaction, &files, shelf, parts, span)?;
        }
        self.report(0, Report::default())
    }

    fn input(&mut self) -> Result<Input> {
        let mut recipes = Vec::new();
        for received in &mut self.inbox {
            let (Message::Read(more), _) = received? else { return Err(garbled("nothing to read")) };
            recipes.extend(more);
        }
        Recipe::open_all(&recipes)
    }

    fn files(&self, layout: &Layout) -> Result<Arc<Files>> {
        Files::new(&self.transaction.folder, self.transaction.base.as_ref(), layout, self.work)
    }

    fn tell(&mut self, to: usize, message: &Message) -> Result<()> {
        (self.send)(message.parcel(to, None)?)
    }

    fn send_rows(&mut self, to: usize, message: &Message, rows: &RecordBatch) -> Result<()> {
        let rows_in_parcel = (rows.num_rows() * PARCEL_BYTES / weight(rows).max(1)).max(1);
        slices(rows, rows_in_parcel).try_for_each(|rows| (self.send)(message.parcel(to, Some(&rows))?))
    }

    fn report(&mut self, to: usize, mut report: Report) -> Result<()> {
        report.changed.extend(self.transaction.hand_over());
        self.tell(to, &Message::Done(report))
    }
}

/// Fewer samples that weigh as much. They are not sorted first: every task would then pick the same quantiles.
fn thinned(samples: Vec<(Key, usize)>) -> Vec<(Key, usize)> {
    let groups = samples.chunks(samples.len().div_ceil(SAMPLES_PER_TASK).max(1));
    groups.map(|group| (group[0].0.clone(), group.iter().map(|(_, weight)| weight).sum())).collect()
}
