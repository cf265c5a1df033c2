//! Java's ways, which both old tools inherit: how it prints numbers and times.

use std::fmt::LowerExp;

use lalian_core::engine::column::Value;
use lalian_core::engine::day::MICROS_PER_SECOND;
use lalian_core::engine::error::quoted;
use lalian_core::{Result, refuse};

/// `Double.toString` or `Float.toString`: `100.0`, and an exponent from ten million on and below a
/// thousandth.
pub fn float<T: LowerExp + std::fmt::Debug>(value: T) -> String {
    let scientific = format!("{value:e}");
    match scientific
        .split_once('e')
        .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
    {
        Some((_, -3..7)) => format!("{value:?}"),
        Some((digits, exponent)) => format!(
            "{digits}{}E{exponent}",
            if digits.contains('.') { "" } else { ".0" }
        ),
        None => scientific.replace("inf", "Infinity"),
    }
}

/// `Timestamp.toString`, which always has a fraction.
pub fn timestamp(micros: i64) -> String {
    format!(
        "{}{}",
        Value::Timestamp(micros),
        if micros % MICROS_PER_SECOND == 0 {
            ".0"
        } else {
            ""
        }
    )
}

/// A `SimpleDateFormat` pattern in `chrono`'s terms.
pub fn date_pattern(pattern: &str) -> Result<String> {
    let mut translated = String::new();
    for (position, piece) in pattern.split('\'').enumerate() {
        for run in piece
            .chars()
            .collect::<Vec<_>>()
            .chunk_by(|a, b| a == b)
            .map(String::from_iter)
        {
            translated += &match run.as_str() {
                _ if position % 2 == 1
                    || !run.starts_with(|first: char| first.is_ascii_alphabetic()) =>
                {
                    run.replace('%', "%%")
                }
                "yyyy" => "%Y".to_owned(),
                "yy" => "%y".to_owned(),
                "SSS" => "%3f".to_owned(),
                _ => match [
                    ("M", 'm'),
                    ("d", 'd'),
                    ("H", 'H'),
                    ("h", 'I'),
                    ("m", 'M'),
                    ("s", 'S'),
                ]
                .iter()
                .find(|(java, _)| run.starts_with(java))
                {
                    Some((_, letter)) if run.len() <= 2 => {
                        format!("%{}{letter}", if run.len() == 1 { "-" } else { "" })
                    }
                    _ => refuse!(
                        Options,
                        "dateFormat {pattern} is not supported, because of its {run}",
                        hints = ["use y, M, d, H, h, m, s and SSS"],
                        pattern = quoted(pattern),
                        run
                    ),
                },
            };
        }
    }
    Ok(translated)
}

/// The text that a Java string literal stands for.
pub fn unescape(literal: &str) -> String {
    let mut text = String::new();
    let mut characters = literal.chars().peekable();
    while let Some(character) = characters.next() {
        let escaped = (character == '\\')
            .then(|| characters.next_if(|next| "\\\"'tnr".contains(*next)))
            .flatten();
        text.push(match escaped {
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            other => other.unwrap_or(character),
        });
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_print_as_in_java() {
        let printed =
            [100.0, 12.5, 1e7, 9_999_999.0, 0.001, 0.0005, -1.25e10, 0.0].map(float::<f64>);
        assert_eq!(
            printed,
            [
                "100.0",
                "12.5",
                "1.0E7",
                "9999999.0",
                "0.001",
                "5.0E-4",
                "-1.25E10",
                "0.0"
            ]
        );
        assert_eq!(float(1_234_567.89_f64 as f32), "1234567.9");
    }

    #[test]
    fn date_patterns_translate_or_are_refused() {
        assert_eq!(
            date_pattern("yyyy/M/dd'T'HH:mm:ss.SSS 100%").unwrap(),
            "%Y/%-m/%dT%H:%M:%S.%3f 100%%"
        );
        assert!(date_pattern("EEE MMM").is_err());
    }
}
