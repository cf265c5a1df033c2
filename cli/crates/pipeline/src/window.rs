//! Which rows belong to a day, as conditions on the bare time columns, so that MySQL can use their
//! indexes.

use std::time::Duration;

use lalian_core::engine::column::Value;
use lalian_core::engine::day::{MICROS_PER_DAY, MICROS_PER_SECOND};
use lalian_core::engine::error::quoted;
use lalian_core::{Day, Result, refuse};
use lalian_io::zone::{Zone, midnight};
use lalian_source::mysql::column::{Decoding, SourceKind};
use lalian_source::mysql::quote;
use lalian_source::mysql::server::Session;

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
            Some(SourceKind::Text) => match sample("<> ''")? {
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

    fn after(&self, day: Day) -> String {
        self.within(Some(midnight(day.next())), None)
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

/// A table's time columns. It may have both, one or none.
#[derive(Debug, Clone, Default)]
pub struct TimeColumns {
    pub created: Option<TimeColumn>,
    pub modified: Option<TimeColumn>,
}

impl TimeColumns {
    fn columns(&self) -> impl Iterator<Item = &TimeColumn> {
        self.created.iter().chain(&self.modified)
    }

    /// The rows that existed when the day ended.
    pub fn existing_on(&self, day: Day) -> String {
        let existed = |created: &TimeColumn| {
            format!(
                "({} or {} is null)",
                created.within(None, Some(midnight(day.next()))),
                created.sql
            )
        };
        self.created
            .as_ref()
            .map_or_else(|| "1 = 1".to_owned(), existed)
    }

    /// The rows that were created or modified on the day, or within `lookback` before it.
    pub fn touched_on(&self, day: Day, lookback: Duration) -> String {
        let start = midnight(day);
        let end = Some(midnight(day.next()));
        let early = Some(start - lookback.as_secs() as i64 * MICROS_PER_SECOND);
        let mut any = Vec::from_iter(
            self.modified
                .iter()
                .map(|modified| modified.within(early, end)),
        );
        // A row from before the day that has moved on since would only bring a later day's values
        // early.
        any.extend(self.created.iter().map(|created| {
            format!(
                "({} and ({} or not {}))",
                created.within(early, end),
                created.within(Some(start), None),
                self.changed_after(day)
            )
        }));
        // A row with no time at all could be of any day. With two bare columns here, MySQL would
        // scan the whole table.
        let is_null = |(at, column): (usize, &TimeColumn)| {
            if at == 0 {
                format!("{} is null", column.sql)
            } else {
                format!("({} is null) is true", column.sql)
            }
        };
        any.push(format!(
            "({})",
            self.columns()
                .enumerate()
                .map(is_null)
                .collect::<Vec<_>>()
                .join(" and ")
        ));
        format!("({})", any.join(" or "))
    }

    /// As [`Self::changed_after`] for rows that existed on the day, with less work for the server.
    /// NULL stands for 0.
    pub fn modified_after(&self, day: Day) -> String {
        self.modified
            .as_ref()
            .map_or_else(|| "false".to_owned(), |modified| modified.after(day))
    }

    /// An expression that is 1 for a row that was created or modified after the day, and 0 for any
    /// other.
    pub fn changed_after(&self, day: Day) -> String {
        let later = self
            .columns()
            .map(|column| column.after(day))
            .chain(["false".to_owned()]);
        format!("(({}) is true)", later.collect::<Vec<_>>().join(" or "))
    }
}
