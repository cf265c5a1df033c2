//! JavaScript's values as columns, and back. Nothing is rounded or shifted on the way.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};
use lalian_core::engine::column::{ColumnBuilder, ColumnType, Value};
use lalian_core::engine::limits::ROW_BYTES;
use lalian_core::{Error, Result, error, refuse};
use lalian_io::zone::Zone;
use napi::ValueType;
use napi::bindgen_prelude::{
    Array, BigInt, Buffer, FromNapiValue, JsValue, Null, Uint8Array, Unknown,
};

const MAX_SAFE_INTEGER: f64 = 9_007_199_254_740_991.0;

enum Cell {
    Null,
    Int(i64),
    Text(String),
    Bytes(Vec<u8>),
}

fn unreadable(why: napi::Error) -> Error {
    error!(
        Value,
        "the value cannot be read: {reason}",
        reason = why.reason
    )
}

/// A value, and the type that it suggests for a column that has none yet.
fn cell(value: Unknown, zone: Option<Zone>) -> Result<(Cell, ColumnType)> {
    Ok(match value.get_type().map_err(unreadable)? {
        ValueType::Null | ValueType::Undefined => (Cell::Null, ColumnType::Void),
        ValueType::String => match String::from_unknown(value).map_err(unreadable)? {
            text if text.len() > ROW_BYTES => {
                refuse!(
                    Limit,
                    "the text is longer than the limit of {limit} MiB",
                    limit = ROW_BYTES >> 20
                )
            }
            text => (Cell::Text(text), ColumnType::String),
        },
        ValueType::Boolean => (
            Cell::Text(bool::from_unknown(value).map_err(unreadable)?.to_string()),
            ColumnType::Boolean,
        ),
        ValueType::Number => match f64::from_unknown(value).map_err(unreadable)? {
            number if number.fract() != 0.0 => (
                Cell::Text(Value::Double(number).to_string()),
                ColumnType::Double,
            ),
            number if number.abs() > MAX_SAFE_INTEGER => {
                refuse!(
                    Value,
                    "{number} is an unsafe integer, whose last digits may be lost already",
                    hints = ["pass a BigInt or a string, as mysql2Options makes mysql2 do"],
                    number
                )
            }
            number => (
                Cell::Int(number as i64),
                if i32::try_from(number as i64).is_ok() {
                    ColumnType::Int
                } else {
                    ColumnType::BigInt
                },
            ),
        },
        ValueType::BigInt => big_integer(&BigInt::from_unknown(value).map_err(unreadable)?)?,
        ValueType::Object if value.is_date().map_err(unreadable)? => {
            let Some(zone) = zone else {
                refuse!(
                    Value,
                    "a Date is a moment, whose day depends on a time zone",
                    hints = [
                        "pass the timeZone option, or a string, as mysql2Options makes \
                                 mysql2 do"
                    ]
                );
            };
            let millis = napi::JsDate::from_unknown(value)
                .and_then(|date| date.value_of())
                .map_err(unreadable)?;
            if millis.is_nan() {
                refuse!(
                    Value,
                    "the Date is invalid",
                    hints = ["pass null for a missing time"]
                );
            }
            (
                Cell::Text(Value::Timestamp(zone.local(millis as i64 * 1000)).to_string()),
                ColumnType::Timestamp,
            )
        }
        ValueType::Object if let Ok(bytes) = Uint8Array::from_unknown(value) => {
            (Cell::Bytes(bytes.to_vec()), ColumnType::Binary)
        }
        _ => refuse!(
            Value,
            "a column holds strings, numbers, BigInts, booleans, Buffers, Dates or null",
            hints = ["turn an object or array into text with JSON.stringify"]
        ),
    })
}

fn big_integer(big: &BigInt) -> Result<(Cell, ColumnType)> {
    let size = big.words.iter().rev().try_fold(0_u128, |size, &word| {
        size.checked_mul(1 << 64)
            .map(|size| size | u128::from(word))
    });
    let size = size.filter(|&size| size < 10_u128.pow(38)).ok_or_else(|| {
        error!(
            Value,
            "the BigInt has more than 38 digits",
            hints = ["pass it as a string"]
        )
    })?;
    let number = if big.sign_bit {
        -(size as i128)
    } else {
        size as i128
    };
    Ok(match i64::try_from(number) {
        Ok(number) => (Cell::Int(number), ColumnType::BigInt),
        Err(_) => (
            Cell::Text(number.to_string()),
            ColumnType::Decimal {
                precision: if size >> 64 == 0 { 20 } else { 38 },
                scale: 0,
            },
        ),
    })
}

/// The type that two suggestions have in common.
pub fn common(left: ColumnType, right: ColumnType) -> Result<ColumnType> {
    use ColumnType::{BigInt, Binary, Double, Int};
    Ok(match (left, right) {
        _ if let Some(wider) = left
            .widened(right)
            .into_iter()
            .chain(right.widened(left))
            .next() =>
        {
            wider
        }
        (Int | BigInt, Double) | (Double, Int | BigInt) => Double,
        (Binary, _) | (_, Binary) => refuse!(Value, "the column mixes Buffers with other values"),
        _ => ColumnType::String,
    })
}

/// A column's values as integers, bytes or text, which the table then reads as its own type; and
/// their suggestion.
pub fn column_from(
    values: &Array,
    zone: Option<Zone>,
    locate: impl Fn(usize, Error) -> Error,
) -> Result<(ArrayRef, ColumnType)> {
    let mut cells = Vec::with_capacity(values.len() as usize);
    let mut suggested = ColumnType::Void;
    for row in 0..values.len() {
        let value = values
            .get::<Unknown>(row)
            .map_err(unreadable)
            .and_then(|value| {
                value.map_or(Ok((Cell::Null, ColumnType::Void)), |value| {
                    cell(value, zone)
                })
            });
        let typed = value.and_then(|(cell, ty)| {
            Ok((
                cell,
                if ty == suggested {
                    ty
                } else {
                    common(suggested, ty)?
                },
            ))
        });
        let (cell, ty) = typed.map_err(|error| locate(row as usize, error))?;
        cells.push(cell);
        suggested = ty;
    }
    if matches!(suggested, ColumnType::Int | ColumnType::BigInt) {
        let integers = cells.iter().map(|cell| {
            if let Cell::Int(number) = cell {
                Some(*number)
            } else {
                None
            }
        });
        return Ok((Arc::new(integers.collect::<Int64Array>()), suggested));
    }
    let mut builder = ColumnBuilder::new(
        if suggested == ColumnType::Binary {
            suggested
        } else {
            ColumnType::String
        },
        cells.len(),
    );
    cells.iter().try_for_each(|cell| {
        builder.push(match cell {
            Cell::Null => Value::Null,
            Cell::Int(number) => Value::Int(*number),
            Cell::Text(text) => Value::Text(text),
            Cell::Bytes(bytes) => Value::Bytes(bytes),
        })
    })?;
    Ok((builder.finish(), suggested))
}

/// 64-bit integers become BigInts, bytes Buffers, and decimals, days and times strings.
pub fn set(array: &mut Array, at: u32, value: Value<'_>, is_64_bits: bool) -> napi::Result<()> {
    match value {
        Value::Null => array.set(at, Null),
        Value::Boolean(flag) => array.set(at, flag),
        Value::Int(number) if is_64_bits => array.set(at, napi::bindgen_prelude::i64n(number)),
        Value::Int(number) => array.set(at, number),
        Value::Double(number) => array.set(at, number),
        Value::Float(number) => {
            array.set(at, value.to_string().parse().unwrap_or(f64::from(number)))
        }
        Value::Text(text) => array.set(at, text),
        Value::Bytes(bytes) => array.set(at, Buffer::from(bytes.to_vec())),
        _ => array.set(at, value.to_string()),
    }
}
