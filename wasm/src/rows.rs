//! Rows that stay in wasm memory until a part of them is asked for, and CSV in and out.

use std::ops::Range;

use arrow_array::RecordBatch;
use lalian_core::engine::column::{Cells, Value};
use lalian_core::engine::sort::concat;
use lalian_core::engine::table::{Span, TableSpec};
use lalian_core::engine::text::{CsvWriter, TextFormat, string_schema};
use lalian_core::{Result, refuse};
use serde::Deserialize;
use serde_json::json;
use wasm_bindgen::prelude::*;

use crate::values::{Thrown, from_js, to_js};

/// A load takes several times its text in memory, which a phone's browser must be able to give.
const MAX_TEXT_BYTES: usize = 32 << 20;

/// The most bytes of text that one load may have.
#[wasm_bindgen(js_name = maxTextBytes)]
pub fn max_text_bytes() -> usize {
    MAX_TEXT_BYTES
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TextOptions {
    name: Option<String>,
    delimiter: Option<char>,
    null: Option<String>,
    columns: Option<Vec<String>>,
    key: Vec<String>,
}

impl TextOptions {
    /// `key` is the table's, if there is one.
    pub fn read(self, text: &str, key: Vec<String>) -> Result<lalian_core::Rows> {
        let name = self.name.as_deref().unwrap_or("the text");
        if text.len() > MAX_TEXT_BYTES {
            refuse!(
                Limit,
                "{name} is larger than the {limit} MiB that lalian takes in a browser",
                hints = ["`lalian merge` has no such limit"],
                name,
                limit = MAX_TEXT_BYTES >> 20
            );
        }
        let key = if key.is_empty() { self.key } else { key };
        let format = TextFormat {
            delimiter: self.delimiter,
            null: self.null,
            columns: self.columns,
            key,
            ..TextFormat::default()
        };
        lalian_core::Rows::from_text(name, text, &format)
    }
}

/// Some rows. Call `free()` when done with them.
#[wasm_bindgen]
pub struct Rows {
    shown: RecordBatch,
    /// For a table's rows, their days as the core has them.
    versions: Option<(TableSpec, RecordBatch)>,
}

impl Rows {
    pub fn of_table(spec: &TableSpec, versions: RecordBatch) -> Result<Self> {
        Ok(Self {
            shown: spec.show(&versions)?,
            versions: Some((spec.clone(), versions)),
        })
    }

    fn range(&self, start: Option<usize>, end: Option<usize>) -> Range<usize> {
        let end = end.unwrap_or(usize::MAX).min(self.length());
        start.unwrap_or(0).min(end)..end
    }
}

pub fn cells(columns: &[Cells], row: usize) -> Vec<Option<String>> {
    columns
        .iter()
        .map(|column| column.get(row).to_text())
        .collect()
}

#[wasm_bindgen]
impl Rows {
    #[wasm_bindgen(getter)]
    pub fn length(&self) -> usize {
        self.shown.num_rows()
    }

    #[wasm_bindgen(getter)]
    pub fn columns(&self) -> Vec<String> {
        self.shown
            .schema_ref()
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .collect()
    }

    /// The cells of the rows from `start` on and before `end`.
    #[wasm_bindgen(unchecked_return_type = "Cell[][]")]
    pub fn slice(&self, start: Option<usize>, end: Option<usize>) -> Result<JsValue, Thrown> {
        let columns = Cells::of_batch(&self.shown)?;
        to_js(&Vec::from_iter(
            self.range(start, end).map(|row| cells(&columns, row)),
        ))
    }

    /// The keys and days of a table's rows from `start` on and before `end`.
    #[wasm_bindgen(unchecked_return_type = "Version[]")]
    pub fn versions(&self, start: Option<usize>, end: Option<usize>) -> Result<JsValue, Thrown> {
        let (spec, versions) = self
            .versions
            .as_ref()
            .ok_or_else(|| lalian_core::error!(Options, "only a table's rows are versions"))?;
        let range = self.range(start, end);
        let spans = Span::of(&versions.slice(range.start, range.len()));
        let name = |bound| spec.convention.resolution.name(bound);
        let version = |(row, span): (usize, Span)| {
            Ok(json!({
                "key": spec.key_text(versions, row)?,
                "start": name(span.start),
                "close": span.close.map(name),
            }))
        };
        to_js(&range.zip(spans).map(version).collect::<Result<Vec<_>>>()?)
    }

    /// CSV with a header. For a spreadsheet, text that would run as a formula gets an apostrophe in
    /// front.
    #[wasm_bindgen(js_name = toCsv)]
    pub fn to_csv(
        &self,
        #[wasm_bindgen(js_name = forSpreadsheet)] for_spreadsheet: Option<bool>,
    ) -> Result<String, Thrown> {
        let writer = CsvWriter {
            for_spreadsheet: for_spreadsheet == Some(true),
        };
        let mut csv = String::new();
        writer.header(self.shown.schema_ref(), &mut csv);
        writer.rows(&self.shown, &mut csv)?;
        Ok(csv)
    }
}

/// Reads CSV as a merge does: the separator and the header are found, and every value stays text.
#[wasm_bindgen(js_name = parseCsv)]
pub fn parse_csv(
    text: &str,
    #[wasm_bindgen(unchecked_optional_param_type = "TextOptions")] options: JsValue,
) -> Result<Rows, Thrown> {
    let rows = from_js::<TextOptions>(&options)?.read(text, Vec::new())?;
    let schema = string_schema(
        rows.headers
            .iter()
            .flat_map(|header| &header.columns)
            .map(|(name, _)| name),
    );
    Ok(Rows {
        shown: concat(
            &schema,
            &Vec::from_iter(rows.batches.into_iter().map(|(batch, _)| batch)),
        )?,
        versions: None,
    })
}

/// Writes CSV that `parseCsv` reads back unchanged.
#[wasm_bindgen(js_name = formatCsv)]
pub fn format_csv(
    columns: Vec<String>,
    #[wasm_bindgen(unchecked_param_type = "Cell[][]")] rows: JsValue,
) -> Result<String, Thrown> {
    let writer = CsvWriter::default();
    let mut csv = String::new();
    writer.line(columns.iter().map(|name| Value::Text(name)), &mut csv);
    for row in from_js::<Vec<Vec<Option<String>>>>(&rows)? {
        writer.line(
            row.iter()
                .map(|cell| cell.as_deref().map_or(Value::Null, Value::Text)),
            &mut csv,
        );
    }
    Ok(csv)
}
