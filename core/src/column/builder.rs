//! Builds a column of one type from values or text. A value goes in unchanged or is refused:
//! nothing is rounded.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::builder::*;

use super::number::{Numeral, shift, short_decimal};
use super::types::ColumnType;
use super::value::Value;
use crate::Error;
use crate::day::{MICROS_PER_DAY, parse_timestamp};
use crate::error::quoted;
use crate::terms::Control;
use crate::{Day, Result, error};

pub struct ColumnBuilder {
    ty: ColumnType,
    values: Values,
}

enum Values {
    Boolean(BooleanBuilder),
    TinyInt(Int8Builder),
    SmallInt(Int16Builder),
    Int(Int32Builder),
    BigInt(Int64Builder),
    Float(Float32Builder),
    Double(Float64Builder),
    /// With the scale, and the least number that has too many digits.
    Decimal(Decimal128Builder, u8, u128),
    String(StringBuilder),
    Binary(BinaryBuilder),
    Date(Date32Builder),
    Timestamp(TimestampMicrosecondBuilder),
}

macro_rules! with_builder {
    ($values:expr, $builder:ident => $body:expr) => {
        with_builder!($values, $builder => $body; Boolean TinyInt SmallInt Int BigInt Float Double Decimal String Binary Date Timestamp)
    };
    ($values:expr, $builder:ident => $body:expr; $($variant:ident)+) => {
        match $values { $(Values::$variant($builder, ..) => $body,)+ }
    };
}

/// Why a value does not fit.
enum Misfit {
    TooBig,
    NotANumber,
    Other(&'static str),
}

const WRONG_KIND: Misfit = Misfit::Other("it is another kind of value");

impl Misfit {
    #[cold]
    fn error(self, value: Value<'_>, ty: ColumnType) -> Error {
        let value = quoted(value);
        match self {
            Self::TooBig => error!(
                Value,
                "{value} does not fit {ty}: it has too many digits, and lalian never rounds",
                hints = ["give the column a wider type with {types}"],
                value,
                ty,
                types = Control::Types
            ),
            Self::NotANumber => error!(
                Value,
                "{value} does not fit {ty}: it is not a number",
                hints = ["if it stands for NULL, say so with {null}"],
                value,
                ty,
                null = Control::Null
            ),
            Self::Other(why) => error!(Value, "{value} does not fit {ty}: {why}", value, ty, why),
        }
    }
}

impl ColumnBuilder {
    pub fn new(ty: ColumnType, rows: usize) -> Self {
        let values = match ty {
            ColumnType::Boolean => Values::Boolean(BooleanBuilder::with_capacity(rows)),
            ColumnType::TinyInt => Values::TinyInt(PrimitiveBuilder::with_capacity(rows)),
            ColumnType::SmallInt => Values::SmallInt(PrimitiveBuilder::with_capacity(rows)),
            ColumnType::Int => Values::Int(PrimitiveBuilder::with_capacity(rows)),
            ColumnType::BigInt => Values::BigInt(PrimitiveBuilder::with_capacity(rows)),
            ColumnType::Float => Values::Float(PrimitiveBuilder::with_capacity(rows)),
            ColumnType::Double => Values::Double(PrimitiveBuilder::with_capacity(rows)),
            ColumnType::Decimal { precision, scale } => {
                let builder = PrimitiveBuilder::with_capacity(rows).with_data_type(ty.arrow());
                Values::Decimal(builder, scale, 10_u128.pow(precision.into()))
            }
            ColumnType::String | ColumnType::Void => {
                Values::String(StringBuilder::with_capacity(rows, rows * 8))
            }
            ColumnType::Binary => Values::Binary(BinaryBuilder::with_capacity(rows, rows * 8)),
            ColumnType::Date => Values::Date(PrimitiveBuilder::with_capacity(rows)),
            ColumnType::Timestamp => Values::Timestamp(PrimitiveBuilder::with_capacity(rows)),
        };
        Self { ty, values }
    }

    /// Adds a value. Text is read as the column's type; empty text is NULL unless the column holds
    /// strings or bytes.
    #[inline(always)]
    pub fn push(&mut self, value: Value<'_>) -> Result<()> {
        // The commonest cases come first and are inlined, so a caller that knows its value's kind
        // pays for one test.
        match (&mut self.values, value) {
            (Values::String(builder), Value::Text(text)) => builder.append_value(text),
            (Values::BigInt(builder), Value::Int(int)) => builder.append_value(int),
            (Values::Int(builder), Value::Int(int)) if let Ok(int) = int.try_into() => {
                builder.append_value(int)
            }
            (Values::TinyInt(builder), Value::Int(int)) if let Ok(int) = int.try_into() => {
                builder.append_value(int)
            }
            (Values::Timestamp(builder), Value::Timestamp(micros)) if is_in_calendar(micros) => {
                builder.append_value(micros);
            }
            (Values::Decimal(builder, scale, limit), Value::Text(text))
                if let Some((digits, places)) = short_decimal(text)
                    && places == *scale
                    && u128::from(digits) < *limit =>
            {
                builder.append_value(digits.into());
            }
            (Values::Decimal(builder, scale, limit), Value::Decimal(digits, places))
                if places == *scale && digits.unsigned_abs() < *limit =>
            {
                builder.append_value(digits);
            }
            (Values::SmallInt(builder), Value::Int(int)) if let Ok(int) = int.try_into() => {
                builder.append_value(int)
            }
            (Values::String(builder), Value::Null) => builder.append_null(),
            _ => return self.push_converted(value),
        }
        Ok(())
    }

    /// As `push`, but quicker for text that spells a whole number in a column of those.
    #[inline]
    pub(crate) fn push_text(&mut self, text: &str) -> Result<()> {
        match self.values {
            Values::TinyInt(_) | Values::SmallInt(_) | Values::Int(_) | Values::BigInt(_)
                if let Ok(int) = text.parse() =>
            {
                self.push(Value::Int(int))
            }
            _ => self.push(Value::Text(text)),
        }
    }

    fn push_converted(&mut self, value: Value<'_>) -> Result<()> {
        self.try_push(value)
            .map_err(|misfit| misfit.error(value, self.ty))
    }

    #[inline]
    fn try_push(&mut self, value: Value<'_>) -> Result<(), Misfit> {
        let value = match value {
            Value::Text(text) if !matches!(self.values, Values::String(_) | Values::Binary(_)) => {
                match text.trim() {
                    "" => Value::Null,
                    trimmed => Value::Text(trimmed),
                }
            }
            other => other,
        };
        match (&mut self.values, value) {
            (values, Value::Null) => with_builder!(values, builder => builder.append_null()),
            (Values::String(_), Value::Bytes(_)) => {
                return Err(Misfit::Other("it is bytes, and the column holds text"));
            }
            (Values::String(builder), _) => {
                value.write(builder).map_err(|_| WRONG_KIND)?;
                builder.append_value("");
            }
            (Values::Boolean(builder), Value::Boolean(_) | Value::Text(_)) => {
                builder.append_value(boolean(value)?)
            }
            (Values::TinyInt(builder), _) => builder.append_value(integer(value)?),
            (Values::SmallInt(builder), _) => builder.append_value(integer(value)?),
            (Values::Int(builder), _) => builder.append_value(integer(value)?),
            (Values::BigInt(builder), _) => builder.append_value(integer(value)?),
            (Values::Decimal(builder, scale, limit), _) => {
                builder.append_value(
                    Some(exact(value, *scale)?)
                        .filter(|v| v.unsigned_abs() < *limit)
                        .ok_or(Misfit::TooBig)?,
                );
            }
            (Values::Float(builder), Value::Float(value)) => builder.append_value(value),
            (Values::Float(builder), Value::Text(text)) => {
                builder.append_value(float(text, f32::is_finite)?)
            }
            (Values::Double(builder), Value::Double(value)) => builder.append_value(value),
            (Values::Double(builder), Value::Text(text)) => {
                builder.append_value(float(text, f64::is_finite)?)
            }
            (Values::Float(_) | Values::Double(_) | Values::Boolean(_), Value::Int(_)) => {
                return self.try_push(Value::Text(&value.to_string()));
            }
            (Values::Binary(builder), Value::Bytes(bytes)) => builder.append_value(bytes),
            (Values::Binary(builder), Value::Text(text)) => {
                let bytes = base16ct::mixed::decode_vec(text.replace(' ', ""));
                builder
                    .append_value(bytes.map_err(|_| {
                        Misfit::Other("write bytes as pairs of hexadecimal digits")
                    })?);
            }
            (Values::Date(builder), _) => match timestamp(value)? {
                micros if micros % MICROS_PER_DAY == 0 => {
                    builder.append_value(Day::of_timestamp(micros).0)
                }
                _ => {
                    return Err(Misfit::Other(
                        "it has a time of day; give the column the type timestamp",
                    ));
                }
            },
            (Values::Timestamp(builder), _) => builder.append_value(timestamp(value)?),
            _ => return Err(WRONG_KIND),
        }
        Ok(())
    }

    /// The values so far. The builder starts again, empty.
    pub fn finish(&mut self) -> ArrayRef {
        with_builder!(&mut self.values, builder => Arc::new(builder.finish()))
    }
}

fn boolean(value: Value<'_>) -> Result<bool, Misfit> {
    match value {
        Value::Boolean(value) => Ok(value),
        Value::Text(text) if text == "1" || text.eq_ignore_ascii_case("true") => Ok(true),
        Value::Text(text) if text == "0" || text.eq_ignore_ascii_case("false") => Ok(false),
        _ => Err(Misfit::Other("write true, false, 1 or 0")),
    }
}

#[inline]
fn integer<T: TryFrom<i128> + TryFrom<i64>>(value: Value<'_>) -> Result<T, Misfit> {
    match value {
        Value::Int(value) => T::try_from(value).ok(),
        Value::Text(text) if let Ok(value) = text.parse::<i64>() => T::try_from(value).ok(),
        _ => T::try_from(exact(value, 0)?).ok(),
    }
    .ok_or(Misfit::TooBig)
}

#[inline]
fn exact(value: Value<'_>, scale: u8) -> Result<i128, Misfit> {
    match value {
        Value::Text(text) if let Some((digits, from)) = short_decimal(text) => {
            shift(digits.into(), i64::from(scale) - i64::from(from))
        }
        Value::Int(value) => shift(value.into(), scale.into()),
        Value::Decimal(digits, from) => shift(digits, i64::from(scale) - i64::from(from)),
        Value::Text(text) => match Numeral::parse(text).ok_or_else(|| not_a_number(text))? {
            numeral if text.contains("E+") && numeral.is_cut_by_excel() => {
                return Err(Misfit::Other(
                    "Excel writes long numbers so, and their last digits are lost; export the \
                     column as text",
                ));
            }
            numeral => numeral.scaled(scale),
        },
        _ => return Err(WRONG_KIND),
    }
    .ok_or(Misfit::TooBig)
}

fn float<T: std::str::FromStr + Copy + Into<f64>>(
    text: &str,
    is_finite: fn(T) -> bool,
) -> Result<T, Misfit> {
    let value: T = text.parse().map_err(|_| not_a_number(text))?;
    // A fraction is expected to be near, but a whole number may be an id or a count.
    if text
        .parse::<i128>()
        .is_ok_and(|whole| value.into() as i128 != whole)
    {
        return Err(Misfit::Other(
            "it has more digits than the type keeps; give the column the type bigint or decimal",
        ));
    }
    if is_finite(value) || Numeral::parse(text).is_none() {
        Ok(value)
    } else {
        Err(Misfit::Other("it is too large"))
    }
}

fn not_a_number(text: &str) -> Misfit {
    if text.contains(',') && Numeral::parse(&text.replace([',', '.'], "")).is_some() {
        Misfit::Other(
            "a comma may mark decimals or thousands; save numbers with a decimal point and no \
             thousands separator",
        )
    } else {
        Misfit::NotANumber
    }
}

fn timestamp(value: Value<'_>) -> Result<i64, Misfit> {
    let micros = match value {
        Value::Timestamp(micros) => micros,
        Value::Date(day) => i64::from(day.0).saturating_mul(MICROS_PER_DAY),
        Value::Text(text) => parse_timestamp(text).map_err(Misfit::Other)?,
        _ => return Err(WRONG_KIND),
    };
    Some(micros)
        .filter(|&micros| is_in_calendar(micros))
        .ok_or(Misfit::Other("it is outside the years 0 to 9999"))
}

#[inline]
fn is_in_calendar(micros: i64) -> bool {
    Day::from_epoch(micros.div_euclid(MICROS_PER_DAY)).is_some()
}
