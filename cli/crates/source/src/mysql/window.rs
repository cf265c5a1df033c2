//! Which rows belong to a day, as conditions on the bare time columns, so that MySQL can use their
//! indexes.

use std::time::Duration;

use lalian_core::engine::column::Value;
use lalian_core::engine::day::{MICROS_PER_DAY, MICROS_PER_SECOND};
use lalian_core::engine::error::quoted;
use lalian_core::engine::table::folded;
use lalian_core::{Day, Result, refuse};
use lalian_io::zone::{Zone, midnight};

use super::catalog::TableName;
use super::column::{Decoding, SourceKind};
use super::quote;
use super::session::Session;
use crate::{Rows, TableRequest};

/// The start of 1971. Applications write earlier times, from `0000-00-00` to `1970-01-01 08:00`, to
/// mean none.
const EARLIEST_TIME: i64 = 365 * MICROS_PER_DAY;

/// As seconds this is the year 5138, and as milliseconds 1973, so a number's size tells its unit.
const LEAST_MILLISECONDS: i64 = 100_000_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
enum Clock {
    /// DATETIME, or text spelled like it.
    Wall,
    Date,
    /// TIMESTAMP, which the server compares in the session's zone.
    Session(Zone),
    /// Seconds or milliseconds since 1970.
    Epoch,
}

#[derive(Debug, Clone)]
pub struct TimeColumn {
    sql: String,
    clock: Clock,
    zone: Zone,
}

impl TimeColumn {
    /// Refuses a column whose values no range of times would match, since every day would then be
    /// silently empty.
    pub fn find(session: &mut Session, name: &str, table: &str, zone: Zone) -> Result<Self> {
        let sql = quote(name);
        let kind = session
            .describe(&format!("select {sql} from {table}"), Decoding::default())?
            .first()
            .map(|column| column.kind);
        let mut sample = |condition: &str| {
            Ok::<_, lalian_core::Error>(
                session
                    .rows::<String>(
                        &format!("select {sql} from {table} where {sql} {condition} limit 1"),
                        (),
                    )?
                    .pop(),
            )
        };
        let clock = match kind {
            Some(SourceKind::DateTime) => Clock::Wall,
            Some(SourceKind::Date) => Clock::Date,
            Some(SourceKind::Timestamp) => Clock::Session(session.stand_in_zone.unwrap_or(zone)),
            Some(SourceKind::Integer) => match sample("> 0")? {
                Some(value)
                    if !value.parse().is_ok_and(|value: i64| {
                        (100_000_000..100 * LEAST_MILLISECONDS).contains(&value)
                    }) =>
                {
                    refuse!(
                        Options,
                        "the time column {name} holds {value}, which is neither seconds nor \
                         milliseconds since 1970",
                        name,
                        value
                    )
                }
                _ => Clock::Epoch,
            },
            Some(SourceKind::Text) => match sample(&format!("<> '' and {sql} not like '0000%'"))? {
                Some(value)
                    if value.get(..10).is_none_or(|day| {
                        day.parse::<Day>().map(String::from).as_deref() != Ok(day)
                    }) || value.contains('T') =>
                {
                    refuse!(
                        Options,
                        "the time column {name} holds {value}",
                        hints = ["text must be spelled like 2026-03-01 09:30:00"],
                        name,
                        value = quoted(value)
                    )
                }
                Some(value) if value.len() == 10 => Clock::Date,
                _ => Clock::Wall,
            },
            _ => refuse!(
                Options,
                "{name} cannot be a time column",
                hints =
                    ["use a DATETIME, TIMESTAMP or DATE, or seconds or milliseconds since 1970"],
                name
            ),
        };
        Ok(Self { sql, clock, zone })
    }

    /// From the start of one day until the start of another.
    fn between(&self, from: Day, until: Day) -> String {
        self.within(Some(midnight(from)), Some(midnight(until)))
    }

    /// The part of [`Self::has_no_time`] that an index can find.
    fn is_null_or_zero(&self) -> String {
        format!(
            "({} is null or {})",
            self.sql,
            self.within(None, Some(EARLIEST_TIME))
        )
    }

    /// Also days that no calendar has, such as `2026-00-00` or `2026-02-30`.
    fn has_no_time(&self) -> String {
        let column = &self.sql;
        let mut condition = self.is_null_or_zero();
        if matches!(self.clock, Clock::Wall | Clock::Date) {
            condition += &format!(
                " or (dayofmonth({column}) between 1 and dayofmonth(last_day({column}))) is not \
                 true"
            );
        }
        format!("(({condition}) is true)")
    }

    /// An expression for the wall-clock time in seconds since 1970, or NULL for no time. It may be
    /// an hour off.
    pub fn seconds(&self) -> String {
        let column = &self.sql;
        let seconds = if self.clock == Clock::Epoch {
            let offset = self.zone.offset_at(0).local_minus_utc();
            format!(
                "cast(if({column} >= {LEAST_MILLISECONDS}, {column} div 1000, {column}) as \
                 signed) + {offset}"
            )
        } else {
            format!("timestampdiff(second, '1970-01-01', {column})")
        };
        format!("if({}, null, {seconds})", self.has_no_time())
    }

    /// The condition that the column lies from one wall-clock time on and before another.
    fn within(&self, from: Option<i64>, before: Option<i64>) -> String {
        let range = |from: Option<String>, before: Option<String>| {
            let bounds = [
                from.map(|from| format!("{} >= {from}", self.sql)),
                before.map(|before| format!("{} < {before}", self.sql)),
            ];
            format!(
                "({})",
                bounds
                    .into_iter()
                    .flatten()
                    .collect::<Vec<_>>()
                    .join(" and ")
            )
        };
        let literal = |time: i64| {
            let time = match self.clock {
                Clock::Session(session) if session != self.zone => {
                    session.local(self.zone.utc(time))
                }
                Clock::Date => time - time.rem_euclid(MICROS_PER_DAY),
                _ => time,
            };
            format!(
                "'{}'",
                Value::Timestamp(time)
                    .to_string()
                    .trim_end_matches(" 00:00:00")
            )
        };
        if self.clock != Clock::Epoch {
            return range(from.map(literal), before.map(literal));
        }
        let count = |time: Option<i64>, unit: i64| time.map(|time| self.zone.utc(time) / unit);
        let seconds = (
            count(from, MICROS_PER_SECOND),
            count(before, MICROS_PER_SECOND).or(Some(LEAST_MILLISECONDS)),
        );
        let millis = (
            count(from, 1000).or(Some(LEAST_MILLISECONDS)),
            count(before, 1000),
        );
        let ranges = [seconds, millis].map(|(from, before)| {
            range(from.map(|n| n.to_string()), before.map(|n| n.to_string()))
        });
        format!("({})", ranges.join(" or "))
    }
}

/// A table's time columns. It may have none.
pub struct TimeColumns {
    created: Option<TimeColumn>,
    modified: Vec<TimeColumn>,
    are_indexed: bool,
    /// A time from this day on is not when a row was written, and says nothing.
    tomorrow: Day,
}

fn any(conditions: impl IntoIterator<Item = String>) -> String {
    let conditions = Vec::from_iter(conditions);
    if conditions.is_empty() {
        "false".to_owned()
    } else {
        format!("({})", conditions.join(" or "))
    }
}

impl TimeColumns {
    pub fn find(
        session: &mut Session,
        table: &TableName,
        request: TableRequest,
        indexed: &[String],
        zone: Zone,
    ) -> Result<Self> {
        let mut find = |name: &str| TimeColumn::find(session, name, &table.sql(), zone);
        let mut names = request
            .modified
            .iter()
            .map(String::as_str)
            .chain(request.created);
        Ok(Self {
            created: request.created.map(&mut find).transpose()?,
            modified: request
                .modified
                .iter()
                .map(|name| find(name))
                .collect::<Result<_>>()?,
            are_indexed: names
                .all(|name| indexed.iter().any(|other| folded(other) == folded(name))),
            tomorrow: zone.today()?.next(),
        })
    }

    fn all(&self) -> impl Iterator<Item = &TimeColumn> {
        self.created.iter().chain(&self.modified)
    }

    /// The condition for some rows, and an expression that is 1 for those that have changed since
    /// their day.
    pub fn select(&self, rows: Rows) -> (String, String) {
        match rows {
            Rows::All(day) => ("1 = 1".to_owned(), self.any_after(self.all(), day)),
            Rows::ExistingOn(day) => (
                self.existing_on(day),
                self.any_after(self.modified.iter(), day),
            ),
            Rows::ChangedOn {
                day,
                lookback,
                with_undated,
            } => {
                let mut conditions = self.changed_on(day, lookback);
                if with_undated {
                    conditions.push(self.undated());
                }
                (any(conditions), self.any_after(self.all(), day))
            }
        }
    }

    /// The rows that existed on `day`, and were modified after it and before `until`.
    pub fn old_and_modified(&self, day: Day, until: Day) -> String {
        let modified = any(self
            .modified
            .iter()
            .map(|column| column.between(day.next(), until)));
        format!("{modified} and {}", self.existing_on(day))
    }

    /// Whether one of the columns lies between the day's end and today's. It is never NULL.
    fn any_after<'a>(&self, columns: impl Iterator<Item = &'a TimeColumn>, day: Day) -> String {
        format!(
            "({} is true)",
            any(columns.map(|column| column.between(day.next(), self.tomorrow)))
        )
    }

    fn existing_on(&self, day: Day) -> String {
        format!("(not {})", self.any_after(self.created.iter(), day))
    }

    fn changed_on(&self, day: Day, lookback: Duration) -> Vec<String> {
        let start = midnight(day);
        let early = start - lookback.as_secs() as i64 * MICROS_PER_SECOND;
        let has_moved_on = self.any_after(self.all(), day);
        let of_column = |column: &TimeColumn| {
            let window = column.within(Some(early), Some(midnight(day.next())));
            // A row from before the day that has moved on since would only bring a later day's
            // values early.
            format!(
                "({window} and ({} or not {has_moved_on}))",
                column.within(Some(start), None)
            )
        };
        self.all().map(of_column).collect()
    }

    /// The rows with no time at all, or with one in the future.
    fn undated(&self) -> String {
        let mut no_time = Vec::from_iter(self.all().map(TimeColumn::has_no_time));
        if self.are_indexed
            && let Some(first) = self.all().next()
        {
            // One bare column lets MySQL use its index. With two, it would scan the whole table.
            no_time[0] = first.is_null_or_zero();
        }
        let in_the_future = self
            .all()
            .map(|column| column.within(Some(midnight(self.tomorrow)), None));
        any(in_the_future.chain([format!("({})", no_time.join(" and "))]))
    }
}
