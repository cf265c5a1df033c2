//! Merges a load into a table on disk: read and sort it, detect range by range, stage, commit.

use std::sync::Mutex;

use lalian_core::engine::{Changes, Edits, EditsByPart, KeyRange, Part, Plan, Shelf, Storage, Survey, Tally};
use lalian_core::{Merge, Options, Result, Summary};

use super::Table;
use super::files::Files;
use super::rewrite::Rewriter;
use super::transaction::Transaction;
use crate::formats::input::Input;
use crate::sorter::{Sorted, Sorter};
use crate::work::{into_inner, lock};

/// What the general path holds in memory for each stored row that it concerns.
const BYTES_PER_CONCERNED_ROW: usize = 256;

impl Table {
    /// `open` is given the table's key, by which it can tell a file's header from a title.
    pub fn merge(
        &self,
        open: impl FnOnce(&[String]) -> Result<Input>,
        options: &Options,
        merge: &Merge,
    ) -> Result<Summary> {
        let mut transaction = self.transaction(merge.dry_run)?;
        let stored = transaction.base.as_ref().map(|base| &base.ledger);
        let input =
            open(&stored.map_or_else(|| options.key.clone(), |ledger| ledger.layout.names(&ledger.layout.key)))?;
        let plan = Plan::new(stored, options, merge, &input.headers)?;
        let files = Files::new(&self.folder, transaction.base.as_ref(), plan.layout(), &self.work)?;

        let (sorter, survey) = (Sorter::new(plan.layout().load_order(), &self.work), Mutex::new(Survey::default()));
        input.read(&self.work, |batch, origin| {
            let (rows, surveyed) = plan.admit(&batch, &origin)?;
            lock(&survey).absorb(surveyed);
            sorter.push(rows)
        })?;
        let load = Load { sorted: sorter.finish()?, survey: into_inner(survey), plan, dry_run: merge.dry_run };

        let tally = self.stage_changes(&transaction, &files, &load).map_err(|error| transaction.explain(error))?;
        let (ledger, mut summary) = load.plan.conclude(&load.survey, &tally)?;
        summary.warnings.extend(input.warnings.into_iter().chain(transaction.warnings.clone()));
        if !merge.dry_run {
            transaction.commit(ledger)?;
            summary.warnings.extend(self.compact_if_it_pays(&mut transaction));
        }
        Ok(summary)
    }

    fn stage_changes(&self, transaction: &Transaction, files: &Files, load: &Load) -> Result<Tally> {
        let concerned = files.parts().iter().filter(|part| load.plan.weighs_on_memory(part));
        let mut pieces = load.sorted.pieces();
        pieces.extend(concerned.map(|part| (&part.first, part.outline.rows * BYTES_PER_CONCERNED_ROW)));
        let ranges = KeyRange::cut(pieces, self.work.unit);
        self.work.stage("merging", "key ranges", Some(ranges.len() as u64));

        let rewriter = Rewriter::new(transaction, files, self.in_place);
        let collectors = [Shelf::Versions, Shelf::Notes].map(|shelf| rewriter.collector(shelf));
        let progress = Mutex::new(Progress::new(files.parts(), &ranges));
        self.work.each_large(&ranges, |range| {
            let Changes { edits, versions, notes, tally } =
                load.plan.detect(&load.sorted.read(range)?, &load.survey, range, files)?;
            let (settled, total) = lock(&progress).finish(range, edits, tally);
            // A refusal should not wait for the files that it makes useless.
            total.iter().try_for_each(|total| load.plan.conclude(&load.survey, total).map(drop))?;
            let add = || {
                let mut added = collectors.iter().zip([versions, notes]);
                added.try_for_each(|(collector, rows)| {
                    collector.add(rows).and_then(|()| total.iter().try_for_each(|_| collector.flush()))
                })
            };
            if !load.dry_run {
                self.work.join(add, || rewriter.edit(settled))?;
            }
            self.work.advance(1)
        })?;
        collectors.iter().try_for_each(|collector| collector.flush())?;
        rewriter.finish()?;
        Ok(into_inner(progress).tally)
    }
}

struct Load {
    plan: Plan,
    sorted: Sorted,
    survey: Survey,
    dry_run: bool,
}

/// Keeps a part's edits only until the last range that meets it is done, so that they do not pile up.
struct Progress<'a> {
    /// The parts that ranges have yet to meet, with the number of those ranges.
    waiting: Vec<(usize, &'a Part, usize)>,
    ranges_left: usize,
    edits: EditsByPart,
    tally: Tally,
}

impl<'a> Progress<'a> {
    fn new(parts: &'a [Part], ranges: &[KeyRange]) -> Self {
        let range_of = |key| ranges.partition_point(|range| range.before.as_ref().is_some_and(|before| before <= key));
        let waiting =
            parts.iter().enumerate().map(|(at, part)| (at, part, range_of(&part.last) - range_of(&part.first) + 1));
        Self {
            waiting: waiting.collect(),
            ranges_left: ranges.len(),
            edits: EditsByPart::default(),
            tally: Tally::default(),
        }
    }

    /// The parts whose edits are now all known, and the whole tally if this was the last range.
    fn finish(&mut self, range: &KeyRange, edits: EditsByPart, tally: Tally) -> (Vec<(usize, Edits)>, Option<Tally>) {
        self.edits.absorb(edits);
        self.tally.absorb(tally);
        self.ranges_left -= 1;
        let settled = self.waiting.extract_if(.., |(_, part, left)| {
            *left -= usize::from(range.meets(&part.first, &part.last));
            *left == 0
        });
        let settled = settled.map(|(part, ..)| (part, self.edits.0.remove(&part).unwrap_or_default())).collect();
        (settled, (self.ranges_left == 0).then(|| self.tally.clone()))
    }
}
