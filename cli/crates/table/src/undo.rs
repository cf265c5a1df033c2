//! Takes a command back, with a new commit that lists the files of the one before it.

use std::collections::{BTreeSet, HashMap};

use lalian_core::engine::merge::{Operation, Undo};
use lalian_core::engine::table::Ledger;
use lalian_core::{Result, error, refuse};

use crate::Table;
use crate::commit::{Commit, FileEntry};
use crate::folder::Purpose;
use crate::part_file::{LocatedFile, PartFile};
use crate::transaction::Transaction;

impl Table {
    pub fn undo(&self, dry_run: bool) -> Result<Undo> {
        let mut transaction = self.transaction(dry_run)?;
        let last = transaction.existing()?.clone();
        let Some(command) = &last.command else {
            refuse!(
                NotFound,
                "an older lalian made the last change to {folder}, so there is nothing to undo it \
                 with",
                hints = ["a rollback drops loads"],
                folder = self.folder
            );
        };
        if command.is_final {
            refuse!(
                NotFound,
                "the last command erased or masked values in {folder}, which cannot be undone",
                folder = self.folder
            );
        }
        let earlier = match command.follows {
            0 => unmade(&last),
            number => Commit::read(&self.folder, number)?,
        };
        let mut report = Undo::between(
            command.operation,
            (&last.ledger, last.rows()),
            (&earlier.ledger, earlier.rows()),
        );
        report.warnings.clone_from(&transaction.warnings);
        if !report.dropped_days.is_empty() || !command.merged_days.is_empty() {
            report.warnings.extend(self.pipeline_warning(&last));
        }

        self.context
            .stage("undoing", "files", Some(earlier.files.len() as u64));
        let lengths: HashMap<&String, u64> = last
            .files
            .iter()
            .map(|entry| (&entry.name, entry.bytes))
            .collect();
        for name in lengths.keys() {
            transaction.retire(name);
        }
        let restored = self.context.each_waiting(&earlier.files, |entry| {
            let entry = FileEntry {
                tail: None,
                ..entry.clone()
            };
            if lengths.get(&entry.name) == Some(&entry.bytes) {
                transaction.put(entry);
            } else {
                restore(&transaction, &earlier, entry, dry_run)?;
            }
            self.context.advance(1)
        });
        restored.map_err(|error| transaction.explain(error))?;
        if !dry_run {
            let mut commit = transaction.next_commit(Operation::Undo, earlier.ledger, &[])?;
            commit.is_unmade = earlier.is_unmade;
            commit.dropped_days = &earlier.dropped_days | &command.merged_days;
            transaction.make(commit)?;
        }
        Ok(report)
    }
}

/// What comes before a table's first command. It keeps the columns, so that other engines find an
/// empty table.
fn unmade(last: &Commit) -> Commit {
    Commit {
        ledger: Ledger::without_loads(last.ledger.spec.clone()),
        files: Vec::new(),
        is_unmade: true,
        dropped_days: BTreeSet::new(),
        ..last.clone()
    }
}

/// Brings back a file that was replaced, or that has had a tail appended since.
fn restore(
    transaction: &Transaction,
    earlier: &Commit,
    entry: FileEntry,
    dry_run: bool,
) -> Result<()> {
    let folder = &transaction.folder;
    let found = LocatedFile::find(folder, &entry)?.ok_or_else(|| {
        error!(
            Damaged,
            "the last command cannot be undone, since {file} is gone",
            hints = ["restore that file from a backup"],
            file = folder.retired(&entry.name)
        )
    })?;
    let has_grown = found.source.size() > entry.bytes;
    let file = PartFile::of(found, &entry, &earlier.ledger.spec.field_ids())?;
    if !has_grown || dry_run {
        transaction.put(entry);
        return Ok(());
    }
    // The old end column and footer are still there, and the longer file must stay whole for
    // another undo.
    let (name, staged) =
        transaction.stage(Purpose::Rows(entry.kind(), earlier.ledger.spec.layout))?;
    file.location().copy_with_tail(entry.bytes, &[], &staged)?;
    transaction.put(FileEntry { name, ..entry });
    Ok(())
}
