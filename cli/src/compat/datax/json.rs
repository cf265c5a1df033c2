//! A job file: its variables, and JSON as lenient as both of DataX's parsers together.
//!
//! Numbers and booleans may be quoted in a job, so all of them are read as strings. A job holds a
//! password, so no message repeats its text.

use std::collections::{BTreeSet, HashMap};

use lalian_core::{Error, Result, error, refuse};
use serde_json::{Map, Value as Json};

const DEEPEST: usize = 64;

/// The variable at the front of a text, as `$name` or `${name}`, and its length there.
fn variable(text: &str) -> Option<(&str, usize)> {
    let rest = text.strip_prefix('$')?;
    let inner = rest.strip_prefix('{').unwrap_or(rest);
    let name = &inner[..inner
        .find(|character: char| !character.is_ascii_alphanumeric() && character != '_')
        .unwrap_or(inner.len())];
    let length = text.len() - inner.len() + name.len();
    (!name.is_empty()).then(|| {
        (
            name,
            length + usize::from(inner.len() < rest.len() && text[length..].starts_with('}')),
        )
    })
}

pub fn variables(text: &str) -> impl Iterator<Item = &str> {
    text.match_indices('$')
        .filter_map(|(at, _)| Some(variable(&text[at..])?.0))
}

/// The text with its variables filled in, and the names of those that stay, for they have no value
/// or a blank one.
pub fn substitute(mut text: &str, values: &HashMap<String, String>) -> (String, BTreeSet<String>) {
    let mut filled = String::new();
    let mut unset = BTreeSet::new();
    while let Some(at) = text.find('$') {
        let (name, length) = variable(&text[at..]).unwrap_or(("", 1));
        let value = values.get(name).filter(|value| !value.trim().is_empty());
        unset.extend(value.is_none().then(|| name.to_owned()));
        filled.extend([
            &text[..at],
            value.map_or(&text[at..at + length], String::as_str),
        ]);
        text = &text[at + length..];
    }
    (filled + text, unset)
}

pub fn parse(text: &str) -> Result<Json> {
    let mut parser = Parser { text, rest: text };
    let json = parser.value(0)?;
    if parser.peek()?.is_some() {
        Err(parser.expected("the end of the file"))
    } else {
        Ok(json)
    }
}

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn expected(&self, what: &str) -> Error {
        let before = &self.text[..self.text.len() - self.rest.len()];
        let line = before.matches('\n').count() + 1;
        let column = before
            .rsplit('\n')
            .next()
            .unwrap_or_default()
            .chars()
            .count()
            + 1;
        error!(
            Input,
            "line {line}, character {column}: expected {what}", line, column, what
        )
    }

    /// The next character after spaces and comments.
    fn peek(&mut self) -> Result<Option<char>> {
        loop {
            self.rest = self.rest.trim_start();
            self.rest = match (self.rest.strip_prefix("//"), self.rest.strip_prefix("/*")) {
                (Some(comment), _) => comment.split_once('\n').unwrap_or_default().1,
                (_, Some(comment)) => {
                    comment
                        .split_once("*/")
                        .ok_or_else(|| self.expected("this comment to end with */"))?
                        .1
                }
                _ => return Ok(self.rest.chars().next()),
            };
        }
    }

    fn take(&mut self, wanted: char) -> Result<bool> {
        let is_next = self.peek()? == Some(wanted);
        self.rest = &self.rest[usize::from(is_next)..];
        Ok(is_next)
    }

    /// Passes commas, which may be missing or spare, and tells whether an item comes before `end`.
    fn has_item(&mut self, end: char) -> Result<bool> {
        while self.take(',')? {}
        if self.peek()?.is_none() {
            return Err(self.expected(&format!("{end} before the end of the file")));
        }
        Ok(!self.take(end)?)
    }

    fn value(&mut self, depth: usize) -> Result<Json> {
        if depth > DEEPEST {
            refuse!(
                Limit,
                "the job is nested more than {deepest} levels deep",
                deepest = DEEPEST
            );
        }
        if self.take('[')? {
            let mut items = Vec::new();
            while self.has_item(']')? {
                items.push(self.value(depth + 1)?);
            }
            return Ok(items.into());
        }
        if self.take('{')? {
            let mut members = Map::new();
            while self.has_item('}')? {
                let name = self
                    .string()?
                    .map_or_else(|| self.word().map(str::to_owned), Ok)?;
                if !self.take(':')? {
                    return Err(self.expected("a colon"));
                }
                members.insert(name, self.value(depth + 1)?);
            }
            return Ok(members.into());
        }
        if let Some((name, _)) = variable(self.rest) {
            return Err(self.expected(&format!(
                "a value, but the variable {name} is not set; give it with -p \"-D{name}=...\""
            )));
        }
        let start = self.rest;
        match self.string()? {
            Some(text) => Ok(text.into()),
            None => match self.word()? {
                "null" => Ok(Json::Null),
                word if matches!(word, "true" | "false") || word.parse::<f64>().is_ok() => {
                    Ok(word.into())
                }
                _ => Err(Self {
                    rest: start,
                    ..*self
                }
                .expected("a value; text must stand in quotes")),
            },
        }
    }

    fn word(&mut self) -> Result<&'a str> {
        let length = self
            .rest
            .find(|character: char| !character.is_alphanumeric() && !"_.+-".contains(character))
            .unwrap_or(self.rest.len());
        let word;
        (word, self.rest) = self.rest.split_at(length);
        if word.is_empty() {
            Err(self.expected("a name or a value"))
        } else {
            Ok(word)
        }
    }

    /// The string that comes next, if one does.
    fn string(&mut self) -> Result<Option<String>> {
        let Some(quote @ ('"' | '\'')) = self.peek()? else {
            return Ok(None);
        };
        let mut units = Vec::new();
        let mut characters = self.rest[1..].chars();
        loop {
            match characters
                .next()
                .ok_or_else(|| self.expected("this string to end"))?
            {
                '\\' => {
                    let at = Self {
                        rest: characters.as_str(),
                        ..*self
                    };
                    units.push(escape(&mut characters).ok_or_else(|| {
                        at.expected(
                            "an escape such as \\t or \\u0001; write a backslash itself as \\\\",
                        )
                    })?);
                }
                end if end == quote => break,
                other => units.extend_from_slice(other.encode_utf16(&mut [0; 2])),
            }
        }
        let text = String::from_utf16(&units)
            .map_err(|_| self.expected("whole \\u pairs in this string"))?;
        self.rest = characters.as_str();
        Ok(Some(text))
    }
}

/// The UTF-16 unit that the escape after a backslash stands for.
fn escape(characters: &mut std::str::Chars) -> Option<u16> {
    Some(match characters.next()? {
        letter @ ('u' | 'x') => u16::from_str_radix(
            &String::from_iter(characters.take(if letter == 'u' { 4 } else { 2 })),
            16,
        )
        .ok()?,
        digit @ '0'..='7' => digit as u16 - u16::from(b'0'),
        plain @ ('"' | '\'' | '/' | '\\') => plain as u16,
        'F' => 12,
        letter => 8 + "btnvfr".find(letter)? as u16,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn lenient_json_reads_like_strict() {
        let text = "{ // note\n a: 'x\\'y', /* b */ \"b\": [1 2,, true,], 'c': \
                 \"\\u0001\\001\\x41\n\" d: null, a: \"\\ud83c\\udf75\", }";
        assert_eq!(
            parse(text).unwrap(),
            json!({ "a": "🍵", "b": ["1", "2", "true"], "c": "\u{1}\u{0}01A\n", "d": null })
        );
        assert!(
            parse("{\n\"a\": \"\\N\"}")
                .unwrap_err()
                .to_string()
                .starts_with("line 2, character 8")
        );
        assert!(
            parse(&"[".repeat(1_000_000))
                .unwrap_err()
                .to_string()
                .contains("nested")
        );
    }

    #[test]
    fn a_variable_is_the_longest_name() {
        let values = [("dt", "0712"), ("blank", " ")]
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
        let (text, unset) = substitute("$dt.dat ${dt}_x $dt_x $blank $.a {$dt}", &values);
        assert_eq!(text, "0712.dat 0712_x $dt_x $blank $.a {0712}");
        assert!(unset.contains("dt_x") && unset.contains("blank") && !unset.contains("dt"));
    }

    #[test]
    fn no_text_makes_the_parser_panic_or_hang() {
        let mut random = fastrand::Rng::with_seed(5);
        let alphabet = [
            "{", "}", "[", "]", ":", ",", "\"", "'", "\\", "u", "x", "d83c", "茶", "/", "*", "\n",
            "$", "${", "a", "1", "null", " ",
        ];
        let texts = (0..100_000).map(|_| {
            (0..random.usize(..14))
                .map(|_| alphabet[random.usize(..alphabet.len())])
                .collect::<String>()
        });
        assert!(
            texts
                .filter(|text| parse(&substitute(text, &HashMap::new()).0).is_ok())
                .count()
                > 100
        );
    }
}
