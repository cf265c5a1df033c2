//! Files for other tools: ODS days, exports, and the output of DataX and Sqoop jobs.

mod orc;
mod parquet;
pub mod rerun;
pub mod staging;
pub mod text;

use std::io::Write;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use lalian_core::engine::column::ColumnType;
use lalian_core::engine::terms::Control;
use lalian_core::{Error, Result, error};

use self::orc::OrcWriter;
pub use self::orc::{ORC_GAP, OrcCodec};
pub use self::parquet::ParquetOutput;
use self::parquet::ParquetWriter;
use self::text::{TextOutput, TextWriter};
use crate::store::{Location, Sink};

/// The rows that a columnar file holds in memory before it writes them out.
pub const GROUP_BYTES: usize = 32 << 20;

#[derive(Debug, Clone)]
pub enum FileFormat {
    Text(TextOutput),
    Parquet(ParquetOutput),
    Orc(OrcCodec),
}

/// One file that is being written.
pub struct FileWriter {
    location: Location,
    encoder: Encoder,
}

enum Encoder {
    Text(Box<TextWriter>),
    Parquet(Box<ParquetWriter>),
    Orc(Box<OrcWriter>),
}

impl FileFormat {
    /// Refuses columns that the format cannot hold.
    pub fn check(&self, schema: &SchemaRef) -> Result<()> {
        if matches!(self, Self::Orc(_)) {
            OrcWriter::check(schema)
        } else {
            Ok(())
        }
    }

    /// What to say of files with these columns, if other engines may show other times.
    pub fn doubt_of_zone(&self, mut types: impl Iterator<Item = ColumnType>) -> Option<Error> {
        let Self::Parquet(ParquetOutput {
            int96: true,
            zone: None,
            ..
        }) = self
        else {
            return None;
        };
        types.any(|ty| ty == ColumnType::Timestamp).then(|| {
            error!(
                Options,
                "the times are written as UTC, which Spark and Trino shift into their own zone",
                hints = ["name that zone with {time_zone}"],
                time_zone = Control::ExportTimeZone
            )
        })
    }

    pub fn create(&self, location: &Location, schema: &SchemaRef) -> Result<FileWriter> {
        self.check(schema)?;
        let sink = location.create()?;
        let encoder =
            match self {
                Self::Text(format) => TextWriter::new(sink, format, schema)
                    .map(|writer| Encoder::Text(Box::new(writer))),
                Self::Parquet(format) => ParquetWriter::new(sink, *format, schema)
                    .map(|writer| Encoder::Parquet(Box::new(writer))),
                Self::Orc(codec) => OrcWriter::new(sink, *codec, schema)
                    .map(|writer| Encoder::Orc(Box::new(writer))),
            };
        Ok(FileWriter {
            location: location.clone(),
            encoder: encoder?,
        })
    }
}

impl FileWriter {
    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        let written = match &mut self.encoder {
            Encoder::Text(writer) => writer.write(rows),
            Encoder::Parquet(writer) => writer.write(rows),
            Encoder::Orc(writer) => writer.write(rows),
        };
        written.map_err(|error| {
            if error.code() == lalian_core::Code::Io {
                error.at(&self.location)
            } else {
                error
            }
        })
    }

    /// Ends the file and makes it durable.
    pub fn finish(self) -> Result<()> {
        let sink: Result<Box<dyn Sink>> = match self.encoder {
            Encoder::Text(writer) => writer.finish(),
            Encoder::Parquet(writer) => writer.finish(),
            Encoder::Orc(writer) => writer.finish(),
        };
        let mut sink = sink.map_err(|error| error.at(&self.location))?;
        sink.flush()
            .and_then(|()| sink.finish())
            .map_err(self.location.failure("write"))
    }
}

/// Takes the rows of one query.
pub trait RowSink<Rows = RecordBatch> {
    fn write(&mut self, rows: Rows) -> Result<()>;

    /// Called only if every row has come.
    fn finish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl<Rows, F: FnMut(Rows) -> Result<()>> RowSink<Rows> for F {
    fn write(&mut self, rows: Rows) -> Result<()> {
        self(rows)
    }
}

/// Writes a query's rows to a file, after `shape` has made them the file's.
pub struct ShapedFile<F> {
    pub file: FileWriter,
    pub shape: F,
}

impl<Rows, F: FnMut(Rows) -> Result<RecordBatch>> RowSink<Rows> for ShapedFile<F> {
    fn write(&mut self, rows: Rows) -> Result<()> {
        self.file.write(&(self.shape)(rows)?)
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.file.finish()
    }
}

fn write_failed(why: impl std::fmt::Display) -> Error {
    error!(Io, "cannot write: {why}", why)
}
