//! Reads delimited text, piece by piece, into string columns.

use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Schema, SchemaRef};

use super::format::TextFormat;
use super::header::{Opening, find_opening};
use super::records::{Field, Records, Stop};
use crate::error::quoted;
use crate::limits::ROW_BYTES;
use crate::merge::intake::Origin;
use crate::table::header::Header;
use crate::table::options::folded;
use crate::terms::Control;
use crate::{Error, Result, error, refuse};

/// With less text than this for each, a batch of many columns would be mostly their headers.
const BYTES_PER_COLUMN: usize = 512;

pub struct TextReader {
    source: String,
    format: TextFormat,
    /// Text that has come and is not yet read.
    pending: String,
    /// How long it must be before another try, so that a long row is not scanned again for every
    /// piece.
    wanted: usize,
    opening: Option<Opening>,
    /// The rows of the last batch, and each column's bytes. The next is likely to be alike.
    last_sizes: (usize, Vec<usize>),
}

impl TextReader {
    pub fn new(source: &str, format: TextFormat) -> Self {
        Self {
            source: source.to_owned(),
            format,
            pending: String::new(),
            wanted: 0,
            opening: None,
            last_sizes: Default::default(),
        }
    }

    /// The columns, once enough text has come to tell.
    pub fn header(&self) -> Option<Header> {
        self.opening
            .as_ref()
            .map(|opening| Header::of_text(&self.source, named(&opening.names).to_vec()))
    }

    pub fn warnings(&self) -> Vec<String> {
        let titled = self
            .opening
            .iter()
            .filter(|opening| opening.title_lines > 0);
        titled
            .map(|opening| {
                format!(
                    "{}: skipped {} line(s) of title above the header",
                    self.source, opening.title_lines
                )
            })
            .collect()
    }

    /// Takes the next piece of text, and gives the rows that it completes.
    pub fn read(&mut self, piece: &str, is_last: bool) -> Result<Option<(RecordBatch, Origin)>> {
        self.pending.push_str(piece);
        if self.pending.len() < self.wanted && !is_last {
            return Ok(None);
        }
        if self.opening.is_none() {
            let text = self.pending.trim_start_matches('\u{feff}');
            self.opening = find_opening(text, &self.format, is_last);
            if let Some(opening) = &self.opening {
                if let Some(rival) = opening.rival {
                    refuse!(
                        Input,
                        "{source}: the fields may be separated by {one} or by {other}",
                        hints = ["say which with {delimiter}"],
                        source = self.source,
                        one = quoted(opening.syntax.delimiter),
                        other = quoted(rival),
                        delimiter = Control::Delimiter
                    );
                }
                self.pending
                    .drain(..self.pending.len() - text.len() + opening.offset);
                self.header().iter().try_for_each(Header::check)?;
            }
        }
        let batch = self.read_rows(is_last)?;
        let columns = self.opening.as_ref().map_or(0, |it| it.names.len());
        self.wanted = (self.pending.len() * 2)
            .max(columns * BYTES_PER_COLUMN)
            .min(ROW_BYTES);
        if self.pending.len() > ROW_BYTES {
            return self.refuse_long_row(self.opening.as_ref().map_or(1, |opening| opening.line));
        }
        Ok(batch)
    }

    fn refuse_long_row<T>(&self, line: u64) -> Result<T> {
        let source = &self.source;
        let limit = ROW_BYTES >> 20;
        refuse!(
            Limit,
            "{source}, line {line}: the row is longer than the limit of {limit} MiB",
            hints = ["is a quote left open?"],
            source,
            line,
            limit
        )
    }

    fn read_rows(&mut self, is_last: bool) -> Result<Option<(RecordBatch, Origin)>> {
        let Some(opening) = &self.opening else {
            return Ok(None);
        };
        let source = &self.source;
        let names = named(&opening.names);
        let null = self
            .format
            .null
            .as_deref()
            .unwrap_or(if opening.syntax.quotes { "" } else { "\\N" });
        let (rows, bytes) = &self.last_sizes;
        let room = |last: usize| last + last / 16;
        let builder = |column| {
            StringBuilder::with_capacity(room(*rows), bytes.get(column).copied().map_or(0, room))
        };
        let mut columns = Vec::from_iter((0..names.len()).map(builder));
        let mut records = Records::new(&self.pending, opening.syntax, is_last, opening.line);
        let mut fields = Vec::new();
        let mut lines = Vec::new();
        loop {
            let offset = records.offset;
            let line = records.line;
            let count = match records.next(&mut fields, opening.names.len() + 1) {
                Ok(_) if records.offset - offset > ROW_BYTES => return self.refuse_long_row(line),
                Ok(count) => count,
                Err(Stop::End) => break,
                Err(Stop::UnclosedQuote) => {
                    return Err(with_quoting_hints(error!(
                        Input,
                        "{source}, line {line}: a quote is never closed", source, line
                    )));
                }
                Err(Stop::TextAfterQuote) => {
                    return Err(with_quoting_hints(error!(
                        Input,
                        "{source}, line {line}: text follows a closing quote", source, line
                    )));
                }
            };
            let is_empty_row = count == 1 || opening.syntax.quotes;
            if is_empty_row
                && self.pending[offset..records.offset]
                    .chars()
                    .all(|c| c == opening.syntax.delimiter || c.is_whitespace())
            {
                continue;
            }
            self.check_shape(opening, &fields, count, line)?;
            for (column, field) in columns.iter_mut().zip(&fields) {
                let is_null = field.text.len() == null.len() && field.text.bytes().eq(null.bytes());
                column.append_option((field.is_literal || !is_null).then_some(&field.text));
            }
            lines.push(line);
        }
        self.last_sizes = (
            lines.len(),
            columns.iter().map(|it| it.values_slice().len()).collect(),
        );
        let batch = (!lines.is_empty()).then(|| {
            RecordBatch::try_new(
                string_schema(names),
                columns
                    .iter_mut()
                    .map(|column| Arc::new(column.finish()) as ArrayRef)
                    .collect(),
            )
        });
        let offset = records.offset;
        let line = records.line;
        self.pending.drain(..offset);
        self.opening
            .iter_mut()
            .for_each(|opening| opening.line = line);
        Ok(batch
            .transpose()?
            .map(|batch| (batch, Origin::lines(&self.source, lines))))
    }

    fn check_shape(
        &self,
        opening: &Opening,
        fields: &[Field],
        count: usize,
        line: u64,
    ) -> Result<()> {
        let source = &self.source;
        let names = named(&opening.names);
        if count != opening.names.len() && count != names.len()
            || !fields[names.len()..].iter().all(Field::is_blank)
        {
            let expected = names.len();
            let delimiter = quoted(opening.syntax.delimiter);
            let by = if self.format.columns.is_some() {
                "the given columns are"
            } else {
                "the header has"
            };
            refuse!(
                Input,
                "{source}, line {line}: the row has {count} field(s) but {by} {expected}, \
                 separated by {delimiter}",
                hints = ["correct the line", "give the right {delimiter_option}"],
                source,
                line,
                count,
                by,
                expected,
                delimiter,
                delimiter_option = Control::Delimiter
            );
        }
        let pairs = || fields.iter().zip(names);
        let has_lengths = pairs().all(|(field, name)| field.text.len() >= name.len());
        let is_name = |(field, name): (&Field, &String)| {
            field.text.trim().len() == name.len() && folded(&field.text) == folded(name)
        };
        let may_be_header = match self.format.columns {
            Some(_) => self.format.quotes != Some(false) && (line == 1 || opening.syntax.quotes),
            None => true,
        };
        if may_be_header
            && has_lengths
            && pairs().all(is_name)
            && (fields[0].is_literal == opening.is_quoted || self.format.columns.is_some())
        {
            let error = error!(
                Input,
                "{source}, line {line}: the row repeats the header", source, line
            );
            return Err(match self.format.columns {
                Some(_) => error
                    .with_hint("leave out {control}", Some(Control::Columns))
                    .with_hint("if it is a row, pass {control} hive", Some(Control::Format)),
                None => error
                    .with_hint("remove it, or pass the files one by one", None)
                    .with_hint(
                        "if it is a row, quote its first field unlike the header's",
                        None,
                    ),
            });
        }
        Ok(())
    }
}

pub fn string_schema<'a>(names: impl IntoIterator<Item = &'a String>) -> SchemaRef {
    Arc::new(Schema::new(
        names
            .into_iter()
            .map(|name| arrow_schema::Field::new(name, DataType::Utf8, true))
            .collect::<Vec<_>>(),
    ))
}

fn with_quoting_hints(error: Error) -> Error {
    error
        .with_hint("double the quotes inside a quoted value", None)
        .with_hint(
            "read text that has no quoting with {control} hive",
            Some(Control::Format),
        )
}

/// The names without the empty ones that spreadsheets leave at the end of a header.
fn named(names: &[String]) -> &[String] {
    &names[..names
        .iter()
        .rposition(|name| !name.is_empty())
        .map_or(0, |last| last + 1)]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::writer::to_csv;

    /// Reads the text in pieces of `step` characters, and writes it again.
    fn clean(text: &str, step: usize) -> Result<String> {
        let mut reader = TextReader::new(
            "f.csv",
            TextFormat {
                key: vec!["ID".into()],
                ..TextFormat::default()
            },
        );
        let mut batches = Vec::new();
        for piece in text.chars().collect::<Vec<_>>().chunks(step) {
            batches.extend(
                reader
                    .read(&String::from_iter(piece), false)?
                    .map(|(batch, _)| batch),
            );
        }
        batches.extend(reader.read("", true)?.map(|(batch, _)| batch));
        batches.first().map_or(Ok(String::new()), |first| {
            to_csv(&crate::sort::concat(first.schema_ref(), &batches)?)
        })
    }

    #[test]
    fn files_as_people_save_them_read_like_the_clean_one() {
        let rows = "1,\"a,\"\"b\"\"\nc\"\n2,\n3,\"\"\n4,茶\n".repeat(9);
        let expected = format!("id,name\n{rows}");
        let saved = |separator: &str| {
            rows.replace(',', separator)
                .replace(&format!("a{separator}"), "a,")
        };
        for text in [
            expected.clone(),
            format!(
                "\u{feff} id ; name\r\n{}",
                saved(";")
                    .replace("\"\n", "\"\r\n")
                    .replace("\"\"\r\nc", "\"\"\nc")
            ),
            format!("Orders, March\n\n\"id\"\tname\n{}\t\n\n", saved("\t")),
            format!(",,\nid,name,\n{}", rows.trim_end()),
        ] {
            for step in [1, 7, 1000] {
                assert_eq!(
                    clean(&text, step).unwrap(),
                    expected,
                    "{text:?} in pieces of {step}"
                );
            }
        }
    }

    #[test]
    fn refusals_name_the_line() {
        for (text, message) in [
            ("id,a\n1,\"x\ny\"\n2\n", "line 4: the row has 1 field"),
            ("id,a\r\n1,x,y\r\n", "line 2: the row has 3 field"),
            ("id,a\n1,x\nID,a\n", "line 3: the row repeats the header"),
            ("id,a\n1,\"x\n", "line 2: a quote is never closed"),
            ("id,a\n1,\"x\"y\n", "line 2: text follows"),
            ("id,a,A\n", "columns 2 and 3"),
        ] {
            assert!(
                clean(text, 3).unwrap_err().to_string().contains(message),
                "{text:?}: {:?}",
                clean(text, 3)
            );
        }
    }

    #[test]
    fn any_text_reads_the_same_whole_and_in_pieces() {
        let mut random = fastrand::Rng::with_seed(1);
        let alphabet = [
            "id", "a", ",", ",", ";", "\t", "\u{1}", "\"", "\n", "\n", "\r", " ", "茶", "\\N",
            "\u{feff}",
        ];
        for _ in 0..20_000 {
            let text: String = (0..random.usize(..70))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect();
            assert_eq!(clean(&text, 2), clean(&text, 1000), "{text:?}");
        }
    }
}
