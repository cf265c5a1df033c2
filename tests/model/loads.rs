//! Random loads, for the plain table and as CSV for the one under test.

use std::collections::BTreeSet;

use lalian_core::engine::day::{MICROS_PER_DAY, Moment};
use lalian_core::engine::merge::Layer;
use lalian_core::{Code, Day, Merge, Options};

use super::plain::*;
use super::{Model, Step, Subject};

const HOUR: i64 = MICROS_PER_DAY / 24;

impl Model {
    pub(super) fn merge(&mut self, subject: &mut impl Subject, day: Day) -> Step {
        let mut days = BTreeSet::from([day]);
        let mut merge = Merge::delta(day);
        let mut layers = vec![Layer::default()];
        let layer = |number, is_fix| Layer {
            number,
            is_fix,
            deletes: false,
        };
        merge.snapshot = self.random.u8(..3) == 0;
        merge.append = self.random.u8(..5) == 0;
        match self.random.u8(..12) {
            0 | 1 => {
                merge.date_from = Some(self.state.spelling.name(BORN));
                days.extend((0..3).map(|_| march(self.random.u32(2..10))));
            }
            2 => {
                layers = vec![layer(0, true)];
                (merge.snapshot, merge.append) = (false, true);
            }
            3 => {
                layers.extend((1..3).map(|number| layer(number, number == 2)));
                merge.append = false;
            }
            _ => {}
        }
        merge.allow_mass_delete = true;
        merge.allow_missing_columns = !self.state.is_extra_retired;
        let options = self.options_of_load();
        let columns = [COLUMNS, EXTRA][usize::from(self.random.u8(..6) > 0)];

        let mut lines = vec![Vec::new(); layers.len()];
        let mut refusal = None;
        let first = self.state.table.loads.keys().next().copied();
        for day in days {
            let rows = layers
                .iter()
                .map(|&layer| self.random_rows(day, layer, columns, &merge));
            let rows = Vec::from_iter(rows);
            if merge.date_from.is_some() && rows[0].is_empty() {
                continue;
            }
            let table = &self.state.table;
            if table.is_fixed(day) || (table.starts_when_born && first > Some(day)) {
                refusal = Some(Code::Day);
            }
            let load = self.state.table.loads.entry(day).or_default();
            if !merge.append {
                *load = Load::default();
            }
            load.is_snapshot |= merge.snapshot;
            for ((rows, &layer), lines) in rows.into_iter().zip(&layers).zip(&mut lines) {
                self.add_to_plain_table(day, layer, &rows);
                let rows =
                    Vec::from_iter(rows.into_iter().flat_map(|row| self.with_losers(day, row)));
                lines.extend(
                    rows.iter()
                        .map(|row| self.state.spelling.input_line(row, columns)),
                );
            }
        }
        if merge.date_from.is_some() && lines[0].is_empty() {
            refusal = Some(Code::Input);
        }
        self.state.spelling.has_extra |= columns == COLUMNS;
        self.state.exists = true;

        let csvs = lines.into_iter().map(|lines| self.csv_of(lines, columns));
        let layers = Vec::from_iter(layers.into_iter().zip(csvs));
        self.story += &format!(
            "{day} by {:?} snapshot={} append={} {:?}\n",
            merge.date_from, merge.snapshot, merge.append, options.types
        );
        for (layer, csv) in &layers {
            self.story += &format!("{layer:?}\n{csv}");
        }
        (subject.merge(&layers, &merge, &options), refusal)
    }

    /// It repeats the table's, and now and then widens the numbers.
    fn options_of_load(&mut self) -> Options {
        let widens = self.random.u8(..12) == 0;
        let table = &self.state.table;
        let spelling = &mut self.state.spelling;
        let mut options = self.options.clone();
        options
            .key
            .extend(table.key.iter().map(|&column| spelling.name(column)));
        options
            .ignore
            .extend(table.ignored.iter().map(|&column| spelling.name(column)));
        for (column, mut ty, wide, decimals) in [
            (ID, "int", "decimal(12,1)", ".0"),
            (AMOUNT, "decimal(3,0)", "decimal(6,2)", ".00"),
        ] {
            if widens && !spelling.is_text[column] {
                (ty, spelling.decimals[column]) = (wide, decimals);
            }
            options.types.insert(spelling.name(column), ty.into());
        }
        options
    }

    fn csv_of(&mut self, mut lines: Vec<String>, columns: usize) -> String {
        self.random.shuffle(&mut lines);
        let names = self.state.spelling.names[..columns].iter();
        let names = names.map(|names| self.random.choice(names).unwrap().as_str());
        format!("{}\n{}", Vec::from_iter(names).join(","), lines.concat())
    }

    fn add_to_plain_table(&mut self, day: Day, layer: Layer, rows: &[Row]) {
        let table = &mut self.state.table;
        let is_fix = layer.is_fix && table.has_times;
        let said = rows.iter().map(|row| {
            let at = match row[AT] {
                _ if is_fix => day.end(),
                Some(micros) => Moment(micros).max(day.start()),
                None => day.start(),
            };
            let said = Said {
                row: row[OP].is_none().then_some(*row),
                is_fix,
            };
            (table.key_of(row), at, said)
        });
        let said = said.collect();
        table.loads.entry(day).or_default().add(day, said);
    }

    /// The row, and perhaps others that lose to it: by `--order-by`, or for being of an earlier day.
    fn with_losers(&mut self, day: Day, row: Row) -> Vec<Row> {
        let mut loser = row;
        loser[STATUS] = Some(3);
        if row[AMOUNT].is_some() {
            loser[AMOUNT] = None;
        } else if row[AT].is_some_and(|at| Moment(at) <= day.start()) {
            loser[AMOUNT] = Some(1);
            loser[AT] = row[AT].filter(|_| self.random.bool()).map(|at| at - HOUR);
        } else {
            return vec![row];
        }
        vec![row, loser]
    }

    /// Few distinct values, so that rows often repeat and return. No two have one key and moment.
    fn random_rows(&mut self, day: Day, layer: Layer, columns: usize, merge: &Merge) -> Vec<Row> {
        let random = &mut self.random;
        let table = &self.state.table;
        let share = [0.0, 0.3, 0.7, 1.0][random.usize(..4)];
        let mut rows = Vec::new();
        for number in 0..self.keys as i64 {
            let mut times = vec![None];
            if table.has_times && !layer.is_fix {
                let first = [None, Some(march(1).start().0 + HOUR), Some(day.start().0)];
                // A fix takes the place of a row of the last microsecond, unless that has moved.
                let last = MICROS_PER_DAY - 1 - i64::from(table.starts_when_born);
                let later = [9 * HOUR, 9 * HOUR + 500_000, 15 * HOUR, last];
                times = vec![first[random.usize(..3)]];
                if random.u8(..3) > 0 {
                    times.extend(later.map(|time| Some(day.start().0 + time)));
                    times.retain(|_| random.bool());
                }
            }
            if random.f64() >= share {
                continue;
            }
            for time in times {
                let mut row = Row::default();
                (row[ID], row[SHOP]) = match table.key.len() {
                    1 => (Some(number * 7 - 9), Some(0)),
                    _ => (Some(number / 2 * 7 - 9), Some(number % 2)),
                };
                row[AT] = time;
                if random.u8(..6) == 0 {
                    row[OP] = Some(1);
                } else {
                    for (column, one_in, most) in [
                        (STATUS, 2, 2),
                        (AMOUNT, 8, 1),
                        (SEEN, 3, 1),
                        (BORN, 4, 4),
                        (EXTRA, 2, 1),
                    ] {
                        row[column] = (column < columns && random.u8(..one_in) == 0)
                            .then(|| random.i64(1..=most));
                    }
                }
                if merge.date_from.is_some() {
                    row[BORN] = Some((day.epoch() - march(1).epoch() + 1).into());
                }
                rows.push(row);
            }
        }
        rows
    }
}
