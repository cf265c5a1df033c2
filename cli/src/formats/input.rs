//! The files of one load: which they are, what format each has, and their rows in batches.

use std::io::{self, Read};
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use encoding_rs::Encoding;
use lalian_core::engine::{Header, Origin, TextFormat, folded, quoted};
use lalian_core::{Error, Result, Rows, error, refuse};

use super::{columnar, json, snappy, text};
use crate::store::{LocalFile, Location, Source, SourceReader};
use crate::work::Work;

/// Takes a source's batches in turn.
pub type Take<'a> = &'a mut dyn FnMut(RecordBatch, Origin) -> Result<()>;
/// A part of the input that one thread reads from its front.
pub type Split = Box<dyn Fn(Take) -> Result<()> + Send + Sync>;

/// Rows whose columns are known before any is read.
#[derive(Default)]
pub struct Input {
    pub headers: Vec<Header>,
    pub splits: Vec<Split>,
    pub warnings: Vec<String>,
}

impl Input {
    pub fn absorb(&mut self, other: Self) {
        self.headers.extend(other.headers);
        self.splits.extend(other.splits);
        self.warnings.extend(other.warnings);
    }

    /// Hands over every batch, from several threads.
    pub fn read(&self, work: &Work, take: impl Fn(RecordBatch, Origin) -> Result<()> + Sync) -> Result<()> {
        work.stage("reading", "rows", None);
        let read = |split: &Split| {
            split(&mut |batch, origin| work.advance(batch.num_rows()).and_then(|()| take(batch, origin)))
        };
        work.each_large(&self.splits, read).map(drop)
    }

    /// All of it at once.
    pub fn into_rows(self) -> Result<Rows> {
        let mut rows = Rows { headers: self.headers, batches: Vec::new(), warnings: self.warnings };
        for split in &self.splits {
            split(&mut |batch, origin| {
                rows.batches.push((batch, origin));
                Ok(())
            })?;
        }
        Ok(rows)
    }

    /// The same rows as one layer of a load. A list of keys to delete has no say in the table's columns.
    #[must_use]
    pub fn in_layer(self, layer: u8, deletes: bool) -> Self {
        let mark = |split: Split| -> Split {
            Box::new(move |take| {
                split(&mut |batch, mut origin| {
                    (origin.layer, origin.deletes) = (layer, deletes);
                    take(batch, origin)
                })
            })
        };
        Self {
            headers: if deletes { Vec::new() } else { self.headers },
            splits: self.splits.into_iter().map(mark).collect(),
            ..self
        }
    }

    /// Gives rows that lack a column one that holds `value`.
    fn with_constant(mut self, name: &str, value: &str) -> Self {
        let lacks = |header: &Header| {
            !header.columns.is_empty() && header.columns.iter().all(|(other, _)| folded(other) != folded(name))
        };
        let [header] = &mut self.headers[..] else { return self };
        if !lacks(header) {
            return self;
        }
        header.columns.push((name.to_owned(), None));
        let value = Some(value.to_owned()).filter(|value| value != crate::HIVE_NULL_PARTITION);
        let extend = |split: Split| -> Split {
            let (name, value) = (name.to_owned(), value.clone());
            Box::new(move |take| {
                split(&mut |batch, origin| {
                    let constant: ArrayRef =
                        Arc::new(std::iter::repeat_n(value.as_deref(), batch.num_rows()).collect::<StringArray>());
                    let names = batch.schema_ref().fields().iter().map(|field| field.name());
                    take(
                        RecordBatch::try_from_iter(names.zip(batch.columns().to_vec()).chain([(&name, constant)]))?,
                        origin,
                    )
                })
            })
        };
        Self { splits: self.splits.into_iter().map(extend).collect(), ..self }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Csv,
    Tsv,
    Hive,
    Jsonl,
    Parquet,
    Orc,
}

/// How to read files, where their names and contents do not tell.
#[derive(Debug, Clone, Default, clap::Args, serde::Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[command(next_help_heading = "Input")]
pub struct InputOptions {
    /// The files' format [default: by their content and names]
    #[arg(long, value_enum, ignore_case = true)]
    pub format: Option<Format>,
    /// The character between fields, such as ';', '\t' or '\001' [default: found from the first lines]
    #[arg(long, value_name = "CHAR")]
    pub delimiter: Option<String>,
    /// The field that stands for NULL [default: an empty one in CSV, \N in Hive text]
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub null: Option<String>,
    /// The text's encoding, such as gbk [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    pub encoding: Option<String>,
    /// The columns of text that has no header. Unless a file is named .csv, it is then read as Hive text
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub columns: Vec<String>,
    /// The escape character of Hive text, as in the table's ESCAPED BY
    #[arg(long, value_name = "CHAR")]
    pub escaped_by: Option<String>,
}

/// One character as people and Hadoop's tools spell it: itself, `\t`, `\001`, `\u0001` or `\0x01`.
pub fn parse_character(flag: &str, text: &str) -> Result<char> {
    let number = |digits: &str, radix| u32::from_str_radix(digits, radix).ok().and_then(char::from_u32);
    let hexadecimal = ["\\u", "\\x", "\\0x", "\\0X"].iter().find_map(|prefix| text.strip_prefix(prefix));
    let character = match text {
        "\\t" | "tab" => Some('\t'),
        "\\n" => Some('\n'),
        "\\r" => Some('\r'),
        "\\\\" => Some('\\'),
        "\\\"" => Some('"'),
        "\\'" => Some('\''),
        _ if let Ok(character) = text.parse() => Some(character),
        _ if let Some(digits) = hexadecimal => number(digits, 16),
        _ => text.strip_prefix('\\').and_then(|digits| number(digits, 8)),
    };
    character.ok_or_else(|| {
        error!(Options, "{flag} takes one character, such as ';', '\\t' or '\\001', not {}", quoted(text))
    })
}

/// A file that can be opened again whenever its rows are wanted.
#[derive(Clone)]
pub struct InputFile {
    pub name: String,
    open: Arc<dyn Fn() -> Result<Arc<dyn Source>> + Send + Sync>,
}

impl InputFile {
    /// Rows that are at hand already, such as those of a pipe.
    pub fn kept(name: &str, source: Arc<dyn Source>) -> Self {
        Self { name: name.to_owned(), open: Arc::new(move || Ok(source.clone())) }
    }

    pub fn at(location: Location) -> Self {
        Self::named(&location.to_string(), location)
    }

    /// A file that will have another name, or that had one.
    pub fn named(name: &str, location: Location) -> Self {
        Self { name: name.to_owned(), open: Arc::new(move || location.open()) }
    }

    pub fn open(&self) -> Result<Arc<dyn Source>> {
        (self.open)()
    }

    pub fn unreadable(&self, why: impl std::fmt::Display) -> Error {
        error!(Input, "cannot read {}: {why}; is the file whole?", self.name)
    }

    /// The file's bytes, unpacked if they are gzip, bzip2 or Hadoop's Snappy.
    pub fn stream(&self) -> Result<Box<dyn Read>> {
        let source = self.open()?;
        let (head, reader) =
            (source.read(0..source.size().min(10)).map_err(|why| self.unreadable(why))?, SourceReader::whole(&source));
        Ok(match head[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(reader)),
            [b'B', b'Z', b'h', _, 0x31, 0x41, ..] | [b'B', b'Z', b'h', _, 0x17, 0x72, ..] => {
                Box::new(bzip2::read::MultiBzDecoder::new(reader))
            }
            _ if self.name.ends_with(".snappy") => Box::new(snappy::Decoder::new(reader)),
            _ => Box::new(reader),
        })
    }

    fn format(&self) -> Result<Option<Format>> {
        let source = self.open()?;
        let (size, mut head) = (source.size(), Vec::new());
        let tail = source.read(size.saturating_sub(4)..size).map_err(|why| self.unreadable(why))?;
        self.stream()?.take(64).read_to_end(&mut head).map_err(|why| self.unreadable(why))?;
        let name = self.name.to_lowercase();
        let extension =
            name.trim_end_matches(".gz").trim_end_matches(".bz2").rsplit_once('.').map(|(_, extension)| extension);
        Ok(match extension {
            _ if head.starts_with(b"PAR1") && tail.ends_with(b"PAR1") => Some(Format::Parquet),
            _ if head.starts_with(b"ORC") && tail.starts_with(b"ORC") => Some(Format::Orc),
            _ if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") => {
                refuse!(
                    Input,
                    "{} is an Excel workbook or a zip archive; save the sheet as \"CSV UTF-8\", or unpack it",
                    self.name
                )
            }
            Some("parquet") => Some(Format::Parquet),
            Some("orc") => Some(Format::Orc),
            Some("csv") => Some(Format::Csv),
            Some("jsonl" | "ndjson" | "json") => Some(Format::Jsonl),
            Some(codec @ ("lzo" | "lz4" | "zst" | "deflate")) => {
                refuse!(
                    Input,
                    "{} is packed with {codec}, and text may be gzip, bzip2 or snappy; unpack it, as `hadoop fs -text` does",
                    self.name
                )
            }
            _ => head.trim_ascii_start().starts_with(b"{\"").then_some(Format::Jsonl),
        })
    }
}

/// Opens files as the rows of a table with this key.
pub struct Opener<'a> {
    pub options: &'a InputOptions,
    pub key: &'a [String],
    /// For zipper files: folders are searched, and a partition's value fills this column where a file lacks it.
    pub partition_column: Option<&'a str>,
}

impl Opener<'_> {
    /// Files, folders of files, and `-` for standard input.
    pub fn open_paths(&self, paths: &[String]) -> Result<Input> {
        let mut input = Input::default();
        for path in paths {
            input.absorb(match path.as_str() {
                "-" => {
                    let spooled = LocalFile::spool(io::stdin().lock())
                        .map_err(|why| error!(Io, "cannot keep standard input: {why}"))?;
                    self.open_file(&InputFile::kept("standard input", spooled))?
                }
                _ => self.open_location(&Location::parse(path)?)?,
            });
        }
        Ok(input)
    }

    pub fn open_location(&self, location: &Location) -> Result<Input> {
        if !location.is_folder()? {
            return self.open_file(&InputFile::kept(&location.to_string(), location.open()?));
        }
        if location.list()?.is_empty() {
            refuse!(
                NotFound,
                "{location} is an empty folder; for a day with no rows, give a file that has only the header"
            );
        }
        self.open_folder(location, None, 0)
    }

    fn open_folder(&self, folder: &Location, partition: Option<&str>, depth: usize) -> Result<Input> {
        const DEEPEST: usize = 8;
        let mut input = Input::default();
        for entry in folder.list()?.into_iter().filter(|entry| !entry.is_hidden()) {
            let location = folder.join(&entry.name);
            input.absorb(match (entry.is_folder, self.partition_column) {
                (true, None) => refuse!(
                    Input,
                    "{folder} holds the folder {}; a load is one day, so name that day's folder or files",
                    entry.name
                ),
                (true, _) if depth == DEEPEST => refuse!(Limit, "{location} lies more than {DEEPEST} folders deep"),
                (true, _) => self.open_folder(
                    &location,
                    entry.name.split_once('=').map(|(_, value)| value).or(partition),
                    depth + 1,
                )?,
                (false, column) => match (self.open_file(&InputFile::at(location))?, column.zip(partition)) {
                    (file, Some((column, value))) => file.with_constant(column, value),
                    (file, None) => file,
                },
            });
        }
        Ok(input)
    }

    pub fn open_file(&self, file: &InputFile) -> Result<Input> {
        let options = self.options;
        let format = options.format.map_or_else(|| file.format(), |format| Ok(Some(format)))?;
        let encoding = options.encoding.as_deref().map_or(Ok(encoding_rs::UTF_8), parse_encoding)?;
        let character =
            |flag, text: &Option<String>| text.as_deref().map(|text| parse_character(flag, text)).transpose();
        let escape = character("--escaped-by", &options.escaped_by)?;
        let text_format = TextFormat {
            delimiter: character("--delimiter", &options.delimiter)?.or((format == Some(Format::Tsv)).then_some('\t')),
            quotes: format.map(|format| format != Format::Hive),
            escape: escape.filter(char::is_ascii).map(|escape| escape as u8),
            null: options.null.clone(),
            columns: Some(options.columns.clone()).filter(|columns| !columns.is_empty()),
            key: self.key.to_vec(),
        };
        if escape.is_some_and(|escape| !escape.is_ascii()) || matches!(text_format.delimiter, Some('\n' | '\r' | '"')) {
            refuse!(Options, "--escaped-by takes an ASCII character, and --delimiter any but a quote or a line break");
        }
        match format {
            Some(Format::Parquet) => columnar::open_parquet(file),
            Some(Format::Orc) => columnar::open_orc(file, &options.columns),
            Some(Format::Jsonl) => json::open_lines(file, encoding),
            _ => text::open_delimited(file, encoding, text_format),
        }
    }
}

pub fn parse_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or_else(|| error!(Options, "{} is no encoding; try utf-8, gbk, gb18030, big5 or utf-16le", quoted(label)))
}
