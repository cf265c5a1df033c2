//! Compaction: few and full files, with closed rows in files that the daily merge never opens. No row changes.

use std::sync::Arc;

use arrow_array::Array;
use lalian_core::Result;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::sort::{pick_rows, rows_where};
use lalian_core::engine::table::{Outline, Shelf, Storage, closes, read_rows_in};
use serde::Serialize;

use crate::Table;
use crate::files::Files;
use crate::rewrite::Rewriter;
use crate::spread::Spread;
use crate::transaction::Transaction;

/// Late and corrected days mostly fall within this many days, and are cheapest while each has files of its own.
const SPARED_DAYS: i32 = 35;
/// Gathering fewer small files than this would write the same rows too often.
const SMALL_FILES_THAT_PAY: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Compaction {
    pub files_before: usize,
    pub files_rewritten: usize,
    /// Unknown in a dry run.
    pub files_after: Option<usize>,
}

impl Table {
    /// Rewrites all but the last days' files, or with `all` those too, unless they are in shape already.
    pub fn compact(&self, all: bool, dry_run: bool) -> Result<Compaction> {
        let mut transaction = self.transaction(dry_run)?;
        let files = self.files_of(transaction.existing()?)?;
        let choose = |shelf| {
            let mut parts = old_parts(&transaction, &files, shelf, all);
            parts.sort_by_key(|&part| &files.parts()[part].first);
            let outline = |part: &usize| &files.parts()[*part].outline;
            let (open, closed): (Vec<usize>, Vec<usize>) = parts.iter().partition(|part| outline(part).open_rows > 0);
            let is_mixed = shelf == Shelf::Versions && open.iter().any(|part| outline(part).closes.is_some());
            let overlaps = open.windows(2).any(|pair| files.parts()[pair[0]].last >= files.parts()[pair[1]].first);
            let small =
                |parts: &[usize]| parts.iter().copied().filter(|&part| self.is_small(&files, part)).collect::<Vec<_>>();
            let mut chosen = if is_mixed || overlaps || small(&open).len() > 1 { open } else { Vec::new() };
            chosen.extend(Some(small(&closed)).filter(|small| small.len() > 1 || is_mixed).into_iter().flatten());
            chosen
        };
        let chosen = Shelf::BOTH.map(|shelf| (shelf, choose(shelf)));
        let files_rewritten = chosen.iter().map(|(_, parts)| parts.len()).sum();
        let files_before = transaction.existing()?.files.len();
        let files_after = (!dry_run)
            .then(|| self.rewrite(&mut transaction, &files, chosen))
            .transpose()
            .map_err(|error| transaction.explain(error))?;
        Ok(Compaction { files_before, files_rewritten, files_after })
    }

    /// Runs after a merge, as a commit of its own. The merge stands if it fails, so that is only a warning.
    pub(crate) fn compact_if_it_pays(&self, transaction: &mut Transaction) -> Option<String> {
        let mut compact = || {
            let files = self.files_of(transaction.existing()?)?;
            let choose = |shelf| {
                let parts = old_parts(transaction, &files, shelf, false);
                let is_worn = |outline: &Outline| {
                    shelf == Shelf::Versions && (1..outline.rows * 2 / 3).contains(&outline.open_rows)
                };
                let (small, large): (Vec<usize>, Vec<usize>) =
                    parts.into_iter().partition(|&part| self.is_small(&files, part));
                let worn: Vec<usize> =
                    large.into_iter().filter(|&part| is_worn(&files.parts()[part].outline)).collect();
                if small.len() >= SMALL_FILES_THAT_PAY || !worn.is_empty() {
                    [small, worn].concat()
                } else {
                    Vec::new()
                }
            };
            let chosen = Shelf::BOTH.map(|shelf| (shelf, choose(shelf)));
            self.rewrite(transaction, &files, chosen)
        };
        compact()
            .err()
            .map(|why| format!("the load is merged, but compaction failed and will be tried after the next: {why}"))
    }

    /// A little under what a collector takes for full, so that a gathered file is not gathered again.
    fn is_small(&self, files: &Files, part: usize) -> bool {
        files.entry(part).weight < self.work.unit * 2 / 3
    }

    /// Returns the number of files afterwards.
    fn rewrite(
        &self,
        transaction: &mut Transaction,
        files: &Arc<Files>,
        chosen: [(Shelf, Vec<usize>); 2],
    ) -> Result<usize> {
        let chosen = Vec::from_iter(chosen.into_iter().filter(|(_, parts)| !parts.is_empty()));
        chosen.iter().flat_map(|(_, parts)| parts).for_each(|&part| transaction.retire(&files.entry(part).name));
        match Spread::of(self, transaction).filter(|_| !chosen.is_empty()) {
            Some(spread) => spread.compact(files, &chosen)?,
            None => chosen
                .into_iter()
                .try_for_each(|(shelf, parts)| gather(transaction, files, shelf, parts, KeyRange::ALL))?,
        }
        let ledger = transaction.existing()?.ledger.clone();
        Ok(transaction.commit(ledger)?.files.len())
    }
}

/// Stages the rows that some parts have within a span as full files, the open rows apart from the closed.
pub fn gather(
    transaction: &Transaction,
    files: &Arc<Files>,
    shelf: Shelf,
    parts: Vec<usize>,
    span: KeyRange,
) -> Result<()> {
    let (work, rewriter) = (&transaction.work, Rewriter::new(transaction, files, false));
    work.stage("compacting", "rows", Some(parts.iter().map(|&part| files.parts()[part].outline.rows as u64).sum()));
    let sorted =
        files.sorted(parts, files.layout().version_order(), move |files, part| read_rows_in(files, part, &span))?;
    let (open, closed) = (rewriter.collector(shelf), rewriter.collector(shelf));
    // Ranges come in order, so that the files of each kind do not overlap.
    for rows in sorted.map(Ok) {
        let rows = rows?;
        let is_closed = |row| shelf == Shelf::Versions && closes(&rows).is_valid(row);
        let those = |closed: bool| pick_rows(&rows, &rows_where(rows.num_rows(), |row| is_closed(row) == closed));
        work.join(|| open.add_in_order(those(false)?), || closed.add_in_order(those(true)?))?;
        work.advance(rows.num_rows())?;
    }
    work.join(|| open.flush(), || closed.flush()).map(drop)
}

fn old_parts(transaction: &Transaction, files: &Files, shelf: Shelf, all: bool) -> Vec<usize> {
    let last_day = transaction.base.as_ref().and_then(|base| base.ledger.last_day());
    let is_old =
        |outline: &Outline| all || last_day.is_some_and(|last| last.epoch() - outline.starts.1.epoch() >= SPARED_DAYS);
    (0..files.parts().len())
        .filter(|&part| files.parts()[part].outline.shelf == shelf && is_old(&files.parts()[part].outline))
        .collect()
}
