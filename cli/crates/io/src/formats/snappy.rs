//! Hadoop's framing of Snappy, which is not the Snappy project's: a block's plain length, then its
//! packed chunks, each after its own length.

use std::io::{self, Cursor, ErrorKind, Read, Write};

/// Hadoop's reader has a buffer of 256 KiB.
const BLOCK: usize = 128 << 10;
const LONGEST_CHUNK: usize = 64 << 20;

pub fn write_blocks(bytes: &[u8], sink: &mut impl Write) -> io::Result<()> {
    bytes.chunks(BLOCK).try_for_each(|block| {
        let packed = snap::raw::Encoder::new().compress_vec(block)?;
        sink.write_all(
            &[
                &(block.len() as u32).to_be_bytes()[..],
                &(packed.len() as u32).to_be_bytes(),
                &packed,
            ]
            .concat(),
        )
    })
}

pub struct Decoder<R> {
    packed: R,
    chunk: Cursor<Vec<u8>>,
    left_in_block: usize,
}

impl<R: Read> Decoder<R> {
    pub fn new(packed: R) -> Self {
        Self {
            packed,
            chunk: Cursor::default(),
            left_in_block: 0,
        }
    }

    fn length(&mut self) -> io::Result<Option<usize>> {
        let mut bytes = [0; 4];
        if self.packed.read(&mut bytes[..1])? == 0 {
            return Ok(None);
        }
        self.packed.read_exact(&mut bytes[1..])?;
        Ok(Some(u32::from_be_bytes(bytes) as usize))
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.chunk.position() == self.chunk.get_ref().len() as u64 {
            while self.left_in_block == 0 {
                let Some(length) = self.length()? else {
                    return Ok(0);
                };
                self.left_in_block = length;
            }
            let mut packed = vec![
                0;
                self.length()?
                    .filter(|&length| length <= LONGEST_CHUNK)
                    .ok_or(ErrorKind::InvalidData)?
            ];
            self.packed.read_exact(&mut packed)?;
            let length = Some(snap::raw::decompress_len(&packed)?)
                .filter(|&length| length <= self.left_in_block.min(LONGEST_CHUNK));
            self.left_in_block -= length.ok_or(ErrorKind::InvalidData)?;
            self.chunk = Cursor::new(snap::raw::Decoder::new().decompress_vec(&packed)?);
        }
        self.chunk.read(into)
    }
}
