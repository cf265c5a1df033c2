//! Extracts one day of one table into ODS, from all its shards or not at all.

use std::sync::atomic::{AtomicU64, Ordering};

use lalian_core::engine::table::{Ledger, folded, schema_of};
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Result};
use lalian_io::output::ShapedFile;

use crate::TableJob;
use crate::ods::{Manifest, Ods, OdsDay};
use crate::source::SourceTable;

/// A day to extract.
#[derive(Debug, Clone, Copy)]
pub struct DayTask {
    pub day: Day,
    /// No later day is loaded or about to be. Only such a day can take what MySQL says of the
    /// present.
    pub is_latest: bool,
    pub is_partial: bool,
    pub allow_mass_delete: bool,
}

impl TableJob<'_> {
    pub(crate) fn extract(
        &self,
        task: DayTask,
        ledger: Option<&Ledger>,
        ods: &Ods,
        warnings: &mut Vec<String>,
    ) -> Result<OdsDay> {
        let day = task.day;
        let decoding = self.decoding(ledger);
        let mut source = SourceTable::look(self, decoding)?;
        for session in source.sessions.iter_mut().filter(|_| !task.is_partial) {
            session.wait_until_past(
                day,
                self.config.time_zone,
                self.config.source.replica_wait.0,
                self.context,
            )?;
            warnings.extend(
                session
                    .hidden_replica_warning()?
                    .filter(|warning| !warnings.contains(warning)),
            );
        }
        let is_full =
            self.choose_columns(&mut source, task, ledger) || self.table.is_daily_snapshot();
        let lookback = self.table.lookback.unwrap_or(self.config.source.lookback).0;
        let (condition, is_later) = match is_full {
            true => (
                source.window.existing_on(day),
                source.window.modified_after(day),
            ),
            false => (
                source.window.touched_on(day, lookback),
                source.window.changed_after(day),
            ),
        };
        let parts = if is_full {
            self.config.source.connections.div_ceil(source.shards.len())
        } else {
            1
        };
        let (queries, shards) =
            source.queries(&condition, &is_later, &self.table.options.key[0], parts)?;

        let columns = source.table_columns();
        let finish_rows = source.finish_rows();
        let schema = schema_of(&columns);
        let staging = ods.begin(day)?;
        let later_rows = AtomicU64::new(0);
        let extracted = self
            .extraction(queries, decoding)
            .run(self.context, |query, _| {
                let shard = shards[query];
                let finish_rows = &finish_rows;
                let later_rows = &later_rows;
                let shape = move |rows| {
                    let (rows, is_later) = finish_rows(shard, &rows)?;
                    later_rows.fetch_add(
                        is_later.iter().filter(|is_later| **is_later).count() as u64,
                        Ordering::Relaxed,
                    );
                    Ok(rows)
                };
                Ok(Box::new(ShapedFile {
                    file: ods.create_file(&staging, query, &schema)?,
                    shape,
                }))
            })?;
        self.refuse_shared_keys(&mut source, decoding)?;
        let scans = self.table.key_scan && task.is_latest && !is_full;
        if scans {
            self.scan_keys(&mut source, task, decoding, &staging)?;
        }
        if !is_full {
            self.ods.carry_over(day, &staging, scans)?;
        }
        if (scans || self.table.is_daily_snapshot())
            && day < self.config.time_zone.today()?.previous()
        {
            warnings.push(format!(
                "what MySQL holds now was taken for {day}; to fill in past days, run them in one \
                 go with {}",
                self.context.terms.spell(Control::From)
            ));
        }
        let later_rows = later_rows.into_inner();
        let zero_dates = extracted.zero_dates;
        ods.publish(
            day,
            staging,
            Manifest {
                snapshot: is_full,
                partial: task.is_partial,
                later_rows,
                zero_dates,
                stored: ods.stored,
                columns,
            },
        )
    }

    /// Settles the day's columns, and tells whether the day must be read whole.
    ///
    /// `ADD COLUMN … DEFAULT` fills old rows without touching their times, so a new column needs a
    /// snapshot. Only the latest day can be one, so the days before it are read without that
    /// column.
    fn choose_columns(
        &self,
        source: &mut SourceTable,
        task: DayTask,
        ledger: Option<&Ledger>,
    ) -> bool {
        let Some(ledger) = ledger else { return true };
        let names = |columns: &[usize]| ledger.spec.names(columns);
        source.order_like(&names(&Vec::from_iter(0..ledger.spec.columns.len())));
        let Some((_, load)) = ledger.loads.range(..=task.day).next_back() else {
            return true;
        };
        let known = names(&ledger.spec.positions_of(&load.columns));
        let has_new_column = source.columns.iter().any(|column| {
            known
                .iter()
                .all(|name| folded(name) != folded(&column.name))
        });
        if !task.is_latest {
            source.keep_only(&known);
        }
        has_new_column && task.is_latest || ledger.has_every_key_on(task.day)
    }
}
