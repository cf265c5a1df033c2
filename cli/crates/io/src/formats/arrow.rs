//! Reads Arrow IPC: a stream, or a file, which is Feather too.

use std::io::Read;

use arrow_array::RecordBatch;
use arrow_ipc::reader::StreamReader;
use arrow_schema::ArrowError;
use lalian_core::Result;

use super::clock::Clock;
use super::columnar::{guarded, hand_over, without};
use super::{Input, InputFile, InputOptions, Take};

const FILE_MAGIC: &[u8] = b"ARROW1\0\0";
const MESSAGE: &[u8] = &[0xff; 4];

pub fn begins(head: &[u8]) -> bool {
    head.starts_with(FILE_MAGIC) || head.starts_with(MESSAGE)
}

/// A file is a stream between its padded magic and a footer.
fn reader(file: &InputFile) -> Result<StreamReader<impl Read + use<>>> {
    let mut stream = file.stream()?;
    let mut head = [0; 8];
    while !head.starts_with(MESSAGE) {
        stream
            .read_exact(&mut head)
            .map_err(|why| file.unreadable(why))?;
        if head != [0; 8] && !begins(&head) {
            return Err(file.unreadable("it is not Arrow IPC"));
        }
    }
    guarded(file, || {
        StreamReader::try_new(std::io::Cursor::new(head).chain(stream), None)
    })
}

pub fn open(file: &InputFile, options: &InputOptions) -> Result<Input> {
    let (mut input, columns) = without(file, &reader(file)?.schema(), &options.exclude)?;
    let clock = Clock::of(options)?;
    let file = file.clone();
    input.splits.push(Box::new(move |take: Take| {
        let kept = |rows: Result<RecordBatch, ArrowError>| rows?.project(&columns);
        hand_over(&file, reader(&file)?.map(kept), &clock, take)
    }));
    Ok(input)
}
