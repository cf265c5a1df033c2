//! The days that a merge writes, among those that the table has.

use serde::{Deserialize, Serialize};

use super::Merge;
use crate::moment::Moment;
use crate::table::ledger::{Kind, Ledger};
use crate::window::Window;
use crate::{Day, Result};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct MergedDay {
    pub day: Day,
    /// The kind of the load that the day has so far.
    pub was: Option<Kind>,
    pub kind: Kind,
    /// It is the table's first load, merged again.
    pub is_first_again: bool,
}

impl MergedDay {
    pub fn was_snapshot(&self) -> bool {
        self.was == Some(Kind::Snapshot)
    }

    pub fn is_snapshot(&self) -> bool {
        self.kind == Kind::Snapshot
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Calendar {
    pub first: Day,
    pub last: Day,
    /// In order. There is one, unless the rows give the days.
    pub days: Vec<MergedDay>,
    /// The days from `first` on that are snapshots before the merge.
    pub old_snapshots: Vec<Day>,
    /// The same after it.
    pub snapshots: Vec<Day>,
    /// The first day's rows may start before it, so no version precedes that day.
    pub starts_from_rows: bool,
}

impl Calendar {
    /// For the `first` day and any `later` ones, unless the table refuses one of them.
    pub fn new(ledger: &Ledger, merge: &Merge, first: Day, later: &[Day]) -> Result<Self> {
        let old_snapshots = ledger.snapshots_after(first.previous());
        let mut snapshots = old_snapshots.clone();
        snapshots.retain(|day| *day != first && later.binary_search(day).is_err());
        let mut days = Vec::new();
        for &day in [first].iter().chain(later) {
            ledger.spec.convention.admit(day)?;
            ledger.admit_merge(day)?;
            let was = ledger.loads.get(&day).map(|load| load.kind);
            let mut kind = Kind::Delta;
            if merge.snapshot || (merge.append && was == Some(Kind::Snapshot)) {
                kind = Kind::Snapshot;
                snapshots.push(day);
            }
            days.push(MergedDay {
                day,
                was,
                kind,
                is_first_again: ledger.first_day() == Some(day),
            });
        }
        snapshots.sort_unstable();
        Ok(Self {
            first,
            last: later.last().copied().unwrap_or(first),
            starts_from_rows: !ledger.spec.start_from.is_empty()
                && (ledger.loads.is_empty() || days[0].is_first_again),
            days,
            old_snapshots,
            snapshots,
        })
    }

    /// All the moments at which the merged loads can say something.
    pub fn period(&self) -> Window {
        let start = if self.starts_from_rows {
            Moment::ALWAYS.start
        } else {
            self.first.start()
        };
        start..self.last.next().start()
    }

    /// The day of the load that speaks of a moment in the period, or after it.
    pub fn day_of(&self, moment: Moment) -> Day {
        moment.day().max(self.first)
    }

    pub fn merged(&self, day: Day) -> Option<&MergedDay> {
        self.merged_from(day).filter(|merged| merged.day == day)
    }

    /// The first merged day that is not before this one.
    pub fn merged_from(&self, day: Day) -> Option<&MergedDay> {
        self.days
            .get(self.days.partition_point(|merged| merged.day < day))
    }

    pub fn is_snapshot(&self, day: Day) -> bool {
        self.snapshots.binary_search(&day).is_ok()
    }
}
