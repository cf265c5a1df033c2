//! What only all of MySQL's keys can tell: hard deletes, which leave no row to extract, and keys
//! that shards share.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int32Array, RecordBatch};
use lalian_core::engine::column::{Cells, ColumnType, Value, convert};
use lalian_core::engine::error::quoted;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{is_mass_delete, keys_absent};
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::sort::{Order, pick_rows, rows_where};
use lalian_core::engine::table::{Column, folded, schema_of};
use lalian_core::engine::terms::Control;
use lalian_core::{Result, refuse};
use lalian_io::output::staging::Staging;
use lalian_io::sorter::{Sorted, Sorter};
use lalian_source::mysql::column::Decoding;

use crate::TableJob;
use crate::extract::DayTask;
use crate::ods::{DELETES, create_own_file};
use crate::source::SourceTable;

/// Keys in these columns, each followed by the position of its shard.
fn key_order(key: &[Column]) -> Order {
    let shard = Column {
        name: String::new(),
        ty: ColumnType::Int,
    };
    Order {
        schema: schema_of(&[key, &[shard]].concat()),
        key: (0..key.len()).collect(),
        then_by: None,
    }
}

impl TableJob<'_> {
    /// The source's key columns, in the key's order.
    fn key_columns(&self, source: &SourceTable) -> Vec<Column> {
        let columns = source.table_columns();
        self.table
            .options
            .key
            .iter()
            .filter_map(|name| {
                columns
                    .iter()
                    .find(|column| folded(&column.name) == folded(name))
            })
            .cloned()
            .collect()
    }

    /// Every key with no NULL in it, as the types of `key`. The source is left with its key columns
    /// alone.
    fn read_keys(
        &self,
        source: &mut SourceTable,
        decoding: Decoding,
        key: &[Column],
    ) -> Result<Sorted> {
        source.keep_only(&self.table.options.key);
        let (queries, shards) = source.queries(
            "1 = 1",
            "0",
            &self.table.options.key[0],
            self.config.source.connections.div_ceil(source.shards.len()),
        )?;
        let order = key_order(key);
        let finish_rows = source.finish_rows();
        let columns = source.table_columns();
        let sorter = Sorter::new(order.clone(), self.context);
        let take = |shard: usize, rows: RecordBatch| {
            let rows = finish_rows(shard, &rows)?.0;
            let values = key.iter().filter_map(|wanted| {
                let position = columns
                    .iter()
                    .position(|column| folded(&column.name) == folded(&wanted.name))?;
                Some(convert(rows.column(position), wanted.ty, &|_, error| {
                    error.at(&wanted.name)
                }))
            });
            let shard: ArrayRef = Arc::new(Int32Array::from_value(shard as i32, rows.num_rows()));
            let keys = RecordBatch::try_new(
                order.schema.clone(),
                values.chain([Ok(shard)]).collect::<Result<_>>()?,
            )?;
            sorter.push(pick_rows(
                &keys,
                &rows_where(keys.num_rows(), |row| {
                    keys.columns().iter().all(|column| column.is_valid(row))
                }),
            )?)
        };
        self.extraction(queries, decoding)
            .run(self.context, |query, _| {
                let take = &take;
                let shard = shards[query];
                Ok(Box::new(move |rows| take(shard, rows)))
            })?;
        sorter.finish()
    }

    /// Two shards' records under one key would silently get one history. A day's rows alone cannot
    /// show that.
    pub(crate) fn refuse_shared_keys(
        &self,
        source: &mut SourceTable,
        decoding: Decoding,
    ) -> Result<()> {
        let key = self.key_columns(source);
        let names_shard = self
            .table
            .shard_column
            .as_ref()
            .is_some_and(|name| key.iter().any(|column| column.name == *name));
        if source.shards.len() == 1 || names_shard {
            return Ok(());
        }
        let keys = self.read_keys(source, decoding, &key)?;
        let order = key_order(&key);
        let shards = &source.shards;
        keys.for_each(|rows| {
            let keys = order.keys(&rows)?;
            let cells = Cells::of_batch(&rows)?;
            let label = |row| {
                if let Value::Int(shard) = cells[key.len()].get(row) {
                    shards[shard as usize].label.as_str()
                } else {
                    ""
                }
            };
            let Some(row) = (1..keys.len())
                .find(|&row| keys.get(row - 1) == keys.get(row) && label(row - 1) != label(row))
            else {
                return Ok(());
            };
            let values = cells[..key.len()]
                .iter()
                .map(|column| quoted(column.get(row)))
                .collect::<Vec<_>>()
                .join(", ");
            refuse!(
                DuplicateKey,
                "the key {values} is in both {label} and {other_label}",
                hints = ["if shards number their rows apart, set shard_column and add it to key"],
                values,
                label = label(row - 1),
                other_label = label(row)
            )
        })
    }

    /// Stages the keys that were live the day before and are no longer in MySQL.
    pub(crate) fn scan_keys(
        &self,
        source: &mut SourceTable,
        task: DayTask,
        decoding: Decoding,
        staging: &Staging,
    ) -> Result<()> {
        let live = self.zipper.scan_keys(
            DayFilter::AsOf(task.day.previous()),
            &self.key_columns(source),
        )?;
        let key = &live.spec.plain_columns();
        let order = key_order(key);
        let present = self.read_keys(source, decoding, key)?;
        let mut file = create_own_file(&staging.file(DELETES)?, &schema_of(key))?;
        let mut gone = 0;
        let mut all = 0;
        for range in KeyRange::ALL.cut(
            [live.versions.pieces(), present.pieces()].concat(),
            self.context.batch_budget,
        ) {
            let rows = live.versions.read(&range)?.project(&order.key)?;
            let absent = keys_absent(&order.keys(&rows)?, &order.keys(&present.read(&range)?)?);
            gone += absent.len() as u64;
            all += rows.num_rows() as u64;
            file.write(&pick_rows(&rows, &absent)?)?;
            self.context.go_on()?;
        }
        self.guard_deletes(gone, all, task.allow_mass_delete)?;
        file.finish()
    }

    pub(crate) fn guard_deletes(&self, gone: u64, live: u64, is_allowed: bool) -> Result<()> {
        if !is_allowed && is_mass_delete(gone, live, self.table.max_delete) {
            let limit = if self.table.max_delete.is_some() {
                "max_delete allows"
            } else {
                "is likely"
            };
            refuse!(
                MassDelete,
                "{gone} of the {live} live keys are gone from MySQL, which is more than {limit}",
                hints = ["if they were really deleted, pass {allow_mass_delete}"],
                gone,
                live,
                limit,
                allow_mass_delete = Control::AllowMassDelete
            );
        }
        Ok(())
    }
}
