//! The types that a table's columns can have, under Hive's names, and which of them widen into
//! which.

use std::fmt;
use std::str::FromStr;

use arrow_schema::{DataType, TimeUnit};
use serde::{Deserialize, Serialize};

use crate::error::quoted;
use crate::{Error, Result, refuse};

pub const MAX_DECIMAL_DIGITS: u8 = 38;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum ColumnType {
    /// Only NULL has come so far. The column is stored as a string, and takes its type when values
    /// come.
    Void,
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Decimal {
        precision: u8,
        scale: u8,
    },
    String,
    Binary,
    Date,
    Timestamp,
}

impl ColumnType {
    pub fn arrow(self) -> DataType {
        match self {
            Self::Boolean => DataType::Boolean,
            Self::TinyInt => DataType::Int8,
            Self::SmallInt => DataType::Int16,
            Self::Int => DataType::Int32,
            Self::BigInt => DataType::Int64,
            Self::Float => DataType::Float32,
            Self::Double => DataType::Float64,
            Self::Decimal { precision, scale } => DataType::Decimal128(precision, scale as i8),
            Self::String | Self::Void => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Microsecond, None),
        }
    }

    /// The narrowest type that holds every value of an Arrow type. Nested types have none.
    pub fn of_arrow(arrow: &DataType) -> Option<Self> {
        use DataType as A;
        Some(match *arrow {
            A::Null => Self::Void,
            A::Boolean => Self::Boolean,
            A::Int8 => Self::TinyInt,
            A::Int16 | A::UInt8 => Self::SmallInt,
            A::Int32 | A::UInt16 => Self::Int,
            A::Int64 | A::UInt32 => Self::BigInt,
            A::UInt64 => Self::Decimal {
                precision: 20,
                scale: 0,
            },
            A::Float16 | A::Float32 => Self::Float,
            A::Float64 => Self::Double,
            A::Decimal32(precision, scale)
            | A::Decimal64(precision, scale)
            | A::Decimal128(precision, scale) => {
                Self::decimal(precision, u8::try_from(scale).ok()?)?
            }
            A::Utf8 | A::LargeUtf8 | A::Utf8View | A::Time32(_) | A::Time64(_) => Self::String,
            A::Binary | A::LargeBinary | A::BinaryView | A::FixedSizeBinary(_) => Self::Binary,
            A::Date32 | A::Date64 => Self::Date,
            A::Timestamp(..) => Self::Timestamp,
            A::Dictionary(_, ref values) => Self::of_arrow(values)?,
            _ => return None,
        })
    }

    pub fn decimal(precision: u8, scale: u8) -> Option<Self> {
        ((1..=MAX_DECIMAL_DIGITS).contains(&precision) && scale <= precision)
            .then_some(Self::Decimal { precision, scale })
    }

    /// Digits before and after the point that the values of an exact number type can have.
    fn digits(self) -> Option<(u8, u8)> {
        match self {
            Self::TinyInt => Some((3, 0)),
            Self::SmallInt => Some((5, 0)),
            Self::Int => Some((10, 0)),
            Self::BigInt => Some((19, 0)),
            Self::Decimal { precision, scale } => Some((precision - scale, scale)),
            _ => None,
        }
    }

    /// The type of a column of this type once it also takes values of `other`, if it can.
    pub fn widened(self, other: Self) -> Option<Self> {
        if self == other || other == Self::Void {
            return Some(self);
        }
        if self == Self::Void {
            return Some(other);
        }
        let (whole, scale) = self.digits()?;
        let (other_whole, other_scale) = other.digits()?;
        match (self, other) {
            (Self::Decimal { .. }, Self::Decimal { .. }) => {
                let scale = scale.max(other_scale);
                Self::decimal(whole.max(other_whole) + scale, scale)
            }
            // Integers are narrower values for a decimal column, each of which must fit.
            (Self::Decimal { .. }, _) => Some(self),
            (_, Self::Decimal { .. }) => (other_whole >= whole).then_some(other),
            _ => Some(if other_whole > whole { other } else { self }),
        }
    }
}

impl fmt::Display for ColumnType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Decimal { precision, scale } => {
                return write!(out, "decimal({precision},{scale})");
            }
            Self::Void => "void",
            Self::Boolean => "boolean",
            Self::TinyInt => "tinyint",
            Self::SmallInt => "smallint",
            Self::Int => "int",
            Self::BigInt => "bigint",
            Self::Float => "float",
            Self::Double => "double",
            Self::String => "string",
            Self::Binary => "binary",
            Self::Date => "date",
            Self::Timestamp => "timestamp",
        })
    }
}

impl FromStr for ColumnType {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase().replace(' ', "");
        let (name, size) = match lower
            .strip_suffix(')')
            .and_then(|open| open.split_once('('))
        {
            Some((name, size)) => (name, Some(size)),
            None => (lower.as_str(), None),
        };
        Ok(match (name, size) {
            ("void", None) => Self::Void,
            ("boolean", None) => Self::Boolean,
            ("tinyint", None) => Self::TinyInt,
            ("smallint", None) => Self::SmallInt,
            ("int" | "integer", None) => Self::Int,
            ("bigint", None) => Self::BigInt,
            ("float", None) => Self::Float,
            ("double", None) => Self::Double,
            ("string", None) | ("varchar" | "char", _) => Self::String,
            ("binary", None) => Self::Binary,
            ("date", None) => Self::Date,
            ("timestamp", None) => Self::Timestamp,
            ("decimal" | "numeric", size) => {
                let size = size.unwrap_or("10");
                let (precision, scale) = size.split_once(',').unwrap_or((size, "0"));
                match precision
                    .parse()
                    .ok()
                    .zip(scale.parse().ok())
                    .and_then(|(p, s)| Self::decimal(p, s))
                {
                    Some(decimal) => decimal,
                    None => refuse!(
                        Options,
                        "{text} is not a decimal type: it takes 1 to {max_decimal_digits} digits, \
                         then how many of them follow the point, as in decimal(11,2)",
                        text = quoted(text),
                        max_decimal_digits = MAX_DECIMAL_DIGITS
                    ),
                }
            }
            _ => refuse!(
                Options,
                "{text} is not a type",
                hints = [
                    "use string, boolean, tinyint, smallint, int, bigint, float, double, \
                     decimal(p,s), date, timestamp or binary"
                ],
                text = quoted(text)
            ),
        })
    }
}

impl From<ColumnType> for String {
    fn from(ty: ColumnType) -> Self {
        ty.to_string()
    }
}

impl TryFrom<String> for ColumnType {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_exact_numbers_widen() {
        for (table, load, result) in [
            ("int", "bigint", Some("bigint")),
            ("bigint", "tinyint", Some("bigint")),
            ("decimal(5,2)", "decimal(6,0)", Some("decimal(8,2)")),
            ("decimal(38,0)", "decimal(5,2)", None),
            ("bigint", "decimal(20,0)", Some("decimal(20,0)")),
            ("int", "decimal(5,2)", None),
            ("void", "date", Some("date")),
            ("float", "double", None),
            ("int", "string", None),
        ] {
            let widened = table
                .parse::<ColumnType>()
                .unwrap()
                .widened(load.parse().unwrap());
            assert_eq!(
                widened.map(String::from).as_deref(),
                result,
                "{table} with {load}"
            );
        }
    }
}
