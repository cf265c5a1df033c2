//! A table's spec and the list of its loads: all that is known of it without reading a row.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::column_ids::ColumnIds;
use super::spec::TableSpec;
use crate::moment::Moment;
use crate::read::select::DayFilter;
use crate::terms::Control;
use crate::{Day, Result, refuse};

/// What a load says of the keys that it leaves out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Kind {
    /// Nothing.
    Delta,
    /// They are gone.
    Snapshot,
    /// The load is another tool's zipper table, taken over with all its history through that day.
    Adopted,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Delta => "delta",
            Self::Snapshot => "snapshot",
            Self::Adopted => "adopted",
        })
    }
}

/// What a load did to the keys as they stood the day before.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Keys that had no row.
    pub new: u64,
    /// Keys with a change in a tracked column.
    pub changed: u64,
    /// Keys that the load repeated.
    pub unchanged: u64,
    /// Keys whose row the load ended.
    pub deleted: u64,
}

/// Why a day's slice may not be what the source held at the end of that day.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Approximation {
    /// Some of the day's rows had changed again when they were read, and carry later values.
    ChangedAgain,
    /// It was read after a whole later day had passed, in which old rows changed or may have.
    ReadLate,
    /// It was read to fill in the past.
    Backfill,
    /// Changes that had left no time were found on a later day, and may be of this one.
    Unverified,
    /// The source's change log hid something, and the table could not be wound back this far.
    Unlogged,
}

impl fmt::Display for Approximation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::ChangedAgain => "rows had changed again",
            Self::ReadLate => "read more than a day late",
            Self::Backfill => "backfilled",
            Self::Unverified => "changes with no time were found later",
            Self::Unlogged => "the binlog does not tell it",
        })
    }
}

/// One line of a table's log.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct LogEntry {
    /// The load's day.
    pub day: Day,
    /// The load's kind.
    pub kind: Kind,
    /// Rows read, duplicates and dropped ones included.
    pub read: u64,
    /// The load's effect. It is kept true when an earlier day changes.
    #[serde(flatten)]
    pub counts: Counts,
    /// The day's slice may not be what the source held at the end of that day.
    pub approximate: bool,
    #[doc(hidden)]
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub approximate_because: BTreeSet<Approximation>,
    /// The rows were read before the day was over.
    pub partial: bool,
    #[doc(hidden)]
    #[serde(skip_serializing_if = "Option::is_none")]
    pub read_at: Option<String>,
}

/// A run of days with no load, between two that have one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Gap {
    /// The first missing day.
    pub from: Day,
    /// The last missing day.
    pub to: Day,
}

/// A table's loads in day order.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Log {
    /// One entry a load.
    pub loads: Vec<LogEntry>,
    /// The days between them that have none.
    pub missing_days: Vec<Gap>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadRecord {
    pub kind: Kind,
    pub read: u64,
    pub counts: Counts,
    pub approximate: BTreeSet<Approximation>,
    pub partial: bool,
    /// When a pipeline began to read the rows from their source, in its own zone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub read_at: Option<String>,
    /// The table's columns that the load had.
    pub columns: ColumnIds,
}

/// The last day whose history is fixed, because the loads that made it are not known.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "reason", rename_all = "snake_case")]
pub enum Horizon {
    Adopted {
        through: Day,
    },
    /// The loads until then were of another key.
    Rekeyed {
        through: Day,
    },
    Expired {
        through: Day,
    },
}

impl Horizon {
    pub fn through(self) -> Day {
        let (Self::Adopted { through } | Self::Rekeyed { through } | Self::Expired { through }) =
            self;
        through
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    #[serde(rename = "layout")]
    pub spec: TableSpec,
    pub loads: BTreeMap<Day, LoadRecord>,
    pub horizon: Option<Horizon>,
    /// The slices before this day have lost versions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expired_before: Option<Day>,
}

impl Ledger {
    pub fn without_loads(spec: TableSpec) -> Self {
        Self {
            spec,
            loads: BTreeMap::new(),
            horizon: None,
            expired_before: None,
        }
    }

    /// The days that have a load here and none in the other.
    pub fn days_not_in(&self, other: &Self) -> Vec<Day> {
        self.loads
            .keys()
            .copied()
            .filter(|day| !other.loads.contains_key(day))
            .collect()
    }

    pub fn log(&self) -> Log {
        let loads = self.loads.iter().map(|(&day, load)| LogEntry {
            day,
            kind: load.kind,
            read: load.read,
            counts: load.counts,
            approximate: !load.approximate.is_empty(),
            approximate_because: load.approximate.clone(),
            partial: load.partial,
            read_at: load.read_at.clone(),
        });
        let gaps = self
            .loads
            .keys()
            .zip(self.loads.keys().skip(1))
            .map(|(a, b)| Gap {
                from: a.next(),
                to: b.previous(),
            });
        Log {
            loads: loads.collect(),
            missing_days: gaps.filter(|gap| gap.from <= gap.to).collect(),
        }
    }

    pub fn first_day(&self) -> Option<Day> {
        self.loads.keys().next().copied()
    }

    pub fn last_day(&self) -> Option<Day> {
        self.loads.keys().next_back().copied()
    }

    /// Whether the day's load speaks of every key, as a snapshot or the first load does. So must
    /// one that replaces it.
    pub fn has_every_key_on(&self, day: Day) -> bool {
        self.loads
            .get(&day)
            .is_some_and(|load| load.kind == Kind::Snapshot || self.first_day() == Some(day))
    }

    /// The last load before a day that has other columns than those present, with those columns.
    /// Retired ones do not count.
    pub fn missing_columns(
        &self,
        present: &BTreeSet<usize>,
        before: Day,
    ) -> Option<(Day, Vec<usize>)> {
        let columns = &self.spec.columns;
        let absent = Vec::from_iter(
            (0..columns.len())
                .filter(|&column| !present.contains(&column) && !columns[column].is_retired),
        );
        self.loads.range(..before).rev().find_map(|(&day, load)| {
            let mut missing = absent.clone();
            missing.retain(|&column| load.columns.contains(columns[column].id));
            (!missing.is_empty()).then_some((day, missing))
        })
    }

    pub(crate) fn snapshots_after(&self, day: Day) -> Vec<Day> {
        let later = self.loads.range((Bound::Excluded(day), Bound::Unbounded));
        later
            .filter(|(_, load)| load.kind == Kind::Snapshot)
            .map(|(&day, _)| day)
            .collect()
    }

    /// Refuses a load for a day whose history is fixed.
    pub(crate) fn admit_merge(&self, day: Day) -> Result<()> {
        self.admit_horizon(day)?;
        self.admit_start_from(day)
    }

    /// Refuses to drop the load of the day after this one.
    pub(crate) fn admit_rollback(&self, to: Day) -> Result<()> {
        self.admit_horizon(to.next())?;
        self.admit_start_from(to)
    }

    /// Whether the day's history can no longer change.
    pub fn is_fixed(&self, day: Day) -> bool {
        self.horizon.is_some_and(|horizon| day <= horizon.through())
    }

    /// Moves the horizon, but never back.
    pub(crate) fn fix(&mut self, horizon: Horizon) {
        if !self.is_fixed(horizon.through()) {
            self.horizon = Some(horizon);
        }
    }

    fn admit_horizon(&self, changed: Day) -> Result<()> {
        let (through, fate) = match self.horizon {
            Some(Horizon::Adopted { through }) => (through, "was adopted"),
            Some(Horizon::Rekeyed { through }) => (through, "was loaded under another key"),
            Some(Horizon::Expired { through }) => (through, "has expired"),
            None => return Ok(()),
        };
        if changed <= through {
            refuse!(
                Day,
                "history through {through} {fate} and is frozen",
                hints = ["only later days can change"],
                through,
                fate
            );
        }
        Ok(())
    }

    /// Refuses to give a slice that has lost versions, or that is finer than the table's bounds.
    pub fn admit_reading(&self, days: DayFilter) -> Result<()> {
        match days {
            DayFilter::AsOf(moment) => self.admit_slice(moment),
            DayFilter::Differing(from, to) => self.admit_slice(from).and(self.admit_slice(to)),
            DayFilter::All | DayFilter::Open => Ok(()),
        }
    }

    fn admit_slice(&self, moment: Moment) -> Result<()> {
        let day = moment.day();
        if self.spec.convention.is_daily() && moment != day.end() {
            refuse!(
                Day,
                "the table has one version a day, so it cannot say what held at {moment}",
                hints = [
                    "give a day, which means its end",
                    "keep times by creating a table with {changed_at}"
                ],
                moment,
                changed_at = Control::ChangedAt
            );
        }
        match self.expired_before {
            Some(before) if day < before => refuse!(
                Day,
                "history before {before} has expired, so the table cannot say what held on {day}",
                before,
                day
            ),
            _ => Ok(()),
        }
    }

    /// A first load whose rows reach back before it must stay the first.
    fn admit_start_from(&self, day: Day) -> Result<()> {
        match self.first_day() {
            Some(first) if day < first && !self.spec.start_from.is_empty() => refuse!(
                Day,
                "the first load, of {first}, took its start days from its rows ({start_from}), so \
                 the table cannot go back to {day}",
                hints = ["build a new table to begin earlier"],
                first,
                day,
                start_from = Control::StartFrom
            ),
            _ => Ok(()),
        }
    }
}
