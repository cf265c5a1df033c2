//! A table's spec and the list of its loads: all that is known of it without reading a row.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;

use serde::{Deserialize, Serialize};

use super::spec::TableSpec;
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
    /// Some rows were read after they had changed again, so they carry later values.
    pub approximate: bool,
    /// The rows were read before the day was over.
    pub partial: bool,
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
    pub approximate: bool,
    pub partial: bool,
    /// The table's columns that the load had, by position.
    pub columns: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ledger {
    #[serde(rename = "layout")]
    pub spec: TableSpec,
    pub loads: BTreeMap<Day, LoadRecord>,
}

impl Ledger {
    pub fn log(&self) -> Log {
        let loads = self.loads.iter().map(|(&day, &LoadRecord { kind, read, counts, approximate, partial, .. })| {
            LogEntry { day, kind, read, counts, approximate, partial }
        });
        let gaps =
            self.loads.keys().zip(self.loads.keys().skip(1)).map(|(a, b)| Gap { from: a.next(), to: b.previous() });
        Log { loads: loads.collect(), missing_days: gaps.filter(|gap| gap.from <= gap.to).collect() }
    }

    pub fn first_day(&self) -> Option<Day> {
        self.loads.keys().next().copied()
    }

    pub fn last_day(&self) -> Option<Day> {
        self.loads.keys().next_back().copied()
    }

    /// Whether the day's load speaks of every key, as a snapshot or the first load does. So must one that replaces it.
    pub fn has_every_key_on(&self, day: Day) -> bool {
        self.loads.get(&day).is_some_and(|load| load.kind == Kind::Snapshot || self.first_day() == Some(day))
    }

    pub(crate) fn snapshots_after(&self, day: Day) -> Vec<Day> {
        let later = self.loads.range((Bound::Excluded(day), Bound::Unbounded));
        later.filter(|(_, load)| load.kind == Kind::Snapshot).map(|(&day, _)| day).collect()
    }

    /// Refuses to change history from `day` on where a first load has rows that reach back before it.
    pub(crate) fn admit_change(&self, day: Day, is_merge: bool) -> Result<()> {
        match self.loads.first_key_value() {
            Some((&first, load)) if load.kind == Kind::Adopted && (day < first || is_merge && day == first) => {
                refuse!(Day, "history through {first} was adopted and is frozen", hints = ["only later days can change"], first)
            }
            Some((&first, _)) if day < first && !self.spec.start_from.is_empty() => refuse!(Day, "the first load, of {first}, took its start days from its rows ({start_from}), so the table cannot go back to {day}", hints = ["build a new table to begin earlier"], first, day, start_from = Control::StartFrom),
            _ => Ok(()),
        }
    }
}
