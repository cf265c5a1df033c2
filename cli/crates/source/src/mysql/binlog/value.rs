//! A logged value as the value that `SELECT` would send, so that both take one way into a column.

use std::borrow::Cow;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::sync::Arc;

use lalian_core::engine::column::Value;
use lalian_core::engine::day::MICROS_PER_SECOND;
use lalian_io::zone::Zone;
use mysql::Value as Sent;

use super::charset::Charset;
use super::cursor::{Cursor, big_endian, little_endian, signed};
use super::json::{Json, JsonStyle};
use super::layout::{Encoding, LoggedColumn};
use super::packed::{self, Decimal};
use super::rows::{Cell, Field, Row};
use crate::mysql::decode::ColumnDecoder;

/// A decimal with more digits is kept as text.
const MOST_DIGITS: u8 = 38;

#[derive(Clone)]
pub struct ColumnReader {
    pub column: LoggedColumn,
    /// Of text.
    pub charset: Arc<Charset>,
    pub zone: Zone,
    pub json_style: JsonStyle,
}

impl ColumnReader {
    /// Adds the value in one image of a row. None if it is no value of this column.
    #[inline]
    pub fn read(
        &self,
        field: Field,
        cell: Cell,
        row: &Row,
        out: &mut ColumnDecoder,
        buffer: &mut String,
    ) -> Option<()> {
        match (cell, field) {
            (Cell::Null, _) => out.push(&Sent::NULL).ok(),
            (Cell::Value(bytes), Field::Compressed) => {
                self.read_bytes(Field::Varying, &unpacked(bytes)?, out, buffer)
            }
            (Cell::Value(bytes), _) => self.read_bytes(field, bytes, out, buffer),
            (Cell::Edits(edits), _) => {
                let Cell::Value(before) = *row.before.get(self.column.position)? else {
                    return None;
                };
                let mut document = Json::parse(before)?;
                document.edit(edits)?;
                out.push_value(self.print(&document, buffer)).ok()
            }
            (Cell::Absent, _) => None,
        }
    }

    fn print<'a>(&self, document: &Json, buffer: &'a mut String) -> Value<'a> {
        buffer.clear();
        document.print(self.json_style, buffer);
        Value::Text(buffer)
    }

    /// The field fits the encoding, and so gives the bytes their length.
    #[inline(always)]
    fn read_bytes(
        &self,
        field: Field,
        bytes: &[u8],
        out: &mut ColumnDecoder,
        buffer: &mut String,
    ) -> Option<()> {
        let pushed = match &self.column.encoding {
            Encoding::Signed(_) => out.push(&Sent::Int(signed(bytes))),
            Encoding::Unsigned(8) => out.push(&Sent::UInt(little_endian(bytes))),
            Encoding::Unsigned(_) => out.push(&Sent::Int(little_endian(bytes) as i64)),
            Encoding::Float => out.push(&Sent::Float(f32::from_bits(little_endian(bytes) as u32))),
            Encoding::Double => out.push(&Sent::Double(f64::from_bits(little_endian(bytes)))),
            Encoding::Decimal(
                decimal @ Decimal {
                    precision: ..=MOST_DIGITS,
                    scale,
                },
            )
            | Encoding::Zerofill(
                decimal @ Decimal {
                    precision: ..=MOST_DIGITS,
                    scale,
                },
            ) => out.push_value(Value::Decimal(decimal.unscaled(bytes)?, *scale)),
            Encoding::Decimal(decimal) => out.push_bytes(decimal.text(bytes, false)?.as_bytes()),
            Encoding::Zerofill(decimal) => out.push_bytes(decimal.text(bytes, true)?.as_bytes()),
            Encoding::Year => out.push(&Sent::Int(match little_endian(bytes) as i64 {
                0 => 0,
                years => 1900 + years,
            })),
            Encoding::Date | Encoding::DateTime(_) | Encoding::Time(_) => {
                out.push(&wall_clock(field, bytes)?)
            }
            Encoding::Timestamp(_) => match moment(field, bytes)? {
                0 => out.push_zero_date(),
                moment => out.push_value(Value::Timestamp(self.zone.local(moment))),
            },
            Encoding::Text(_) => {
                let mut text = self.charset.decode(bytes, buffer)?;
                if field == Field::Fixed {
                    text = text.trim_end_matches(' ');
                }
                out.push_value(Value::Text(text))
            }
            Encoding::Bit | Encoding::Bytes => out.push_bytes(bytes),
            Encoding::Padded(length) => out.push_bytes(&padded::<255>(bytes)?[..*length.min(&255)]),
            Encoding::Enum(labels) => match (little_endian(bytes) as usize).checked_sub(1) {
                // What a lenient server stores for a word that is no label.
                None => out.push_value(Value::Text("")),
                Some(place) => out.push_value(Value::Text(labels.get(place)?.as_ref()?)),
            },
            Encoding::Set(labels) => {
                buffer.clear();
                let members = little_endian(bytes);
                for place in (0..64).filter(|place| members >> place & 1 == 1) {
                    buffer.push_str(if buffer.is_empty() { "" } else { "," });
                    buffer.push_str(labels.get(place)?.as_ref()?);
                }
                out.push_value(Value::Text(buffer))
            }
            Encoding::Json => out.push_value(self.print(&Json::parse(bytes)?, buffer)),
            Encoding::Uuid => out.push_bytes(
                uuid::Uuid::from_bytes(padded(bytes)?)
                    .to_string()
                    .as_bytes(),
            ),
            Encoding::Inet4 => {
                out.push_bytes(Ipv4Addr::from(padded(bytes)?).to_string().as_bytes())
            }
            Encoding::Inet6 => {
                out.push_bytes(inet6_text(Ipv6Addr::from(padded::<16>(bytes)?)).as_bytes())
            }
        };
        pushed.ok()
    }
}

/// The log leaves out the zeros at the end.
fn padded<const LENGTH: usize>(bytes: &[u8]) -> Option<[u8; LENGTH]> {
    let mut whole = [0; LENGTH];
    whole.get_mut(..bytes.len())?.copy_from_slice(bytes);
    Some(whole)
}

fn unpacked(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    match bytes {
        [] => Some(bytes.into()),
        [0, plain @ ..] => Some(plain.into()),
        _ => Cursor(bytes).inflate().map(Cow::from),
    }
}

#[inline]
fn wall_clock(field: Field, bytes: &[u8]) -> Option<Sent> {
    // The old formats are decimal numbers, such as 20260301093000.
    let pair = |number: u64, place: u32| (number / 100_u64.pow(place) % 100) as u8;
    match field {
        Field::Date => {
            let bits = little_endian(bytes);
            let (month, day) = ((bits >> 5 & 15) as u8, (bits & 31) as u8);
            Some(Sent::Date((bits >> 9) as u16, month, day, 0, 0, 0, 0))
        }
        Field::DateTime(_) => {
            let (seconds, fraction) = bytes.split_at_checked(5)?;
            let micros = packed::micros(big_endian(fraction), fraction.len())?;
            packed::date_time(big_endian(seconds).checked_sub(1 << 39)?, micros)
        }
        Field::Time(_) => {
            // One number with its fraction, counted from the middle of its range.
            let number = big_endian(bytes) as i64 - (1 << (8 * bytes.len() - 1));
            let size = number.unsigned_abs();
            let fraction = bytes.len() - 3;
            let micros = packed::micros(size % (1 << (8 * fraction)), fraction)?;
            Some(packed::time(number < 0, size >> (8 * fraction), micros))
        }
        Field::OldDateTime => {
            let number = little_endian(bytes);
            let year = (number / 100_u64.pow(5)).try_into().ok()?;
            let [month, day, hours, minutes, seconds] = [4, 3, 2, 1, 0].map(|at| pair(number, at));
            Some(Sent::Date(year, month, day, hours, minutes, seconds, 0))
        }
        Field::OldTime => {
            let number = signed(bytes);
            let size = number.unsigned_abs();
            let bits =
                (size / 10_000) << 12 | u64::from(pair(size, 1)) << 6 | u64::from(pair(size, 0));
            Some(packed::time(number < 0, bits, 0))
        }
        _ => None,
    }
}

/// A TIMESTAMP in microseconds since 1970.
fn moment(field: Field, bytes: &[u8]) -> Option<i64> {
    let (seconds, fraction) = bytes.split_at_checked(4)?;
    let seconds = match field {
        Field::OldTimestamp => little_endian(seconds),
        _ => big_endian(seconds),
    };
    let micros = packed::micros(big_endian(fraction), fraction.len())?;
    Some(seconds as i64 * MICROS_PER_SECOND + i64::from(micros))
}

/// Unlike the standard, MariaDB shortens even a single group of zeros.
fn inet6_text(address: Ipv6Addr) -> String {
    let groups = address.segments();
    let zeros_from = |start: usize| {
        groups[start..]
            .iter()
            .take_while(|&&group| group == 0)
            .count()
    };
    let start = (0..8)
        .rev()
        .max_by_key(|&start| zeros_from(start))
        .unwrap_or(0);
    let join =
        |groups: &[u16]| Vec::from_iter(groups.iter().map(|group| format!("{group:x}"))).join(":");
    match (start, zeros_from(start), address.to_ipv4()) {
        (_, 0, _) => join(&groups),
        (0, 5, Some(mapped)) => format!("::ffff:{mapped}"),
        (0, 6, Some(compatible)) => format!("::{compatible}"),
        (_, zeros, _) => format!(
            "{}::{}",
            join(&groups[..start]),
            join(&groups[start + zeros..])
        ),
    }
}
