//! `alter` and `erase` on disk: one rewrite, a key range at a time.

use std::sync::Arc;

use lalian_core::Result;
use lalian_core::engine::alter::{
    Alteration, Altered, Erased, Erasure, Extent, KeyTexts, Rewrite, Rewritten,
};
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{Edits, MergeCounts, Operation};
use lalian_core::engine::table::{FileKind, Ledger, Storage, parts_where, read_rows_in};
use lalian_io::sorter::Sorter;

use crate::Table;
use crate::commit::Commit;
use crate::files::Files;
use crate::rewriter::Rewriter;
use crate::transaction::Transaction;

impl Table {
    pub fn alter(&self, alteration: &Alteration, dry_run: bool) -> Result<Altered> {
        let mut transaction = self.transaction(dry_run)?;
        let base = transaction.existing()?;
        let rows_before = base.rows();
        let rewrite = Rewrite::altering(&base.ledger, alteration)?;
        let (ledger, rows_after) = self
            .stage_rewrite(&transaction, &rewrite, dry_run)
            .map_err(|error| transaction.explain(error))?;
        let masks = !alteration.mask.is_empty();
        let mut warnings = transaction.warnings.clone();
        warnings.extend(self.ods_warning(base).filter(|_| masks));
        match (dry_run, masks) {
            (true, _) => {}
            (false, true) => transaction.commit_for_good(Operation::Alter, ledger)?,
            (false, false) => transaction.commit(Operation::Alter, ledger, &[])?,
        }
        Ok(Altered {
            rows_before,
            rows_after,
            warnings,
        })
    }

    /// The keys that ever had an erasure's value.
    pub fn keys_to_erase(&self, erasure: &Erasure) -> Result<KeyTexts> {
        self.keys_in(&*self.files_of(&Commit::current(&self.folder)?)?, erasure)
    }

    fn keys_in(&self, files: &Files, erasure: &Erasure) -> Result<KeyTexts> {
        let erasure = erasure.in_table(files.spec())?;
        self.context.stage("searching", "", None);
        let found = self
            .context
            .each_large(&parts_where(files, |_| true), |&part| {
                erasure.keys_in_part(files, part)
            })?;
        Ok(found.into_iter().flatten().collect())
    }

    /// Erases the keys that have the value. Even with none, replaced files and older commits go.
    pub fn erase(&self, erasure: &Erasure, dry_run: bool) -> Result<Erased> {
        self.erase_found(erasure, |files| self.keys_in(files, erasure), dry_run)
    }

    /// The same for keys that were found in the table and in its loads.
    pub fn erase_keys(&self, erasure: &Erasure, keys: &KeyTexts, dry_run: bool) -> Result<Erased> {
        self.erase_found(erasure, |_| Ok(keys.clone()), dry_run)
    }

    fn erase_found(
        &self,
        erasure: &Erasure,
        find: impl FnOnce(&Files) -> Result<KeyTexts>,
        dry_run: bool,
    ) -> Result<Erased> {
        let mut transaction = self.transaction(dry_run)?;
        let base = transaction.existing()?;
        let files = self.files_of(base)?;
        let keys = find(&files)?;
        let rewrite = erasure.rewrite(&base.ledger, &keys);
        let versions = self
            .context
            .each_large(&parts_where(&*files, |_| true), |&part| {
                rewrite.erased_versions(&*files, part)
            })?;
        let mut warnings = transaction.warnings.clone();
        warnings.extend(self.ods_warning(base));
        if !dry_run {
            let (ledger, _) = self
                .stage_rewrite(&transaction, &rewrite, false)
                .map_err(|error| transaction.explain(error))?;
            transaction.commit_for_good(Operation::Erase, ledger)?;
        }
        Ok(Erased {
            keys: keys.len(),
            rows: versions.into_iter().sum(),
            warnings,
        })
    }

    fn ods_warning(&self, commit: &Commit) -> Option<String> {
        (commit.is_in_pipeline && !self.author.is_pipeline).then(|| {
            "this is a pipeline's table, and its ODS and export still have the values; to reach \
             them, run the lalian command with --config and the pipeline's file"
                .to_owned()
        })
    }

    /// Returns the new ledger, and the number of versions.
    fn stage_rewrite(
        &self,
        transaction: &Transaction,
        rewrite: &Rewrite,
        dry_run: bool,
    ) -> Result<(Ledger, usize)> {
        let base = transaction.existing()?;
        if rewrite.extent() == Extent::Rows {
            return self.stage_rows(transaction, &self.files_of(base)?, rewrite, dry_run);
        }
        if rewrite.extent() == Extent::Names && !dry_run {
            let files = Files::new(&self.folder, Some(base), rewrite.spec(), &self.context)?;
            let rewriter = Rewriter::new(transaction, &files, false);
            self.context
                .stage("copying", "files", Some(files.parts().len() as u64));
            self.context
                .each_waiting(&parts_where(&*files, |_| true), |&part| {
                    rewriter.write_tail(part, &Edits::default())?;
                    self.context.advance(1)
                })?;
        }
        Ok((rewrite.conclude(&MergeCounts::default()), base.rows()))
    }

    fn stage_rows(
        &self,
        transaction: &Transaction,
        files: &Arc<Files>,
        rewrite: &Rewrite,
        dry_run: bool,
    ) -> Result<(Ledger, usize)> {
        let context = &self.context;
        let [versions, notes] = FileKind::BOTH.map(|kind| {
            let parts = parts_where(&**files, |part| part.statistics.kind == kind);
            files.sorted(parts, files.spec().version_order(), read_rows_in)
        });
        let versions = versions?;
        let notes = notes?;
        for part in 0..files.parts().len() {
            transaction.retire(&files.entry(part).name);
        }

        let spec = rewrite.spec();
        let no_files = Files::new(&self.folder, None, spec, context)?;
        let rewriter = Rewriter::new(transaction, &no_files, false);
        let collectors = FileKind::BOTH.map(|kind| rewriter.collector(kind));
        let write = |kind: FileKind, rows| {
            if dry_run {
                Ok(())
            } else {
                collectors[kind as usize].add(rows)
            }
        };
        let [sorted_versions, sorted_notes] =
            FileKind::BOTH.map(|_| Sorter::new(spec.version_order(), context));
        let sorted_keys = Sorter::new(spec.key_only().version_order(), context);

        let ranges = KeyRange::ALL.cut(
            [versions.pieces(), notes.pieces()].concat(),
            context.batch_budget,
        );
        context.stage("rewriting", "key ranges", Some(ranges.len() as u64));
        let outcomes = files.context().each_large(&ranges, |range| {
            let Rewritten {
                versions,
                notes,
                keys,
                counts,
            } = rewrite.apply(versions.read(range)?, notes.read(range)?)?;
            let rows = versions.num_rows();
            if rewrite.changes_order() {
                sorted_versions.push(versions)?;
                sorted_notes.push(notes)?;
                keys.into_iter()
                    .try_for_each(|keys| sorted_keys.push(keys))?;
            } else {
                write(FileKind::Versions, versions)?;
                write(FileKind::Notes, notes)?;
            }
            context.advance(1)?;
            Ok((counts, rows))
        })?;

        if rewrite.changes_order() {
            context.stage("sorting by the new key", "", None);
            sorted_keys
                .finish()?
                .for_each(|keys| rewrite.admit_keys(&keys))?;
            sorted_versions.finish()?.for_each(|rows| {
                rewrite
                    .admit_versions(&rows)
                    .and_then(|()| write(FileKind::Versions, rows))
            })?;
            sorted_notes
                .finish()?
                .for_each(|rows| write(FileKind::Notes, rows))?;
        }
        collectors
            .iter()
            .try_for_each(|collector| collector.flush())?;

        let mut all_counts = MergeCounts::default();
        let mut all_rows = 0;
        for (counts, rows) in outcomes {
            all_counts.absorb(counts);
            all_rows += rows;
        }
        Ok((rewrite.conclude(&all_counts), all_rows))
    }
}
