//! Drops loads from a table on disk.

use lalian_core::engine::merge::{DroppedLoad, Operation};
use lalian_core::engine::table::Storage;
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Merge, Options, Result, Rollback};
use lalian_io::formats::Input;

use crate::Table;
use crate::commit::Commit;
use crate::rewrite::Rewriter;

impl Table {
    /// Drops the loads after a day.
    pub fn rollback(&self, to: Day, dry_run: bool) -> Result<Rollback> {
        let mut transaction = self.transaction(dry_run)?;
        let files = self.files_of(transaction.existing()?)?;
        let (ledger, mut report) =
            Rollback::plan(&transaction.existing()?.ledger, to, self.context.terms)?;
        let parts = report.parts(&*files);
        let rewriter = Rewriter::new(&transaction, &files, self.in_place);
        self.context
            .stage("rolling back", "files", Some(parts.len() as u64));
        let explain = |error| transaction.explain(error);
        for wave in parts.chunks(8 * self.context.workers) {
            let edits = self
                .context
                .each(wave, |&part| Ok((part, report.edits(&*files, part)?)))
                .map_err(explain)?;
            edits.iter().for_each(|(part, edits)| {
                report.count(files.parts()[*part].statistics.kind, edits)
            });
            if !dry_run {
                rewriter.edit(edits).map_err(explain)?;
            }
            self.context.advance(wave.len())?;
        }
        if !report.dropped_days.is_empty() {
            report
                .warnings
                .extend(self.pipeline_warning(transaction.existing()?));
        }
        if !dry_run {
            rewriter.flush_tails()?;
            transaction.commit(Operation::Rollback, ledger, None)?;
        }
        Ok(report)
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
