//! How a table writes the days on which a row held.
//!
//! Inside lalian a row has a `start` and a `close`: the first day on which it held, and the first
//! on which it no longer did, which is NULL while the row is open. Only this module and `sql` know
//! any other convention.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Date32Array, StringArray};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::day_runs::{DayRuns, runs};
use super::options::{DayFormat, Interval, Options, chosen, folded};
use crate::column::cells::Cells;
use crate::column::types::ColumnType;
use crate::column::value::Value;
use crate::day::parse_day;
use crate::error::quoted;
use crate::terms::Control;
use crate::{Day, Error, Result, choice, error, refuse};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Convention {
    pub start_column: String,
    pub end_column: String,
    pub open_end: OpenEnd,
    pub interval: Interval,
    pub day_format: DayFormat,
    pub resolution: Resolution,
}

choice! {
    /// How fine the bounds of a version are.
    #[derive(Default)]
    pub enum Resolution {
        #[default]
        Day = "day",
    }
}

/// What the end column of an open row holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OpenEnd {
    Null,
    Day(Day),
    Token(String),
}

impl fmt::Display for OpenEnd {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("null"),
            Self::Day(day) => day.fmt(out),
            Self::Token(token) => token.fmt(out),
        }
    }
}

impl Default for Convention {
    fn default() -> Self {
        Self {
            start_column: "start_time".into(),
            end_column: "end_time".into(),
            open_end: OpenEnd::Day(Day::LAST),
            interval: Interval::default(),
            day_format: DayFormat::default(),
            resolution: Resolution::default(),
        }
    }
}

impl Convention {
    /// This convention with whatever the options say instead.
    pub fn with(&self, options: &Options) -> Result<Self> {
        let name = |given: &Option<String>, current: &String| match given {
            Some(name) if folded(name) != folded(current) => name.trim().to_owned(),
            _ => current.clone(),
        };
        let convention = Self {
            start_column: name(&options.start_column, &self.start_column),
            end_column: name(&options.end_column, &self.end_column),
            open_end: match options.open_end.as_deref().map(str::trim) {
                None => self.open_end.clone(),
                Some(text) if text.eq_ignore_ascii_case("null") => OpenEnd::Null,
                Some(text) => {
                    parse_day(text).map_or_else(|_| OpenEnd::Token(text.to_owned()), OpenEnd::Day)
                }
            },
            interval: chosen(
                Control::Interval,
                options.interval.as_deref(),
                self.interval,
            )?,
            day_format: chosen(
                Control::DayFormat,
                options.day_format.as_deref(),
                self.day_format,
            )?,
            resolution: self.resolution,
        };
        let [start, end] =
            [&convention.start_column, &convention.end_column].map(|name| folded(name));
        if start.is_empty() || end.is_empty() || start == end {
            refuse!(
                Options,
                "{start_column} and {end_column} need two different names",
                start_column = Control::StartColumn,
                end_column = Control::EndColumn
            );
        }
        if let (OpenEnd::Token(token), DayFormat::Date) =
            (&convention.open_end, convention.day_format)
        {
            refuse!(
                Options,
                "a DATE column cannot hold {open_end} {token}",
                hints = ["use a real day or null"],
                token = quoted(token),
                open_end = Control::OpenEnd
            );
        }
        Ok(convention)
    }

    /// Refuses a day that this convention could not tell from the open end.
    pub fn admit(&self, day: Day) -> Result<()> {
        let limit = if let OpenEnd::Day(open_end) = self.open_end {
            open_end
        } else {
            Day::LAST
        };
        if day >= limit || day == Day::FIRST {
            refuse!(
                Day,
                "{day} is not a day before the table's open end, {limit}",
                hints = ["check {date}"],
                day,
                limit,
                date = Control::Date
            );
        }
        Ok(())
    }

    pub fn column_type(&self) -> ColumnType {
        if self.day_format == DayFormat::Date {
            ColumnType::Date
        } else {
            ColumnType::String
        }
    }

    /// A day as the table spells it.
    pub fn spell(&self, day: Day) -> String {
        if self.day_format == DayFormat::Compact {
            day.compact()
        } else {
            day.to_string()
        }
    }

    /// The text of the end column of a row with this close, or nothing for NULL.
    pub fn spell_end(&self, close: Option<Day>) -> Option<String> {
        match (self.end_day(close), &self.open_end) {
            (Some(day), _) => Some(self.spell(day)),
            (None, OpenEnd::Token(token)) => Some(token.clone()),
            (None, _) => None,
        }
    }

    fn end_day(&self, close: Option<Day>) -> Option<Day> {
        match (close, self.interval, &self.open_end) {
            (Some(close), Interval::Closed, _) => Some(close.previous()),
            (Some(close), Interval::HalfOpen, _) => Some(close),
            (None, _, OpenEnd::Day(day)) => Some(*day),
            (None, ..) => None,
        }
    }

    /// The start column for these starts.
    pub fn write_starts(&self, starts: &Date32Array) -> DayRuns {
        self.write(
            starts,
            |start| start,
            |start| start.map(|day| self.spell(day)),
        )
    }

    /// The end column for these closes.
    pub fn write_ends(&self, closes: &Date32Array) -> DayRuns {
        self.write(
            closes,
            |close| self.end_day(close),
            |close| self.spell_end(close),
        )
    }

    fn write(
        &self,
        days: &Date32Array,
        as_day: impl Fn(Option<Day>) -> Option<Day>,
        as_text: impl Fn(Option<Day>) -> Option<String>,
    ) -> DayRuns {
        let (distinct, runs) = runs(days);
        let values: ArrayRef = match self.day_format {
            DayFormat::Date => Arc::new(
                distinct
                    .into_iter()
                    .map(|day| as_day(day).map(Day::epoch))
                    .collect::<Date32Array>(),
            ),
            _ => Arc::new(distinct.into_iter().map(as_text).collect::<StringArray>()),
        };
        DayRuns { values, runs }
    }

    /// The starts that a start column stands for, in any spelling. `locate` adds the place to a
    /// row's refusal.
    pub fn read_starts(
        &self,
        column: &ArrayRef,
        locate: &dyn Fn(Option<usize>, Error) -> Error,
    ) -> Result<Date32Array> {
        let start = |value| {
            day_of(value)?
                .ok_or_else(|| error!(Value, "a row needs a first day"))
                .map(Some)
        };
        read_days(column, &start, locate)
    }

    /// The closes that an end column stands for, in any spelling.
    pub fn read_closes(
        &self,
        column: &ArrayRef,
        locate: &dyn Fn(Option<usize>, Error) -> Error,
    ) -> Result<Date32Array> {
        let wrong = |end: &dyn fmt::Display| {
            error!(
                Value,
                "{end} is no end of a row while open rows end on {open_end}",
                hints = ["set {open_end_option} if it marks them"],
                end,
                open_end = self.open_end,
                open_end_option = Control::OpenEnd
            )
        };
        let close = |value| match (value, &self.open_end) {
            (Value::Text(text), OpenEnd::Token(token)) if text.trim() == token => Ok(None),
            _ => match (
                day_of(value).map_err(|_| wrong(&quoted(value)))?,
                &self.open_end,
            ) {
                (None, OpenEnd::Null) => Ok(None),
                (None, _) => Err(wrong(&"NULL")),
                (Some(day), OpenEnd::Day(open_end)) if day == *open_end => Ok(None),
                (Some(day), _) if self.admit(day.max(Day::FIRST.next())).is_err() => {
                    Err(wrong(&day))
                }
                (Some(day), _) => Ok(Some(if self.interval == Interval::Closed {
                    day.next()
                } else {
                    day
                })),
            },
        };
        read_days(column, &close, locate)
    }
}

/// The day on which a day or time falls, typed or spelled out. Empty text and MySQL's zero date
/// have none.
pub fn day_of(value: Value<'_>) -> Result<Option<Day>> {
    let day = match value {
        Value::Null => return Ok(None),
        Value::Text(text) if text.trim().is_empty() || text.starts_with("0000-00-00") => {
            return Ok(None);
        }
        Value::Date(day) => {
            Day::from_epoch(day.0.into()).ok_or("it is outside the years 0 to 9999")
        }
        Value::Text(text) => Day::of_text(text),
        other => Day::of_text(&other.to_string()),
    };
    day.map(Some).map_err(|why| {
        error!(
            Value,
            "{value} is not a day or a time: {why}",
            value = quoted(value),
            why
        )
    })
}

fn read_days<'a>(
    column: &'a ArrayRef,
    day: &dyn Fn(Value<'a>) -> Result<Option<Day>>,
    locate: &dyn Fn(Option<usize>, Error) -> Error,
) -> Result<Date32Array> {
    // A file has few distinct days, so read each once where the column comes as a dictionary.
    if let DataType::Dictionary(..) = column.data_type() {
        let dictionary = column.as_any_dictionary();
        let cells = Cells::of(dictionary.values())?;
        let days = (0..dictionary.values().len())
            .map(|row| day(cells.get(row)).map(|day| day.map(Day::epoch)));
        if let Ok(days) = days.collect::<Result<Date32Array>>()
            && (column.null_count() == 0 || day(Value::Null) == Ok(None))
        {
            return Ok(arrow_select::take::take(&days, dictionary.keys(), None)?
                .as_primitive()
                .clone());
        }
    }
    let cells = Cells::of(column).map_err(|error| locate(None, error))?;
    let mut last: Option<(Value<'_>, Option<i32>)> = None;
    let days = (0..column.len()).map(|row| match (cells.get(row), last) {
        (value, Some((last_value, days))) if value.compare(last_value).is_eq() => Ok(days),
        (value, _) => Ok(last
            .insert((
                value,
                day(value)
                    .map_err(|error| locate(Some(row), error))?
                    .map(Day::epoch),
            ))
            .1),
    });
    days.collect()
}
