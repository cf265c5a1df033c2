//! The law at its plainest: a table that keeps every load whole, and is rebuilt from nothing, a day
//! at a time.

use std::collections::{BTreeMap, BTreeSet};

use lalian_core::Day;
use lalian_core::engine::day::Moment;

pub const ID: usize = 0;
pub const SHOP: usize = 1;
pub const STATUS: usize = 2;
pub const AMOUNT: usize = 3;
pub const SEEN: usize = 4;
/// A day of March.
pub const BORN: usize = 5;
/// Marks a delete in the input, so it is NULL in every row.
pub const OP: usize = 6;
/// A time, in the tables that keep versions within a day.
pub const AT: usize = 7;
/// It comes later.
pub const EXTRA: usize = 8;
pub const COLUMNS: usize = 9;

/// What a mask makes of every value.
pub const STAR: i64 = i64::MIN;

pub type Row = [Option<i64>; COLUMNS];
pub type Key = Vec<Option<i64>>;
/// A day's observations that were new, changed, unchanged and deletes.
pub type Counts = [u64; 4];

#[derive(Clone, Default)]
pub struct Load {
    pub is_snapshot: bool,
    /// What it says of each key at each moment. No row means a delete.
    pub rows: BTreeMap<Key, BTreeMap<Moment, Said>>,
}

#[derive(Clone, Default)]
pub struct Said {
    pub row: Option<Row>,
    pub is_fix: bool,
}

impl Load {
    /// The keys that the rows list lose what the load had for them, unless the rows are a fix.
    pub fn add(&mut self, day: Day, rows: Vec<(Key, Moment, Said)>) {
        for (key, _, said) in &rows {
            if !said.is_fix {
                self.rows.remove(key);
            }
        }
        for (key, at, said) in rows {
            let of_key = self.rows.entry(key).or_default();
            // A snapshot that did not list the key has deleted it at midnight all the same.
            if of_key.is_empty() && said.is_fix && self.is_snapshot {
                of_key.insert(day.start(), Said::default());
            }
            of_key.insert(at, said);
        }
    }
}

#[derive(Clone)]
pub struct Version {
    pub row: Row,
    pub start: Moment,
    pub close: Option<Moment>,
}

#[derive(Clone, Default)]
pub struct PlainTable {
    pub key: Vec<usize>,
    pub ignored: BTreeSet<usize>,
    pub dropped: BTreeSet<usize>,
    pub masked: BTreeSet<usize>,
    pub starts_when_born: bool,
    pub has_times: bool,
    pub loads: BTreeMap<Day, Load>,
    /// The loads through this day no longer count, and `fixed` stands for them.
    pub fixed_through: Option<Day>,
    fixed: Vec<Version>,
}

pub fn march(day: u32) -> Day {
    Day::from_ymd(2026, 3, day).unwrap()
}

impl PlainTable {
    pub fn key_of(&self, row: &Row) -> Key {
        self.key.iter().map(|&column| row[column]).collect()
    }

    pub fn is_fixed(&self, day: Day) -> bool {
        Some(day) <= self.fixed_through
    }

    fn as_stored(&self, mut row: Row) -> Row {
        self.masked
            .iter()
            .for_each(|&column| row[column] = row[column].map(|_| STAR));
        self.dropped.iter().for_each(|&column| row[column] = None);
        row
    }

    fn is_same(&self, one: &Row, other: &Row) -> bool {
        (0..COLUMNS).all(|column| self.ignored.contains(&column) || one[column] == other[column])
    }

    /// Joins the fixed versions that have become equal, for good.
    pub fn join_fixed(&mut self) {
        let mut versions = std::mem::take(&mut self.fixed);
        versions.sort_by_key(|version| (self.key_of(&version.row), version.start));
        for mut version in versions {
            version.row = self.as_stored(version.row);
            match self.fixed.pop() {
                Some(last)
                    if last.close == Some(version.start)
                        && self.is_same(&last.row, &version.row) =>
                {
                    self.fixed.push(Version {
                        close: version.close,
                        ..last
                    });
                }
                last => self.fixed.extend(last.into_iter().chain([version])),
            }
        }
    }

    /// The versions, and the counts of each day that is not fixed.
    pub fn build(&self) -> (Vec<Version>, Vec<(Day, Counts)>) {
        let (open, mut closed): (Vec<_>, Vec<_>) = self
            .fixed
            .iter()
            .cloned()
            .partition(|version| version.close.is_none());
        let mut open = BTreeMap::from_iter(
            open.into_iter()
                .map(|version| (self.key_of(&version.row), version)),
        );
        let mut log = Vec::new();
        for (&day, load) in self.loads.iter().filter(|(day, _)| !self.is_fixed(**day)) {
            let mut said = load.rows.clone();
            for key in open.keys().filter(|_| load.is_snapshot) {
                let gone = [(day.start(), Said::default())];
                said.entry(key.clone()).or_insert(gone.into());
            }
            let is_first = self.loads.keys().next() == Some(&day);
            let observations = said.into_iter().flat_map(|(key, of_key)| {
                let numbered = of_key.into_iter().enumerate();
                numbered.map(move |(number, (at, said))| (key.clone(), number, at, said))
            });
            let mut counts = [0; 4];
            for (key, number, at, Said { row, is_fix }) in observations {
                let row = row.map(|row| self.as_stored(row));
                match (open.get(&key), &row) {
                    (None, None) => continue,
                    (None, Some(_)) => counts[0] += 1,
                    (Some(version), Some(row)) if self.is_same(&version.row, row) => {
                        counts[2] += 1;
                        continue;
                    }
                    (Some(_), Some(_)) => counts[1] += 1,
                    (Some(_), None) => counts[3] += 1,
                }
                closed.extend(open.remove(&key).map(|version| Version {
                    close: Some(at),
                    ..version
                }));
                if let Some(row) = row {
                    let reaches_back = self.starts_when_born && is_first && number == 0 && !is_fix;
                    let born = row[BORN].filter(|_| reaches_back);
                    let start = born.map_or(at, |born| march(born as u32).start().min(at));
                    open.insert(
                        key,
                        Version {
                            row,
                            start,
                            close: None,
                        },
                    );
                }
            }
            log.push((day, counts));
        }
        closed.extend(open.into_values());
        (closed, log)
    }

    fn fix(&mut self, through: Day) {
        let mut past = self.clone();
        past.loads.retain(|&day, _| day <= through);
        self.fixed = past.build().0;
        self.fixed_through = self.fixed_through.max(Some(through));
    }

    pub fn expire(&mut self, before: Day, notes_only: bool) {
        let ends_versions = !notes_only && self.loads.contains_key(&before);
        self.fix(if ends_versions {
            before
        } else {
            before.previous()
        });
        self.fixed.retain(|version| {
            notes_only || version.close.is_none_or(|close| close > before.start())
        });
    }

    /// Tells whether the key identified a row on every day.
    pub fn rekey(&mut self, key: Vec<usize>) -> bool {
        if let Some(&last) = self.loads.keys().last().filter(|_| key != self.key) {
            self.fix(last);
        }
        self.key = key;
        self.join_fixed();
        self.fixed.windows(2).all(|pair| {
            self.key_of(&pair[0].row) != self.key_of(&pair[1].row)
                || pair[0].close.is_some_and(|close| close <= pair[1].start)
        })
    }

    /// Erases the keys that ever had a value: their rows, or only one column of them.
    pub fn erase(&mut self, column: usize, value: i64, only: Option<usize>) {
        let loads = self.loads.iter().filter(|(day, _)| !self.is_fixed(**day));
        let rows = loads
            .flat_map(|(_, load)| load.rows.values())
            .flat_map(|of_key| of_key.values().flat_map(|said| &said.row))
            .chain(self.fixed.iter().map(|version| &version.row));
        let keys = BTreeSet::from_iter(
            rows.filter(|row| row[column] == Some(value))
                .map(|row| self.key_of(row)),
        );
        let stays = |row: &mut Row| {
            only.iter().for_each(|&column| row[column] = None);
            only.is_some()
        };
        let mut fixed = std::mem::take(&mut self.fixed);
        fixed.retain_mut(|version| {
            !keys.contains(&self.key_of(&version.row)) || stays(&mut version.row)
        });
        self.fixed = fixed;
        for load in self.loads.values_mut() {
            load.rows.retain(|key, of_key| {
                let mut rows = of_key.values_mut().flat_map(|said| &mut said.row);
                !keys.contains(key) || (rows.all(stays) && only.is_some())
            });
        }
        self.join_fixed();
    }
}
