//! Places in a server's log. A file and offset hold on one server, and GTIDs on its replicas too.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use lalian_core::Day;
use serde::{Deserialize, Serialize};

/// Names come again after `RESET MASTER` and on other servers, so a file is known by its birth too.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogFile {
    pub name: String,
    /// In seconds since 1970.
    pub created: u32,
    pub server_id: u32,
}

/// A place between two transactions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Position {
    pub file: LogFile,
    pub offset: u64,
    /// All the transactions before it, where each of them has a GTID.
    pub gtids: Option<Gtids>,
}

impl fmt::Display for Position {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.file.name, self.offset)
    }
}

/// Where a day ends in one server's log: before the first transaction of a later day.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cut {
    pub day: Day,
    pub position: Position,
    /// The XA transactions that are prepared and undecided, by their ids. Their rows are read
    /// again from here, so that no file of lalian's has to keep them.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub prepared: BTreeMap<String, Position>,
    /// The log says nothing that can be trusted until the end of this later day.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blind_until: Option<Day>,
}

/// Some transactions of one origin: a MySQL server with any tag, or a MariaDB domain and server.
pub struct Gtid {
    pub origin: String,
    pub numbers: Range<u64>,
}

/// For each origin, ranges that rise and do not touch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Gtids(BTreeMap<String, Vec<(u64, u64)>>);

impl Gtids {
    pub fn insert(&mut self, Gtid { origin, numbers }: Gtid) {
        let ranges = self.0.entry(origin).or_default();
        let first = ranges.partition_point(|&(_, end)| end < numbers.start);
        let last = ranges.partition_point(|&(start, _)| start <= numbers.end);
        let touched = first..last.max(first);
        let joined = ranges[touched.clone()]
            .iter()
            .fold((numbers.start, numbers.end), |joined, range| {
                (joined.0.min(range.0), joined.1.max(range.1))
            });
        ranges.splice(touched, [joined]);
    }

    pub fn contains(&self, origin: &str, numbers: &Range<u64>) -> bool {
        let mut ranges = self.0.get(origin).into_iter().flatten();
        ranges.any(|&(start, end)| start <= numbers.start && numbers.end <= end)
    }

    pub fn includes(&self, other: &Self) -> bool {
        let mut origins = other.0.keys();
        origins.all(|origin| self.0.contains_key(origin)) && self.is_level_with(other)
    }

    /// Whether it has all that `other` has of the origins that it knows. A replica's own writes,
    /// such as its users, have an origin that its primary never heard of.
    pub fn is_level_with(&self, other: &Self) -> bool {
        self.0.keys().all(|origin| {
            let mut ranges = other.0.get(origin).into_iter().flatten();
            ranges.all(|&(start, end)| self.contains(origin, &(start..end)))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn set(ranges: &[(&str, Range<u64>)]) -> Gtids {
        let mut set = Gtids::default();
        for (origin, numbers) in ranges.iter().cloned() {
            let origin = origin.to_owned();
            set.insert(Gtid { origin, numbers });
        }
        set
    }

    #[test]
    fn ranges_join_in_any_order() {
        let apart = set(&[("a", 7..9), ("a", 1..3), ("a", 4..5)]);
        assert_eq!(apart.0["a"], [(1, 3), (4, 5), (7, 9)]);
        let joined = set(&[("a", 7..9), ("a", 1..3), ("a", 4..5), ("a", 3..7)]);
        assert_eq!(joined.0["a"], [(1, 9)]);
        assert!(joined.includes(&apart) && !apart.includes(&joined));

        let with_own_writes = set(&[("a", 1..5), ("b", 1..2)]);
        assert!(joined.is_level_with(&with_own_writes) && !joined.includes(&with_own_writes));
    }
}
