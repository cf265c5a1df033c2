//! The law at its plainest, and random histories to hold a table to it. The core's tests and the
//! disk's share this.
//!
//! The model keeps every load whole and rebuilds the table from nothing, a day at a time.

use std::collections::BTreeMap;

use fastrand::Rng;
use lalian_core::{Code, Day, Error, Log, Merge, Options};

/// A table under test. Rows go in and come out as CSV.
pub trait Subject {
    fn merge(&mut self, csv: &str, merge: &Merge, options: &Options) -> Result<(), Error>;
    fn rollback(&mut self, to: Day) -> Result<(), Error>;
    fn rollback_only(&mut self, day: Day) -> Result<(), Error>;
    fn undo(&mut self) -> Result<(), Error>;
    fn all(&self) -> String;
    fn log(&self) -> Log;
}

type Key = (i64, &'static str);

#[derive(Clone, PartialEq)]
struct Row {
    /// `status`, `amount`, and `extra`, which comes later.
    tracked: [Option<i64>; 3],
    seen: Option<i64>,
    born: Option<Day>,
}

#[derive(Clone, Default)]
struct Load {
    is_snapshot: bool,
    /// No row means a delete.
    rows: BTreeMap<Key, Option<Row>>,
}

struct Version {
    key: Key,
    row: Row,
    start: Day,
    close: Option<Day>,
}

/// All that an undo brings back.
#[derive(Clone, Default)]
struct State {
    loads: BTreeMap<Day, Load>,
    exists: bool,
    has_extra: bool,
    is_wide: bool,
}

pub struct Model {
    random: Rng,
    options: Options,
    keys: usize,
    state: State,
}

fn march(day: u32) -> Day {
    Day::from_ymd(2026, 3, day).unwrap()
}

fn text(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

impl Model {
    pub fn new(seed: u64, most_keys: usize) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut options = Options::with_key(if random.bool() {
            vec!["id"]
        } else {
            vec!["id", "shop"]
        });
        let mut one_of = |choices: &[&str]| Some(choices[random.usize(..choices.len())].to_owned());
        options.interval = one_of(&["closed", "half-open"]);
        options.day_format = one_of(&["yyyy-MM-dd", "yyyyMMdd", "date"]);
        let open_ends = ["9999-12-31", "29991231", "null", "9999-99-99"];
        options.open_end = one_of(
            &open_ends[..if options.day_format.as_deref() == Some("date") {
                3
            } else {
                4
            }],
        );
        options.deleted_when = Some("op=D".into());
        options.ignore = if random.bool() {
            vec!["seen".into(), "born".into()]
        } else {
            Vec::new()
        };
        options.start_from = if random.u8(..4) == 0 {
            vec!["born".into()]
        } else {
            Vec::new()
        };
        options.types = [("id", "int"), ("amount", "decimal(3,0)")]
            .map(|(name, ty)| (name.into(), ty.into()))
            .into();
        let keys = random.usize(1..=most_keys);
        Self {
            random,
            options,
            keys,
            state: State::default(),
        }
    }

    /// Takes random steps, and compares the rows and the log with the model's after each.
    pub fn run(&mut self, subject: &mut impl Subject, steps: usize, label: &str) {
        let mut story = format!("{label}, {:?}\n", self.options);
        // A step that changed no row may or may not count as the last command, so none is undone.
        let mut undo_to: Option<State> = None;
        for _ in 0..steps {
            let before = self.state.clone();
            let rows_before = self.csv(&self.build().0);
            let day = march(self.random.u32(2..10));
            let first_fixed = self
                .state
                .loads
                .keys()
                .next()
                .copied()
                .filter(|_| !self.options.start_from.is_empty());
            let mut is_refused = first_fixed.is_some_and(|first| day < first);
            let outcome = match self.random.u8(..12) {
                0 if self.state.exists => {
                    story += &format!("rollback to {day}\n");
                    self.state
                        .loads
                        .retain(|other, _| is_refused || *other <= day);
                    subject.rollback(day)
                }
                1 | 2 if self.state.exists => {
                    story += &format!("rollback only {day}\n");
                    is_refused =
                        first_fixed == Some(day) || self.state.loads.remove(&day).is_none();
                    subject.rollback_only(day)
                }
                3 | 4 if let Some(earlier) = undo_to.take() => {
                    story += "undo\n";
                    is_refused = false;
                    self.state = earlier;
                    subject.undo()
                }
                _ => self.merge(subject, day, is_refused, &mut story),
            };
            let code = outcome.as_ref().err().map(Error::code);
            assert_eq!(code, is_refused.then_some(Code::Day), "{story}{outcome:?}");
            if !is_refused {
                let has_changed = before.exists && rows_before != self.csv(&self.build().0);
                undo_to = has_changed.then_some(before);
            }
            let (versions, counts) = self.build();
            assert_eq!(subject.all(), self.csv(&versions), "{story}");
            let logged = subject
                .log()
                .loads
                .into_iter()
                .map(|load| (load.day, load.counts));
            let logged: Vec<_> = logged
                .map(|(day, c)| (day, [c.new, c.changed, c.unchanged, c.deleted]))
                .collect();
            assert_eq!(logged, counts, "{story}");
        }
    }

    fn merge(
        &mut self,
        subject: &mut impl Subject,
        day: Day,
        is_refused: bool,
        story: &mut String,
    ) -> Result<(), Error> {
        let mut merge = if self.random.u8(..3) == 0 {
            Merge::snapshot(day)
        } else {
            Merge::delta(day)
        };
        merge.append = self.random.u8(..5) == 0;
        merge.allow_mass_delete = true;
        merge.allow_missing_columns = true;
        let with_extra = self.random.u8(..6) == 0;
        let widens = self.random.u8(..12) == 0;
        let mut options = self.options.clone();
        if widens {
            options.types = [("id", "decimal(12,1)"), ("amount", "decimal(6,2)")]
                .map(|(name, ty)| (name.into(), ty.into()))
                .into();
        }
        let rows = self.random_rows(with_extra);
        let mut lines = Vec::from_iter(rows.iter().map(|((id, shop), row)| {
            let Row {
                tracked: [status, amount, extra],
                seen,
                born,
            } = row.clone().unwrap_or(Row {
                tracked: [None; 3],
                seen: None,
                born: None,
            });
            let op = if row.is_some() { "" } else { "D" };
            let extra = if with_extra {
                format!(",{}", text(extra))
            } else {
                String::new()
            };
            format!(
                "{id},{shop},{},{},{},{},{op}{extra}\n",
                text(status),
                text(amount),
                text(seen),
                text(born)
            )
        }));
        self.random.shuffle(&mut lines);
        let csv = format!(
            "id,shop,status,amount,seen,born,op{}\n{}",
            if with_extra { ",extra" } else { "" },
            lines.concat()
        );
        *story += &format!(
            "{day} snapshot={} append={} widens={widens}\n{csv}",
            merge.snapshot, merge.append
        );
        if !is_refused {
            let load = self.state.loads.entry(day).or_default();
            if !merge.append {
                *load = Load::default();
            }
            load.is_snapshot |= merge.snapshot;
            load.rows.extend(rows);
            self.state.exists = true;
            self.state.has_extra |= with_extra;
            self.state.is_wide |= widens;
        }
        subject.merge(&csv, &merge, &options)
    }

    /// Few distinct values, so that rows often repeat and return.
    fn random_rows(&mut self, with_extra: bool) -> BTreeMap<Key, Option<Row>> {
        let random = &mut self.random;
        let share = [0.0, 0.3, 0.7, 1.0];
        let share = share[random.usize(..4)];
        let mut rows = BTreeMap::new();
        for number in 0..self.keys as i64 {
            let key = if self.options.key.len() == 1 {
                (number * 7 - 9, "a")
            } else {
                (number / 2 - 1, ["a", "ab"][number as usize % 2])
            };
            let mut rarely = |one_in| (random.u8(..one_in) == 0).then_some(1);
            let tracked = [rarely(2), rarely(8), rarely(2).filter(|_| with_extra)];
            let row = Row {
                tracked,
                seen: rarely(3),
                born: rarely(4).map(|_| march(random.u32(1..5))),
            };
            if random.f64() < share {
                rows.insert(key, (random.u8(..6) > 0).then_some(row));
            }
        }
        rows
    }

    /// The versions, and each day's new, changed, unchanged and deleted keys.
    fn build(&self) -> (Vec<Version>, Vec<(Day, [u64; 4])>) {
        let mut closed = Vec::new();
        let mut open = BTreeMap::<Key, Version>::new();
        let mut log = Vec::new();
        for (&day, load) in &self.state.loads {
            let mut said = load.rows.clone();
            open.keys()
                .filter(|_| load.is_snapshot)
                .for_each(|key| _ = said.entry(*key).or_default());
            let mut counts = [0; 4];
            for (key, row) in said {
                let same = |a: &Row, b: &Row| {
                    if self.options.ignore.is_empty() {
                        a == b
                    } else {
                        a.tracked == b.tracked
                    }
                };
                match (open.get(&key), &row) {
                    (None, None) => continue,
                    (None, Some(_)) => counts[0] += 1,
                    (Some(version), Some(row)) if same(&version.row, row) => {
                        counts[2] += 1;
                        continue;
                    }
                    (Some(_), Some(_)) => counts[1] += 1,
                    (Some(_), None) => counts[3] += 1,
                }
                closed.extend(open.remove(&key).map(|version| Version {
                    close: Some(day),
                    ..version
                }));
                if let Some(row) = row {
                    let own = row
                        .born
                        .filter(|_| log.is_empty() && !self.options.start_from.is_empty());
                    open.insert(
                        key,
                        Version {
                            key,
                            start: own.map_or(day, |own| own.min(day)),
                            row,
                            close: None,
                        },
                    );
                }
            }
            log.push((day, counts));
        }
        closed.extend(open.into_values());
        closed.sort_by_key(|version| (version.key, version.start));
        (closed, log)
    }

    fn csv(&self, versions: &[Version]) -> String {
        let is = |option: &Option<String>, value| option.as_deref() == Some(value);
        let spell = |day: Day| {
            day.to_string().replace(
                '-',
                if is(&self.options.day_format, "yyyyMMdd") {
                    ""
                } else {
                    "-"
                },
            )
        };
        let mut csv = format!(
            "id,shop,status,amount,seen,born,op,{}start_time,end_time\n",
            if self.state.has_extra { "extra," } else { "" }
        );
        for Version {
            key: (id, shop),
            row:
                Row {
                    tracked: [status, amount, extra],
                    seen,
                    born,
                },
            start,
            close,
        } in versions
        {
            let end = match (close, self.options.open_end.as_deref().unwrap()) {
                (Some(close), _) => spell(if is(&self.options.interval, "closed") {
                    close.previous()
                } else {
                    *close
                }),
                (None, "null") => String::new(),
                (None, token) => token.parse().map_or(token.to_owned(), spell),
            };
            let (tenths, cents) = if self.state.is_wide {
                (".0", ".00")
            } else {
                ("", "")
            };
            let amount = text(amount.map(|amount| format!("{amount}{cents}")));
            let extra = if self.state.has_extra {
                format!("{},", text(*extra))
            } else {
                String::new()
            };
            csv += &format!(
                "{id}{tenths},{shop},{},{amount},{},{},,{extra}{},{end}\n",
                text(*status),
                text(*seen),
                text(*born),
                spell(*start)
            );
        }
        csv
    }
}
