//! Settings as people write them: files of them, characters and encodings.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs::Encoding;
use lalian_core::engine::column::Secret;
use lalian_core::engine::error::quoted;
use lalian_core::engine::terms::Control;
use lalian_core::{Error, Result, error, refuse};

/// The text of a settings file: UTF-8, or what its byte-order mark says.
pub fn read_settings(
    path: &Path,
    unreadable: impl FnOnce(std::io::Error) -> Error,
) -> Result<String> {
    const LONGEST: u64 = 16 << 20;
    let name = path.display();
    let mut bytes = Vec::new();
    if File::open(path)
        .and_then(|file| file.take(LONGEST + 1).read_to_end(&mut bytes))
        .map_err(unreadable)? as u64
        > LONGEST
    {
        refuse!(
            Limit,
            "{name}: the file is larger than the limit of {limit} MiB for settings",
            name,
            limit = LONGEST >> 20
        );
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => refuse!(
            Input,
            "{name}: the file is not UTF-8",
            hints = ["save it as UTF-8"],
            name
        ),
    }
}

pub fn parse_character(option: Control, text: &str) -> Result<char> {
    character_of(text).ok_or_else(|| {
        error!(
            Options,
            "{option} takes one character, such as ';', '\\t' or '\\001', not {text}",
            option,
            text = quoted(text)
        )
    })
}

/// One character as people and Hadoop's tools spell it: itself, `\t`, `\001`, `\u0001` or `\0x01`.
pub fn character_of(text: &str) -> Option<char> {
    let number = |digits: &str, radix| {
        u32::from_str_radix(digits, radix)
            .ok()
            .and_then(char::from_u32)
    };
    let hexadecimal = ["\\u", "\\x", "\\0x", "\\0X"]
        .iter()
        .find_map(|prefix| text.strip_prefix(prefix));
    match text {
        "\\t" | "tab" => Some('\t'),
        "\\n" => Some('\n'),
        "\\r" => Some('\r'),
        "\\\\" => Some('\\'),
        "\\\"" => Some('"'),
        "\\'" => Some('\''),
        _ if let Ok(character) = text.parse() => Some(character),
        _ if let Some(digits) = hexadecimal => number(digits, 16),
        _ => text.strip_prefix('\\').and_then(|digits| number(digits, 8)),
    }
}

pub fn parse_encoding(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
        error!(
            Options,
            "{label} is no encoding",
            hints = ["try utf-8, gbk, gb18030, big5 or utf-16le"],
            label = quoted(label)
        )
    })
}

/// The secret of the mask `hash`, if the environment has one.
pub fn mask_secret() -> Option<Secret> {
    Secret::new(&std::env::var(MASK_KEY_VARIABLE).ok()?)
}

pub const MASK_KEY_VARIABLE: &str = "LALIAN_MASK_KEY";
