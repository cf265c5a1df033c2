//! lalian's table in memory, and beside it the table that the classic SQL would leave.

use arrow_array::RecordBatch;
use lalian_core::engine::column::{Cells, ColumnType};
use lalian_core::engine::js::MergeOptions;
use lalian_core::engine::migration::Classic;
use lalian_core::engine::read::{DayFilter, Selection, audit};
use lalian_core::engine::table::TableSpec;
use lalian_core::engine::terms::Terms;
use lalian_core::{Change, MemoryTable, Options, Result};
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::rows::{Rows, TextOptions, cells};
use crate::values::{Thrown, from_js, to_js};

/// A zipper table in memory. A refused call leaves it as it was.
#[wasm_bindgen]
pub struct Table(MemoryTable);

impl Table {
    fn spec(&self) -> Result<&TableSpec> {
        Ok(&self.0.ledger()?.spec)
    }

    fn rows(&self, selection: &Selection) -> Result<Rows, Thrown> {
        Ok(Rows::of_table(self.spec()?, self.0.versions(selection)?)?)
    }
}

fn problems(spec: &TableSpec, versions: &RecordBatch) -> Result<JsValue, Thrown> {
    let found = audit(spec, versions)?.into_iter();
    to_js(&Vec::from_iter(found.map(|(problem, rows)| {
        json!({
            "kind": problem.kind,
            "key": problem.key,
            "message": problem.message,
            "rows": rows,
        })
    })))
}

#[wasm_bindgen]
impl Table {
    #[wasm_bindgen(constructor)]
    pub fn new(
        #[wasm_bindgen(unchecked_optional_param_type = "TableOptions")] options: JsValue,
    ) -> Result<Self, Thrown> {
        let mut table = MemoryTable::new(from_js(&options)?);
        table.terms = Terms::Browser;
        Ok(Self(table))
    }

    /// Merges one day's rows, in whatever order the days come.
    #[wasm_bindgen(unchecked_return_type = "Summary")]
    pub fn merge(
        &mut self,
        csv: &str,
        #[wasm_bindgen(unchecked_param_type = "MergeOptions | MergeByColumnOptions")]
        options: JsValue,
    ) -> Result<JsValue, Thrown> {
        let options: MergeOptions<TextOptions> = from_js(&options)?;
        let merge = options.merge(Terms::Browser)?;
        let table = options.table.unwrap_or_default();
        let rows = options.text.read(csv, self.0.key_with(&table))?;
        to_js(&self.0.merge_with(&rows, &merge, &table)?)
    }

    /// Drops the loads after a day.
    #[wasm_bindgen(unchecked_return_type = "Rollback")]
    pub fn rollback(&mut self, to: &str) -> Result<JsValue, Thrown> {
        to_js(&self.0.rollback(to.parse()?)?)
    }

    /// The open rows.
    pub fn current(&self) -> Result<Rows, Thrown> {
        self.rows(&Selection::of(DayFilter::Open))
    }

    /// The rows that held at the end of a day; or at a time, in a table with `changedAt`.
    #[wasm_bindgen(js_name = asOf)]
    pub fn as_of(&self, day: &str) -> Result<Rows, Thrown> {
        self.rows(&Selection::of(DayFilter::AsOf(day.parse()?)))
    }

    /// Every version, ordered by key and start.
    pub fn all(&self) -> Result<Rows, Thrown> {
        self.rows(&Selection::of(DayFilter::All))
    }

    /// Every version of one key.
    pub fn history(&self, key: Vec<String>) -> Result<Rows, Thrown> {
        self.rows(&Selection {
            days: DayFilter::All,
            key: Some(self.spec()?.parse_key(&key)?),
        })
    }

    /// The keys that differ between the slices of two days, at most `limit` of them.
    #[wasm_bindgen(unchecked_return_type = "Change[]")]
    pub fn diff(&self, from: &str, to: &str, limit: Option<usize>) -> Result<JsValue, Thrown> {
        let spec = self.spec()?;
        let diff = self.0.diff_between(from.parse()?, to.parse()?)?;
        let columns = Cells::of_batch(&diff.rows)?;
        let change = |change: &Change| {
            let [before, after] =
                [change.before, change.after].map(|row| row.map(|row| cells(&columns, row)));
            let key = spec.key_text(
                &diff.rows,
                change.after.or(change.before).unwrap_or_default(),
            )?;
            Ok(json!({
                "change": change.kind,
                "key": key,
                "columns": spec.names(&change.columns),
                "before": before,
                "after": after,
            }))
        };
        to_js(
            &diff
                .changes
                .iter()
                .take(limit.unwrap_or(usize::MAX))
                .map(change)
                .collect::<Result<Vec<_>>>()?,
        )
    }

    /// Overlaps, doubled open rows and reversed intervals.
    #[wasm_bindgen(unchecked_return_type = "Problem[]")]
    pub fn check(&self) -> Result<JsValue, Thrown> {
        problems(
            self.spec()?,
            &self.0.versions(&Selection::of(DayFilter::All))?,
        )
    }

    #[wasm_bindgen(unchecked_return_type = "Log")]
    pub fn log(&self) -> Result<JsValue, Thrown> {
        to_js(&self.0.log())
    }

    /// The SQL condition for the slice of a day, in the table's convention.
    #[wasm_bindgen(js_name = sliceCondition)]
    pub fn slice_condition(&self, day: &str) -> Result<String, Thrown> {
        let as_of = day.parse()?;
        self.0.ledger()?.admit_reading(DayFilter::AsOf(as_of))?;
        let spec = self.spec()?;
        let convention = &spec.convention;
        let is_plain = |name: &str| {
            name.chars()
                .all(|character| character.is_ascii_alphanumeric() || character == '_')
        };
        let [start, end] =
            [&convention.start_column, &convention.end_column].map(|name| match is_plain(name) {
                true => name.clone(),
                false => format!("`{}`", name.replace('`', "``")),
            });
        let literal = |text: &str, ty| {
            let prefix = if ty == ColumnType::Date { "date " } else { "" };
            let text = text.replace('\\', "\\\\").replace('\'', "\\'");
            format!("{prefix}'{text}'")
        };
        Ok(spec.sql_holds_at([&start, &end], &spec.sql_bound(as_of, &literal), &literal))
    }

    /// A table of its own with the same loads. The rows are shared, so this is cheap.
    #[wasm_bindgen(js_name = clone)]
    pub fn copy(&self) -> Self {
        Self(self.0.clone())
    }
}

/// What Hive's classic `left join … union all` leaves, faults included.
#[wasm_bindgen]
pub struct ClassicTable {
    table: Classic,
    key: Vec<String>,
}

#[wasm_bindgen]
impl ClassicTable {
    #[wasm_bindgen(constructor)]
    pub fn new(
        #[wasm_bindgen(unchecked_param_type = "TableOptions")] options: JsValue,
    ) -> Result<Self, Thrown> {
        let options: Options = from_js(&options)?;
        Ok(Self {
            key: options.key.clone(),
            table: Classic::new(options),
        })
    }

    /// Runs the statement for one day.
    pub fn merge(&mut self, csv: &str, date: &str) -> Result<(), Thrown> {
        Ok(self.table.merge(
            &TextOptions::default().read(csv, self.key.clone())?,
            date.parse()?,
        )?)
    }

    /// Every row, ordered by key and start.
    pub fn all(&self) -> Result<Rows, Thrown> {
        Ok(self
            .table
            .versions(DayFilter::All)
            .and_then(|(spec, versions)| Rows::of_table(spec, versions))?)
    }

    /// The rows that the slice's SQL finds for a day.
    #[wasm_bindgen(js_name = asOf)]
    pub fn as_of(&self, day: &str) -> Result<Rows, Thrown> {
        Ok(self
            .table
            .versions(DayFilter::AsOf(day.parse()?))
            .and_then(|(spec, versions)| Rows::of_table(spec, versions))?)
    }

    /// Overlaps, doubled open rows and reversed intervals.
    #[wasm_bindgen(unchecked_return_type = "Problem[]")]
    pub fn check(&self) -> Result<JsValue, Thrown> {
        let (spec, versions) = self.table.versions(DayFilter::All)?;
        problems(spec, &versions)
    }
}
