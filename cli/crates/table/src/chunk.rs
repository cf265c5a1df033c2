//! One column of a Parquet file, written page by page.

use bytes::Bytes;
use lalian_core::{Result, error};
use lalian_io::formats::parquet::failed;
use parquet::basic::{Compression, Encoding};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::statistics::Statistics;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;

use crate::pages::PageRunStarts;

pub struct Chunk {
    /// The pages lie where the description says.
    pub bytes: Bytes,
    pub described: ColumnChunkMetaData,
    pub seams: PageRunStarts,
}

impl Chunk {
    pub fn closed(&self) -> ColumnCloseResult {
        ColumnCloseResult {
            bytes_written: self.described.compressed_size() as u64,
            rows_written: self.described.num_values() as u64,
            metadata: self.described.clone(),
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        }
    }
}

/// A run of the hybrid encoding: twice its length as a varint, then its value in `width` bytes.
pub fn push_run(out: &mut Vec<u8>, length: usize, value: usize, width: usize) {
    prost::encoding::encode_varint((length as u64) << 1, out);
    out.extend(&value.to_le_bytes()[..width]);
}

/// The head of that encoding's bit-packed values, which follow in groups of eight.
pub fn begin_packed(out: &mut Vec<u8>, length: usize) {
    prost::encoding::encode_varint((length.div_ceil(8) as u64) << 1 | 1, out);
}

/// All of a chunk's data pages are plain, or else all use its dictionary.
pub struct ChunkWriter {
    sink: TrackedWrite<Vec<u8>>,
    snappy: snap::raw::Encoder,
    /// Zero when there is no dictionary.
    dictionary_bytes: usize,
    unpacked_bytes: usize,
    rows: usize,
    seams: Vec<(usize, usize)>,
}

impl ChunkWriter {
    pub fn plain(capacity: usize) -> Self {
        Self {
            sink: TrackedWrite::new(Vec::with_capacity(capacity)),
            snappy: snap::raw::Encoder::new(),
            dictionary_bytes: 0,
            unpacked_bytes: 0,
            rows: 0,
            seams: Vec::new(),
        }
    }

    pub fn with_dictionary(entries: &[u8], count: usize) -> Result<Self> {
        let mut writer = Self::plain(0);
        writer.write(entries, |buf| Page::DictionaryPage {
            buf,
            num_values: count as u32,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?;
        writer.dictionary_bytes = writer.sink.bytes_written();
        Ok(writer)
    }

    fn encoding(&self) -> Encoding {
        match self.dictionary_bytes {
            0 => Encoding::PLAIN,
            _ => Encoding::PLAIN_DICTIONARY,
        }
    }

    /// The levels tell which rows have a value, and the values leave the other rows out.
    pub fn page(&mut self, rows: usize, levels: &[u8], values: &[u8]) -> Result<()> {
        let encoding = self.encoding();
        if encoding == Encoding::PLAIN && self.rows > 0 {
            self.seams.push((self.rows, self.sink.bytes_written()));
        }
        self.rows += rows;
        let data = [&(levels.len() as u32).to_le_bytes(), levels, values].concat();
        self.write(&data, |buf| Page::DataPage {
            buf,
            num_values: rows as u32,
            encoding,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })
    }

    fn write(&mut self, plain: &[u8], page: impl FnOnce(Bytes) -> Page) -> Result<()> {
        let packed = self.snappy.compress_vec(plain);
        let packed = packed.map_err(|why| error!(Internal, "{why}", why))?;
        let page = CompressedPage::new(page(packed.into()), plain.len());
        let written = SerializedPageWriter::new(&mut self.sink).write_page(page);
        self.unpacked_bytes += written.map_err(failed)?.uncompressed_size;
        Ok(())
    }

    /// Describes the bytes as standing at `offset` of a file.
    pub fn close(
        self,
        column: ColumnDescPtr,
        statistics: Statistics,
        offset: u64,
    ) -> Result<Chunk> {
        let offset = offset as i64;
        let described = ColumnChunkMetaData::builder(column)
            .set_compression(Compression::SNAPPY)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, self.encoding()])
            .set_num_values(self.rows as i64)
            .set_total_compressed_size(self.sink.bytes_written() as i64)
            .set_total_uncompressed_size(self.unpacked_bytes as i64)
            .set_dictionary_page_offset((self.dictionary_bytes > 0).then_some(offset))
            .set_data_page_offset(offset + self.dictionary_bytes as i64)
            .set_statistics(statistics);
        Ok(Chunk {
            described: described.build().map_err(failed)?,
            bytes: self.sink.into_inner().map_err(failed)?.into(),
            seams: PageRunStarts(self.seams),
        })
    }
}
