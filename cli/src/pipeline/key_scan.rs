//! Finds hard deletes, which leave no row to extract, by reading all the keys that MySQL has.

use lalian_core::engine::{Days, KeyRange, convert, folded, is_mass_delete, keys_absent, pick_rows};
use lalian_core::{Result, refuse};

use super::Flow;
use super::extract::{Task, without_nulls};
use super::ods::{DELETES, create_own_file};
use super::source::SourceTable;
use crate::mysql::decode::Decoding;
use crate::output::staging::Staging;
use crate::sorter::Sorter;

impl Flow<'_> {
    /// Stages the keys that were live the day before and are no longer in MySQL.
    pub(super) fn scan_keys(
        &self,
        source: &mut SourceTable,
        task: Task,
        decoding: Decoding,
        staging: &Staging,
    ) -> Result<()> {
        source.keep_only(&self.table.key);
        let columns = source.table_columns();
        let live = self.zipper.scan_keys(Days::AsOf(task.day.previous()), &columns)?;
        let order = live.layout.version_order();
        let key_order = lalian_core::engine::Order {
            schema: order.schema.project(&order.key)?.into(),
            by_start: false,
            ..order.clone()
        };

        let (queries, shards) = source.queries(
            "1 = 1",
            "0",
            &self.table.key[0],
            self.config.source.connections.div_ceil(source.shards.len()),
        )?;
        let (sorter, finish_rows) = (Sorter::new(key_order.clone(), self.work), source.finish_rows());
        let take = |shard, rows| {
            let rows = finish_rows(shard, &rows)?.0;
            let key = live.layout.columns.iter().flat_map(|key| {
                let position = columns.iter().position(|column| folded(&column.name) == folded(&key.name));
                position.map(|position| convert(rows.column(position), key.ty, &|_, error| error.at(&key.name)))
            });
            sorter.push(without_nulls(&arrow_array::RecordBatch::try_new(
                key_order.schema.clone(),
                key.collect::<Result<_>>()?,
            )?)?)
        };
        self.extraction(queries, decoding).run(self.work, |query, _| {
            let (take, shard) = (&take, shards[query]);
            Ok(Box::new(move |rows| take(shard, rows)))
        })?;

        let (present, mut file) = (sorter.finish()?, create_own_file(&staging.file(DELETES)?, &key_order.schema)?);
        let (mut gone, mut all) = (0, 0);
        for range in KeyRange::cut([live.versions.pieces(), present.pieces()].concat(), self.work.unit) {
            let rows = live.versions.read(&range)?.project(&order.key)?;
            let absent = keys_absent(&key_order.keys(&rows)?, &key_order.keys(&present.read(&range)?)?);
            (gone, all) = (gone + absent.len() as u64, all + rows.num_rows() as u64);
            file.write(&pick_rows(&rows, &absent)?)?;
            self.work.go_on()?;
        }
        self.guard_deletes(gone, all, task.allow_mass_delete)?;
        file.finish()
    }

    pub(super) fn guard_deletes(&self, gone: u64, live: u64, is_allowed: bool) -> Result<()> {
        if !is_allowed && is_mass_delete(gone, live, self.table.max_delete) {
            refuse!(
                MassDelete,
                "{gone} of the {live} live keys are gone from MySQL, which is more than max_delete allows; if they were really deleted, pass --allow-mass-delete"
            );
        }
        Ok(())
    }
}
