//! A convention's intervals as conditions in SQL. The caller quotes names and text for its dialect.

use super::convention::{Convention, OpenEnd};
use super::options::{DayFormat, Interval};
use crate::Day;

impl Convention {
    /// A day as a literal of the interval columns' type.
    pub fn sql_day(&self, day: Day) -> String {
        format!(
            "{}'{}'",
            if self.day_format == DayFormat::Date {
                "date "
            } else {
                ""
            },
            self.spell(day)
        )
    }

    /// The condition that a row is open, given its end column.
    pub fn sql_is_open(&self, end: &str, literal: &dyn Fn(&str) -> String) -> String {
        match &self.open_end {
            OpenEnd::Null => format!("{end} is null"),
            OpenEnd::Day(day) => format!("{end} = {}", self.sql_day(*day)),
            OpenEnd::Token(token) => format!("{end} = {}", literal(token)),
        }
    }

    /// The condition that a row holds on `day`, an expression of the interval columns' type.
    pub fn sql_holds_on(
        &self,
        [start, end]: [&str; 2],
        day: &str,
        literal: &dyn Fn(&str) -> String,
    ) -> String {
        let lasts = format!(
            "{end} {} {day}",
            if self.interval == Interval::Closed {
                ">="
            } else {
                ">"
            }
        );
        match self.open_end {
            OpenEnd::Day(_) => format!("{start} <= {day} and {lasts}"),
            _ => format!(
                "{start} <= {day} and ({lasts} or {})",
                self.sql_is_open(end, literal)
            ),
        }
    }
}
