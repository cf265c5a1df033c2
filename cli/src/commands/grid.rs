//! Tables for people, whose columns line up whatever the width of their characters.

use std::io::{IsTerminal, stdout};
use std::sync::LazyLock;

use arrow_array::RecordBatch;
use lalian_core::Result;
use lalian_core::engine::column::{Cells, Value};
use unicode_width::UnicodeWidthStr;

use super::console::escape;

/// A longer value overflows its own line, instead of padding every other.
const WIDEST: usize = 100;
const WIDEST_ON_TERMINAL: usize = 60;

/// Lays out rows batch by batch. Columns only widen, so that a long table can be printed as it
/// comes.
pub struct Grid {
    header: Option<Vec<String>>,
    widths: Vec<usize>,
    is_number: Vec<bool>,
}

impl Grid {
    /// Each column's name, and whether it holds numbers, which stand to the right.
    pub fn new<'a>(columns: impl IntoIterator<Item = (&'a str, bool)>) -> Self {
        let (header, is_number): (Vec<String>, Vec<bool>) = columns
            .into_iter()
            .map(|(name, is_number)| (cell(name), is_number))
            .unzip();
        Self {
            widths: header.iter().map(|name| name.width()).collect(),
            header: Some(header),
            is_number,
        }
    }

    pub fn of(schema: &arrow_schema::Schema) -> Self {
        Self::new(
            schema
                .fields()
                .iter()
                .map(|field| (field.name().as_str(), field.data_type().is_numeric())),
        )
    }

    /// The lines of these rows, under the header if they are the first.
    pub fn lines(&mut self, rows: Vec<Vec<String>>) -> String {
        let rows: Vec<Vec<String>> = rows
            .into_iter()
            .map(|row| row.iter().map(|text| cell(text)).collect())
            .collect();
        for row in &rows {
            self.widths
                .iter_mut()
                .zip(row)
                .for_each(|(width, text)| *width = text.width().min(WIDEST).max(*width));
        }
        let rule = self.widths.iter().map(|&width| "-".repeat(width)).collect();
        let header = self.header.take().map(|header| [header, rule]);
        header
            .into_iter()
            .flatten()
            .chain(rows)
            .map(|row| self.line(&row))
            .collect()
    }

    pub fn batch(&mut self, batch: &RecordBatch) -> Result<String> {
        let columns = Cells::of_batch(batch)?;
        Ok(self.lines(
            (0..batch.num_rows())
                .map(|row| columns.iter().map(|cells| shown(cells.get(row))).collect())
                .collect(),
        ))
    }

    fn line(&self, row: &[String]) -> String {
        let cells =
            row.iter()
                .zip(&self.widths)
                .zip(&self.is_number)
                .map(|((text, width), &is_number)| {
                    let padding = " ".repeat(width.saturating_sub(text.width()));
                    if is_number {
                        padding + text
                    } else {
                        format!("{text}{padding}")
                    }
                });
        cells.collect::<Vec<_>>().join("  ").trim_end().to_owned() + "\n"
    }
}

/// A value for people. Text that could be taken for NULL, or for nothing, stands in quotes. A
/// terminal gets only the start of a long one.
pub fn shown(value: Value<'_>) -> String {
    static IS_TERMINAL: LazyLock<bool> = LazyLock::new(|| stdout().is_terminal());
    match value {
        Value::Null => "NULL".to_owned(),
        Value::Text(text @ ("" | "NULL")) => format!("\"{text}\""),
        other if *IS_TERMINAL => {
            console::truncate_str(&cell(&other.to_string()), WIDEST_ON_TERMINAL, "…").into_owned()
        }
        other => other.to_string(),
    }
}

fn cell(text: &str) -> String {
    escape(text, |_| false)
}
