//! Follows a column whose type the source has changed. History is converted where that is exact,
//! and otherwise the input is. If neither is, text holds both.

use arrow_array::ArrayRef;
use lalian_core::engine::alter::Alteration;
use lalian_core::engine::column::{Cells, ColumnType, Value, convert, retype};
use lalian_core::engine::table::{Column, TableColumn, TableSpec, Timestamps};
use lalian_core::{Code, Error, Result, refuse};

use crate::TableJob;
use crate::ods::OdsDay;
use lalian_core::engine::table::is_among;

impl TableJob<'_> {
    /// The day's columns that come in another type than the table has, each with the table's.
    pub(crate) fn retyped_columns<'c>(
        &self,
        spec: &'c TableSpec,
        columns: &'c [Column],
    ) -> Vec<(&'c Column, &'c TableColumn)> {
        let declared = Vec::from_iter(self.table.options.types.keys().cloned());
        let pairs = columns
            .iter()
            .filter_map(|column| Some((column, &spec.columns[spec.position(&column.name)?])));
        let is_retyped = |(column, stored): &(&Column, &TableColumn)| {
            stored.mask.is_none()
                && stored.ty.widened(column.ty).is_none()
                && !stored.every_name().any(|name| is_among(&declared, name))
        };
        pairs.filter(is_retyped).collect()
    }

    /// Makes the table take the day's `column`, and returns a line for the report if that changed
    /// it.
    pub(crate) fn follow(
        &self,
        day: &OdsDay,
        spec: &TableSpec,
        column: &Column,
        stored: &TableColumn,
        dry_run: bool,
    ) -> Result<Option<String>> {
        let Column { name, ty } = column;
        let has_times_as_text = *ty == ColumnType::String && spec.timestamps == Timestamps::String;
        let input_converts = || {
            is_exact(self.each_batch(day, column, |values| {
                retype(values, stored.ty, &unlocated).map(drop)
            }))
        };
        let is_known =
            stored.converts(*ty) || (has_times_as_text && stored.ty == ColumnType::Timestamp);
        if is_known && input_converts()? {
            return Ok(None);
        }
        let alter = |to: ColumnType| {
            let alteration = Alteration {
                retype: [(name.clone(), to.to_string())].into(),
                accept: vec![column.clone()],
                ..Alteration::default()
            };
            self.zipper.alter(&alteration, dry_run).map(drop)
        };
        let line = |outcome: &str| {
            Ok(Some(format!(
                "{name} was {} and now comes as {ty}: {outcome}",
                stored.ty
            )))
        };

        // As text, a day and its midnight would differ.
        if has_times_as_text
            && stored.ty == ColumnType::Date
            && is_exact(self.each_batch(day, column, refuse_all_but_times))?
        {
            alter(ColumnType::Timestamp)?;
            return line("its history is converted to timestamp");
        }
        if is_exact(alter(*ty))? {
            return line("its history is converted");
        }
        if input_converts()? {
            alter(stored.ty)?;
            return line("its history cannot be converted exactly, so new values are");
        }
        alter(ColumnType::String)?;
        line("neither can be converted exactly, so both are kept as text")
    }

    fn each_batch(
        &self,
        day: &OdsDay,
        column: &Column,
        task: impl Fn(&ArrayRef) -> Result<()> + Sync,
    ) -> Result<()> {
        day.open_rows(&[])?.read(self.context, |rows, _| {
            match rows.column_by_name(&column.name) {
                Some(values) => task(&convert(values, column.ty, &unlocated)?),
                None => Ok(()),
            }
        })
    }
}

fn unlocated(_: Option<usize>, error: Error) -> Error {
    error
}

/// Makes a conversion that would lose a value, or make two keys one, no error.
fn is_exact(outcome: Result<()>) -> Result<bool> {
    match outcome {
        Err(error) if matches!(error.code(), Code::Value | Code::DuplicateKey) => Ok(false),
        outcome => outcome.map(|()| true),
    }
}

fn refuse_all_but_times(values: &ArrayRef) -> Result<()> {
    let cells = Cells::of(values)?;
    if (0..values.len())
        .any(|row| matches!(cells.get(row), Value::Text(text) if !text.contains(':')))
    {
        refuse!(Value, "a value has no time of day");
    }
    retype(values, ColumnType::Timestamp, &unlocated).map(drop)
}
