//! Text as Hive reads it. A value that would shift a column or split a row is escaped, replaced or
//! refused.

use std::io::{self, Write};

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use encoding_rs::Encoding;
use lalian_core::engine::column::{Cells, Value};
use lalian_core::engine::error::quoted;
use lalian_core::engine::terms::Control;
use lalian_core::{Error, Result, error, refuse};

use super::write_failed;
use crate::formats::{lzop, snappy};
use crate::settings::parse_character;
use crate::store::Sink;

lalian_core::choice! {
    pub enum Codec {
        Gzip = "gzip",
        Bzip2 = "bzip2",
        Snappy = "snappy",
        Lzop = "lzop",
    }
}

/// What becomes of a delimiter or a line break inside a value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum DelimiterConflict {
    Refuse,
    /// Hive's `ESCAPED BY`, with line breaks as `\n` and `\r`.
    Escape(char),
    /// Sqoop's own escaping, which leaves a real line break after the escape.
    EscapeAsSqoop(char),
    Replace(String),
    /// The value is written as it is, as the old tools do.
    Ignore,
}

impl DelimiterConflict {
    /// What `--escaped-by` or `--replace-delimiters` asks for, if either is given.
    pub fn from_flags(escaped_by: Option<&str>, replacement: Option<&str>) -> Result<Option<Self>> {
        let escape = escaped_by
            .map(|text| parse_character(Control::ExportEscapedBy, text))
            .transpose()?;
        Ok(escape
            .map(Self::Escape)
            .or(replacement.map(|text| Self::Replace(text.to_owned()))))
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Enclosure {
    pub quote: char,
    /// Every value is enclosed, and not only those that need it.
    pub always: bool,
}

#[derive(Debug, Clone)]
pub struct TextOutput {
    pub delimiter: String,
    /// What stands for NULL in each column. The last serves all further ones.
    pub nulls: Vec<String>,
    pub conflict: DelimiterConflict,
    pub enclosure: Option<Enclosure>,
    pub header: Vec<String>,
    pub encoding: &'static Encoding,
    pub codec: Option<Codec>,
}

impl TextOutput {
    pub fn hive(delimiter: char, conflict: DelimiterConflict) -> Self {
        Self {
            delimiter: delimiter.into(),
            nulls: vec!["\\N".into()],
            conflict,
            enclosure: None,
            header: Vec::new(),
            encoding: encoding_rs::UTF_8,
            codec: None,
        }
    }

    pub fn suffix(&self) -> &'static str {
        self.codec.map_or("", |codec| {
            [".gz", ".bz2", ".snappy", ".lzo"][codec as usize]
        })
    }

    fn conflicts(&self, text: &str) -> bool {
        text.contains(['\n', '\r']) || text.contains(&self.delimiter)
    }

    /// Adds a value's text, or says why it cannot stand in a line.
    fn field(&self, text: &str, null: &str, line: &mut String) -> Result<(), Unwritable> {
        let text = match &self.conflict {
            DelimiterConflict::Replace(with) if self.conflicts(text) => &text
                .replace("\r\n", "\n")
                .replace(['\n', '\r'], with)
                .replace(&self.delimiter, with),
            _ => text,
        };
        let quote = self
            .enclosure
            .filter(|it| it.always || self.conflicts(text) || text.contains(it.quote))
            .map(|it| it.quote);
        let reads_as_null = quote.is_none() && text == null && null == "\\N";
        line.extend(quote);
        match (&self.conflict, quote) {
            (&DelimiterConflict::Escape(escape), _) if reads_as_null => {
                line.extend([escape, '\\', 'N'])
            }
            (&DelimiterConflict::Escape(escape) | &DelimiterConflict::EscapeAsSqoop(escape), _) => {
                self.escape(text, escape, quote, line)
            }
            (DelimiterConflict::Ignore, _) if self.enclosure.is_none_or(|it| it.always) => {
                line.push_str(text)
            }
            (_, Some(quote)) => line.push_str(&text.replace(quote, &format!("{quote}{quote}"))),
            (DelimiterConflict::Refuse, _) if self.conflicts(text) => {
                return Err(Unwritable::HoldsDelimiter);
            }
            (DelimiterConflict::Refuse | DelimiterConflict::Replace(_), _) if reads_as_null => {
                return Err(Unwritable::ReadsAsNull);
            }
            _ => line.push_str(text),
        }
        line.extend(quote);
        Ok(())
    }

    fn escape(&self, text: &str, escape: char, quote: Option<char>, line: &mut String) {
        let spells_breaks = matches!(self.conflict, DelimiterConflict::Escape(_));
        for character in text.chars() {
            match character {
                '\n' if spells_breaks => line.extend([escape, 'n']),
                '\r' if spells_breaks => line.extend([escape, 'r']),
                _ if character == escape || Some(character) == quote => {
                    line.extend([escape, character])
                }
                _ if quote.is_none()
                    && (character == '\n' || self.delimiter.starts_with(character)) =>
                {
                    line.extend([escape, character])
                }
                _ => line.push(character),
            }
        }
    }
}

enum Unwritable {
    HoldsDelimiter,
    ReadsAsNull,
}

impl Unwritable {
    fn error(self, text: &str) -> Error {
        let text = quoted(text);
        let error = match self {
            Self::HoldsDelimiter => error!(
                Value,
                "{text} holds the delimiter or a line break, which would shift columns or split \
                 the row",
                hints = ["pass {replace} ' '"],
                text,
                replace = Control::ReplaceDelimiters
            ),
            Self::ReadsAsNull => error!(
                Value,
                "{text} is the text \\N, which would be read as NULL", text
            ),
        };
        error.with_hint(
            "pass {control} '\\' and give the Hive table ESCAPED BY",
            Some(Control::ExportEscapedBy),
        )
    }
}

enum Stream {
    Plain(Box<dyn Sink>),
    Gzip(flate2::write::GzEncoder<Box<dyn Sink>>),
    Bzip2(bzip2::write::BzEncoder<Box<dyn Sink>>),
    Snappy(Box<dyn Sink>),
    Lzop(Box<dyn Sink>),
}

pub struct TextWriter {
    format: TextOutput,
    names: Vec<String>,
    stream: Stream,
    rows: usize,
}

impl TextWriter {
    pub fn new(mut sink: Box<dyn Sink>, format: &TextOutput, schema: &Schema) -> Result<Self> {
        if matches!(&format.conflict, DelimiterConflict::Replace(with) if format.conflicts(with)) {
            refuse!(
                Options,
                "{replace_delimiters} cannot hold the delimiter or a line break itself",
                replace_delimiters = Control::ReplaceDelimiters
            );
        }
        let stream = match format.codec {
            None => Stream::Plain(sink),
            Some(Codec::Gzip) => Stream::Gzip(flate2::write::GzEncoder::new(
                sink,
                flate2::Compression::default(),
            )),
            Some(Codec::Bzip2) => Stream::Bzip2(bzip2::write::BzEncoder::new(
                sink,
                bzip2::Compression::best(),
            )),
            Some(Codec::Snappy) => Stream::Snappy(sink),
            Some(Codec::Lzop) => {
                lzop::write_header(&mut sink).map_err(write_failed)?;
                Stream::Lzop(sink)
            }
        };
        let mut writer = Self {
            format: format.clone(),
            names: schema
                .fields()
                .iter()
                .map(|field| field.name().clone())
                .collect(),
            stream,
            rows: 0,
        };
        if !format.header.is_empty() {
            writer.emit(&(format.header.join(&format.delimiter) + "\n"))?;
        }
        Ok(writer)
    }

    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let columns = Cells::of_batch(rows)?;
        let format = &self.format;
        let mut lines = String::new();
        let mut printed = String::new();
        for row in 0..rows.num_rows() {
            for (column, cells) in columns.iter().enumerate() {
                let null = format
                    .nulls
                    .get(column)
                    .or(format.nulls.last())
                    .map_or("", String::as_str);
                lines.push_str(if column > 0 { &format.delimiter } else { "" });
                let text = match cells.get(row) {
                    Value::Null => {
                        lines.push_str(null);
                        continue;
                    }
                    Value::Text(text) => text,
                    other => {
                        printed.clear();
                        other.write(&mut printed).map_err(write_failed)?;
                        &printed
                    }
                };
                if let Err(why) = format.field(text, null, &mut lines) {
                    let number = self.rows + row + 1;
                    let first = quoted(columns[0].get(row));
                    let place = format!(
                        "row {number} (whose {} is {first}), column {}",
                        self.names[0], self.names[column]
                    );
                    return Err(why.error(text).at(place));
                }
            }
            lines.push('\n');
        }
        self.rows += rows.num_rows();
        self.emit(&lines)
    }

    fn emit(&mut self, text: &str) -> Result<()> {
        let (bytes, used, is_lossy) = self.format.encoding.encode(text);
        if is_lossy || used != self.format.encoding {
            refuse!(
                Value,
                "the rows hold text that lalian cannot write as {name}",
                hints = ["use UTF-8"],
                name = self.format.encoding.name()
            );
        }
        let written: io::Result<()> = match &mut self.stream {
            Stream::Plain(sink) => sink.write_all(&bytes),
            Stream::Gzip(encoder) => encoder.write_all(&bytes),
            Stream::Bzip2(encoder) => encoder.write_all(&bytes),
            Stream::Snappy(sink) => snappy::write_blocks(&bytes, sink),
            Stream::Lzop(sink) => lzop::write_blocks(&bytes, sink),
        };
        written.map_err(write_failed)
    }

    pub fn finish(self) -> Result<Box<dyn Sink>> {
        match self.stream {
            Stream::Plain(sink) | Stream::Snappy(sink) => Ok(sink),
            Stream::Lzop(mut sink) => lzop::write_end(&mut sink)
                .map(|()| sink)
                .map_err(write_failed),
            Stream::Gzip(encoder) => encoder.finish().map_err(write_failed),
            Stream::Bzip2(encoder) => encoder.finish().map_err(write_failed),
        }
    }
}
