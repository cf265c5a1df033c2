//! The rows of one load, held in memory.

use arrow_array::RecordBatch;

use crate::Result;
use crate::merge::intake::Origin;
use crate::table::header::Header;
use crate::text::format::TextFormat;
use crate::text::reader::TextReader;

/// The rows of one load, from Arrow batches or text.
#[derive(Debug, Clone, Default)]
pub struct Rows {
    #[doc(hidden)]
    pub headers: Vec<Header>,
    #[doc(hidden)]
    pub batches: Vec<(RecordBatch, Origin)>,
    #[doc(hidden)]
    pub warnings: Vec<String>,
}

impl Rows {
    /// Rows with the types of their batches. Nested types are refused.
    pub fn from_batches(batches: impl IntoIterator<Item = RecordBatch>) -> Result<Self> {
        const SOURCE: &str = "the rows";
        let mut rows = Self::default();
        let mut count = 0;
        for batch in batches {
            rows.headers
                .push(Header::of_arrow(SOURCE, batch.schema_ref())?);
            let origin = Origin::rows_after(SOURCE, count);
            count += batch.num_rows() as u64;
            rows.batches.push((batch, origin));
        }
        rows.headers.dedup();
        Ok(rows)
    }

    /// Rows from CSV with a header. Values stay strings unless the table has a type for their
    /// column.
    ///
    /// An empty field is NULL and `""` is the empty string. The separator is found from the header.
    pub fn from_csv(text: &str) -> Result<Self> {
        Self::from_text("the CSV text", text, &TextFormat::default())
    }

    #[doc(hidden)]
    pub fn from_text(source: &str, text: &str, format: &TextFormat) -> Result<Self> {
        let mut reader = TextReader::new(source, format.clone());
        let batches = Vec::from_iter(reader.read(text, true)?);
        Ok(Self {
            headers: Vec::from_iter(reader.header()),
            batches,
            warnings: reader.warnings(),
        })
    }
}
