//! Decides between the rows that one load has for a key at one moment.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::ops::Range;

use arrow_array::RecordBatch;

use super::Plan;
use super::intake::InputStatistics;
use crate::column::cells::Cells;
use crate::column::number::Numeral;
use crate::column::value::Value;
use crate::day::{parse_time, parse_timestamp};
use crate::error::quoted;
use crate::moment::Moment;
use crate::table::spec::TableSpec;
use crate::terms::Control;
use crate::{Result, refuse};

pub struct Deduplication<'a> {
    spec: &'a TableSpec,
    input_statistics: &'a InputStatistics,
    rows: &'a RecordBatch,
    cells: Vec<Cells<'a>>,
    ranks: &'a [i16],
}

impl<'a> Deduplication<'a> {
    pub fn new(plan: &'a Plan, rows: &'a RecordBatch, ranks: &'a [i16]) -> Result<Self> {
        Ok(Self {
            spec: plan.spec(),
            input_statistics: &plan.input_statistics,
            rows,
            cells: Cells::of_batch(rows)?,
            ranks,
        })
    }

    /// Of some rows that take effect `at` one moment.
    pub fn winner(&self, rows: Range<usize>, at: Moment) -> Result<u32> {
        if rows.len() == 1 {
            return Ok(rows.start as u32);
        }
        let ranks = self.ranks;
        let highest = ranks[rows.clone()].iter().max();
        let leaders = self.leaders(rows.filter(|&row| Some(&ranks[row]) == highest).collect())?;
        let Some((column, _)) = self.first_difference(&leaders) else {
            return Ok(leaders[0] as u32);
        };
        let mut key = self.key(leaders[0])?;
        if self.spec.changed_at.is_some() {
            key += &format!(" at {at}");
        } else if self.input_statistics.by_day.len() > 1 {
            key += &format!(" on {}", at.day());
        }
        let column = &self.spec.columns[column].name;
        if self.spec.order_by.is_empty() {
            refuse!(
                DuplicateKey,
                "the load has rows for {key} that differ in {column}",
                hints = [
                    "keep one",
                    "create the table with {order_by} so that the greatest wins"
                ],
                key,
                column,
                order_by = Control::OrderBy
            );
        }
        refuse!(
            DuplicateKey,
            "the load has rows for {key} that tie for first place by {order_by} {names} but \
             differ in {column}",
            hints = ["keep one"],
            key,
            names = self.spec.names(&self.spec.order_by).join(","),
            column,
            order_by = Control::OrderBy
        )
    }

    /// Those of some rows of one moment that decide what [`Self::winner`] says, whatever other rows
    /// join them: of each rank a leader, and one that ties with it and differs.
    pub fn contenders(&self, rows: Range<usize>) -> Result<Vec<usize>> {
        let mut rows = Vec::from_iter(rows);
        rows.sort_by_key(|&row| self.ranks[row]);
        let mut contenders = Vec::new();
        for of_rank in rows.chunk_by(|&a, &b| self.ranks[a] == self.ranks[b]) {
            let leaders = self.leaders(of_rank.to_vec())?;
            contenders.push(leaders[0]);
            contenders.extend(self.first_difference(&leaders).map(|(_, row)| row));
        }
        contenders.sort_unstable();
        Ok(contenders)
    }

    /// The rows, of one rank, that no other beats.
    fn leaders(&self, mut rows: Vec<usize>) -> Result<Vec<usize>> {
        if let Some(column) = self.spec.changed_at {
            // Rows of earlier days all take effect at midnight, and the latest counts.
            let time = |row: usize| Moment::of_value(self.cells[column].get(row)).ok().flatten();
            let latest = rows.iter().map(|&row| time(row)).max();
            rows.retain(|&row| Some(time(row)) == latest);
        }
        for &column in &self.spec.order_by {
            self.keep_greatest(&mut rows, column)?;
        }
        Ok(rows)
    }

    /// A column, and a row that differs there from the first.
    fn first_difference(&self, rows: &[usize]) -> Option<(usize, usize)> {
        self.cells.iter().enumerate().find_map(|(column, cells)| {
            let differs = |row: &&usize| cells.get(**row).compare(cells.get(rows[0])).is_ne();
            Some((column, *rows.iter().find(differs)?))
        })
    }

    fn keep_greatest(&self, leaders: &mut Vec<usize>, column: usize) -> Result<()> {
        let cells = &self.cells[column];
        let has_numbers = self.input_statistics.with_numbers.contains(&column);
        if has_numbers && self.input_statistics.with_words.contains(&column) {
            let mut values = leaders
                .iter()
                .map(|&row| cells.get(row))
                .filter(|value| !value.is_null());
            if let Some(first) = values.next()
                && let Some(other) = values.find(|value| value.compare(first).is_ne())
            {
                refuse!(
                    DuplicateKey,
                    "{order_by} {name} mixes numbers with other text, so it cannot decide between \
                     {first} and {other} for {key}",
                    hints = ["correct the values", "name the NULL marker with {null}"],
                    name = self.spec.columns[column].name,
                    first = quoted(first),
                    other = quoted(other),
                    key = self.key(leaders[0])?,
                    order_by = Control::OrderBy,
                    null = Control::Null
                );
            }
        }
        let times = if has_numbers {
            None
        } else {
            self.times(leaders, column)?
        };
        let compare = |left: usize, right: usize| match &times {
            Some(times) => times[&left].cmp(&times[&right]),
            None => order(cells.get(left), cells.get(right), has_numbers),
        };
        let best = leaders.iter().copied().fold(leaders[0], |best, row| {
            if compare(row, best).is_gt() {
                row
            } else {
                best
            }
        });
        leaders.retain(|&row| compare(row, best).is_eq());
        Ok(())
    }

    /// The rows' times, if the column is text that spells one or NULL in each.
    fn times(&self, rows: &[usize], column: usize) -> Result<Option<HashMap<usize, Option<i64>>>> {
        let cells = &self.cells[column];
        let time = |&row: &usize| match cells.get(row) {
            Value::Null => Some((row, None)),
            Value::Text(text) => {
                let time = parse_timestamp(text).or_else(|_| parse_time(text.trim()));
                Some((row, Some(time.ok()?)))
            }
            _ => None,
        };
        if let Some(times) = rows.iter().map(time).collect() {
            return Ok(Some(times));
        }
        let values = || {
            rows.iter()
                .map(|&row| cells.get(row))
                .filter(|it| !it.is_null())
        };
        let is_doubtful = |it: &Value| matches!(it, Value::Text(text) if is_unordered_time(text));
        if let Some(doubtful) = values().find(is_doubtful)
            && values().any(|value| value.compare(doubtful).is_ne())
        {
            refuse!(
                DuplicateKey,
                "{order_by} {name} has {value} for {key}, a time whose text does not tell its order",
                hints = ["save times as in 2026-03-04 21:30"],
                name = self.spec.columns[column].name,
                value = quoted(doubtful),
                key = self.key(rows[0])?,
                order_by = Control::OrderBy
            );
        }
        Ok(None)
    }

    fn key(&self, row: usize) -> Result<String> {
        Ok(self.spec.describe_key(&self.spec.key_text(self.rows, row)?))
    }
}

fn order(left: Value<'_>, right: Value<'_>, as_numbers: bool) -> Ordering {
    if as_numbers
        && let (Value::Text(left), Value::Text(right)) = (left, right)
        && let (Some(left), Some(right)) = (Numeral::parse(left), Numeral::parse(right))
    {
        return left.compare(right);
    }
    left.compare(right)
}

/// A time with its year last, or on a clock of twelve hours.
fn is_unordered_time(text: &str) -> bool {
    let text = text.trim().to_lowercase();
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let day = text.split(' ').next().unwrap_or_default();
    let has_year_last = match Vec::from_iter(day.split(['/', '-', '.']))[..] {
        [a, b, year] => {
            let is_year = year.len() == 4 || year.len() == 2 && day.contains('/');
            a.len() <= 2 && b.len() <= 3 && is_digits(a) && is_digits(year) && is_year
        }
        _ => false,
    };
    let has_halves = text.ends_with("am") || text.ends_with("pm") || text.contains('午');
    has_year_last || has_halves && text.contains(':')
}
