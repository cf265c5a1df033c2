//! One input file: its bytes, unpacked, and the format that they and its name tell.

use std::io::Read;
use std::sync::Arc;

use lalian_core::{Error, Result, error, refuse};

use super::{arrow, lzop, snappy};
use crate::store::{ByteSource, Location, SourceReader};

lalian_core::choice! {
    pub enum Format {
        Csv = "csv",
        Tsv = "tsv",
        Hive = "hive",
        Jsonl = "jsonl",
        Parquet = "parquet",
        Orc = "orc",
        Arrow = "arrow",
    }
}

/// A file that can be opened again whenever its rows are wanted.
#[derive(Clone)]
pub struct InputFile {
    pub name: String,
    pub(super) location: Option<Location>,
    open: Arc<dyn Fn() -> Result<Arc<dyn ByteSource>> + Send + Sync>,
}

impl InputFile {
    /// Rows that are at hand already, such as those of a pipe.
    pub fn kept(name: &str, source: Arc<dyn ByteSource>) -> Self {
        Self {
            name: name.to_owned(),
            location: None,
            open: Arc::new(move || Ok(source.clone())),
        }
    }

    /// What may be a pipe is opened now and only once. A process can keep few files open.
    pub(super) fn opened(location: &Location) -> Result<Self> {
        if location
            .lasting_address()
            .is_some_and(|it| it.starts_with("file:"))
        {
            return Ok(Self::at(location.clone()));
        }
        Ok(Self {
            location: Some(location.clone()),
            ..Self::kept(&location.to_string(), location.open()?)
        })
    }

    pub fn at(location: Location) -> Self {
        Self::named(&location.to_string(), location)
    }

    /// A file that will have another name, or that had one.
    pub fn named(name: &str, location: Location) -> Self {
        Self {
            name: name.to_owned(),
            location: Some(location.clone()),
            open: Arc::new(move || location.open()),
        }
    }

    pub fn open(&self) -> Result<Arc<dyn ByteSource>> {
        (self.open)()
    }

    pub fn unreadable(&self, why: impl std::fmt::Display) -> Error {
        error!(
            Input,
            "cannot read {name}: {why}",
            hints = ["is the file whole?"],
            name = self.name,
            why
        )
    }

    /// The file's bytes, unpacked if they are gzip, bzip2, lzop or Hadoop's Snappy.
    pub fn stream(&self) -> Result<Box<dyn Read>> {
        let source = self.open()?;
        let head = source
            .read(0..source.size().min(10))
            .map_err(|why| self.unreadable(why))?;
        let reader = SourceReader::whole(&source);
        Ok(match head[..] {
            [0x1f, 0x8b, ..] => Box::new(flate2::read::MultiGzDecoder::new(reader)),
            [b'B', b'Z', b'h', _, 0x31, 0x41, ..] | [b'B', b'Z', b'h', _, 0x17, 0x72, ..] => {
                Box::new(bzip2::read::MultiBzDecoder::new(reader))
            }
            _ if head.starts_with(lzop::MAGIC) => Box::new(lzop::Decoder::new(reader)),
            // DataX and Flume give columnar files this suffix too.
            _ if head.starts_with(b"PAR1") || head.starts_with(b"ORC") => Box::new(reader),
            _ if self.name.ends_with(".snappy") => Box::new(snappy::Decoder::new(reader)),
            _ => Box::new(reader),
        })
    }

    pub(super) fn format(&self) -> Result<Option<Format>> {
        let source = self.open()?;
        let size = source.size();
        let mut head = Vec::new();
        let tail = source
            .read(size.saturating_sub(4)..size)
            .map_err(|why| self.unreadable(why))?;
        self.stream()?
            .take(64)
            .read_to_end(&mut head)
            .map_err(|why| self.unreadable(why))?;
        let name = self.name.to_lowercase();
        let extension = name
            .trim_end_matches(".gz")
            .trim_end_matches(".bz2")
            .trim_end_matches(".lzo")
            .rsplit_once('.')
            .map(|(_, extension)| extension);
        Ok(match extension {
            _ if head.starts_with(b"PAR1") && tail.ends_with(b"PAR1") => Some(Format::Parquet),
            _ if head.starts_with(b"ORC") && tail.starts_with(b"ORC") => Some(Format::Orc),
            _ if arrow::begins(&head) => Some(Format::Arrow),
            _ if head.starts_with(b"PK\x03\x04") || head.starts_with(b"\xd0\xcf\x11\xe0") => {
                refuse!(
                    Input,
                    "{name} is an Excel workbook or a zip archive",
                    hints = ["save the sheet as \"CSV UTF-8\", or unpack it"],
                    name = self.name
                )
            }
            Some("parquet") => Some(Format::Parquet),
            Some("orc") => Some(Format::Orc),
            Some("csv") => Some(Format::Csv),
            Some("jsonl" | "ndjson" | "json") => Some(Format::Jsonl),
            Some(codec @ ("lzo_deflate" | "lz4" | "zst" | "deflate")) => {
                refuse!(
                    Input,
                    "{name} is packed with {codec}, and text may be gzip, bzip2, lzop or snappy",
                    hints = ["unpack it, as `hadoop fs -text` does"],
                    name = self.name,
                    codec
                )
            }
            _ => head
                .trim_ascii_start()
                .starts_with(b"{\"")
                .then_some(Format::Jsonl),
        })
    }
}
