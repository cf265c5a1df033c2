//! The files of `lzop`, which Hadoop's `LzopCodec` writes too: a header, then blocks of LZO1X.

use std::io::{self, Cursor, ErrorKind, Read, Write};

use adler2::adler32_slice;

pub const MAGIC: &[u8] = b"\x89LZO\0\r\n\x1a\n";
/// Hadoop's reader has a buffer of 256 KiB.
const BLOCK: usize = 128 << 10;
const LONGEST_BLOCK: usize = 64 << 20;

const ADLER_OF_PLAIN: u32 = 0x1;
const ADLER_OF_PACKED: u32 = 0x2;
const CRC_OF_PLAIN: u32 = 0x100;
const CRC_OF_PACKED: u32 = 0x200;
/// An extra field, several parts, or a filter. Hadoop reads none of them either.
const RARE: u32 = 0x40 | 0x400 | 0x800;

pub fn write_header(sink: &mut impl Write) -> io::Result<()> {
    // The versions of the format, the library and the oldest reader; LZO1X-1 at level 5.
    let versions = [0x10, 0x10, 0x20, 0x30, 0x09, 0x40, 1, 5];
    let mode = 0o100_644_u32.to_be_bytes();
    let no_time_or_name = [0; 9];
    let header = [
        &versions[..],
        &ADLER_OF_PLAIN.to_be_bytes(),
        &mode,
        &no_time_or_name,
    ]
    .concat();
    sink.write_all(&[MAGIC, &header, &adler32_slice(&header).to_be_bytes()].concat())
}

pub fn write_blocks(bytes: &[u8], sink: &mut impl Write) -> io::Result<()> {
    bytes.chunks(BLOCK).try_for_each(|plain| {
        let packed = lzokay::compress::compress(plain).map_err(io::Error::other)?;
        let stored = if packed.len() < plain.len() {
            &packed
        } else {
            plain
        };
        let numbers = [
            plain.len() as u32,
            stored.len() as u32,
            adler32_slice(plain),
        ];
        sink.write_all(&[numbers.map(u32::to_be_bytes).as_flattened(), stored].concat())
    })
}

pub fn write_end(sink: &mut impl Write) -> io::Result<()> {
    sink.write_all(&[0; 4])
}

pub struct Decoder<R> {
    packed: R,
    /// The header's, while a file's blocks are read. Another file may follow it.
    flags: Option<u32>,
    block: Cursor<Vec<u8>>,
}

fn invalid(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why)
}

impl<R: Read> Decoder<R> {
    pub fn new(packed: R) -> Self {
        Self {
            packed,
            flags: None,
            block: Cursor::default(),
        }
    }

    fn bytes(&mut self, count: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; count];
        self.packed.read_exact(&mut bytes).map(|()| bytes)
    }

    fn number(&mut self) -> io::Result<u32> {
        let mut bytes = [0; 4];
        self.packed.read_exact(&mut bytes)?;
        Ok(u32::from_be_bytes(bytes))
    }

    /// False at the end.
    fn read_header(&mut self) -> io::Result<bool> {
        let mut magic = Vec::new();
        if (&mut self.packed)
            .take(MAGIC.len() as u64)
            .read_to_end(&mut magic)?
            == 0
        {
            return Ok(false);
        }
        let versions = self.bytes(8)?;
        let flags = self.number()?;
        if magic != MAGIC || versions[..2] < [0x09, 0x40][..] || flags & RARE != 0 {
            return Err(invalid(
                "it is of a kind of lzop that Hadoop does not write",
            ));
        }
        let name_length = self.bytes(13)?[12];
        self.bytes(usize::from(name_length) + 4)?;
        self.flags = Some(flags);
        Ok(true)
    }

    fn read_block(&mut self, flags: u32) -> io::Result<()> {
        let length = self.number()? as usize;
        if length == 0 {
            self.flags = None;
            return Ok(());
        }
        let stored = self.number()? as usize;
        if length > LONGEST_BLOCK || stored > length {
            return Err(invalid("a block of lzop has an impossible length"));
        }
        let mut sum_if = |flag| (flags & flag != 0).then(|| self.number()).transpose();
        let (adler, crc) = (sum_if(ADLER_OF_PLAIN)?, sum_if(CRC_OF_PLAIN)?);
        let mut plain = vec![0; length];
        if stored == length {
            self.packed.read_exact(&mut plain)?;
        } else {
            self.bytes(4 * (flags & (ADLER_OF_PACKED | CRC_OF_PACKED)).count_ones() as usize)?;
            if lzokay::decompress::decompress(&self.bytes(stored)?, &mut plain) != Ok(length) {
                return Err(invalid("a block of lzop is damaged"));
            }
        }
        if adler.is_some_and(|sum| sum != adler32_slice(&plain))
            || crc.is_some_and(|sum| sum != crc32fast::hash(&plain))
        {
            return Err(invalid("a block of lzop fails its checksum"));
        }
        self.block = Cursor::new(plain);
        Ok(())
    }
}

impl<R: Read> Read for Decoder<R> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        while self.block.position() == self.block.get_ref().len() as u64 {
            if let Some(flags) = self.flags {
                self.read_block(flags)?;
            } else if !self.read_header()? {
                return Ok(0);
            }
        }
        self.block.read(into)
    }
}
