//! Options in, results and errors out.

use lalian_core::engine::js::{error_to_json, parse_options, to_json};
use lalian_core::engine::terms::Terms;
use lalian_core::{Error, error};
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;

/// Becomes an `Error` with a `code`, and the parts of its message.
pub struct Thrown(Error);

impl From<Error> for Thrown {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl From<Thrown> for JsValue {
    fn from(Thrown(error): Thrown) -> Self {
        let thrown = js_sys::Error::new(&error.worded(Terms::Browser));
        if let Ok(parts) = js_sys::JSON::parse(&error_to_json(&error, Terms::Browser).to_string()) {
            js_sys::Object::assign(&thrown, &parts.into());
        }
        thrown.into()
    }
}

/// `undefined` and `null` are the default.
pub fn from_js<T: DeserializeOwned + Default>(value: &JsValue) -> Result<T, Error> {
    if value.is_null_or_undefined() {
        return Ok(T::default());
    }
    let json = js_sys::JSON::stringify(value)
        .ok()
        .and_then(|json| json.as_string());
    parse_options(&json.ok_or_else(|| error!(Options, "the options must be plain data"))?)
}

pub fn to_js(result: &impl Serialize) -> Result<JsValue, Thrown> {
    Ok(js_sys::JSON::parse(&to_json(result)?).map_err(|_| {
        error!(
            Limit,
            "the result is too large",
            hints = ["ask for a part of it"]
        )
    })?)
}
