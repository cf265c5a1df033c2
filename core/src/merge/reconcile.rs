//! Holds a table's open rows against all that its source has now, and says what would make them
//! agree.

use arrow_array::RecordBatch;
use serde::Serialize;

use super::Plan;
use super::load::Load;
use crate::Result;
use crate::column::equal::equal_pairs;
use crate::key::Keys;
use crate::read::diff::ChangeKind;
use crate::sort::{pick_rows, rows_where};

/// A key on which the table and its source disagree. The kind says what the source has done.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Discrepancy {
    pub kind: ChangeKind,
    pub key: Vec<String>,
    pub columns: Vec<String>,
    pub message: String,
}

pub struct Reconciliation {
    pub discrepancies: Vec<Discrepancy>,
    /// The source's rows that the table lacks or has otherwise, in the table's columns.
    pub rows: RecordBatch,
    /// The keys of the open rows that the source lacks.
    pub deletes: RecordBatch,
}

impl Plan {
    /// Compares within one key range. `source` and `aside` are admitted rows and `open` is
    /// versions, each sorted. The keys of `aside` have changed since the table's last day, so they
    /// tell nothing.
    pub fn reconcile(
        &self,
        source: &RecordBatch,
        aside: &RecordBatch,
        open: &RecordBatch,
    ) -> Result<Reconciliation> {
        let spec = self.spec();
        let load = Load::latest(self, source)?;
        let open_keys = spec.version_order().keys(open)?;
        let aside = self.load_order().keys(aside)?;
        let mut pairs = Vec::new();
        load.keys.join(&open_keys, |loaded, stored| {
            pairs.extend((!load.gone[loaded]).then_some((loaded, stored)))
        });

        // For each of the source's rows that has an open one, the columns in which they differ.
        let mut differing = vec![None; load.keys.len()];
        let mut is_matched = vec![false; open_keys.len()];
        for &(loaded, stored) in &pairs {
            differing[loaded] = Some(Vec::new());
            is_matched[stored] = true;
        }
        for column in spec
            .tracked()
            .into_iter()
            .filter(|&column| !spec.columns[column].is_retired)
        {
            let equal = equal_pairs(
                load.rows.column(column),
                open.column(column),
                pairs.iter().copied(),
            )?;
            pairs
                .iter()
                .zip(equal)
                .filter(|(_, equal)| !equal)
                .for_each(|(&(loaded, _), _)| {
                    differing[loaded].get_or_insert_default().push(column)
                });
        }
        let mut wrong = keys_absent(&load.keys, &aside);
        wrong.retain(|&row| {
            !load.gone[row as usize]
                && differing[row as usize]
                    .as_ref()
                    .is_none_or(|columns| !columns.is_empty())
        });
        let mut extra = keys_absent(&open_keys, &aside);
        extra.retain(|&row| !is_matched[row as usize]);

        let describe = |kind, rows: &RecordBatch, row: u32, columns: &[usize]| {
            let key = spec.key_text(rows, row as usize)?;
            let columns = spec.names(columns);
            let what = match kind {
                ChangeKind::Added => "is in the source, but has no open row".to_owned(),
                ChangeKind::Changed => format!("differs in {}", columns.join(", ")),
                ChangeKind::Removed => "has an open row, but is gone from the source".to_owned(),
            };
            Ok(Discrepancy {
                kind,
                message: format!("{} {what}", spec.describe_key(&key)),
                key,
                columns,
            })
        };
        let in_source = wrong.iter().map(|&row| match &differing[row as usize] {
            Some(columns) => describe(ChangeKind::Changed, &load.rows, row, columns),
            None => describe(ChangeKind::Added, &load.rows, row, &[]),
        });
        Ok(Reconciliation {
            discrepancies: in_source
                .chain(
                    extra
                        .iter()
                        .map(|&row| describe(ChangeKind::Removed, open, row, &[])),
                )
                .collect::<Result<_>>()?,
            rows: pick_rows(&load.rows, &wrong)?.project(&Vec::from_iter(0..spec.columns.len()))?,
            deletes: pick_rows(open, &extra)?.project(&spec.key)?,
        })
    }
}

/// The rows of sorted, distinct `keys` whose key is not among the sorted `others`.
pub fn keys_absent(keys: &Keys, others: &Keys) -> Vec<u32> {
    let mut is_present = vec![false; keys.len()];
    keys.join(others, |row, _| is_present[row] = true);
    rows_where(keys.len(), |row| !is_present[row])
}
