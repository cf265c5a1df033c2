//! Decides between the rows that one load has for a key at one moment.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::RecordBatch;

use super::Plan;
use super::intake::InputStatistics;
use crate::column::cells::Cells;
use crate::column::number::Numeral;
use crate::column::value::Value;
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
        let mut leaders: Vec<usize> = rows.filter(|&row| Some(&ranks[row]) == highest).collect();
        if let Some(column) = self.spec.changed_at {
            // Rows of earlier days all take effect at midnight, and the latest counts.
            let time = |row: usize| Moment::of_value(self.cells[column].get(row)).ok().flatten();
            let latest = leaders.iter().map(|&row| time(row)).max();
            leaders.retain(|&row| Some(time(row)) == latest);
        }
        for &column in &self.spec.order_by {
            self.keep_greatest(&mut leaders, column)?;
        }
        let differs = |cells: &Cells| {
            leaders
                .iter()
                .any(|&row| cells.get(row).compare(cells.get(leaders[0])).is_ne())
        };
        let Some(column) = self.cells.iter().position(differs) else {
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
                    hints = ["mend the values", "name the NULL marker with {null}"],
                    name = self.spec.columns[column].name,
                    first = quoted(first),
                    other = quoted(other),
                    key = self.key(leaders[0])?,
                    order_by = Control::OrderBy,
                    null = Control::Null
                );
            }
        }
        let compare =
            |left: usize, right: usize| order(cells.get(left), cells.get(right), has_numbers);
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
