//! Arrow's IPC bytes, in and out. The readers used here allocate nothing on the word of a length in
//! the input.

use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::convert::fb_to_schema;
use arrow_ipc::reader::{FileDecoder, StreamDecoder, read_footer_length};
use arrow_ipc::writer::StreamWriter;
use arrow_ipc::{Block, root_as_footer};
use lalian_core::{Result, error};

type Failure = Box<dyn std::error::Error>;

/// The batches of a stream or a file. With no rows, one empty batch tells the columns.
pub fn read(bytes: Buffer) -> Result<Vec<RecordBatch>> {
    let most_rows = bytes.len() * 8;
    let batches = catch_unwind(AssertUnwindSafe(|| {
        if bytes.starts_with(b"ARROW1") {
            read_file(&bytes)
        } else {
            read_stream(bytes)
        }
    }));
    match batches.unwrap_or_else(|_| Err("their contents are not valid".into())) {
        Ok(batches) if batches.iter().all(|batch| batch.num_rows() <= most_rows) => Ok(batches),
        Ok(_) => Err(error!(
            Input,
            "the Arrow bytes claim more rows than they can hold"
        )),
        Err(why) => Err(error!(
            Input,
            "the bytes are no uncompressed Arrow IPC stream or file: {why}", why
        )),
    }
}

fn read_stream(mut bytes: Buffer) -> Result<Vec<RecordBatch>, Failure> {
    let mut decoder = StreamDecoder::new();
    let mut batches = Vec::new();
    while !bytes.is_empty() {
        batches.extend(decoder.decode(&mut bytes)?);
    }
    decoder.finish()?;
    batches.push(RecordBatch::new_empty(
        decoder.schema().ok_or("they have no schema")?,
    ));
    Ok(batches)
}

fn read_file(bytes: &Buffer) -> Result<Vec<RecordBatch>, Failure> {
    let (rest, trailer) = bytes.split_last_chunk().ok_or("they are cut short")?;
    let start = rest
        .len()
        .checked_sub(read_footer_length(*trailer)?)
        .ok_or("they are cut short")?;
    let footer = root_as_footer(&rest[start..]).map_err(|why| why.to_string())?;
    let schema = std::sync::Arc::new(fb_to_schema(footer.schema().ok_or("they have no schema")?));
    let mut decoder = FileDecoder::new(schema.clone(), footer.version());
    let bytes_of = |block: &Block| {
        bytes.slice_with_length(
            block.offset() as usize,
            block.metaDataLength() as usize + block.bodyLength() as usize,
        )
    };
    footer
        .dictionaries()
        .iter()
        .flatten()
        .try_for_each(|block| decoder.read_dictionary(block, &bytes_of(block)))?;
    let batches = footer
        .recordBatches()
        .into_iter()
        .flatten()
        .filter_map(|block| {
            decoder
                .read_record_batch(block, &bytes_of(block))
                .transpose()
        });
    Ok(batches
        .chain([Ok(RecordBatch::new_empty(schema))])
        .collect::<Result<_, _>>()?)
}

/// One stream of all the batches, or no bytes if there are none.
pub fn write(mut batches: impl Iterator<Item = Result<RecordBatch>>) -> Result<Vec<u8>> {
    let Some(first) = batches.next().transpose()? else {
        return Ok(Vec::new());
    };
    let mut writer = StreamWriter::try_new(Vec::new(), first.schema_ref())?;
    for batch in [Ok(first)].into_iter().chain(batches) {
        writer.write(&batch?)?;
    }
    Ok(writer.into_inner()?)
}
