//! Calendar days and wall-clock times, and the ways in which people spell them.

use std::fmt;
use std::str::FromStr;

use chrono::{Datelike, NaiveDate};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::quoted;

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_DAY: i64 = 86_400 * MICROS_PER_SECOND;
/// `chrono` counts days from 0001-01-01, Arrow from 1970-01-01.
const EPOCH_FROM_CE: i32 = 719_163;

/// A day of the Gregorian calendar, with no time zone.
///
/// ```
/// use lalian_core::Day;
/// let day: Day = "2026/3/1".parse()?;
/// assert_eq!(day, "20260301".parse()?);
/// assert_eq!(day.previous().to_string(), "2026-02-28");
/// # Ok::<(), lalian_core::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Day(pub(crate) i32);

impl Day {
    pub(crate) const FIRST: Self = Self(-719_528);
    pub(crate) const LAST: Self = Self(2_932_896);

    /// The day with this year, month and day of the month, if there is one in the years 0 to 9999.
    #[inline]
    pub fn from_ymd(year: i32, month: u32, day: u32) -> Option<Self> {
        Self::from_epoch(i64::from(
            NaiveDate::from_ymd_opt(year, month, day)?.num_days_from_ce() - EPOCH_FROM_CE,
        ))
    }

    /// The day that lies this many days after 1970-01-01, if it is in the years 0 to 9999.
    #[inline]
    pub fn from_epoch(days: i64) -> Option<Self> {
        i32::try_from(days)
            .ok()
            .map(Self)
            .filter(|day| (Self::FIRST..=Self::LAST).contains(day))
    }

    /// Days since 1970-01-01, as Arrow counts them.
    pub fn epoch(self) -> i32 {
        self.0
    }

    /// The day after.
    #[must_use]
    pub fn next(self) -> Self {
        Self(self.0 + 1)
    }

    /// The day before.
    #[must_use]
    pub fn previous(self) -> Self {
        Self(self.0 - 1)
    }

    #[doc(hidden)]
    pub fn of_timestamp(micros: i64) -> Self {
        Self(micros.div_euclid(MICROS_PER_DAY) as i32)
    }

    fn date(self) -> NaiveDate {
        NaiveDate::from_num_days_from_ce_opt(self.0.saturating_add(EPOCH_FROM_CE))
            .unwrap_or(NaiveDate::MAX)
    }

    /// `2026-03-01`, in one write, since extraction prints millions.
    pub(crate) fn write(self, out: &mut impl fmt::Write) -> fmt::Result {
        let date = self.date();
        let Ok(year @ ..10_000) = u64::try_from(date.year()) else {
            return write!(out, "{date:?}");
        };
        write_pairs(
            out,
            [
                ("", year / 100),
                ("", year),
                ("-", date.month().into()),
                ("-", date.day().into()),
            ],
        )
    }

    /// `20260301`.
    pub(crate) fn compact(self) -> String {
        self.to_string().replace('-', "")
    }
}

impl fmt::Display for Day {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write(out)
    }
}

impl fmt::Debug for Day {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, out)
    }
}

impl FromStr for Day {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        parse_day(text.trim()).map_err(|why| {
            crate::error!(Day, "{text} is not a day: {why}", text = quoted(text), why)
        })
    }
}

impl From<Day> for String {
    fn from(day: Day) -> Self {
        day.to_string()
    }
}

impl TryFrom<String> for Day {
    type Error = Error;

    fn try_from(text: String) -> Result<Self, Error> {
        text.parse()
    }
}

const SPELL_A_DAY: &str = "write it as 2026-03-01, 20260301 or 2026/3/1";
const SPELL_A_TIME: &str = "write the time as 2026-03-01 09:30:00";

fn digits(text: &str, longest: usize) -> Option<u32> {
    let fits =
        (1..=longest).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit());
    fits.then(|| {
        text.bytes()
            .fold(0, |number, byte| number * 10 + u32::from(byte - b'0'))
    })
}

pub(crate) fn parse_day(text: &str) -> Result<Day, &'static str> {
    let (year, month, day) = if text.len() == 8 && digits(text, 8).is_some() {
        (&text[..4], &text[4..6], &text[6..])
    } else {
        let mut parts = text
            .trim_end_matches('日')
            .split(['-', '/', '.', '年', '月']);
        match (parts.next(), parts.next(), parts.next(), parts.next()) {
            (Some(year), Some(month), Some(day), None) => (year, month, day),
            _ => return Err(SPELL_A_DAY),
        }
    };
    if year.len() <= 2 && digits(year, 2).is_some() && digits(day, 4).is_some() {
        return Err(
            "the order of day, month and year is ambiguous; put the whole year first, as in \
             2026-03-04",
        );
    }
    match (digits(year, 4), digits(month, 2), digits(day, 2)) {
        (Some(number), Some(month), Some(day)) if year.len() == 4 => {
            Day::from_ymd(number as i32, month, day).ok_or("the calendar has no such day")
        }
        _ => Err(SPELL_A_DAY),
    }
}

/// Microseconds since 1970 on the wall clock. A bare day is its midnight.
pub fn parse_timestamp(text: &str) -> Result<i64, &'static str> {
    if let Some(micros) = usual_timestamp(text) {
        return Ok(micros);
    }
    let text = text.trim();
    let (day, time) = text.split_once([' ', 'T']).unwrap_or((text, "0:0"));
    Ok(i64::from(parse_day(day)?.0) * MICROS_PER_DAY
        + parse_time(time.trim_start().trim_end_matches('Z'))?)
}

/// Nearly all are spelled as `2026-03-01 09:30:00`, which needs no search.
fn usual_timestamp(text: &str) -> Option<i64> {
    const FORM: &[u8; 19] = b"0000-00-00 00:00:00";
    let bytes: &[u8; 19] = text.as_bytes().try_into().ok()?;
    let fits = |(byte, form): (&u8, &u8)| byte == form || *form == b'0' && byte.is_ascii_digit();
    if !bytes.iter().zip(FORM).all(fits) {
        return None;
    }
    let pair = |at: usize| u32::from((bytes[at] - b'0') * 10 + (bytes[at + 1] - b'0'));
    let day = Day::from_ymd((pair(0) * 100 + pair(2)) as i32, pair(5), pair(8))?;
    let (hour, minute, second) = (pair(11), pair(14), pair(17));
    let seconds = i64::from(hour * 3600 + minute * 60 + second);
    (hour < 24 && minute < 60 && second < 60)
        .then(|| i64::from(day.0) * MICROS_PER_DAY + seconds * MICROS_PER_SECOND)
}

pub(crate) fn parse_time(text: &str) -> Result<i64, &'static str> {
    if text.contains(['+', '-']) {
        return Err(
            "it carries a time zone, which lalian's times do not; convert it, or keep the column \
             as a string",
        );
    }
    let (clock, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut parts = clock.split(':');
    let mut part = |default, below| {
        parts
            .next()
            .map_or(default, |text| digits(text, 2))
            .filter(|&value| value < below)
    };
    let (Some(hour), Some(minute), Some(second)) =
        (part(None, 24), part(None, 60), part(Some(0), 60))
    else {
        return Err(SPELL_A_TIME);
    };
    let micros = match fraction.trim_end_matches('0') {
        _ if parts.next().is_some() => return Err(SPELL_A_TIME),
        "" => 0,
        kept => {
            let value =
                digits(kept, 6).ok_or("times are kept to the microsecond, and never rounded")?;
            value * 10_u32.pow(6 - kept.len() as u32)
        }
    };
    Ok(i64::from(hour * 3600 + minute * 60 + second) * MICROS_PER_SECOND + i64::from(micros))
}

/// The last two digits of each number, each after its sign. Text of a known length is copied without
/// a call.
#[inline(always)]
fn write_pairs<const N: usize>(out: &mut impl fmt::Write, pairs: [(&str, u64); N]) -> fmt::Result {
    const DIGITS: &str = "\
        00010203040506070809101112131415161718192021222324252627282930313233343536373839\
        40414243444546474849505152535455565758596061626364656667686970717273747576777879\
        8081828384858687888990919293949596979899";
    for (sign, number) in pairs {
        let at = (number % 100 * 2) as usize;
        out.write_str(sign)?;
        out.write_str(&DIGITS[at..at + 2])?;
    }
    Ok(())
}

/// `09:30:00`, then any fraction without its trailing zeros, so that one time has one spelling.
/// Hours may pass 24.
pub(crate) fn write_time(out: &mut impl fmt::Write, micros: i64) -> fmt::Result {
    let seconds = micros.unsigned_abs() / MICROS_PER_SECOND as u64;
    let fraction = micros.unsigned_abs() % MICROS_PER_SECOND as u64;

    if micros < 0 {
        out.write_char('-')?;
    }
    if seconds >= 100 * 3600 {
        write!(out, "{}", seconds / (100 * 3600))?;
    }
    write_pairs(
        out,
        [
            ("", seconds / 3600),
            (":", seconds / 60 % 60),
            (":", seconds % 60),
        ],
    )?;
    match fraction {
        0 => Ok(()),
        _ => out.write_str(format!(".{fraction:06}").trim_end_matches('0')),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_day_agree() {
        for text in [
            "2026-03-01",
            "20260301",
            "2026/3/1",
            "2026.3.01",
            "2026年3月1日",
            " 2026-03-01 ",
        ] {
            assert_eq!(
                text.parse::<Day>().unwrap().to_string(),
                "2026-03-01",
                "{text}"
            );
        }
        assert_eq!(
            (Day::FIRST.to_string(), Day::LAST.to_string()),
            ("0000-01-01".into(), "9999-12-31".into())
        );
    }

    #[test]
    fn a_day_with_the_year_last_is_ambiguous() {
        for text in ["03/04/2026", "3.4.2026", "26-03-04"] {
            assert!(parse_day(text).unwrap_err().contains("ambiguous"), "{text}");
        }
    }

    #[test]
    fn times_are_exact_or_refused() {
        assert_eq!(
            parse_timestamp("1970-01-02T0:00:01.250000000Z"),
            Ok(MICROS_PER_DAY + 1_250_000)
        );
        assert_eq!(
            parse_timestamp("1969/12/31 23:59"),
            Ok(-60 * MICROS_PER_SECOND)
        );
        for time in [
            "00:00:00.0000001",
            "24:00:00",
            "10",
            "10:00:00+08:00",
            "1:2:3:4",
            "10:00 PM",
        ] {
            assert!(
                parse_timestamp(&format!("2026-03-01 {time}")).is_err(),
                "{time}"
            );
        }
    }
}
