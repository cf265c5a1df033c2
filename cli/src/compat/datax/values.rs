//! DataX's conversions from MySQL's values to a writer's column types.

use lalian_core::Day;
use lalian_core::engine::column::{ColumnBuilder, ColumnType, Numeral, Value};
use lalian_core::engine::day::{MICROS_PER_DAY, MICROS_PER_SECOND};
use lalian_io::output::ORC_GAP;
use lalian_io::zone::{Zone, midnight};
use lalian_source::mysql::column::SourceKind;

use crate::compat::java;

/// A value for a writer's column.
pub enum Cell<'a> {
    Value(Value<'a>),
    Text(String),
}

impl Cell<'_> {
    pub fn value(&self) -> Value<'_> {
        match self {
            Self::Value(value) => *value,
            Self::Text(text) => Value::Text(text),
        }
    }
}

/// A converted value and whether it lost digits, or why its row is dirty.
type Converted<'a> = Result<(Cell<'a>, bool), &'static str>;

pub struct Conversions {
    pub legacy: bool,
    /// The file is text, so that every value is printed.
    pub is_text: bool,
    pub is_parquet: bool,
    /// The zone in which a time is turned into a number.
    pub zone: Zone,
    pub date_pattern: Option<String>,
}

fn exact(value: Value<'_>) -> Converted<'_> {
    Ok((Cell::Value(value), false))
}

fn printed<'a>(text: String) -> Converted<'a> {
    Ok((Cell::Text(text), false))
}

impl Conversions {
    pub fn convert<'a>(&self, value: Value<'a>, kind: SourceKind, to: ColumnType) -> Converted<'a> {
        let value = self.as_read(value, kind)?;
        match (to, value) {
            (_, Value::Null) => exact(value),
            (ColumnType::String, Value::Date(_) | Value::Timestamp(_))
                if self.legacy && self.is_parquet =>
            {
                self.whole(value)
            }
            (ColumnType::String, _) => self.string(value),
            (ColumnType::Binary, Value::Bytes(_)) => exact(value),
            (ColumnType::Binary, Value::Text(text)) => exact(Value::Bytes(text.as_bytes())),
            (ColumnType::BigInt, _) => self.whole(value),
            (ColumnType::TinyInt, _) => strict_integer::<i8>(value),
            (ColumnType::SmallInt, _) => strict_integer::<i16>(value),
            (ColumnType::Int, _) => strict_integer::<i32>(value),
            (ColumnType::Float | ColumnType::Double, _) => {
                self.float(value, kind, to == ColumnType::Float)
            }
            (ColumnType::Boolean, Value::Boolean(_)) => exact(value),
            (ColumnType::Boolean, Value::Int(number)) => Ok((
                Cell::Value(Value::Boolean(number != 0)),
                !(0..=1).contains(&number),
            )),
            (ColumnType::Boolean, Value::Text(text)) => text
                .to_lowercase()
                .parse()
                .map_or(Err("it is neither true nor false"), |flag| {
                    exact(Value::Boolean(flag))
                }),
            (ColumnType::Date, _) => self.time(value).map(|micros| {
                (
                    Cell::Value(Value::Date(Day::of_timestamp(micros))),
                    micros % MICROS_PER_DAY != 0,
                )
            }),
            (ColumnType::Timestamp, _) => {
                let micros = self.time(value).map(|micros| {
                    if self.legacy {
                        micros - micros.rem_euclid(1000)
                    } else {
                        micros
                    }
                })?;
                if self.is_text {
                    printed(java::timestamp(micros))
                } else if !self.is_parquet && ORC_GAP.contains(&micros) {
                    Ok((Cell::Value(Value::Timestamp(-MICROS_PER_SECOND)), true))
                } else {
                    exact(Value::Timestamp(micros))
                }
            }
            _ if fits(value, to) => exact(value),
            (ColumnType::Decimal { scale, .. }, _) => rounded(value, scale)
                .filter(|&rounded| fits(rounded, to))
                .map(|rounded| (Cell::Value(rounded), true))
                .ok_or("it does not fit the type"),
            _ => Err("it does not fit the type"),
        }
    }

    /// The value as DataX's reader hands it on.
    fn as_read<'a>(&self, value: Value<'a>, kind: SourceKind) -> Result<Value<'a>, &'static str> {
        Ok(match (kind, value) {
            (SourceKind::Year, Value::Null) if self.legacy => Value::Int(0),
            (SourceKind::Bit(_), Value::Null) if self.legacy => Value::Boolean(false),
            (SourceKind::Bit(bits), Value::Int(_) | Value::Decimal(..))
                if bits == 1 || self.legacy =>
            {
                Value::Boolean(!matches!(value, Value::Int(0) | Value::Decimal(0, _)))
            }
            (SourceKind::Time, Value::Text(text)) if self.legacy => {
                match text
                    .split(':')
                    .next()
                    .and_then(|hours| hours.parse::<u32>().ok())
                {
                    Some(..=24) => Value::Text(text.split('.').next().unwrap_or(text)),
                    _ => return Err("its hour is out of range"),
                }
            }
            _ => value,
        })
    }

    fn string<'a>(&self, value: Value<'a>) -> Converted<'a> {
        match (value, &self.date_pattern) {
            (Value::Date(_) | Value::Timestamp(_), Some(pattern)) => printed(
                chrono::DateTime::from_timestamp_micros(self.time(value)?)
                    .unwrap_or_default()
                    .format(pattern)
                    .to_string(),
            ),
            (Value::Timestamp(micros), _) if self.legacy => exact(Value::Timestamp(
                micros - micros.rem_euclid(MICROS_PER_SECOND),
            )),
            (Value::Bytes(bytes), _) if self.legacy => {
                printed(String::from_utf8_lossy(bytes).into_owned())
            }
            (Value::Bytes(bytes), _) => exact(Value::Text(
                str::from_utf8(bytes).map_err(|_| "its bytes are not UTF-8; select hex(column)")?,
            )),
            _ => exact(value),
        }
    }

    /// BIGINT, which cuts fractions off.
    fn whole<'a>(&self, value: Value<'a>) -> Converted<'a> {
        const TOO_BIG: &str = "it does not fit BIGINT";
        let (number, has_fraction) = match value {
            Value::Int(number) => (number.into(), false),
            Value::Boolean(flag) => (flag.into(), false),
            Value::Date(_) | Value::Timestamp(_) => (
                self.zone.utc(self.time(value)?).div_euclid(1000).into(),
                false,
            ),
            Value::Decimal(digits, scale) => (
                digits / 10_i128.pow(scale.into()),
                digits % 10_i128.pow(scale.into()) != 0,
            ),
            Value::Text(text) => Numeral::parse(text)
                .ok_or("it is not a number")?
                .truncated()
                .ok_or(TOO_BIG)?,
            _ => return Err("it is not a number"),
        };
        Ok((
            Cell::Value(Value::Int(number.try_into().map_err(|_| TOO_BIG)?)),
            has_fraction,
        ))
    }

    fn float<'a>(&self, value: Value<'a>, kind: SourceKind, is_single: bool) -> Converted<'a> {
        let text = if let Value::Boolean(flag) = value {
            u8::from(flag).to_string()
        } else {
            value.to_string()
        };
        let (Some(numeral), Ok(double), Ok(single)) = (
            Numeral::parse(&text),
            text.parse::<f64>(),
            text.parse::<f32>(),
        ) else {
            return Err("it is not a number");
        };
        let in_java = if is_single {
            java::float(single)
        } else {
            java::float(double)
        };
        let is_lossy = Numeral::parse(&in_java)
            .ok_or("it is too large")?
            .compare(numeral)
            .is_ne();
        match (self.is_text, is_single) {
            // Hive reads the digits into whatever type its own table says.
            (true, _) if !self.legacy && (kind == SourceKind::Decimal || is_lossy) => {
                printed(text.clone())
            }
            (true, _) => Ok((Cell::Text(in_java), is_lossy)),
            (false, true) => Ok((Cell::Value(Value::Float(single)), is_lossy)),
            (false, false) => Ok((Cell::Value(Value::Double(double)), is_lossy)),
        }
    }

    /// Microseconds on the wall clock. A whole number counts milliseconds since 1970.
    fn time(&self, value: Value<'_>) -> Result<i64, &'static str> {
        let micros = match value {
            Value::Date(day) => Some(midnight(day)),
            Value::Timestamp(micros) => Some(micros),
            Value::Int(millis) if millis.unsigned_abs() < 1 << 48 => {
                Some(self.zone.local(millis * 1000))
            }
            Value::Text(text) => lalian_core::engine::day::parse_timestamp(text).ok(),
            _ => None,
        };
        micros
            .filter(|micros| Day::from_epoch(micros.div_euclid(MICROS_PER_DAY)).is_some())
            .ok_or("it is not a day or a time")
    }
}

fn fits(value: Value<'_>, ty: ColumnType) -> bool {
    ColumnBuilder::new(ty, 1).push(value).is_ok()
}

/// To so many places, with halves away from zero.
fn rounded(value: Value<'_>, scale: u8) -> Option<Value<'static>> {
    let text = value.to_string();
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((&text, "0"));
    let exponent = exponent
        .parse::<i16>()
        .ok()?
        .checked_add(i16::from(scale) + 1)?;
    let (tenths, _) = Numeral::parse(&format!("{digits}e{exponent}"))?.truncated()?;
    Some(Value::Decimal(
        tenths.checked_add(5 * tenths.signum())? / 10,
        scale,
    ))
}

fn strict_integer<T: std::str::FromStr + TryFrom<i64> + Into<i64>>(
    value: Value<'_>,
) -> Converted<'_> {
    let number = match value {
        Value::Int(number) => T::try_from(number).ok(),
        other => other.to_string().parse().ok(),
    };
    exact(Value::Int(
        number
            .ok_or("it is not a whole number within the type's range")?
            .into(),
    ))
}
