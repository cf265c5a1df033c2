//! Merges a load into a table on disk: plan, stage the changes here or on a cluster, commit.

use std::sync::Arc;

use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::Operation;
use lalian_core::engine::merge::{MergeCounts, Plan};
use lalian_core::{Merge, Options, Result, Summary};
use lalian_io::formats::Input;

use crate::Table;
use crate::distributed::Distributed;
use crate::files::Files;
use crate::load::{leave_in_files, sort_load};
use crate::partition::Partition;
use crate::rewriter::Rewriter;
use crate::transaction::Transaction;

impl Table {
    /// `open` is given the table's key, by which it can tell a file's header from a title.
    pub fn merge(
        &self,
        open: impl FnOnce(&[String]) -> Result<Input>,
        options: &Options,
        merge: &Merge,
    ) -> Result<Summary> {
        self.context.stage("opening", "", None);
        let mut transaction = self.transaction(merge.dry_run)?;
        let stored = transaction.binding_ledger();
        let options = &stored.map_or_else(|| self.options_of_new(options), |_| options.clone());
        let input = Arc::new(open(&options.key_in(stored.map(|ledger| &ledger.spec)))?);
        let plan = Plan::new(stored, options, merge, &input.headers)?;
        self.folder.admit(plan.spec().layout)?;
        let files = Files::new(
            &self.folder,
            transaction.base.as_ref(),
            plan.spec(),
            &self.context,
        )?;

        let staged = match Distributed::of(self, &transaction) {
            Some(distributed) => distributed.merge(&plan, &input, &files),
            None => self.stage_here(&transaction, &plan, &input, &files),
        };
        let (plan, counts) = staged.map_err(|error| transaction.explain(error))?;
        let (ledger, mut summary) = plan.conclude(&counts)?;
        summary
            .warnings
            .extend(input.warnings.iter().chain(&transaction.warnings).cloned());
        summary.warnings.extend(self.in_place_warning(plan.spec()));
        if !merge.dry_run {
            if merge.drops_load {
                transaction.commit(Operation::Rollback, ledger, &[])?;
            } else {
                transaction.commit(Operation::Merge, ledger, &plan.days())?;
            }
            summary
                .warnings
                .extend(self.compact_if_it_pays(&mut transaction));
        }
        Ok(summary)
    }

    fn stage_here(
        &self,
        transaction: &Transaction,
        plan: &Plan,
        input: &Arc<Input>,
        files: &Files,
    ) -> Result<(Plan, MergeCounts)> {
        let left = if plan.mostly_repeats() || plan.is_first() {
            leave_in_files(plan, input, &self.context)?
        } else {
            None
        };
        let (rows, input_statistics) =
            left.map_or_else(|| sort_load(plan, input, &self.context), Ok)?;
        let plan = plan.clone().with_input(input_statistics)?;
        let partition = Partition {
            keys: &KeyRange::ALL,
            rows: &rows,
            plan: &plan,
        };
        let outcome = partition.stage(
            files,
            &Rewriter::new(transaction, files, self.in_place),
            &self.context,
        )?;
        Ok((plan, outcome.counts))
    }
}
