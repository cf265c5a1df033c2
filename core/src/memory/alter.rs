//! `alter`, `erase` and `expire` for a table in memory, whose keys are all one range.

use super::{MemoryTable, State};
use crate::alter::erase::{Erased, Erasure, KeyTexts};
use crate::alter::expire::Expiry;
use crate::alter::request::Alteration;
use crate::alter::{Altered, Rewrite};
use crate::merge::undo::Operation;
use crate::table::storage::{FileKind, FileStatistics};
use crate::{Day, Result};

#[doc(hidden)]
impl MemoryTable {
    pub fn alter(&mut self, alteration: &Alteration) -> Result<Altered> {
        let rows_before = self.state.rows();
        let rewrite = Rewrite::altering(self.ledger()?, alteration)?;
        if *rewrite.spec() != self.ledger()?.spec {
            self.rewrite(Operation::Alter, &rewrite)?;
        }
        if !alteration.mask.is_empty() {
            self.before = None;
        }
        Ok(Altered {
            rows_before,
            rows_after: self.state.rows(),
            warnings: Vec::new(),
        })
    }

    pub fn erase(&mut self, erasure: &Erasure) -> Result<Erased> {
        let ledger = self.ledger()?;
        let erasure = erasure.in_table(&ledger.spec)?;
        let storage = self.storage(&ledger.spec)?;
        let parts = 0..storage.parts.len();
        let mut keys = KeyTexts::new();
        for part in parts.clone() {
            keys.extend(erasure.keys_in_part(&storage, part)?);
        }
        let rewrite = erasure.rewrite(ledger, &keys);
        let rows = parts
            .map(|part| rewrite.erased_versions(&storage, part))
            .sum::<Result<_>>()?;
        self.rewrite(Operation::Erase, &rewrite)?;
        self.before = None;
        Ok(Erased {
            keys: keys.len(),
            rows,
            warnings: Vec::new(),
        })
    }

    pub fn expire(&mut self, before: Day, notes_only: bool) -> Result<Expiry> {
        let (ledger, mut report) = Expiry::plan(self.ledger()?, before, notes_only)?;
        self.sweep(Operation::Expire, ledger, &mut report)?;
        Ok(report)
    }

    fn rewrite(&mut self, operation: Operation, rewrite: &Rewrite) -> Result<()> {
        let order = self.ledger()?.spec.version_order();
        let [versions, notes] = FileKind::BOTH.map(|kind| {
            let parts = self
                .state
                .parts
                .iter()
                .filter(|(statistics, _)| statistics.kind == kind);
            order.sort(parts.map(|(_, rows)| rows.clone()).collect())
        });
        let rewritten = rewrite.apply(versions?, notes?)?;
        rewritten
            .keys
            .iter()
            .try_for_each(|keys| rewrite.admit_keys(keys))?;
        rewrite.admit_versions(&rewritten.versions)?;
        let mut parts = Vec::new();
        for (kind, rows) in FileKind::BOTH
            .into_iter()
            .zip([rewritten.versions, rewritten.notes])
        {
            parts.extend(
                FileStatistics::of(rewrite.spec(), kind, &rows)?
                    .map(|statistics| (statistics, rows)),
            );
        }
        self.change(
            operation,
            State {
                ledger: Some(rewrite.conclude(&rewritten.counts)),
                parts,
            },
        );
        Ok(())
    }
}
