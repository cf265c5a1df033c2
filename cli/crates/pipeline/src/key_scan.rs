//! What only all of the source's keys can tell: hard deletes, which leave no row to extract, and
//! keys that shards share.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::Int32Type;
use arrow_array::{ArrayRef, Int32Array, RecordBatch};
use lalian_core::engine::column::{Cells, ColumnType, Secret};
use lalian_core::engine::error::quoted;
use lalian_core::engine::key::KeyRange;
use lalian_core::engine::merge::{is_mass_delete, keys_absent};
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::sort::{Order, pick_rows, rows_where};
use lalian_core::engine::table::{Column, TableColumn, TableSpec, is_same_column, schema_of};
use lalian_core::engine::terms::Control;
use lalian_core::{Merge, Result, error, refuse};
use lalian_io::formats::Input;
use lalian_io::output::ShapedFile;
use lalian_io::output::staging::Staging;
use lalian_io::sorter::{Sorted, Sorter};
use lalian_source::{Batch, Rows, SourceTable};

use crate::TableJob;
use crate::ods::{DELETES, KEYS, create_own_file};
use lalian_core::engine::table::is_among;

/// Rows of these columns, sorted by the first `key_columns` of them.
fn order_of(columns: &[Column], key_columns: usize) -> Order {
    Order {
        schema: schema_of(columns),
        key: (0..key_columns).collect(),
        then_by: None,
    }
}

/// A row with NULL in its key is never merged, so it can be neither deleted nor shared.
fn without_nulls(keys: &RecordBatch) -> Result<RecordBatch> {
    let is_whole = |row| keys.columns().iter().all(|column| column.is_valid(row));
    pick_rows(keys, &rows_where(keys.num_rows(), is_whole))
}

/// For deletes that were let through, and that the usual guard would have refused in a table of
/// some size.
pub fn many_deletes_warning(gone: u64, live: u64) -> Option<String> {
    const WORTH_A_WARNING: u64 = 100;
    (live >= WORTH_A_WARNING && is_mass_delete(gone, live, None)).then(|| {
        format!("{gone} of the {live} live keys are gone from MySQL, and their rows are ended")
    })
}

impl TableJob<'_> {
    /// Keeps all the source's keys with the day. Which keys are gone can be told only once the days
    /// before it are merged.
    pub(crate) fn scan_keys(
        &self,
        source: &dyn SourceTable,
        spec: Option<&TableSpec>,
        staging: &Staging,
    ) -> Result<()> {
        let schema = source.schema();
        // The day may be merged under the file's key, the table's, or the one that takes their
        // place.
        let mut names = self.table.options.key.clone();
        names.extend(spec.iter().flat_map(|spec| spec.names(&spec.key)));
        if !schema.covers(&self.table.options.key) {
            names.extend(schema.unique_indexes.first().into_iter().flatten().cloned());
        }
        let mut key = schema.columns.clone();
        key.retain(|column| {
            names
                .iter()
                .any(|name| is_same_column(spec, name, &column.name))
        });
        source.read(Rows::All(self.today), &key, &|part| {
            let file = create_own_file(
                &staging.file(&format!("{KEYS}/{part:05}"))?,
                &schema_of(&key),
            )?;
            Ok(Box::new(ShapedFile {
                file,
                shape: |batch: Batch| Ok(batch.rows),
            }))
        })?;
        Ok(())
    }

    /// Stages the keys that were live the day before and that the scan did not see. Returns how
    /// many they are, and how many were live.
    pub(crate) fn stage_deletes(
        &self,
        merge: &Merge,
        scanned: Input,
        staging: &Staging,
    ) -> Result<(u64, u64)> {
        let offered = scanned
            .headers
            .iter()
            .take(1)
            .flat_map(|header| &header.columns);
        let offered = Vec::from_iter(offered.filter_map(|(name, ty)| {
            Some(Column {
                name: name.clone(),
                ty: (*ty)?,
            })
        }));
        let live = self
            .zipper
            .scan_keys(DayFilter::AsOf(merge.day.previous().end()), &offered)?;
        let key = live.spec.plain_columns();
        let order = order_of(&key, key.len());
        let seen = self.sort_keys(&scanned, &live.spec, merge.secret.as_ref())?;

        let mut file = create_own_file(&staging.file(DELETES)?, &order.schema)?;
        let mut gone_count = 0;
        let mut live_count = 0;
        for range in KeyRange::ALL.cut(
            [live.versions.pieces(), seen.pieces()].concat(),
            self.context.batch_budget,
        ) {
            let live = live.versions.read(&range)?.project(&order.key)?;
            let gone = keys_absent(&order.keys(&live)?, &order.keys(&seen.read(&range)?)?);
            file.write(&pick_rows(&live, &gone)?)?;
            gone_count += gone.len() as u64;
            live_count += live.num_rows() as u64;
            self.context.go_on()?;
        }
        file.finish()?;
        Ok((gone_count, live_count))
    }

    /// The scanned keys, in the table's types.
    fn sort_keys(
        &self,
        scanned: &Input,
        key: &TableSpec,
        secret: Option<&Secret>,
    ) -> Result<Sorted> {
        let order = order_of(&key.plain_columns(), key.columns.len());
        let sorter = Sorter::new(order.clone(), self.context);
        scanned.read(self.context, |batch, _| {
            let as_stored = |column: &TableColumn| {
                let name = &column.name;
                let position = batch
                    .schema_ref()
                    .fields()
                    .iter()
                    .position(|field| is_same_column(Some(key), field.name(), name));
                let position = position.ok_or_else(|| {
                    error!(
                        Columns,
                        "the day's key scan lacks the key column {name}",
                        hints = ["read the day again with {re_extract}"],
                        name,
                        re_extract = Control::ReExtract
                    )
                })?;
                column.take(batch.column(position), secret, &|_, error| error.at(name))
            };
            let columns = key.columns.iter().map(as_stored).collect::<Result<_>>()?;
            sorter.push(without_nulls(&RecordBatch::try_new(
                order.schema.clone(),
                columns,
            )?)?)
        })?;
        sorter.finish()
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

    /// Two shards' records under one key would silently get one history. A day's rows alone cannot
    /// show that.
    pub(crate) fn refuse_shared_keys(&self, source: &dyn SourceTable) -> Result<()> {
        let shards = &source.schema().shards;
        let key_names_shard = self
            .table
            .shard_column
            .as_ref()
            .is_some_and(|name| is_among(&self.table.options.key, name));
        if shards.len() == 1 || key_names_shard {
            return Ok(());
        }
        let key = self.key_columns(&source.schema().columns)?;
        let shard_column = Column {
            name: String::new(),
            ty: ColumnType::Int,
        };
        let order = order_of(&[&key[..], &[shard_column]].concat(), key.len());
        let sorter = Sorter::new(order.clone(), self.context);
        source.read(Rows::All(self.today), &key, &|_| {
            Ok(Box::new(|batch: Batch| {
                let keys = without_nulls(&batch.rows)?;
                let shard: ArrayRef =
                    Arc::new(Int32Array::from_value(batch.shard as i32, keys.num_rows()));
                sorter.push(RecordBatch::try_new(
                    order.schema.clone(),
                    [keys.columns(), &[shard]].concat(),
                )?)
            }))
        })?;

        sorter.finish()?.for_each(|rows| {
            let keys = order.keys(&rows)?;
            let shard_of = rows.column(key.len()).as_primitive::<Int32Type>().values();
            let is_shared = |&row: &usize| {
                keys.get(row - 1) == keys.get(row) && shard_of[row - 1] != shard_of[row]
            };
            let Some(row) = (1..keys.len()).find(is_shared) else {
                return Ok(());
            };
            let values = Vec::from_iter(
                Cells::of_batch(&rows)?[..key.len()]
                    .iter()
                    .map(|column| quoted(column.get(row))),
            );
            refuse!(
                DuplicateKey,
                "the key {values} is in both {one} and {other}",
                hints = ["if shards number their rows apart, set shard_column and add it to key"],
                values = values.join(", "),
                one = shards[shard_of[row - 1] as usize],
                other = shards[shard_of[row] as usize]
            )
        })
    }
}
