//! Writes columns as CSV that the reader takes back unchanged.

use arrow_array::RecordBatch;
use arrow_schema::Schema;

use crate::Result;
use crate::column::cells::Cells;
use crate::column::number::Numeral;
use crate::column::value::Value;
use crate::table::versions::byte_size;

#[derive(Debug, Clone, Copy, Default)]
pub struct CsvWriter {
    /// Puts an apostrophe before text that a spreadsheet would run as a formula.
    pub for_spreadsheet: bool,
}

impl CsvWriter {
    pub fn header(self, schema: &Schema, out: &mut String) {
        self.line(
            schema
                .fields()
                .iter()
                .map(|field| Value::Text(field.name())),
            out,
        );
    }

    pub fn rows(self, batch: &RecordBatch, out: &mut String) -> Result<()> {
        let columns = Cells::of_batch(batch)?;
        out.reserve(byte_size(batch) * 3 / 2);
        for row in 0..batch.num_rows() {
            for (position, cells) in columns.iter().enumerate() {
                self.field(position, &cells.get(row), out);
            }
            out.push('\n');
        }
        Ok(())
    }

    pub fn line<'a>(self, values: impl Iterator<Item = Value<'a>>, out: &mut String) {
        for (position, value) in values.enumerate() {
            self.field(position, &value, out);
        }
        out.push('\n');
    }

    // Passing a value on through memory costs more than writing it.
    #[inline(always)]
    fn field(self, position: usize, value: &Value, out: &mut String) {
        if position > 0 {
            out.push(',');
        }
        match *value {
            Value::Text(text) if self.for_spreadsheet && is_formula(text) => {
                quote(&format!("'{text}"), out)
            }
            Value::Text(text) if needs_quotes(text, self.for_spreadsheet) => quote(text, out),
            Value::Text(text) => out.push_str(text),
            Value::Bytes([]) => quote("", out),
            // Writing to a string cannot fail.
            _ => drop(value.write(out)),
        }
    }
}

/// Some spreadsheets also split at semicolons and tabs, which would start a new cell.
fn needs_quotes(text: &str, for_spreadsheet: bool) -> bool {
    // Most text has no byte this low, and the test needs no branch.
    let is_plain = |all: bool, byte: u8| all & (byte > b',') & (byte != b';');
    if text.bytes().fold(true, is_plain) && text.starts_with(|first: char| first.is_ascii()) {
        return false;
    }
    let is_special = |byte| {
        matches!(byte, b',' | b'"' | b'\n' | b'\r')
            || for_spreadsheet && matches!(byte, b';' | b'\t')
    };
    text.trim().is_empty() || text.bytes().any(is_special)
}

fn is_formula(text: &str) -> bool {
    text.trim_start_matches(' ')
        .starts_with(['=', '+', '-', '@', '\t', '\r', '\n'])
        && Numeral::parse(text).is_none()
}

fn quote(text: &str, out: &mut String) {
    out.extend(["\"", &text.replace('"', "\"\""), "\""]);
}

/// A batch as CSV with a header. NULL is an empty field, and the empty string is `""`.
pub fn to_csv(batch: &RecordBatch) -> Result<String> {
    let writer = CsvWriter::default();
    let mut out = String::new();
    writer.header(batch.schema_ref(), &mut out);
    writer.rows(batch, &mut out)?;
    Ok(out)
}
