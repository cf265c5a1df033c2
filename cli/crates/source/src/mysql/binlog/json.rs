//! MySQL's binary JSON, as the text that the server prints for it.

use base64::prelude::{BASE64_STANDARD, Engine};
use mysql::Value as Sent;

use super::cursor::{Cursor, signed};
use super::packed::{self, Decimal};

/// The server's own limit.
const DEEPEST: usize = 100;

/// Where MySQL's versions print differently.
#[derive(Debug, Clone, Copy, Default)]
pub struct JsonStyle {
    /// A whole double ends in `.0`.
    marks_doubles: bool,
    escapes_unit_separator: bool,
    /// In base64.
    escapes_line_breaks: bool,
}

impl JsonStyle {
    pub const SAMPLE: &str =
        "select cast(json_array(1e0, char(31 using utf8mb4), repeat(x'00', 99)) as char)";

    /// From the server's answer to [`Self::SAMPLE`].
    pub fn of(sample: &str) -> Self {
        Self {
            marks_doubles: sample.contains("1.0"),
            escapes_unit_separator: !sample.contains('\x1f'),
            escapes_line_breaks: !sample.contains('\n'),
        }
    }

    fn print_text(self, text: &str, out: &mut String) {
        let quote = |text| serde_json::to_string(text).unwrap_or_default();
        if self.escapes_unit_separator || !text.contains('\x1f') {
            return out.push_str(&quote(text));
        }
        let pieces = Vec::from_iter(text.split('\x1f').map(quote));
        let unquoted = Vec::from_iter(pieces.iter().map(|piece| &piece[1..piece.len() - 1]));
        out.extend(["\"", &unquoted.join("\x1f"), "\""]);
    }
}

pub enum Json<'a> {
    /// Shorter names come first.
    Object(Vec<(String, Json<'a>)>),
    Array(Vec<Json<'a>>),
    Text(&'a str),
    Double(f64),
    /// Any other value, as it prints.
    Printed(String),
}

impl<'a> Json<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        match bytes.split_first() {
            // A NOT NULL column that was given no value.
            None => Some(Self::Printed("null".to_owned())),
            Some((&kind, rest)) => Parser { left: bytes.len() }.value(kind, rest, 0),
        }
    }

    /// Carries out the edits that a partial update logs in place of the new document.
    pub fn edit(&mut self, edits: &'a [u8]) -> Option<()> {
        const REPLACE: u8 = 0;
        const INSERT: u8 = 1;
        const REMOVE: u8 = 2;
        let mut edits = Cursor(edits);
        while let Some(operation) = edits.byte() {
            let mut path = legs(str::from_utf8(edits.packed_bytes()?).ok()?)?;
            let mut value = || Self::parse(edits.packed_bytes()?);
            if operation == REPLACE {
                *self.find(&path)? = value()?;
                continue;
            }
            let last = path.pop()?;
            match (operation, self.find(&path)?, last) {
                (_, Self::Object(members), Leg::Member(name)) => {
                    let place = members.binary_search_by_key(&(name.len(), &name), |(other, _)| {
                        (other.len(), other)
                    });
                    match (operation, place) {
                        (INSERT, Err(place)) => members.insert(place, (name, value()?)),
                        (REMOVE, Ok(place)) => drop(members.remove(place)),
                        _ => return None,
                    }
                }
                (INSERT, Self::Array(items), leg) => {
                    items.insert(leg.index(items.len())?.min(items.len()), value()?);
                }
                (REMOVE, Self::Array(items), leg) => {
                    items.remove(leg.index(items.len()).filter(|&at| at < items.len())?);
                }
                _ => return None,
            }
        }
        Some(())
    }

    fn find(&mut self, path: &[Leg]) -> Option<&mut Self> {
        path.iter().try_fold(self, |json, leg| match (json, leg) {
            (Self::Object(members), Leg::Member(name)) => {
                Some(&mut members.iter_mut().find(|(other, _)| other == name)?.1)
            }
            (Self::Array(items), leg) => {
                let index = leg.index(items.len())?;
                items.get_mut(index)
            }
            _ => None,
        })
    }

    pub fn print(&self, style: JsonStyle, out: &mut String) {
        match self {
            Self::Object(members) => {
                out.push('{');
                for (position, (name, value)) in members.iter().enumerate() {
                    out.push_str(if position == 0 { "" } else { ", " });
                    style.print_text(name, out);
                    out.push_str(": ");
                    value.print(style, out);
                }
                out.push('}');
            }
            Self::Array(items) => {
                out.push('[');
                for (position, item) in items.iter().enumerate() {
                    out.push_str(if position == 0 { "" } else { ", " });
                    item.print(style, out);
                }
                out.push(']');
            }
            Self::Text(text) => style.print_text(text, out),
            Self::Double(number) => {
                let text = double_text(*number);
                out.push_str(&text);
                if style.marks_doubles && !text.contains(['.', 'e']) {
                    out.push_str(".0");
                }
            }
            Self::Printed(text) if style.escapes_line_breaks && text.contains('\n') => {
                out.push_str(&text.replace('\n', "\\n"));
            }
            Self::Printed(text) => out.push_str(text),
        }
    }
}

/// The shortest digits, with an exponent where there would be 15 or more places to fill with zeros
/// or to count before the point.
fn double_text(number: f64) -> String {
    let scientific = format!("{number:e}");
    let (digits, exponent) = scientific.split_once('e').unwrap_or_default();
    let exponent: i32 = exponent.parse().unwrap_or_default();
    let digits = digits.bytes().filter(u8::is_ascii_digit).count() as i32;
    if exponent >= -15 && (exponent < 15 || digits > exponent + 1) {
        number.to_string()
    } else {
        scientific
    }
}

struct Parser {
    /// The bytes that values may still take. Offsets that point at one value twice could otherwise
    /// make a small document endless.
    left: usize,
}

impl Parser {
    fn spend(&mut self, bytes: usize) -> Option<()> {
        self.left = self.left.checked_sub(bytes)?;
        Some(())
    }

    fn value<'a>(&mut self, kind: u8, bytes: &'a [u8], depth: usize) -> Option<Json<'a>> {
        self.spend(1)?;
        let mut cursor = Cursor(bytes);
        let printed = match kind {
            0..=3 if depth < DEEPEST => return self.container(kind, bytes, depth + 1),
            4 => (*["null", "true", "false"].get(cursor.size(1)?)?).to_owned(),
            5 | 7 | 9 => signed(cursor.take(1 << ((kind - 3) / 2))?).to_string(),
            6 | 8 | 10 => cursor.number(1 << ((kind - 4) / 2))?.to_string(),
            11 => return Some(Json::Double(f64::from_bits(cursor.number(8)?))),
            12 => return str::from_utf8(self.counted(cursor)?).ok().map(Json::Text),
            15 => opaque_text(cursor.byte()?, self.counted(cursor)?)?,
            _ => return None,
        };
        Some(Json::Printed(printed))
    }

    /// Bytes that follow their length, which has seven bits in each byte.
    fn counted<'a>(&mut self, mut cursor: Cursor<'a>) -> Option<&'a [u8]> {
        let mut length = 0_u64;
        for shift in [0, 7, 14, 21, 28] {
            let byte = cursor.byte()?;
            length |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                let length = length.try_into().ok()?;
                self.spend(length)?;
                return cursor.take(length);
            }
        }
        None
    }

    /// A count and a size, an entry for each name, an entry for each value, and what they point at.
    fn container<'a>(&mut self, kind: u8, bytes: &'a [u8], depth: usize) -> Option<Json<'a>> {
        let is_object = kind < 2;
        let width = if kind % 2 == 1 { 4 } else { 2 };
        let mut entries = Cursor(bytes);
        let count = entries.size(width)?;
        let bytes = bytes.get(..entries.size(width)?)?;
        let mut names = Vec::new();
        for _ in 0..if is_object { count } else { 0 } {
            let name = bytes.get(entries.size(width)?..)?.get(..entries.size(2)?)?;
            self.spend(name.len() + 1)?;
            names.push(str::from_utf8(name).ok()?.to_owned());
        }
        let mut items = Vec::new();
        for _ in 0..count {
            let kind = entries.byte()?;
            let is_in_entry = matches!((kind, width), (4..=6, _) | (7 | 8, 4));
            let value = if is_in_entry {
                entries.take(width)?
            } else {
                bytes.get(entries.size(width)?..)?
            };
            items.push(self.value(kind, value, depth)?);
        }
        Some(if is_object {
            Json::Object(names.into_iter().zip(items).collect())
        } else {
            Json::Array(items)
        })
    }
}

/// A value of one of SQL's types.
fn opaque_text(sql_type: u8, bytes: &[u8]) -> Option<String> {
    use mysql::consts::ColumnType::*;
    let mut cursor = Cursor(bytes);
    match sql_type.try_into() {
        Ok(MYSQL_TYPE_NEWDECIMAL) => {
            Decimal::new(cursor.byte()?, cursor.byte()?)?.text(cursor.0, false)
        }
        Ok(
            ty @ (MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIMESTAMP | MYSQL_TYPE_TIME),
        ) => {
            let number = signed(cursor.take(8)?);
            let seconds = number.unsigned_abs() >> 24;
            let micros = packed::micros(number.unsigned_abs() & 0xff_ffff, 3)?;
            let time = match ty {
                MYSQL_TYPE_TIME => packed::time(number < 0, seconds, micros),
                _ => packed::date_time(seconds, micros)?,
            };
            Some(match time {
                Sent::Date(year, month, day, ..) if ty == MYSQL_TYPE_DATE => {
                    format!("\"{year:04}-{month:02}-{day:02}\"")
                }
                Sent::Date(year, month, day, hours, minutes, seconds, _) => format!(
                    "\"{year:04}-{month:02}-{day:02} \
                     {hours:02}:{minutes:02}:{seconds:02}.{micros:06}\""
                ),
                Sent::Time(is_negative, days, hours, minutes, seconds, _) => {
                    let sign = if is_negative { "-" } else { "" };
                    let hours = days * 24 + u32::from(hours);
                    format!("\"{sign}{hours:02}:{minutes:02}:{seconds:02}.{micros:06}\"")
                }
                _ => return None,
            })
        }
        _ => {
            const BYTES_IN_A_LINE: usize = 57;
            let lines = bytes.chunks(BYTES_IN_A_LINE);
            let lines = Vec::from_iter(lines.map(|line| BASE64_STANDARD.encode(line)));
            Some(format!("\"base64:type{sql_type}:{}\"", lines.join("\n")))
        }
    }
}

enum Leg {
    Member(String),
    Index(usize),
    FromLast(usize),
}

impl Leg {
    fn index(&self, length: usize) -> Option<usize> {
        match *self {
            Self::Member(_) => None,
            Self::Index(index) => Some(index),
            Self::FromLast(back) => Some(length.saturating_sub(back).saturating_sub(1)),
        }
    }
}

/// The steps of a path such as `$.a[1]."b c"[last]`.
fn legs(path: &str) -> Option<Vec<Leg>> {
    let mut rest = path.strip_prefix('$')?;
    let mut legs = Vec::new();
    while !rest.is_empty() && legs.len() <= DEEPEST {
        let leg;
        (leg, rest) = if let Some(inner) = rest.strip_prefix('[') {
            let (index, rest) = inner.split_once(']')?;
            let leg = match index.strip_prefix("last") {
                Some("") => Leg::FromLast(0),
                Some(back) => Leg::FromLast(back.strip_prefix('-')?.parse().ok()?),
                None => Leg::Index(index.parse().ok()?),
            };
            (leg, rest)
        } else {
            let name = rest.strip_prefix('.')?;
            if name.starts_with('"') {
                let mut texts = serde_json::Deserializer::from_str(name).into_iter();
                (
                    Leg::Member(texts.next()?.ok()?),
                    &name[texts.byte_offset()..],
                )
            } else {
                let (name, rest) = name.split_at(name.find(['.', '[']).unwrap_or(name.len()));
                (Leg::Member(name.to_owned()), rest)
            }
        };
        legs.push(leg);
    }
    rest.is_empty().then_some(legs)
}
