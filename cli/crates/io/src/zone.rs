//! The time zone in which days begin and end. The host's zone never matters.

use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, FixedOffset, NaiveDateTime, Offset, TimeZone, Utc};
use chrono_tz::Tz;
use lalian_core::engine::day::{MICROS_PER_DAY, MICROS_PER_SECOND};
use lalian_core::engine::error::quoted;
use lalian_core::{Day, Error, Result, error};
use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub enum Zone {
    Named(Tz),
    Fixed(FixedOffset),
}

fn naive(micros: i64) -> NaiveDateTime {
    DateTime::from_timestamp_micros(micros)
        .unwrap_or_default()
        .naive_utc()
}

/// The first moment of a day on the wall clock, in microseconds since 1970.
pub fn midnight(day: Day) -> i64 {
    i64::from(day.epoch()) * MICROS_PER_DAY
}

pub fn now() -> i64 {
    Utc::now().timestamp_micros()
}

impl Zone {
    pub fn offset_at(self, utc: i64) -> FixedOffset {
        match self {
            Self::Named(zone) => zone.offset_from_utc_datetime(&naive(utc)).fix(),
            Self::Fixed(offset) => offset,
        }
    }

    /// The wall clock at a moment.
    pub fn local(self, utc: i64) -> i64 {
        utc + i64::from(self.offset_at(utc).local_minus_utc()) * MICROS_PER_SECOND
    }

    /// The first moment at which the wall clock shows this time, or has jumped past it.
    pub fn utc(self, local: i64) -> i64 {
        let with_offset_of = |near: i64| local - (self.local(near) - near);
        let before = with_offset_of(local - MICROS_PER_DAY);
        let after = with_offset_of(local + MICROS_PER_DAY);
        if self.local(before) != local && self.local(after) == local {
            after
        } else {
            before
        }
    }

    /// The wall clock, but standing still while it repeats itself after being set back.
    pub fn steady_local(self, utc: i64) -> i64 {
        let mut before = self.utc(self.local(utc));
        let mut after = utc;
        while after - before > 1 {
            let middle = before.midpoint(after);
            if self.offset_at(middle) == self.offset_at(utc) {
                after = middle;
            } else {
                before = middle;
            }
        }
        self.local(before)
    }

    /// A moment as logs show it, such as `2026-03-02 00:10:03.120+08:00`.
    pub fn spell(self, utc: i64) -> String {
        format!(
            "{}{}",
            naive(self.local(utc)).format("%F %T%.3f"),
            self.offset_at(utc)
        )
    }

    pub fn today(self) -> Result<Day> {
        Day::from_epoch(self.local(now()).div_euclid(MICROS_PER_DAY))
            .ok_or_else(|| error!(Day, "this machine's clock is wrong"))
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(zone) => out.write_str(zone.name()),
            Self::Fixed(offset) => offset.fmt(out),
        }
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        // Java's spelling, GMT+8, is east of Greenwich, and so is not the time zone database's
        // Etc/GMT+8.
        let offset = text.trim_start_matches("GMT").trim_start_matches("UTC");
        let (hours, minutes) = offset.split_once(':').unwrap_or((offset, "00"));
        let padded = hours
            .split_at_checked(1)
            .map(|(sign, hours)| format!("{sign}{hours:0>2}:{minutes}"));
        let fixed = padded
            .and_then(|padded| padded.parse().ok())
            .map(Self::Fixed);
        let zone = fixed.or_else(|| text.parse().ok().map(Self::Named));
        zone.ok_or_else(|| {
            error!(
                Options,
                "{text} is no time zone",
                hints = ["write a name such as Asia/Shanghai, or an offset such as +08:00"],
                text = quoted(text)
            )
        })
    }
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_day_begins_once_even_where_midnight_is_skipped_or_repeated() {
        let begins = |zone: &str, day: &str| {
            naive(
                zone.parse::<Zone>()
                    .unwrap()
                    .utc(midnight(day.parse().unwrap())),
            )
            .to_string()
        };
        assert_eq!(begins("GMT+8", "2026-03-01"), "2026-02-28 16:00:00");
        assert_eq!(begins("-03:30", "2026-03-01"), "2026-03-01 03:30:00");
        assert_eq!(
            begins("America/New_York", "2026-03-09"),
            "2026-03-09 04:00:00"
        );
        assert_eq!(
            begins("America/Havana", "2024-03-10"),
            "2024-03-10 05:00:00"
        );
        assert_eq!(
            begins("America/Havana", "2024-11-03"),
            "2024-11-03 04:00:00"
        );
    }

    #[test]
    fn the_steady_clock_waits_out_a_repeated_hour() {
        let zone: Zone = "America/New_York".parse().unwrap();
        for (utc, local) in [
            ("05:30:00", "01:30:00"),
            ("06:00:00", "01:59:59.999999"),
            ("06:59:59", "01:59:59.999999"),
            ("07:00:00", "02:00:00"),
        ] {
            let utc = lalian_core::engine::day::parse_timestamp(&format!("2026-11-01 {utc}"));
            let steady = naive(zone.steady_local(utc.unwrap()));
            assert_eq!(steady.to_string(), format!("2026-11-01 {local}"));
        }
    }
}
