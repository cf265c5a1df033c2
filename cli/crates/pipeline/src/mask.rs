//! Masks a source's values as they arrive, so that no plain one touches a disk, and the days that
//! reached ODS before their mask.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::Schema as ArrowSchema;
use lalian_core::engine::column::{ColumnType, Mask, Secret};
use lalian_core::engine::table::{Column, Ledger, TableColumn, TableSpec, folded, is_same_column};
use lalian_core::{Day, Result, refuse};
use lalian_io::output::RowSink;
use lalian_source::{Batch, OpenPart, Read, Rows, Schema, SourceTable, TableLog};

use crate::TableJob;
use crate::commit_time::{COMMIT_TIME, in_columns};
use crate::ods::OdsDay;

/// Masks by the folded names of their columns.
#[derive(Default)]
pub struct Masking {
    pub masks: BTreeMap<String, Mask>,
    secret: Option<Secret>,
}

impl Masking {
    /// Gives the masked ones among these columns the type of their masks.
    fn retype(&self, columns: &mut [Column]) {
        for column in columns {
            if self.masks.contains_key(&folded(&column.name)) {
                column.ty = ColumnType::String;
            }
        }
    }

    pub fn apply(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let mut fields = rows.schema_ref().fields().to_vec();
        let mut columns = rows.columns().to_vec();
        for (field, values) in fields.iter_mut().zip(&mut columns) {
            if let Some(mask) = self.masks.get(&folded(field.name())) {
                *values = mask.apply(values, self.secret.as_ref())?;
                Arc::make_mut(field).set_data_type(values.data_type().clone());
            }
        }
        Ok(RecordBatch::try_new(
            Arc::new(ArrowSchema::new(fields)),
            columns,
        )?)
    }
}

/// A source as the warehouse may see it: masked, without the columns that were dropped from the
/// table, and with that of the commit time if it has one.
pub struct MaskedSource<'a> {
    plain: Box<dyn SourceTable + 'a>,
    schema: Schema,
    pub masking: Masking,
}

/// The masks of a table's columns, under every name that they have had.
fn stored_masks(spec: &TableSpec) -> BTreeMap<String, Mask> {
    let mut masks = BTreeMap::new();
    for column in &spec.columns {
        for name in column.every_name() {
            masks.extend(column.mask.clone().map(|mask| (folded(name), mask)));
        }
    }
    masks
}

impl<'a> TableJob<'a> {
    /// Applies the masks of the pipeline's file, and those that the table has.
    pub(crate) fn mask_source(
        &self,
        plain: Box<dyn SourceTable + 'a>,
        spec: Option<&TableSpec>,
    ) -> Result<MaskedSource<'a>> {
        let mut schema = plain.schema().clone();
        if let Some(spec) = spec {
            let is_masked = |column: &TableColumn| column.mask.is_some();
            self.admit_names(spec, is_masked, &schema.columns, "would be read unmasked")?;
        }
        // A misspelt name would let the column out.
        for name in self.table.mask.keys() {
            let mut columns = schema.columns.iter();
            if !columns.any(|column| is_same_column(spec, &column.name, name)) {
                refuse!(
                    Columns,
                    "mask names {name}, which is not among the columns that are read",
                    hints = ["correct the name in the pipeline's file"],
                    name
                );
            }
        }
        let masking = self.mask_columns(&mut schema.columns, spec)?;
        Ok(MaskedSource {
            plain,
            schema,
            masking,
        })
    }

    /// Makes the source's columns those that the warehouse may see, and returns what makes their
    /// values so.
    pub(crate) fn mask_columns(
        &self,
        columns: &mut Vec<Column>,
        spec: Option<&TableSpec>,
    ) -> Result<Masking> {
        columns.retain(|column| spec.is_none_or(|spec| !spec.has_dropped(&column.name)));
        let stored = spec.map(stored_masks).unwrap_or_default();
        let mut masking = Masking::default();
        if !stored.is_empty() || !self.table.mask.is_empty() {
            masking.secret = self.config.mask_secret()?;
        }
        for column in columns.iter() {
            let name = folded(&column.name);
            let mut rules = self.table.mask.iter();
            let in_file = rules.find(|(other, _)| is_same_column(spec, &name, other));
            let Some(rule) = in_file
                .map(|(_, &rule)| rule)
                .or(stored.get(&name).map(|mask| mask.rule))
            else {
                continue;
            };
            // The type that `alter` will find, if the table has the column plain.
            let stored_type = spec.and_then(|spec| Some(spec.columns[spec.position(&name)?].ty));
            let asked =
                Mask::new(rule, masking.secret.as_ref())?.over(stored_type.unwrap_or(column.ty));
            let mask = stored.get(&name).unwrap_or(&asked);
            mask.admit(&asked)
                .map_err(|error| error.at(format_args!("column {name}")))?;
            masking.masks.insert(name, mask.clone());
        }
        masking.retype(columns);
        columns.extend(self.commit_time_column(spec));
        Ok(masking)
    }

    /// Passes every day through those of the table's masks that it has not been through. It needs
    /// the table's lock.
    pub(crate) fn mask_ods(&self) -> Result<()> {
        let Some(Ledger { spec, .. }) = self.zipper.ledger_if_any()? else {
            return Ok(());
        };
        let masks = stored_masks(&spec);
        if masks.is_empty() {
            return Ok(());
        }
        self.ods.tidy()?;
        let days = self.ods.every_day()?;
        self.context
            .stage("masking ODS", "days", Some(days.len() as u64));
        let mask_day = |day: &OdsDay| {
            let Some(mut manifest) = day.manifest.clone() else {
                return Ok(());
            };
            let mut masks = masks.clone();
            masks.retain(|name, _| {
                !manifest
                    .masks
                    .keys()
                    .any(|done| is_same_column(Some(&spec), done, name))
            });
            if masks.is_empty() {
                return Ok(());
            }
            let mut paths = day.own_files()?;
            if !manifest
                .columns
                .iter()
                .any(|column| masks.contains_key(&folded(&column.name)))
            {
                paths.retain(|path| day.manifest_of(path).is_none());
            }
            let masking = Masking {
                masks,
                secret: self.config.mask_secret()?,
            };
            masking.retype(&mut manifest.columns);
            manifest.masks.extend(masking.masks.clone());
            day.rewrite(&paths, |rows| masking.apply(rows), Some(&manifest))
        };
        self.context
            .each_large(&days, |day| {
                mask_day(day).and_then(|()| self.context.advance(1))
            })
            .map(drop)
    }
}

impl SourceTable for MaskedSource<'_> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn wait_until_past(&self, day: Day) -> Result<()> {
        self.plain.wait_until_past(day)
    }

    fn old_rows_changed(&self, day: Day, until: Day) -> Result<bool> {
        self.plain.old_rows_changed(day, until)
    }

    fn log(&self) -> Result<Result<TableLog, String>> {
        self.plain.log()
    }

    fn read(&self, rows: Rows, columns: &[Column], open: OpenPart) -> Result<Read> {
        let as_plain = |column: &Column| {
            self.plain
                .schema()
                .columns
                .iter()
                .find(|plain| plain.name == column.name)
                .unwrap_or(column)
                .clone()
        };
        let masking = &self.masking;
        let in_source = columns.iter().filter(|column| column.name != COMMIT_TIME);
        self.plain
            .read(rows, &Vec::from_iter(in_source.map(as_plain)), &|part| {
                Ok(Box::new(MaskedSink {
                    masking,
                    columns,
                    sink: open(part)?,
                }))
            })
    }
}

struct MaskedSink<'a> {
    masking: &'a Masking,
    columns: &'a [Column],
    sink: Box<dyn RowSink<Batch> + 'a>,
}

impl RowSink<Batch> for MaskedSink<'_> {
    fn write(&mut self, batch: Batch) -> Result<()> {
        self.sink.write(Batch {
            rows: in_columns(&self.masking.apply(&batch.rows)?, self.columns)?,
            ..batch
        })
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.finish()
    }
}
