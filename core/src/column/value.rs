//! One value of a column: how it prints, and how it orders.

use std::cmp::Ordering;
use std::fmt::{self, Write};

use crate::Day;
use crate::day::{MICROS_PER_DAY, write_time};

#[derive(Debug, Clone, Copy)]
pub enum Value<'a> {
    Null,
    Boolean(bool),
    Int(i64),
    Float(f32),
    Double(f64),
    /// The digits, and how many of them follow the point.
    Decimal(i128, u8),
    Text(&'a str),
    Bytes(&'a [u8]),
    Date(Day),
    /// Microseconds since 1970 on the wall clock.
    Timestamp(i64),
    /// Microseconds since midnight. Hive has no such type, so tables store it as text.
    Time(i64),
}

impl Value<'_> {
    pub fn is_null(self) -> bool {
        matches!(self, Self::Null)
    }

    /// Orders two values of one column. NULL is least.
    pub fn compare(self, other: Value<'_>) -> Ordering {
        match (self, other) {
            (Self::Boolean(left), Value::Boolean(right)) => left.cmp(&right),
            (Self::Int(left), Value::Int(right))
            | (Self::Timestamp(left), Value::Timestamp(right)) => left.cmp(&right),
            (Self::Float(left), Value::Float(right)) => {
                float_rank(left.into()).cmp(&float_rank(right.into()))
            }
            (Self::Double(left), Value::Double(right)) => float_rank(left).cmp(&float_rank(right)),
            (Self::Decimal(left, _), Value::Decimal(right, _)) => left.cmp(&right),
            (Self::Text(left), Value::Text(right)) => left.cmp(right),
            (Self::Bytes(left), Value::Bytes(right)) => left.cmp(right),
            (Self::Date(left), Value::Date(right)) => left.cmp(&right),
            (left, right) => right.is_null().cmp(&left.is_null()),
        }
    }

    /// The value as text, or nothing for NULL.
    pub fn to_text(self) -> Option<String> {
        (!self.is_null()).then(|| self.to_string())
    }

    /// Prints the value. Decimals keep their scale, bytes are hexadecimal, and NULL prints nothing.
    #[inline]
    pub fn write(&self, out: &mut impl Write) -> fmt::Result {
        match *self {
            Self::Null => Ok(()),
            Self::Boolean(value) => write!(out, "{value}"),
            Self::Int(digit @ 0..10) => out.write_char(char::from(b'0' + digit as u8)),
            Self::Int(value) => out.write_str(itoa::Buffer::new().format(value)),
            Self::Float(value) => write!(out, "{value:?}"),
            Self::Double(value) => write!(out, "{value:?}"),
            Self::Decimal(digits, scale) => write_decimal(out, digits, scale.into()),
            Self::Text(text) => out.write_str(text),
            Self::Bytes(bytes) => out.write_str(&base16ct::lower::encode_string(bytes)),
            Self::Date(day) => day.write(out),
            Self::Timestamp(micros) => {
                Day::of_timestamp(micros).write(out)?;
                out.write_char(' ')?;
                write_time(out, micros.rem_euclid(MICROS_PER_DAY))
            }
            Self::Time(micros) => write_time(out, micros),
        }
    }
}

impl fmt::Display for Value<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(out)
    }
}

fn write_decimal(out: &mut impl Write, value: i128, scale: usize) -> fmt::Result {
    let mut buffer = itoa::Buffer::new();
    let digits = match u64::try_from(value.unsigned_abs()) {
        Ok(short) => buffer.format(short),
        Err(_) => buffer.format(value.unsigned_abs()),
    };
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.write_str(if value < 0 { "-" } else { "" })?;
    out.write_str(if whole.is_empty() { "0" } else { whole })?;
    if scale > 0 {
        out.write_char('.')?;
        (fraction.len()..scale).try_for_each(|_| out.write_char('0'))?;
    }
    out.write_str(fraction)
}

/// An integer that orders floats by value: both zeros are one, and so is every NaN, which is
/// greatest.
pub fn float_rank(value: f64) -> i64 {
    if value.is_nan() {
        return i64::MAX;
    }
    let size = value.abs().to_bits() as i64;
    if value < 0.0 { -size } else { size }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_print_exactly() {
        for (value, text) in [
            (Value::Decimal(-5, 3), "-0.005"),
            (Value::Decimal(1250, 2), "12.50"),
            (Value::Decimal(7, 0), "7"),
            (Value::Double(200.0), "200.0"),
            (Value::Timestamp(-880_000), "1969-12-31 23:59:59.12"),
            (Value::Time(-838 * 3_600_000_000), "-838:00:00"),
            (Value::Bytes(&[1, 0xab]), "01ab"),
        ] {
            assert_eq!(value.to_string(), text);
        }
    }
}
