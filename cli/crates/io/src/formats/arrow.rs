//! Reads Arrow IPC: a stream, or a file, which is Feather too.

use std::io::{self, Read};

use arrow_ipc::reader::StreamReader;
use lalian_core::Result;

use super::clock::Clock;
use super::columnar::{UNIT_BYTES, check_unit, guarded, hand_over, without};
use super::{Input, InputFile, InputOptions, Take};

const FILE_MAGIC: &[u8] = b"ARROW1\0\0";
const MESSAGE: &[u8] = &[0xff; 4];

pub fn begins(head: &[u8]) -> bool {
    head.starts_with(FILE_MAGIC) || head.starts_with(MESSAGE)
}

/// A file is a stream between its padded magic and a footer.
fn reader(file: &InputFile) -> Result<StreamReader<io::Take<impl Read + use<>>>> {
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
        StreamReader::try_new(io::Cursor::new(head).chain(stream).take(UNIT_BYTES), None)
    })
}

pub fn open(file: &InputFile, options: &InputOptions) -> Result<Input> {
    let (mut input, columns) = without(file, &reader(file)?.schema(), &options.exclude)?;
    let clock = Clock::of(options)?;
    let file = file.clone();
    input.splits.push(Box::new(move |take: Take| {
        let mut reader = reader(&file)?;
        let batches = std::iter::from_fn(|| {
            reader.get_mut().set_limit(UNIT_BYTES + 1);
            Some(reader.next()?.and_then(|rows| rows.project(&columns)))
        });
        let outcome = hand_over(&file, batches, &clock, take);
        check_unit(&file, "a batch", UNIT_BYTES + 1 - reader.get_ref().limit())?;
        outcome
    }));
    Ok(input)
}
