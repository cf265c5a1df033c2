//! MySQL's packed decimals and times, which both rows and JSON documents hold.

use std::fmt::Write;

use mysql::Value as Sent;

use super::cursor::{Cursor, big_endian};

/// Digits come in groups of nine, with a shorter group at each end.
const GROUP_DIGITS: u8 = 9;
const GROUP_BYTES: [usize; 10] = [0, 1, 1, 2, 2, 3, 3, 4, 4, 4];

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Decimal {
    pub precision: u8,
    pub scale: u8,
}

impl Decimal {
    pub fn new(precision: u8, scale: u8) -> Option<Self> {
        (precision > 0 && scale <= precision).then_some(Self { precision, scale })
    }

    /// How many digits each group has, from the first.
    #[inline]
    fn groups(self) -> impl Iterator<Item = u8> {
        let mut whole = self.precision.saturating_sub(self.scale);
        let mut fraction = self.scale;
        std::iter::from_fn(move || {
            let digits;
            if whole > 0 {
                digits = (whole - 1) % GROUP_DIGITS + 1;
                whole -= digits;
            } else {
                digits = fraction.min(GROUP_DIGITS);
                fraction -= digits;
            }
            (digits > 0).then_some(digits)
        })
    }

    pub fn width(self) -> usize {
        let bytes = self.groups().map(|digits| GROUP_BYTES[usize::from(digits)]);
        bytes.sum()
    }

    /// Hands over each group's value and its number of digits, and tells whether the number is
    /// negative.
    #[inline]
    fn unpack(self, bytes: &[u8], mut take: impl FnMut(u32, u8)) -> Option<bool> {
        // The first bit is set in a positive number, and a negative one has all its bits inverted.
        let is_negative = bytes.first()? & 0x80 == 0;
        let mut cursor = Cursor(bytes);
        for (position, digits) in self.groups().enumerate() {
            let group = cursor.take(GROUP_BYTES[usize::from(digits)])?;
            let bits = 8 * group.len();
            let mut value = big_endian(group);
            if position == 0 {
                value ^= 1 << (bits - 1);
            }
            if is_negative {
                value ^= (1 << bits) - 1;
            }
            if value >= 10_u64.pow(digits.into()) {
                return None;
            }
            take(value as u32, digits);
        }
        Some(is_negative)
    }

    /// The digits as one number. The precision is 38 at most.
    #[inline]
    pub fn unscaled(self, bytes: &[u8]) -> Option<i128> {
        let mut number = 0_i128;
        let is_negative = self.unpack(bytes, |value, digits| {
            number = number * i128::from(10_u32.pow(digits.into())) + i128::from(value);
        })?;
        Some(if is_negative { -number } else { number })
    }

    pub fn text(self, bytes: &[u8], is_zerofill: bool) -> Option<String> {
        let mut all = String::new();
        let is_negative = self.unpack(bytes, |value, digits| {
            _ = write!(all, "{value:00$}", usize::from(digits));
        })?;
        let (mut whole, fraction) =
            all.split_at_checked(all.len().checked_sub(self.scale.into())?)?;
        if !is_zerofill {
            whole = whole.trim_start_matches('0');
        }
        let sign = if is_negative { "-" } else { "" };
        let point = if fraction.is_empty() { "" } else { "." };
        Some(format!("{sign}{whole:0>1}{point}{fraction}"))
    }
}

/// Microseconds, from a fraction of a second that takes a byte for each two digits.
#[inline]
pub fn micros(fraction: u64, bytes: usize) -> Option<u32> {
    let micros = fraction * [0, 10_000, 100, 1].get(bytes)?;
    (micros < 1_000_000).then_some(micros as u32)
}

/// From the bits of year × 13 + month, day, hour, minute and second.
#[inline]
pub fn date_time(packed: u64, micros: u32) -> Option<Sent> {
    let months = packed >> 22;
    Some(Sent::Date(
        (months / 13).try_into().ok()?,
        (months % 13) as u8,
        (packed >> 17 & 31) as u8,
        (packed >> 12 & 31) as u8,
        (packed >> 6 & 63) as u8,
        (packed & 63) as u8,
        micros,
    ))
}

/// From the bits of hours, minutes and seconds.
pub fn time(is_negative: bool, packed: u64, micros: u32) -> Sent {
    let hours = (packed >> 12 & 1023) as u32;
    Sent::Time(
        is_negative,
        hours / 24,
        (hours % 24) as u8,
        (packed >> 6 & 63) as u8,
        (packed & 63) as u8,
        micros,
    )
}
