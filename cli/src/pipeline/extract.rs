//! Extracts one day of one table into ODS, from all its shards or not at all.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::{ArrayRef, Int32Array, RecordBatch};
use lalian_core::engine::{
    Cells, Column, ColumnType, Ledger, Order, Value, folded, pick_rows, quoted, rows_where, schema_of,
};
use lalian_core::{Day, Kind, Result, refuse};

use super::Flow;
use super::ods::{Manifest, Ods, OdsDay};
use super::source::SourceTable;
use crate::output::ShapedFile;
use crate::sorter::Sorter;

/// A day to extract.
#[derive(Debug, Clone, Copy)]
pub struct Task {
    pub day: Day,
    /// No later day is loaded or about to be. Only such a day can take what MySQL says of the present.
    pub is_latest: bool,
    pub is_partial: bool,
    pub allow_mass_delete: bool,
}

impl Flow<'_> {
    pub(super) fn extract(
        &self,
        task: Task,
        ledger: Option<&Ledger>,
        ods: &Ods,
        warnings: &mut Vec<String>,
    ) -> Result<OdsDay> {
        let (day, decoding) = (task.day, self.decoding(ledger));
        let mut source = SourceTable::look(self, decoding)?;
        for session in source.sessions.iter_mut().filter(|_| !task.is_partial) {
            session.wait_until_past(day, self.config.time_zone, self.config.source.replica_wait.0, self.work)?;
            warnings.extend(session.hidden_replica_warning()?.filter(|warning| !warnings.contains(warning)));
        }
        let is_full = self.choose_columns(&mut source, task, ledger) || self.table.is_daily_snapshot();
        let lookback = self.table.lookback.unwrap_or(self.config.source.lookback).0;
        let condition = if is_full { source.window.existing_on(day) } else { source.window.touched_on(day, lookback) };
        let parts = if is_full { self.config.source.connections.div_ceil(source.shards.len()) } else { 1 };
        let (queries, shards) =
            source.queries(&condition, &source.window.changed_after(day), &self.table.key[0], parts)?;

        let (columns, finish_rows) = (source.table_columns(), source.finish_rows());
        let (schema, staging, later_rows) = (schema_of(&columns), ods.begin(day)?, AtomicU64::new(0));
        let shard_keys = ShardKeys::new(self, &source, &columns);
        let extracted = self.extraction(queries, decoding).run(self.work, |query, _| {
            let (shard, finish_rows, later_rows, shard_keys) = (shards[query], &finish_rows, &later_rows, &shard_keys);
            let shape = move |rows| {
                let (rows, is_later) = finish_rows(shard, &rows)?;
                later_rows.fetch_add(is_later.iter().filter(|is_later| **is_later).count() as u64, Ordering::Relaxed);
                shard_keys.iter().try_for_each(|keys| keys.add(shard, &rows)).map(|()| rows)
            };
            Ok(Box::new(ShapedFile { file: ods.create_file(&staging, query, &schema)?, shape }))
        })?;
        shard_keys.map_or(Ok(()), |keys| keys.refuse_shared(&source))?;
        if self.table.key_scan && task.is_latest && !is_full {
            self.scan_keys(&mut source, task, decoding, &staging)?;
        }
        let (later_rows, zero_dates) = (later_rows.into_inner(), extracted.zero_dates);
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
    /// `ADD COLUMN … DEFAULT` fills old rows without touching their times, so a new column needs a snapshot. Only the
    /// latest day can be one, so the days before it are read without that column.
    fn choose_columns(&self, source: &mut SourceTable, task: Task, ledger: Option<&Ledger>) -> bool {
        let Some(ledger) = ledger else { return true };
        let names = |columns: &[usize]| ledger.layout.names(columns);
        source.order_like(&names(&Vec::from_iter(0..ledger.layout.columns.len())));
        let Some((&last, load)) = ledger.loads.range(..=task.day).next_back() else { return true };
        let known = names(&load.columns);
        let has_new_column =
            source.columns.iter().any(|column| known.iter().all(|name| folded(name) != folded(&column.name)));
        if !task.is_latest {
            source.keep_only(&known);
        }
        has_new_column && task.is_latest
            || last == task.day && (load.kind == Kind::Snapshot || ledger.first_day() == Some(last))
    }
}

/// Finds a key that two shards share, which would silently merge two records' histories.
struct ShardKeys {
    key: Vec<usize>,
    order: Order,
    sorter: Sorter,
}

impl ShardKeys {
    fn new(flow: &Flow, source: &SourceTable, columns: &[Column]) -> Option<Self> {
        let position = |name: &String| columns.iter().position(|column| folded(&column.name) == folded(name));
        let key: Vec<usize> = flow.table.key.iter().filter_map(position).collect();
        if source.shards.len() == 1
            || flow.table.shard_column.as_ref().and_then(position).is_some_and(|column| key.contains(&column))
        {
            return None;
        }
        let shard = Column { name: String::new(), ty: ColumnType::Int };
        let schema = schema_of(&key.iter().map(|&column| columns[column].clone()).chain([shard]).collect::<Vec<_>>());
        let order = Order { schema, key: (0..key.len()).collect(), by_start: false };
        Some(Self { key, sorter: Sorter::new(order.clone(), flow.work), order })
    }

    fn add(&self, shard: usize, rows: &RecordBatch) -> Result<()> {
        let keys = without_nulls(&rows.project(&self.key)?)?;
        let shard: ArrayRef = Arc::new(Int32Array::from_value(shard as i32, keys.num_rows()));
        self.sorter.push(RecordBatch::try_new(self.order.schema.clone(), [keys.columns(), &[shard]].concat())?)
    }

    fn refuse_shared(self, source: &SourceTable) -> Result<()> {
        let (order, labels) = (self.order, Vec::from_iter(source.shards.iter().map(|shard| shard.label.as_str())));
        let check = |rows: RecordBatch| {
            let (keys, mut cells) = (order.keys(&rows)?, Cells::of_batch(&rows)?);
            let shards = cells.pop();
            let label = |row| {
                if let Some(Value::Int(shard)) = shards.as_ref().map(|shards| shards.get(row)) {
                    labels[shard as usize]
                } else {
                    ""
                }
            };
            let Some(row) =
                (1..keys.len()).find(|&row| keys.get(row - 1) == keys.get(row) && label(row - 1) != label(row))
            else {
                return Ok(());
            };
            let key = cells.iter().map(|column| quoted(column.get(row))).collect::<Vec<_>>().join(", ");
            refuse!(
                DuplicateKey,
                "the key {key} is in both {} and {}; if shards number their rows apart, set shard_column and add it to key",
                label(row - 1),
                label(row)
            )
        };
        self.sorter.finish()?.for_each(check)
    }
}

/// The rows that have no NULL.
pub fn without_nulls(keys: &RecordBatch) -> Result<RecordBatch> {
    pick_rows(keys, &rows_where(keys.num_rows(), |row| keys.columns().iter().all(|column| column.is_valid(row))))
}
