//! Converts values to a type of another kind, as a source does when a column changes, and only
//! where nothing is lost.

use std::borrow::Cow;

use arrow_array::{Array, ArrayRef};

use super::builder::ColumnBuilder;
use super::cells::Cells;
use super::number::Numeral;
use super::types::ColumnType;
use super::value::Value;
use crate::error::quoted;
use crate::{Error, Result, error};

/// The array as a column of type `ty`. `locate` adds the place to the refusal of a row.
pub fn retype(
    array: &ArrayRef,
    ty: ColumnType,
    locate: &dyn Fn(Option<usize>, Error) -> Error,
) -> Result<ArrayRef> {
    if *array.data_type() == ty.arrow() {
        return Ok(array.clone());
    }
    let before = Cells::of(array).map_err(|error| locate(None, error))?;
    let mut builder = ColumnBuilder::new(ty, array.len());
    for row in 0..array.len() {
        push(&mut builder, before.get(row), ty)
            .map_err(|error| locate(Some(row), error.without_hints()))?;
    }
    let converted = builder.finish();
    let after = Cells::of(&converted)?;
    if let Some(row) = (0..array.len()).find(|&row| !is_same(before.get(row), after.get(row))) {
        let error = error!(
            Value,
            "{value} would become {converted} as {ty}",
            value = quoted(before.get(row)),
            converted = if after.get(row).is_null() {
                "NULL".into()
            } else {
                after.get(row).to_string()
            },
            ty
        );
        return Err(locate(Some(row), error));
    }
    drop(after);
    Ok(converted)
}

fn push(builder: &mut ColumnBuilder, value: Value<'_>, ty: ColumnType) -> Result<()> {
    let is_number = ty.arrow().is_numeric();
    match (value, ty) {
        (Value::Float(value), ColumnType::Double) => builder.push(Value::Double(value.into())),
        (Value::Double(value), ColumnType::Float) => builder.push(Value::Float(value as f32)),
        (Value::Bytes(bytes), ColumnType::String) if let Ok(text) = str::from_utf8(bytes) => {
            builder.push(Value::Text(text))
        }
        (Value::Boolean(value), _) if is_number => builder.push(Value::Int(value.into())),
        (Value::Float(_) | Value::Double(_) | Value::Decimal(..), _) if is_number => {
            builder.push(Value::Text(&value.to_string()))
        }
        _ => builder.push(value),
    }
}

/// What the builder lets through and a change of type must not: text that becomes NULL, a code's
/// leading zeros, and digits that a float drops.
fn is_same(before: Value<'_>, after: Value<'_>) -> bool {
    match (before, after) {
        (_, Value::Null) => before.is_null(),
        (Value::Double(wide), Value::Float(narrow)) => wide == f64::from(narrow) || wide.is_nan(),
        (
            Value::Text(_) | Value::Decimal(..),
            Value::Int(_) | Value::Decimal(..) | Value::Float(_) | Value::Double(_),
        ) => {
            let text = if let Value::Text(text) = before {
                Cow::from(text.trim())
            } else {
                before.to_string().into()
            };
            let has_leading_zero = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
            let spelled = after.to_string();
            let numbers = Numeral::parse(&text).zip(Numeral::parse(&spelled));
            !has_leading_zero && numbers.is_none_or(|(before, after)| before.compare(after).is_eq())
        }
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_converted_exactly_or_refused() {
        for (text, from, to, result) in [
            ("1.5", "string", "decimal(5,2)", Some("1.50")),
            ("007", "string", "int", None),
            ("", "string", "int", None),
            ("0.1234567890123456789", "string", "double", None),
            ("19.99", "double", "decimal(5,2)", Some("19.99")),
            ("0.125", "double", "decimal(5,2)", None),
            ("19.99", "decimal(5,2)", "double", Some("19.99")),
            ("0.1", "float", "double", Some("0.10000000149011612")),
            ("0.1", "double", "float", None),
            ("9007199254740993", "bigint", "double", None),
            ("7", "int", "string", Some("7")),
            (
                "2026-03-01",
                "date",
                "timestamp",
                Some("2026-03-01 00:00:00"),
            ),
            ("2026-03-01 09:00:00", "timestamp", "date", None),
            ("e88cb6", "binary", "string", Some("茶")),
            ("ff", "binary", "string", None),
        ] {
            let mut builder = ColumnBuilder::new(from.parse().unwrap(), 1);
            builder.push(Value::Text(text)).unwrap();
            let converted = retype(&builder.finish(), to.parse().unwrap(), &|_, error| error);
            let shown = converted
                .ok()
                .map(|array| Cells::of(&array).unwrap().get(0).to_string());
            assert_eq!(shown.as_deref(), result, "{text} from {from} to {to}");
        }
    }
}
