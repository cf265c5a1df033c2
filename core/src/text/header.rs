//! Finds a text's separator and its header, under any title and blank lines.

use std::cmp::Reverse;

use super::format::TextFormat;
use super::records::{Field, Records, Stop, Syntax};
use crate::limits::{COLUMNS, TITLE_LINES};
use crate::table::options::folded;

const HIVE_DELIMITER: char = '\u{1}';
const DELIMITERS: [char; 5] = [',', '\t', ';', HIVE_DELIMITER, '|'];

/// How a text begins.
#[derive(Debug, Clone)]
pub struct Opening {
    pub syntax: Syntax,
    pub names: Vec<String>,
    /// The first byte and line after the header.
    pub offset: usize,
    pub line: u64,
    /// Lines above the header that are not blank.
    pub title_lines: usize,
    /// Whether the header's first name stands in quotes.
    pub is_quoted: bool,
    /// Another separator that fits the first rows just as well.
    pub rival: Option<char>,
}

/// The opening of a text, unless more of it is needed to tell.
///
/// The header is the first line that names every key column. If no line does, it is the first that
/// is not blank, which the table then refuses by name.
pub fn find_opening(text: &str, format: &TextFormat, is_last: bool) -> Option<Opening> {
    let delimiters = format
        .delimiter
        .map_or(DELIMITERS.to_vec(), |delimiter| vec![delimiter]);
    let syntaxes = delimiters.into_iter().map(|delimiter| Syntax {
        delimiter,
        quotes: format
            .quotes
            .unwrap_or(format.columns.is_none() && delimiter != HIVE_DELIMITER),
        escape: format.escape,
    });
    let mut candidates = Vec::new();
    for syntax in syntaxes {
        candidates.extend(leading_records(text, syntax, is_last)?);
    }
    let first_line = candidates.iter().filter(|opening| opening.title_lines == 0);
    let Some(columns) = &format.columns else {
        let key: Vec<String> = format.key.iter().map(|name| folded(name)).collect();
        let names_key = |opening: &&Opening| {
            key.iter()
                .all(|column| opening.names.iter().any(|name| folded(name) == *column))
        };
        let rank = |opening: &&Opening| (opening.title_lines, Reverse(opening.names.len()));
        let header = candidates
            .iter()
            .filter(names_key)
            .min_by_key(rank)
            .or(first_line.min_by_key(rank));
        return Some(
            header
                .cloned()
                .unwrap_or_else(|| without_header(format, Vec::new())),
        );
    };
    let is_hives = |opening: &Opening| {
        opening.syntax.delimiter == HIVE_DELIMITER
            && (opening.names.len() > 1 || columns.len() == 1)
    };
    let fits = |opening: &Opening| opening.names.len() == columns.len();
    let always_fits = |opening: &Opening| {
        let is_alike = |other: &&Opening| other.syntax.delimiter == opening.syntax.delimiter;
        candidates.iter().filter(is_alike).all(fits)
    };
    // Hive's own separator is in no value, so it wins wherever it stands.
    let rank = |it: &&Opening| {
        (
            !is_hives(it),
            !always_fits(it),
            !fits(it),
            Reverse(it.names.len()),
        )
    };
    let mut ranked = Vec::from_iter(first_line);
    ranked.sort_by_key(rank);
    let blank = without_header(format, columns.clone());
    Some(Opening {
        syntax: ranked.first().map_or(blank.syntax, |best| best.syntax),
        rival: match ranked[..] {
            [best, next, ..] if !is_hives(best) && always_fits(next) => Some(next.syntax.delimiter),
            _ => None,
        },
        ..blank
    })
}

fn without_header(format: &TextFormat, names: Vec<String>) -> Opening {
    let syntax = Syntax {
        delimiter: format.delimiter.unwrap_or(','),
        quotes: format.quotes.unwrap_or(true),
        escape: format.escape,
    };
    Opening {
        syntax,
        names,
        offset: 0,
        line: 1,
        title_lines: 0,
        is_quoted: false,
        rival: None,
    }
}

/// Each of the first records that are not blank, as if it were the header.
fn leading_records(text: &str, syntax: Syntax, is_last: bool) -> Option<Vec<Opening>> {
    /// A wrong separator can make a quote run on, which is no reason to wait for the whole input.
    const ENOUGH_TO_TELL: usize = 4 << 20;
    let mut records = Records::new(text, syntax, is_last, 1);
    let mut fields = Vec::new();
    let mut found = Vec::new();
    while found.len() <= TITLE_LINES {
        match records.next(&mut fields, COLUMNS + 1) {
            Err(Stop::End) if !is_last && (text.len() < ENOUGH_TO_TELL || found.is_empty()) => {
                return None;
            }
            Err(_) => break,
            Ok(_) if fields.iter().all(|field| is_blank(field)) => {}
            Ok(_) => {
                let names = fields
                    .iter()
                    .map(|field| field.text.trim().to_owned())
                    .collect();
                found.push(Opening {
                    syntax,
                    names,
                    offset: records.offset,
                    line: records.line,
                    title_lines: found.len(),
                    is_quoted: fields[0].is_literal,
                    rival: None,
                });
            }
        }
    }
    Some(found)
}

/// Blank under any separator, so that all of them count the same lines.
fn is_blank(field: &Field) -> bool {
    field
        .text
        .chars()
        .all(|character| character.is_whitespace() || DELIMITERS.contains(&character))
}
