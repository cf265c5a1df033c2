//! Converts a task's rows for the writer, and keeps account of those that are dirty.

use std::collections::BTreeMap;
use std::sync::Mutex;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use lalian_core::engine::column::{Cells, ColumnBuilder, ColumnType, Value};
use lalian_core::engine::error::quoted;
use lalian_core::engine::table::{Column, schema_of};
use lalian_core::{Result, refuse};
use lalian_io::context::{Context, lock};
use lalian_source::mysql::column::SourceColumn;

use super::settings::JobSetting;
use super::values::{Cell, Conversions};

/// Dirty rows that are shown one by one. The rest are counted.
const SHOWN: u64 = 100;

/// `job.setting.errorLimit`, and what the whole job has met so far.
#[derive(Default)]
pub struct Damage {
    most_rows: Option<u64>,
    greatest_share: Option<f64>,
    dirty: Mutex<u64>,
    /// By column, how many values lost digits to the job's type.
    lossy: Mutex<BTreeMap<String, u64>>,
}

impl Damage {
    pub fn parse(limit: &JobSetting) -> Result<Self> {
        let most_rows = limit.at("record").number()?;
        let share = limit.at("percentage").number::<f64>()?;
        if share.is_some_and(|share| !(0.0..=1.0).contains(&share)) {
            refuse!(
                Options,
                "{path}.percentage must lie between 0 and 1",
                path = limit.path
            );
        }
        let greatest_share = if most_rows.is_some() { None } else { share };
        Ok(Self {
            most_rows,
            greatest_share,
            ..Self::default()
        })
    }

    pub fn dirty(&self) -> u64 {
        *lock(&self.dirty)
    }

    fn count_dirty(&self, context: &Context, what: impl FnOnce() -> String) -> Result<()> {
        let mut dirty = lock(&self.dirty);
        *dirty += 1;
        if *dirty <= SHOWN {
            context.notice(&format!("dirty row: {}", what()));
        }
        match self.most_rows {
            Some(limit) if *dirty > limit => {
                refuse!(
                    Value,
                    "there are more dirty rows than errorLimit.record allows ({limit})",
                    hints = ["nothing was written"],
                    limit
                )
            }
            _ => Ok(()),
        }
    }

    /// The warnings of a job that read this many rows, unless too many were dirty.
    pub fn conclude(&self, read: u64) -> Result<Vec<String>> {
        let dirty = self.dirty();
        if let Some(share) = self
            .greatest_share
            .filter(|share| dirty as f64 > share * read as f64)
        {
            refuse!(
                Value,
                "{dirty} of {read} rows are dirty, which is more than errorLimit.percentage \
                 allows ({share})",
                hints = ["nothing was written"],
                dirty,
                read,
                share
            );
        }
        let dropped = (dirty > 0).then(|| {
            format!(
                "{dirty} dirty row(s) of {read} were left out; set errorLimit.record to 0 to fail \
                 instead"
            )
        });
        let lossy = lock(&self.lossy).clone().into_iter().map(|(column, values)| {
            format!(
                "{values} value(s) of column {column} lost digits to the job's type; write it as \
                 STRING to keep them"
            )
        });
        Ok(dropped.into_iter().chain(lossy).collect())
    }
}

/// One task's way from the reader's columns to the writer's, which pair by position.
pub struct Shaper<'a> {
    conversions: &'a Conversions,
    damage: &'a Damage,
    context: &'a Context,
    source: Vec<SourceColumn>,
    wanted: Vec<Column>,
    /// The file's columns, which in text are all strings.
    stored: Vec<Column>,
}

impl<'a> Shaper<'a> {
    pub fn new(
        conversions: &'a Conversions,
        damage: &'a Damage,
        context: &'a Context,
        source: &[SourceColumn],
        wanted: Option<&[Column]>,
    ) -> Self {
        let as_string = |name: &String| Column {
            name: name.clone(),
            ty: ColumnType::String,
        };
        let mut wanted = wanted.map_or_else(
            || {
                source
                    .iter()
                    .map(|column| as_string(&column.name))
                    .collect()
            },
            <[Column]>::to_vec,
        );
        if source.len() < wanted.len() {
            context.notice(&format!(
                "warning: the reader gives {} columns for the writer's {}, so the last will be \
                 NULL",
                source.len(),
                wanted.len()
            ));
            wanted.truncate(if conversions.is_text {
                source.len()
            } else {
                usize::MAX
            });
        }
        let stored = if conversions.is_text {
            wanted
                .iter()
                .map(|column| as_string(&column.name))
                .collect()
        } else {
            wanted.clone()
        };
        Self {
            conversions,
            damage,
            context,
            source: source.to_vec(),
            wanted,
            stored,
        }
    }

    pub fn schema(&self) -> SchemaRef {
        schema_of(&self.stored)
    }

    pub fn shape(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        if let Some(surplus) = (self.wanted.len()..rows.num_columns())
            .find(|&column| rows.column(column).null_count() < rows.num_rows())
        {
            refuse!(
                Columns,
                "the reader gives {num_columns} columns and the writer lists {count}",
                hints = ["add {name} to the writer"],
                num_columns = rows.num_columns(),
                count = self.wanted.len(),
                name = self.source[surplus].name
            );
        }
        let mut builders: Vec<_> = self
            .stored
            .iter()
            .map(|column| ColumnBuilder::new(column.ty, rows.num_rows()))
            .collect();
        let columns = Cells::of_batch(rows)?;
        let mut cells = Vec::new();
        let mut lossy = vec![0; builders.len()];
        'rows: for row in 0..rows.num_rows() {
            cells.clear();
            for ((values, source), Column { name, ty }) in
                columns.iter().zip(&self.source).zip(&self.wanted)
            {
                match self.conversions.convert(values.get(row), source.kind, *ty) {
                    Ok(cell) => cells.push(cell),
                    Err(why) => {
                        let first = &self.source[0].name;
                        let value = values.get(row);
                        self.damage.count_dirty(self.context, || {
                            format!(
                                "{first}={}, column {name}: {} cannot be {ty}, since {why}",
                                quoted(columns[0].get(row)),
                                quoted(value)
                            )
                        })?;
                        continue 'rows;
                    }
                }
            }
            cells.resize_with(builders.len(), || (Cell::Value(Value::Null), false));
            for ((builder, (cell, is_lossy)), lossy) in
                builders.iter_mut().zip(&cells).zip(&mut lossy)
            {
                builder.push(cell.value())?;
                *lossy += u64::from(*is_lossy);
            }
        }
        for (column, values) in self
            .wanted
            .iter()
            .zip(lossy)
            .filter(|(_, values)| *values > 0)
        {
            *lock(&self.damage.lossy)
                .entry(column.name.clone())
                .or_default() += values;
        }
        Ok(RecordBatch::try_new(
            self.schema(),
            builders.iter_mut().map(ColumnBuilder::finish).collect(),
        )?)
    }
}
