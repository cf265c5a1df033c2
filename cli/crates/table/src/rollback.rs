//! Drops loads, or old history, from a table on disk.

use lalian_core::engine::alter::Expiry;
use lalian_core::engine::merge::{DroppedLoad, Operation, Sweep};
use lalian_core::engine::table::Storage;
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Merge, Options, Result, Rollback};
use lalian_io::formats::Input;

use crate::Table;
use crate::commit::Commit;
use crate::rewriter::Rewriter;
use crate::transaction::Transaction;

impl Table {
    /// Drops the loads after a day.
    pub fn rollback(&self, to: Day, dry_run: bool) -> Result<Rollback> {
        let mut transaction = self.transaction(dry_run)?;
        let (ledger, mut report) =
            Rollback::plan(&transaction.existing()?.ledger, to, self.context.terms)?;
        self.sweep(&transaction, &mut report, "rolling back", dry_run)?;
        report.warnings.extend(self.in_place_warning(&ledger.spec));
        if !report.dropped_days.is_empty() {
            report
                .warnings
                .extend(self.pipeline_warning(transaction.existing()?));
        }
        if !dry_run {
            transaction.commit(Operation::Rollback, ledger, &[])?;
        }
        Ok(report)
    }

    /// Gives up the history before a day, or only the notes that corrections of it need.
    pub fn expire(&self, before: Day, notes_only: bool, dry_run: bool) -> Result<Expiry> {
        let mut transaction = self.transaction(dry_run)?;
        let (ledger, mut report) =
            Expiry::plan(&transaction.existing()?.ledger, before, notes_only)?;
        self.sweep(&transaction, &mut report, "expiring", dry_run)?;
        report.warnings.clone_from(&transaction.warnings);
        if !dry_run {
            transaction.commit(Operation::Expire, ledger, &[])?;
        }
        Ok(report)
    }

    /// Counts a sweep's edits, and stages them unless this is a dry run.
    fn sweep(
        &self,
        transaction: &Transaction,
        sweep: &mut impl Sweep,
        stage: &str,
        dry_run: bool,
    ) -> Result<()> {
        let files = self.files_of(transaction.existing()?)?;
        let parts = sweep.parts(&*files);
        let rewriter = Rewriter::new(transaction, &files, self.in_place);
        self.context.stage(stage, "files", Some(parts.len() as u64));
        let explain = |error| transaction.explain(error);
        for wave in parts.chunks(8 * self.context.workers) {
            let edits = self
                .context
                .each(wave, |&part| Ok((part, sweep.edits(&*files, part)?)))
                .map_err(explain)?;
            for (part, edits) in &edits {
                sweep.count(files.parts()[*part].statistics.kind, edits);
            }
            if !dry_run {
                rewriter.edit(edits).map_err(explain)?;
            }
            self.context.advance(wave.len())?;
        }
        rewriter.flush_tails()
    }

    /// Drops one day's load.
    pub fn rollback_only(&self, day: Day, dry_run: bool) -> Result<DroppedLoad> {
        let warning = self.pipeline_warning(&Commit::current(&self.folder)?);
        let mut merge = Merge::dropping(day, self.context.terms);
        merge.dry_run = dry_run;
        let mut summary = self.merge(|_| Ok(Input::default()), &Options::default(), &merge)?;
        summary.warnings.extend(warning);
        Ok(DroppedLoad::of(summary))
    }

    /// What to say to someone who takes days out of a pipeline's table.
    pub(crate) fn pipeline_warning(&self, commit: &Commit) -> Option<String> {
        if !commit.is_in_pipeline && !self.author.is_pipeline {
            return None;
        }
        let run = self.context.terms.spell(Control::Run);
        Some(format!(
            "this is a pipeline's table, so the next {run} brings these days back from ODS"
        ))
    }
}
