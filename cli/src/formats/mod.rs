//! Files of rows: finding out what they are, reading them, and writing them.

mod columnar;
pub mod input;
pub mod json;
pub mod parquet;
pub mod snappy;
mod text;

/// The text of a settings file: UTF-8, or what its byte-order mark says.
pub fn decode_settings(bytes: &[u8]) -> lalian_core::Result<String> {
    const LONGEST: usize = 16 << 20;
    if bytes.len() > LONGEST {
        lalian_core::refuse!(Limit, "the file is larger than the limit of {} MiB for settings", LONGEST >> 20);
    }
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) => Ok(text.into_owned()),
        _ => lalian_core::refuse!(Input, "the file is not UTF-8; save it as UTF-8"),
    }
}
