//! Text in a column's own character set, as the server would send it in UTF-8.
//!
//! The servers' tables differ from the standards' and from each other, so each server is asked for
//! its own.

use lalian_core::Result;

use super::cursor::{big_endian, little_endian};
use crate::mysql::quote;
use crate::mysql::session::Session;

pub enum Charset {
    Utf8,
    Utf16 { is_big_endian: bool },
    Utf32,
    Table(CodeTable),
}

pub struct CodeTable {
    /// By code. The three-byte codes all begin with [`THREE_BYTES`], and follow the others.
    characters: Vec<Option<char>>,
    extends_ascii: bool,
    /// It is GB 18030, whose four-byte codes follow a rule.
    has_four_bytes: bool,
}

const THREE_BYTES: u8 = 0x8f;

fn slot(code: u64) -> usize {
    (code & 0xffff) as usize + if code > 0xffff { 0x10000 } else { 0 }
}

impl Session {
    pub(super) fn charset(&mut self, name: &str) -> Result<Charset> {
        match Charset::of_unicode(name) {
            Some(charset) => Ok(charset),
            None => self.code_table(name).map(Charset::Table),
        }
    }

    fn code_table(&mut self, name: &str) -> Result<CodeTable> {
        let sql =
            "select maxlen from information_schema.character_sets where character_set_name = ?";
        let longest: usize = self.rows(sql, (name,))?.pop().unwrap_or(1);
        let digits = Vec::from_iter((0..16).map(|digit| format!("select {digit} as n")));
        let digits = digits.join(" union all ");
        let byte = format!("select a.n * 16 + b.n as n from ({digits}) a, ({digits}) b");
        let pair =
            format!("select a.n * 256 + b.n as n from ({byte}) a, ({byte}) b where a.n > 127");
        let mut codes = vec![(1, byte)];
        if longest > 1 {
            codes.push((2, pair.clone()));
        }
        if longest == 3 {
            codes.push((
                3,
                format!("select {THREE_BYTES} * 65536 + n as n from ({pair}) a"),
            ));
        }
        // The server sends a question mark for a byte that stands for nothing.
        let mut characters = match longest {
            1 => vec![Some('?'); 0x100],
            _ => vec![None; 0x20000],
        };
        for (length, codes) in codes {
            let character = format!("char(n using {})", quote(name));
            let sql = format!(
                "select n, convert({character} using utf8mb4) from ({codes}) codes where \
                 length({character}) = {length}"
            );
            for (code, text) in self.rows::<(u64, Option<String>)>(&sql, ())? {
                if let (Some(character), Some(text)) = (characters.get_mut(slot(code)), text) {
                    *character = text.parse().ok();
                }
            }
        }
        Ok(CodeTable {
            extends_ascii: (0..128)
                .all(|code: u8| characters[usize::from(code)] == Some(code.into())),
            has_four_bytes: name == "gb18030",
            characters,
        })
    }
}

impl Charset {
    pub fn of_unicode(name: &str) -> Option<Self> {
        match name {
            "utf8mb3" | "utf8mb4" => Some(Self::Utf8),
            "utf16" | "ucs2" | "utf16le" => Some(Self::Utf16 {
                is_big_endian: name != "utf16le",
            }),
            "utf32" => Some(Self::Utf32),
            _ => None,
        }
    }

    /// None if the bytes are no text in it.
    #[inline]
    pub fn decode<'a>(&self, bytes: &'a [u8], buffer: &'a mut String) -> Option<&'a str> {
        buffer.clear();
        match self {
            Self::Utf8 => return str::from_utf8(bytes).ok(),
            Self::Table(table) if table.extends_ascii && bytes.is_ascii() => {
                return str::from_utf8(bytes).ok();
            }
            Self::Table(table) => {
                let mut rest = bytes;
                while !rest.is_empty() {
                    let (character, length) = table.first_character(rest)?;
                    buffer.push(character);
                    rest = &rest[length..];
                }
            }
            Self::Utf16 { is_big_endian } => {
                let number = if *is_big_endian {
                    big_endian
                } else {
                    little_endian
                };
                for character in char::decode_utf16(bytes.chunks(2).map(|unit| number(unit) as u16))
                {
                    buffer.push(character.ok()?);
                }
            }
            Self::Utf32 => {
                for unit in bytes.chunks(4) {
                    buffer.push(char::from_u32(big_endian(unit) as u32)?);
                }
            }
        }
        Some(buffer)
    }
}

impl CodeTable {
    /// With its length in bytes.
    fn first_character(&self, bytes: &[u8]) -> Option<(char, usize)> {
        let lengths: &[usize] = match bytes {
            [..0x80, ..] => &[1],
            [_, b'0'..=b'9', ..] if self.has_four_bytes => {
                let text = encoding_rs::GB18030
                    .decode_without_bom_handling_and_without_replacement(bytes.get(..4)?);
                // A code that stands for no character comes from the server as a question mark.
                return Some((text.and_then(|text| text.parse().ok()).unwrap_or('?'), 4));
            }
            [THREE_BYTES, ..] => &[3, 2, 1],
            _ => &[2, 1],
        };
        lengths.iter().find_map(|&length| {
            let code = big_endian(bytes.get(..length)?);
            Some(((*self.characters.get(slot(code))?)?, length))
        })
    }
}
