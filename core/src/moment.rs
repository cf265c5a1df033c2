//! The bounds of versions. Loads come by the day, and a version holds from one moment to another.
//! In a daily table every such moment is a midnight.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::column::value::Value;
use crate::day::{MICROS_PER_DAY, MICROS_PER_SECOND, parse_timestamp};
use crate::error::quoted;
use crate::{Day, Error, Result, error};

/// A time on the wall clock, in microseconds since 1970.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Moment(pub i64);

impl Moment {
    /// Every bound lies in this range.
    pub const ALWAYS: std::ops::Range<Self> = Day::FIRST.start()..Self(i64::MAX);

    pub fn day(self) -> Day {
        Day::of_timestamp(self.0)
    }

    pub fn is_midnight(self) -> bool {
        self.0 % MICROS_PER_DAY == 0
    }

    /// The moment that a day or a time names, typed or spelled out. A day is its midnight. Empty
    /// text and MySQL's zero date name none.
    #[inline]
    pub fn of_value(value: Value<'_>) -> Result<Option<Self>> {
        let in_calendar = |moment: Self| {
            Day::from_epoch(moment.0.div_euclid(MICROS_PER_DAY))
                .map(|_| moment.0)
                .ok_or("it is outside the years 0 to 9999")
        };
        let micros = match value {
            Value::Null => return Ok(None),
            Value::Text(text) if text.trim().is_empty() || text.starts_with("0000-00-00") => {
                return Ok(None);
            }
            Value::Date(day) => in_calendar(Self(i64::from(day.0).saturating_mul(MICROS_PER_DAY))),
            Value::Timestamp(micros) => in_calendar(Self(micros)),
            Value::Text(text) => parse_timestamp(text),
            other => parse_timestamp(&other.to_string()),
        };
        micros.map(|micros| Some(Self(micros))).map_err(|why| {
            error!(
                Value,
                "{value} is not a day or a time: {why}",
                value = quoted(value),
                why
            )
        })
    }
}

#[doc(hidden)]
impl Day {
    pub const fn start(self) -> Moment {
        Moment(self.0 as i64 * MICROS_PER_DAY)
    }

    pub(crate) const fn last_second(self) -> Moment {
        Moment(self.end().0 + 1 - MICROS_PER_SECOND)
    }

    /// Its last microsecond.
    pub const fn end(self) -> Moment {
        Moment(self.start().0 + MICROS_PER_DAY - 1)
    }
}

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Value::Timestamp(self.0).write(out)
    }
}

impl fmt::Debug for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

/// The moment of a slice, as people ask for it. A bare day means its end.
impl FromStr for Moment {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if !text.contains(':') {
            return text.parse().map(Day::end);
        }
        parse_timestamp(text)
            .map(Self)
            .map_err(|why| error!(Day, "{text} is not a time: {why}", text = quoted(text), why))
    }
}

/// As commits store it. A midnight is a bare day, which is all that a daily table ever has.
impl From<Moment> for String {
    fn from(moment: Moment) -> Self {
        if moment.is_midnight() {
            moment.day().to_string()
        } else {
            moment.to_string()
        }
    }
}

impl TryFrom<String> for Moment {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, &'static str> {
        parse_timestamp(&text).map(Self)
    }
}
