//! Compaction: few and full files, with closed rows in files that the daily merge never opens. No
//! row changes.

use std::sync::Arc;

use arrow_array::Array;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::Operation;
use lalian_core::engine::sort::{pick_rows, rows_where};
use lalian_core::engine::table::{FileKind, FileStatistics, Storage, closes, read_rows_in};
use lalian_core::{Result, error};
use serde::Serialize;

use crate::Table;
use crate::distributed::Distributed;
use crate::files::Files;
use crate::rewriter::Rewriter;
use crate::transaction::Transaction;

/// Late and corrected days mostly fall within this many days, and are cheapest while each has files
/// of its own.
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
    /// Rewrites all but the last days' files, or with `all` those too, unless they are in shape
    /// already.
    pub fn compact(&self, all: bool, dry_run: bool) -> Result<Compaction> {
        let mut transaction = self.transaction(dry_run)?;
        let files = self.files_of(transaction.existing()?)?;
        let choose = |kind| {
            let mut parts = old_parts(&transaction, &files, kind, all);
            parts.sort_by_key(|&part| &files.parts()[part].first);
            let statistics = |part: &usize| &files.parts()[*part].statistics;
            let (open, closed): (Vec<usize>, Vec<usize>) = parts
                .iter()
                .partition(|part| statistics(part).open_rows > 0);
            let is_mixed = kind == FileKind::Versions
                && open.iter().any(|part| statistics(part).closes.is_some());
            let overlaps = open
                .windows(2)
                .any(|pair| files.parts()[pair[0]].last >= files.parts()[pair[1]].first);
            let small = |parts: &[usize]| {
                parts
                    .iter()
                    .copied()
                    .filter(|&part| self.is_small(&files, part))
                    .collect::<Vec<_>>()
            };
            let mut chosen = if is_mixed || overlaps || small(&open).len() > 1 {
                open
            } else {
                Vec::new()
            };
            chosen.extend(
                Some(small(&closed))
                    .filter(|small| small.len() > 1 || is_mixed)
                    .into_iter()
                    .flatten(),
            );
            chosen
        };
        let chosen = FileKind::BOTH.map(|kind| (kind, choose(kind)));
        let files_rewritten = chosen.iter().map(|(_, parts)| parts.len()).sum();
        let files_before = transaction.existing()?.files.len();
        let files_after = (!dry_run)
            .then(|| self.rewrite(&mut transaction, &files, chosen))
            .transpose()
            .map_err(|error| transaction.explain(error))?;
        Ok(Compaction {
            files_before,
            files_rewritten,
            files_after,
        })
    }

    /// Runs after a merge, as a commit of its own. The merge stands if it fails, so that is only a
    /// warning.
    pub(crate) fn compact_if_it_pays(&self, transaction: &mut Transaction) -> Option<String> {
        let mut compact = || {
            let files = self.files_of(transaction.existing()?)?;
            let choose = |kind| {
                let parts = old_parts(transaction, &files, kind, false);
                let is_worn = |statistics: &FileStatistics| {
                    kind == FileKind::Versions
                        && (1..statistics.rows * 2 / 3).contains(&statistics.open_rows)
                };
                let (small, large): (Vec<usize>, Vec<usize>) = parts
                    .into_iter()
                    .partition(|&part| self.is_small(&files, part));
                let worn: Vec<usize> = large
                    .into_iter()
                    .filter(|&part| is_worn(&files.parts()[part].statistics))
                    .collect();
                if small.len() >= SMALL_FILES_THAT_PAY || !worn.is_empty() {
                    [small, worn].concat()
                } else {
                    Vec::new()
                }
            };
            let chosen = FileKind::BOTH.map(|kind| (kind, choose(kind)));
            self.rewrite(transaction, &files, chosen)
        };
        compact().err().map(|why| {
            error!(
                Io,
                "the load is merged, but compaction failed and will be tried after the next"
            )
            .caused_by(why)
            .worded(self.context.terms)
        })
    }

    /// A little under what a collector takes for full, so that a gathered file is not gathered
    /// again.
    fn is_small(&self, files: &Files, part: usize) -> bool {
        files.entry(part).weight < self.context.batch_budget * 2 / 3
    }

    /// Returns the number of files afterwards.
    fn rewrite(
        &self,
        transaction: &mut Transaction,
        files: &Arc<Files>,
        chosen: [(FileKind, Vec<usize>); 2],
    ) -> Result<usize> {
        let chosen = Vec::from_iter(chosen.into_iter().filter(|(_, parts)| !parts.is_empty()));
        chosen
            .iter()
            .flat_map(|(_, parts)| parts)
            .for_each(|&part| transaction.retire(&files.entry(part).name));
        match Distributed::of(self, transaction) {
            Some(distributed) if !chosen.is_empty() => distributed.compact(files, &chosen)?,
            _ => chosen.into_iter().try_for_each(|(kind, parts)| {
                gather(transaction, files, kind, parts, KeyRange::ALL)
            })?,
        }
        let ledger = transaction.existing()?.ledger.clone();
        transaction.commit(Operation::Compact, ledger, &[])?;
        Ok(transaction.existing()?.files.len())
    }
}

/// Stages the rows that some parts have within a partition as full files, the open rows apart from
/// the closed.
pub fn gather(
    transaction: &Transaction,
    files: &Arc<Files>,
    kind: FileKind,
    parts: Vec<usize>,
    partition: KeyRange,
) -> Result<()> {
    let context = &transaction.context;
    let rewriter = Rewriter::new(transaction, files, false);
    context.stage(
        "compacting",
        "rows",
        Some(
            parts
                .iter()
                .map(|&part| files.parts()[part].statistics.rows as u64)
                .sum(),
        ),
    );
    let sorted = files.sorted(
        parts,
        files.spec().version_order(),
        move |files, part, _| read_rows_in(files, part, &partition),
    )?;
    let open = rewriter.collector(kind);
    let closed = rewriter.collector(kind);
    // Ranges come in order, so that the files of each kind do not overlap.
    for rows in sorted.map(Ok) {
        let rows = rows?;
        let is_closed = |row| kind == FileKind::Versions && closes(&rows).is_valid(row);
        let those = |closed: bool| {
            pick_rows(
                &rows,
                &rows_where(rows.num_rows(), |row| is_closed(row) == closed),
            )
        };
        context.join(
            || open.add_in_order(those(false)?),
            || closed.add_in_order(those(true)?),
        )?;
        context.advance(rows.num_rows())?;
    }
    context.join(|| open.flush(), || closed.flush()).map(drop)
}

fn old_parts(transaction: &Transaction, files: &Files, kind: FileKind, all: bool) -> Vec<usize> {
    let last_day = transaction
        .base
        .as_ref()
        .and_then(|base| base.ledger.last_day());
    let is_old = |statistics: &FileStatistics| {
        all || last_day
            .is_some_and(|last| last.epoch() - statistics.starts.1.day().epoch() >= SPARED_DAYS)
    };
    (0..files.parts().len())
        .filter(|&part| {
            files.parts()[part].statistics.kind == kind && is_old(&files.parts()[part].statistics)
        })
        .collect()
}
