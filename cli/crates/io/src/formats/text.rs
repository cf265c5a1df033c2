//! Text files: bytes to text, and text to the core's reader.

use std::io::Read;
use std::ops::ControlFlow;

use encoding_rs::{DecoderResult, Encoding};
use lalian_core::engine::terms::Control;
use lalian_core::engine::text::{TextFormat, TextReader};
use lalian_core::{Result, refuse};

use super::{Input, InputFile, Take};

/// Hands over the file's text piece by piece, and whether the piece is the last, until `take` has
/// had enough.
pub fn decode(
    file: &InputFile,
    encoding: &'static Encoding,
    mut take: impl FnMut(&str, bool) -> Result<ControlFlow<()>>,
) -> Result<()> {
    const PIECE: u64 = 1 << 20;
    let mut stream = file.stream()?;
    let mut decoder = encoding.new_decoder();
    let mut bytes = Vec::new();
    let mut text = String::new();
    let mut line = 1;
    loop {
        bytes.clear();
        text.clear();
        let is_last = (stream
            .by_ref()
            .take(PIECE)
            .read_to_end(&mut bytes)
            .map_err(|why| file.unreadable(why))? as u64)
            < PIECE;
        text.reserve(
            decoder
                .max_utf8_buffer_length_without_replacement(bytes.len())
                .unwrap_or_default(),
        );
        let (result, _) = decoder.decode_to_string_without_replacement(&bytes, &mut text, is_last);
        line += memchr::memchr_iter(b'\n', text.as_bytes()).count();
        if result != DecoderResult::InputEmpty {
            let name = &file.name;
            let encoding = decoder.encoding().name();
            refuse!(
                Input,
                "{name}, line {line}: the bytes are not {encoding}",
                hints = ["name the file's encoding, as in {encoding_option} gbk"],
                name,
                line,
                encoding,
                encoding_option = Control::Encoding
            );
        }
        if take(&text, is_last)?.is_break() || is_last {
            return Ok(());
        }
    }
}

pub fn open_delimited(
    file: &InputFile,
    encoding: &'static Encoding,
    format: TextFormat,
) -> Result<Input> {
    let mut first_look = TextReader::new(&file.name, format.clone());
    decode(file, encoding, |text, is_last| {
        first_look.read(text, is_last)?;
        Ok(if first_look.header().is_some() {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        })
    })?;
    let file = file.clone();
    let split = Box::new(move |take: Take| {
        let mut reader = TextReader::new(&file.name, format.clone());
        decode(&file, encoding, |text, is_last| {
            reader
                .read(text, is_last)?
                .map_or(Ok(()), |(batch, origin)| take(batch, origin))
                .map(ControlFlow::Continue)
        })
    });
    Ok(Input {
        warnings: first_look.warnings(),
        ..Input::new(Vec::from_iter(first_look.header()), vec![split])
    })
}
