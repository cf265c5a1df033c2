//! lalian's core for browsers. This crate only turns JavaScript's values into the core's and back.

mod rows;
mod tables;
mod values;

use lalian_core::Day;
use wasm_bindgen::prelude::*;

use self::values::Thrown;

#[wasm_bindgen(typescript_custom_section)]
const TYPES: &str = include_str!("types.d.ts");

/// A day in any spelling that lalian takes, as `yyyy-MM-dd`.
#[wasm_bindgen(js_name = parseDay)]
pub fn parse_day(text: &str) -> Result<String, Thrown> {
    Ok(text.parse::<Day>()?.to_string())
}
