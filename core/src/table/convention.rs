//! How a table writes when a row held.
//!
//! Inside lalian a row has a `start` and a `close`: the first moment at which it held, and the first
//! at which it no longer did, which is NULL while the row is open. Only this module and `sql` know
//! any other convention.

use std::fmt;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, Date32Array, StringArray};
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::bounds::{BoundRuns, Bounds, runs};
use super::options::{DayFormat, Interval, Options, chosen, folded};
use crate::column::cells::Cells;
use crate::column::types::ColumnType;
use crate::column::value::Value;
use crate::day::{parse_day, parse_timestamp};
use crate::error::quoted;
use crate::moment::Moment;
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
        Microsecond = "microsecond",
    }
}

impl Resolution {
    /// The last bound at or before a moment.
    pub fn floor(self, moment: Moment) -> Moment {
        match self {
            Self::Day => moment.day().start(),
            Self::Microsecond => moment,
        }
    }

    /// A bound as messages name it.
    pub fn name(self, bound: Moment) -> String {
        match self {
            Self::Day => bound.day().to_string(),
            Self::Microsecond => bound.to_string(),
        }
    }
}

/// What the end column of an open row holds.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum OpenEnd {
    Null,
    #[serde(rename = "day")]
    At(Moment),
    Token(String),
}

impl fmt::Display for OpenEnd {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => out.write_str("null"),
            Self::At(moment) => String::from(*moment).fmt(out),
            Self::Token(token) => token.fmt(out),
        }
    }
}

impl Default for Convention {
    fn default() -> Self {
        Self {
            start_column: "start_time".into(),
            end_column: "end_time".into(),
            open_end: OpenEnd::At(Day::LAST.start()),
            interval: Interval::default(),
            day_format: DayFormat::default(),
            resolution: Resolution::default(),
        }
    }
}

impl Convention {
    pub fn is_daily(&self) -> bool {
        self.resolution == Resolution::Day
    }

    /// The same columns with times in them.
    fn with_times(&self) -> Self {
        Self {
            open_end: OpenEnd::At(Day::LAST.last_second()),
            interval: Interval::HalfOpen,
            day_format: DayFormat::default(),
            resolution: Resolution::Microsecond,
            ..self.clone()
        }
    }

    /// The convention of another table: this one, unless the options say otherwise. Those that only
    /// days can have make it daily.
    pub fn of_other(&self, options: &Options) -> Result<Self> {
        let interval = chosen(
            Control::Interval,
            options.interval.as_deref(),
            self.interval,
        )?;
        if self.is_daily() || (interval == Interval::HalfOpen && options.day_format.is_none()) {
            return self.with(options);
        }
        let daily = Self {
            start_column: self.start_column.clone(),
            end_column: self.end_column.clone(),
            ..Self::default()
        };
        daily.with(options)
    }

    /// This convention with whatever the options say instead.
    pub fn with(&self, options: &Options) -> Result<Self> {
        if options.changed_at.is_some() && self.is_daily() {
            return self.with_times().with(options);
        }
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
                    let moment = match self.resolution {
                        Resolution::Day => parse_day(text).map(Day::start),
                        Resolution::Microsecond => parse_timestamp(text).map(Moment),
                    };
                    moment.map_or_else(|_| OpenEnd::Token(text.to_owned()), OpenEnd::At)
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
        convention.check()?;
        Ok(convention)
    }

    fn check(&self) -> Result<()> {
        let [start, end] = [&self.start_column, &self.end_column].map(|name| folded(name));
        if start.is_empty() || end.is_empty() || start == end {
            refuse!(
                Options,
                "{start_column} and {end_column} need two different names",
                start_column = Control::StartColumn,
                end_column = Control::EndColumn
            );
        }
        if let OpenEnd::Token(token) = &self.open_end
            && self.column_type() != ColumnType::String
        {
            refuse!(
                Options,
                "a {ty} column cannot hold {open_end} {token}",
                hints = ["use a real day or null"],
                ty = self.column_type().to_string().to_uppercase(),
                token = quoted(token),
                open_end = Control::OpenEnd
            );
        }
        let speaks_of_days =
            self.interval == Interval::Closed || self.day_format != DayFormat::default();
        if speaks_of_days && !self.is_daily() {
            refuse!(
                Options,
                "with {changed_at} the bounds are times and half-open, so {interval} closed and \
                 {day_format} do not apply",
                hints = [
                    "leave them out",
                    "store the times as text with {timestamps} string"
                ],
                changed_at = Control::ChangedAt,
                interval = Control::Interval,
                day_format = Control::DayFormat,
                timestamps = Control::Timestamps
            );
        }
        Ok(())
    }

    /// The first day that this convention could not tell from the open end.
    fn limit(&self) -> Day {
        match self.open_end {
            OpenEnd::At(open_end) => open_end.day(),
            _ => Day::LAST,
        }
    }

    pub fn admit(&self, day: Day) -> Result<()> {
        if day >= self.limit() || day == Day::FIRST {
            refuse!(
                Day,
                "{day} is not a day before the table's open end, {limit}",
                hints = ["check {date}"],
                day,
                limit = self.limit(),
                date = Control::Date
            );
        }
        Ok(())
    }

    pub fn column_type(&self) -> ColumnType {
        match (self.resolution, self.day_format) {
            (Resolution::Microsecond, _) => ColumnType::Timestamp,
            (_, DayFormat::Date) => ColumnType::Date,
            _ => ColumnType::String,
        }
    }

    /// A bound as the table spells it.
    pub fn spell(&self, bound: Moment) -> String {
        if self.day_format == DayFormat::Compact {
            bound.day().compact()
        } else {
            self.resolution.name(bound)
        }
    }

    /// The text of the end column of a row with this close, or nothing for NULL.
    pub fn spell_end(&self, close: Option<Moment>) -> Option<String> {
        match (self.end(close), &self.open_end) {
            (Some(end), _) => Some(self.spell(end)),
            (None, OpenEnd::Token(token)) => Some(token.clone()),
            (None, _) => None,
        }
    }

    /// The same, cut to its day.
    pub fn spell_end_day(&self, close: Option<Moment>) -> Option<String> {
        if self.is_daily() {
            self.spell_end(close)
        } else {
            self.end(close).map(|end| end.day().to_string())
        }
    }

    fn end(&self, close: Option<Moment>) -> Option<Moment> {
        match (close, self.interval, &self.open_end) {
            (Some(close), Interval::Closed, _) => Some(close.day().previous().start()),
            (Some(close), Interval::HalfOpen, _) => Some(close),
            (None, _, OpenEnd::At(open_end)) => Some(*open_end),
            (None, ..) => None,
        }
    }

    /// The start column for these starts.
    pub fn write_starts(&self, starts: &Bounds) -> BoundRuns {
        self.write(
            starts,
            |start| start,
            |start| start.map(|start| self.spell(start)),
        )
    }

    /// The end column for these closes.
    pub fn write_ends(&self, closes: &Bounds) -> BoundRuns {
        self.write(
            closes,
            |close| self.end(close),
            |close| self.spell_end(close),
        )
    }

    fn write(
        &self,
        bounds: &Bounds,
        as_moment: impl Fn(Option<Moment>) -> Option<Moment>,
        as_text: impl Fn(Option<Moment>) -> Option<String>,
    ) -> BoundRuns {
        let (distinct, runs) = runs(bounds);
        let moments = distinct.iter().map(|&bound| as_moment(bound));
        let values: ArrayRef = match self.column_type() {
            ColumnType::Timestamp => Arc::new(Bounds::from_iter(
                moments.map(|moment| moment.map(|moment| moment.0)),
            )),
            ColumnType::Date => Arc::new(Date32Array::from_iter(
                moments.map(|moment| moment.map(|moment| moment.day().epoch())),
            )),
            _ => Arc::new(StringArray::from_iter(distinct.into_iter().map(as_text))),
        };
        BoundRuns { values, runs }
    }

    fn bound_of(&self, value: Value<'_>) -> Result<Option<Moment>> {
        Ok(Moment::of_value(value)?.map(|moment| self.resolution.floor(moment)))
    }

    /// The starts that a start column stands for, in any spelling. `locate` adds the place to a
    /// row's refusal.
    pub fn read_starts(
        &self,
        column: &ArrayRef,
        locate: &dyn Fn(Option<usize>, Error) -> Error,
    ) -> Result<Bounds> {
        let start = |value| {
            self.bound_of(value)?
                .ok_or_else(|| error!(Value, "a row needs a first day"))
                .map(Some)
        };
        read_bounds(column, start, locate)
    }

    /// The closes that an end column stands for, in any spelling.
    pub fn read_closes(
        &self,
        column: &ArrayRef,
        locate: &dyn Fn(Option<usize>, Error) -> Error,
    ) -> Result<Bounds> {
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
                self.bound_of(value).map_err(|_| wrong(&quoted(value)))?,
                &self.open_end,
            ) {
                (None, OpenEnd::Null) => Ok(None),
                (None, _) => Err(wrong(&"NULL")),
                (Some(end), OpenEnd::At(open_end)) if end == *open_end => Ok(None),
                (Some(end), _) if end.day() >= self.limit() => {
                    Err(wrong(&self.resolution.name(end)))
                }
                (Some(end), _) if self.interval == Interval::Closed => {
                    Ok(Some(end.day().next().start()))
                }
                (Some(end), _) => Ok(Some(end)),
            },
        };
        read_bounds(column, close, locate)
    }
}

/// What `bound` makes of each value. `locate` adds the place to a row's refusal.
pub(crate) fn read_bounds<'a>(
    column: &'a ArrayRef,
    bound: impl Fn(Value<'a>) -> Result<Option<Moment>>,
    locate: &dyn Fn(Option<usize>, Error) -> Error,
) -> Result<Bounds> {
    let micros = |value| bound(value).map(|bound| bound.map(|bound| bound.0));
    // A file has few distinct days, so read each once where the column comes as a dictionary.
    if let DataType::Dictionary(..) = column.data_type()
        && let dictionary = column.as_any_dictionary()
        && dictionary.values().len() <= column.len()
    {
        let cells = Cells::of(dictionary.values())?;
        let distinct = (0..dictionary.values().len()).map(|row| micros(cells.get(row)));
        if let Ok(distinct) = distinct.collect::<Result<Bounds>>()
            && (column.null_count() == 0 || micros(Value::Null) == Ok(None))
        {
            let bounds = arrow_select::take::take(&distinct, dictionary.keys(), None)?;
            return Ok(bounds.as_primitive().clone());
        }
    }
    let cells = Cells::of(column).map_err(|error| locate(None, error))?;
    let mut bounds = Bounds::builder(column.len());
    let mut last: Option<(Value<'_>, Option<i64>)> = None;
    for row in 0..column.len() {
        let value = cells.get(row);
        let bound = match last {
            Some((same, bound)) if value.compare(same).is_eq() => bound,
            _ => micros(value).map_err(|error| locate(Some(row), error))?,
        };
        last = Some((value, bound));
        bounds.append_option(bound);
    }
    Ok(bounds.finish())
}
