//! Reads the numbers and strings that events are made of. None means that the bytes end too soon.

use std::io::Read;

/// MySQL's greatest packet, and so the most that anything in the log unpacks to.
pub const MOST_BYTES: usize = 1 << 30;

#[derive(Clone, Copy)]
pub struct Cursor<'a>(pub &'a [u8]);

impl<'a> Cursor<'a> {
    #[inline]
    pub fn take(&mut self, count: usize) -> Option<&'a [u8]> {
        self.0.split_off(..count)
    }

    #[inline]
    pub fn byte(&mut self) -> Option<u8> {
        self.0.split_off_first().copied()
    }

    /// Little-endian, as nearly all are.
    #[inline]
    pub fn number(&mut self, bytes: usize) -> Option<u64> {
        self.take(bytes).map(little_endian)
    }

    #[inline]
    pub fn size(&mut self, bytes: usize) -> Option<usize> {
        self.number(bytes)?.try_into().ok()
    }

    /// What the protocol calls a length-encoded integer.
    pub fn packed(&mut self) -> Option<usize> {
        match self.byte()? {
            small @ ..=250 => Some(small.into()),
            252 => self.size(2),
            253 => self.size(3),
            254 => self.size(8),
            251 | 255 => None,
        }
    }

    /// Bytes that follow their length, which takes `width` bytes itself.
    #[inline]
    pub fn prefixed(&mut self, width: usize) -> Option<&'a [u8]> {
        let length = self.size(width)?;
        self.take(length)
    }

    /// Bytes that follow their packed length.
    pub fn packed_bytes(&mut self) -> Option<&'a [u8]> {
        let length = self.packed()?;
        self.take(length)
    }

    #[inline]
    pub fn bitmap(&mut self, bits: usize) -> Option<Bitmap<'a>> {
        self.take(bits.div_ceil(8)).map(Bitmap)
    }

    /// Unpacks the rest, which MariaDB has compressed behind a header of flags and length.
    pub fn inflate(mut self) -> Option<Vec<u8>> {
        const HAS_NO_WRAPPER: u8 = 0x08;
        let header = self.byte()?;
        let length = big_endian(self.take(usize::from(header & 0x07))?);
        let packed: Box<dyn Read> = if header & HAS_NO_WRAPPER == 0 {
            Box::new(flate2::bufread::ZlibDecoder::new(self.0))
        } else {
            Box::new(flate2::bufread::DeflateDecoder::new(self.0))
        };
        let mut bytes = Vec::new();
        let most = length.min(MOST_BYTES as u64) + 1;
        packed.take(most).read_to_end(&mut bytes).ok()?;
        (bytes.len() as u64 == length).then_some(bytes)
    }
}

#[derive(Clone, Copy, Default)]
pub struct Bitmap<'a>(&'a [u8]);

impl Bitmap<'_> {
    #[inline]
    pub fn has(self, bit: usize) -> bool {
        self.0
            .get(bit / 8)
            .is_some_and(|byte| byte >> (bit % 8) & 1 == 1)
    }
}

#[inline]
pub fn little_endian(bytes: &[u8]) -> u64 {
    match *bytes {
        [byte] => byte.into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        [a, b, c, d, e, f, g, h] => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
        _ => bytes
            .iter()
            .rev()
            .fold(0, |number, &byte| number << 8 | u64::from(byte)),
    }
}

#[inline]
pub fn big_endian(bytes: &[u8]) -> u64 {
    let bytes = bytes.iter();
    bytes.fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// Little-endian two's complement, of one to eight bytes.
#[inline]
pub fn signed(bytes: &[u8]) -> i64 {
    let unused = 64 - 8 * bytes.len();
    (little_endian(bytes) as i64) << unused >> unused
}
