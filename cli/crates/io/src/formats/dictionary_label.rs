//! Parquet's writer calls its dictionary pages RLE_DICTIONARY, which Impala before 4.0 refuses.
//! PLAIN_DICTIONARY means the same bytes to every reader, so only the label is changed.

use lalian_core::{Result, error};
use parquet::basic::Encoding;
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::{ColumnChunkMetaData, PageEncodingStats};
use prost::encoding::decode_varint;

use super::parquet::failed;

/// Changes the label in a column's description.
pub fn in_footer(column: &mut ColumnCloseResult) -> Result<()> {
    let relabel = |encoding| match encoding {
        Encoding::RLE_DICTIONARY => Encoding::PLAIN_DICTIONARY,
        other => other,
    };
    let old = &column.metadata;
    let counts = old.page_encoding_stats().into_iter().flatten();
    let counts = counts.map(|count| PageEncodingStats {
        encoding: relabel(count.encoding),
        ..count.clone()
    });
    let new = old.clone().into_builder();
    column.metadata = new
        .set_encodings(old.encodings().map(relabel).collect())
        .set_page_encoding_stats(counts.collect())
        .build()
        .map_err(failed)?;
    Ok(())
}

/// Changes it in the column's pages, which lie in `bytes`, those of a file from `offset` on.
pub fn in_pages(column: &ColumnChunkMetaData, bytes: &mut [u8], offset: u64) -> Result<()> {
    // Thrift's compact form of the two.
    const RLE_DICTIONARY: u8 = 16;
    const PLAIN_DICTIONARY: u8 = 4;
    if !column
        .encodings()
        .any(|it| it == Encoding::PLAIN_DICTIONARY)
    {
        return Ok(());
    }
    let (start, length) = column.byte_range();
    let mut at = (column.data_page_offset() as u64 - offset) as usize;
    while at < (start + length - offset) as usize {
        let (label, page_length) = data_page(&bytes[at..])
            .ok_or_else(|| error!(Internal, "a page's header has an unknown form"))?;
        if bytes[at + label] == RLE_DICTIONARY {
            bytes[at + label] = PLAIN_DICTIONARY;
        }
        at += page_length;
    }
    Ok(())
}

/// Where the label stands in a page with no statistics, and the page's length.
fn data_page(page: &[u8]) -> Option<(usize, usize)> {
    const NEXT_NUMBER: u8 = 0x15;
    const DATA_PAGE_HEADER: u8 = 0x2c;
    let number = |rest: &mut &[u8]| {
        *rest = rest.strip_prefix(&[NEXT_NUMBER])?;
        Some(decode_varint(rest).ok()? as usize / 2)
    };
    let mut rest = page;
    let [_kind, _plain_length, stored_length] = [(); 3].map(|()| number(&mut rest));
    rest = rest.strip_prefix(&[DATA_PAGE_HEADER])?;
    let _values = number(&mut rest)?;
    let label = page.len() - rest.len() + 1;
    for _encoding in 0..3 {
        number(&mut rest)?;
    }
    rest = rest.strip_prefix(&[0, 0])?;
    Some((label, page.len() - rest.len() + stored_length?))
}
