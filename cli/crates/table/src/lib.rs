//! A zipper table in a store: a flat folder of sorted Parquet files, and numbered commits that say
//! which of them count.
//!
//! This crate moves rows between files and the core. Every rule of history is the core's.
//!
//! This library serves lalian's own front ends, and any release may change it.

mod alter;
mod bound_column;
mod check;
mod chunk;
pub mod cluster;
mod commit;
mod compact;
mod distributed;
mod encode;
pub mod export;
mod files;
mod folder;
mod key_index;
mod lake;
mod load;
mod merge;
mod migration;
mod nearby_rows;
mod number_column;
mod pages;
mod part_file;
mod partition;
mod publish;
mod rewriter;
mod rollback;
pub mod sql;
#[cfg(test)]
mod tests;
mod transaction;
mod undo;

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_array::RecordBatch;
use lalian_core::engine::day::Moment;
use lalian_core::engine::merge::Operation;
use lalian_core::engine::read::{DayFilter, Selection, diff};
use lalian_core::engine::table::{Approximation, Column, Layout, Ledger, TableSpec};
use lalian_core::{Day, Diff, Options, Result};

pub use self::check::{Check, LISTED};
use self::commit::Commit;
pub use self::distributed::run_task;
use self::files::Files;
use self::folder::Folder;
pub use self::migration::OtherTable;
use self::transaction::{Author, Transaction};
use crate::cluster::Cluster;
use lalian_io::context::Context;
use lalian_io::sorter::Sorted;
use lalian_io::store::{Location, unique_id};

/// A table that may not exist yet, as one command uses it. Each call sees the last commit, and
/// `undo` takes back all that the calls on one such value and its clones have done.
#[derive(Clone)]
pub struct Table {
    folder: Folder,
    context: Context,
    author: Author,
    /// Close rows by appending to their files, instead of copying them.
    pub in_place: bool,
    /// Where merges and compactions stage their files, if not on this machine.
    pub cluster: Option<Arc<dyn Cluster>>,
}

/// Some versions of one commit, in key order.
pub struct Scan {
    pub spec: TableSpec,
    pub last_day: Option<Day>,
    pub versions: Sorted,
}

impl Scan {
    /// What `task` makes of the rows as users see them, a batch at a time.
    pub fn map<T: Send, F: Fn(RecordBatch) -> Result<T> + Sync>(
        self,
        task: F,
    ) -> impl Iterator<Item = Result<T>> + use<T, F> {
        self.versions
            .map(move |versions| task(self.spec.show(&versions)?))
    }
}

impl Table {
    pub fn new(root: Location, context: &Context) -> Self {
        let author = Author {
            command_id: unique_id(),
            is_pipeline: false,
        };
        Self {
            folder: Folder { root },
            context: context.clone(),
            author,
            in_place: false,
            cluster: None,
        }
    }

    /// The same table, as a pipeline writes it.
    #[must_use]
    pub fn in_pipeline(mut self) -> Self {
        self.author.is_pipeline = true;
        self
    }

    pub fn location(&self) -> &Location {
        &self.folder.root
    }

    /// The options with which a table would be created here.
    pub fn options_of_new(&self, given: &Options) -> Options {
        let mut options = given.clone();
        if !self.folder.can_move_files() {
            options.layout.get_or_insert(Layout::Lake.to_string());
        }
        options
    }

    fn in_place_warning(&self, spec: &TableSpec) -> Option<String> {
        (self.in_place && spec.layout == Layout::Lake).then(|| {
            "appending in place does not apply to a lake table, whose files never change".to_owned()
        })
    }

    /// The spec and the loads, if the table exists.
    pub fn ledger_if_any(&self) -> Result<Option<Ledger>> {
        Ok(Commit::latest(&self.folder)?.and_then(|commit| commit.binding_ledger().cloned()))
    }

    /// Also after its first command was undone, when it has no ledger and still keeps files.
    pub fn last_spec(&self) -> Result<Option<TableSpec>> {
        Ok(Commit::latest(&self.folder)?.map(|commit| commit.ledger.spec))
    }

    pub fn ledger(&self) -> Result<Ledger> {
        Ok(Commit::current(&self.folder)?.ledger)
    }

    /// The versions of some days, of all keys or of the one with these values.
    pub fn scan(&self, days: DayFilter, key: Option<&[String]>) -> Result<Scan> {
        let commit = Commit::current(&self.folder)?;
        commit.ledger.admit_reading(days)?;
        self.context.stage("scanning", "", None);
        let key = key
            .map(|values| commit.ledger.spec.parse_key(values))
            .transpose()?;
        let versions = self.files_of(&commit)?.select(Selection { days, key })?;
        Ok(Scan {
            versions,
            last_day: commit.ledger.last_day(),
            spec: commit.ledger.spec,
        })
    }

    /// The versions of some days, with the columns that a merge is about to give the table.
    pub fn scan_as(&self, days: DayFilter, spec: &TableSpec) -> Result<Sorted> {
        Files::new(
            &self.folder,
            Some(&Commit::current(&self.folder)?),
            spec,
            &self.context,
        )?
        .select(Selection::of(days))
    }

    /// The versions of some days with their key columns alone, widened to hold the values of
    /// `incoming` too.
    pub fn scan_keys(&self, days: DayFilter, incoming: &[Column]) -> Result<Scan> {
        let commit = Commit::current(&self.folder)?;
        let spec = commit.ledger.spec.widened_for(incoming);
        Ok(Scan {
            versions: Files::new(&self.folder, Some(&commit), &spec, &self.context)?
                .select_keys(days)?,
            spec: spec.key_only(),
            last_day: commit.ledger.last_day(),
        })
    }

    /// The keys that differ between two slices, a batch at a time.
    pub fn diff(
        &self,
        from: Moment,
        to: Moment,
    ) -> Result<(TableSpec, impl Iterator<Item = Result<Diff>> + use<>)> {
        let Scan { spec, versions, .. } = self.scan(DayFilter::Differing(from, to), None)?;
        Ok((
            spec.clone(),
            versions.map_keys(move |versions| diff(&spec, &versions, from, to)),
        ))
    }

    /// The days whose load was dropped or undone, and has not been merged since.
    pub fn dropped_days(&self) -> Result<BTreeSet<Day>> {
        Ok(Commit::latest(&self.folder)?
            .map(|commit| commit.dropped_days)
            .unwrap_or_default())
    }

    /// Marks those of the days that have a load in the log, and changes no row.
    pub fn mark_approximate(&self, days: &[Day], reason: Approximation) -> Result<()> {
        let mut transaction = self.transaction(false)?;
        let mut ledger = transaction.existing()?.ledger.clone();
        for day in days {
            if let Some(load) = ledger.loads.get_mut(day) {
                load.approximate.insert(reason);
            }
        }
        transaction.commit(Operation::Merge, ledger, &[])
    }

    /// Shows other engines the last commit, which a dead writer may have left half published, or a
    /// pipeline held back. Returns its number and writer.
    pub fn recover(&self) -> Result<(u64, String)> {
        Transaction::begin(&self.folder, &Author::default(), &self.context)?
            .existing()
            .map(|commit| (commit.number, commit.writer.clone()))
    }

    fn transaction(&self, dry_run: bool) -> Result<Transaction> {
        if dry_run {
            Transaction::look(&self.folder, &self.context)
        } else {
            Transaction::begin(&self.folder, &self.author, &self.context)
        }
    }

    fn files_of(&self, commit: &Commit) -> Result<Arc<Files>> {
        Files::new(
            &self.folder,
            Some(commit),
            &commit.ledger.spec,
            &self.context,
        )
    }
}
