//! Splits text into records and fields.

use std::borrow::Cow;

use memchr::{memchr, memchr2_iter, memrchr2};

#[derive(Debug, Clone, Copy)]
pub struct Syntax {
    pub delimiter: char,
    /// Whether a field may stand in double quotes, as in CSV. In Hive's text a quote means
    /// nothing.
    pub quotes: bool,
    /// The character that makes the next one plain, as in Hive's `ESCAPED BY`.
    pub escape: Option<u8>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Field<'a> {
    pub text: Cow<'a, str>,
    /// Quoted or escaped, and so never NULL.
    pub is_literal: bool,
}

impl Field<'_> {
    pub fn is_blank(&self) -> bool {
        !self.is_literal && self.text.trim().is_empty()
    }
}

/// Why no record could be read.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    /// The text ends here, or in the middle of a record that more text will complete.
    End,
    UnclosedQuote,
    TextAfterQuote,
}

/// Reads records from the front of a text.
pub struct Records<'a> {
    text: &'a str,
    syntax: Syntax,
    /// By byte: whether it may end a field or begin an escape.
    is_special: [bool; 256],
    is_last: bool,
    /// No record ends from this byte on, so the fields there are not split until more text has
    /// come.
    unfinished: usize,
    /// Where the next record starts: its byte and its line.
    pub offset: usize,
    pub line: u64,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, syntax: Syntax, is_last: bool, line: u64) -> Self {
        let last_break = memrchr2(b'\n', b'\r', text.as_bytes());
        let unfinished = if is_last {
            usize::MAX
        } else {
            last_break.map_or(0, |at| at + 1)
        };
        let lead = syntax.delimiter.encode_utf8(&mut [0; 4]).as_bytes()[0];
        let mut is_special = [false; 256];
        for byte in [b'\n', b'\r', lead].into_iter().chain(syntax.escape) {
            is_special[usize::from(byte)] = true;
        }
        Self {
            text,
            syntax,
            is_special,
            is_last,
            unfinished,
            offset: 0,
            line,
        }
    }

    /// Puts the next record's fields, at most `most` of them, into `fields`, and returns how many
    /// it has.
    pub fn next(&mut self, fields: &mut Vec<Field<'a>>, most: usize) -> Result<usize, Stop> {
        let bytes = self.text.as_bytes();
        let mut at = self.offset;
        let mut count = 0;
        let mut inner_lines = 0;
        fields.clear();
        if at == bytes.len() {
            return Err(Stop::End);
        }
        loop {
            if at >= self.unfinished {
                return Err(Stop::End);
            }
            let (field, end) = if self.syntax.quotes && bytes.get(at) == Some(&b'"') {
                self.quoted(at)?
            } else {
                self.plain(at)
            };
            if field.is_literal {
                inner_lines += line_breaks(&bytes[at..end]);
            }
            count += 1;
            if count <= most {
                fields.push(field);
            }
            at = match bytes[end..] {
                [] | [b'\r'] if !self.is_last => return Err(Stop::End),
                [] => end,
                [b'\r', b'\n', ..] => end + 2,
                [b'\n' | b'\r', ..] => end + 1,
                _ if self.is_delimiter_at(end) => {
                    at = end + self.syntax.delimiter.len_utf8();
                    continue;
                }
                _ => return Err(Stop::TextAfterQuote),
            };
            self.offset = at;
            self.line = self.line + 1 + inner_lines;
            return Ok(count);
        }
    }

    /// Comparing text would cost a call for each field.
    #[inline(always)]
    fn is_delimiter_at(&self, at: usize) -> bool {
        match self.syntax.delimiter {
            ascii @ ..='\x7f' => self.text.as_bytes()[at] == ascii as u8,
            other => self
                .text
                .get(at..)
                .is_some_and(|rest| rest.starts_with(other)),
        }
    }

    #[inline]
    fn plain(&self, start: usize) -> (Field<'a>, usize) {
        let bytes = self.text.as_bytes();
        let mut end = start;
        let mut is_escaped = false;
        loop {
            let is_plain = |&&byte: &&u8| !self.is_special[usize::from(byte)];
            end += bytes[end..].iter().take_while(is_plain).count();
            let Some(&byte) = bytes.get(end) else { break };
            if byte == b'\n' || byte == b'\r' || self.is_delimiter_at(end) {
                break;
            }
            if Some(byte) == self.syntax.escape && end + 1 < bytes.len() {
                end += 1;
                is_escaped = true;
            }
            end += 1;
        }
        let text = &self.text[start..end];
        match self.syntax.escape {
            Some(escape) if is_escaped && text != "\\N" => (
                Field {
                    text: unescape(text, escape.into()).into(),
                    is_literal: true,
                },
                end,
            ),
            _ => (
                Field {
                    text: text.into(),
                    is_literal: false,
                },
                end,
            ),
        }
    }

    fn quoted(&self, start: usize) -> Result<(Field<'a>, usize), Stop> {
        let bytes = self.text.as_bytes();
        let mut at = start + 1;
        let mut has_doubled_quotes = false;
        loop {
            at += memchr(b'"', &bytes[at..]).ok_or(if self.is_last {
                Stop::UnclosedQuote
            } else {
                Stop::End
            })? + 1;
            if bytes.get(at) != Some(&b'"') {
                let inner = &self.text[start + 1..at - 1];
                let text = if has_doubled_quotes {
                    inner.replace("\"\"", "\"").into()
                } else {
                    inner.into()
                };
                return Ok((
                    Field {
                        text,
                        is_literal: true,
                    },
                    at,
                ));
            }
            at += 1;
            has_doubled_quotes = true;
        }
    }
}

fn line_breaks(bytes: &[u8]) -> u64 {
    memchr2_iter(b'\n', b'\r', bytes)
        .filter(|&at| !bytes[at..].starts_with(b"\r\n"))
        .count() as u64
}

fn unescape(text: &str, escape: char) -> String {
    let mut plain = String::new();
    let mut characters = text.chars();
    while let Some(character) = characters.next() {
        plain.push(
            match (character == escape).then(|| characters.next()).flatten() {
                Some('n') => '\n',
                Some('r') => '\r',
                escaped => escaped.unwrap_or(character),
            },
        );
    }
    plain
}
