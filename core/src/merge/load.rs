//! Settles what a load says of each key: one row, or that the key is gone.

use std::cmp::Ordering;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;
use arrow_array::types::Int16Type;

use super::Plan;
use super::intake::InputStatistics;
use crate::column::cells::Cells;
use crate::column::equal::equal_pairs;
use crate::column::number::Numeral;
use crate::column::value::Value;
use crate::error::quoted;
use crate::key::Keys;
use crate::moment::Moment;
use crate::sort::pick_rows;
use crate::table::spec::TableSpec;
use crate::terms::Control;
use crate::{Day, Result, error, refuse};

/// A load's rows in key order, one for each key.
pub struct Load {
    pub rows: RecordBatch,
    pub keys: Keys,
    /// Whether the row deletes its key.
    pub gone: Vec<bool>,
    /// The day on which a version made of the row starts.
    pub starts: Vec<Moment>,
}

impl Load {
    pub fn resolve(
        plan: &Plan,
        sorted: &RecordBatch,
        input_statistics: &InputStatistics,
    ) -> Result<Self> {
        let spec = plan.spec();
        let day = plan.merge.day;
        let mut rows = sorted.clone();
        let mut keys = spec.load_order().keys(sorted)?;
        if !keys.are_distinct() {
            let deduplication = Deduplication {
                spec,
                input_statistics,
                rows: sorted,
                cells: Cells::of_batch(sorted)?,
            };
            let winners = keys
                .groups()
                .map(|group| deduplication.winner(group))
                .collect::<Result<Vec<_>>>()?;
            rows = pick_rows(sorted, &winners)?;
            keys = spec.load_order().keys(&rows)?;
        }
        let mut gone = match &spec.deleted_when {
            Some((column, value)) => equal_pairs(
                rows.column(*column),
                &spec.parse_value(*column, value)?,
                (0..keys.len()).map(|row| (row, 0)),
            )?,
            None => vec![false; keys.len()],
        };
        gone.iter_mut()
            .zip(ranks(&rows))
            .for_each(|(gone, rank)| *gone |= rank % 2 == 1);
        let starts = if plan.starts_from_rows() {
            own_starts(spec, &rows, day)?
        } else {
            vec![day.start(); keys.len()]
        };
        Ok(Self {
            rows,
            keys,
            gone,
            starts,
        })
    }
}

fn ranks(rows: &RecordBatch) -> &[i16] {
    rows.column(rows.num_columns() - 1)
        .as_primitive::<Int16Type>()
        .values()
}

/// The day of each row's first `--start-from` column that has one, and `latest` at the latest.
fn own_starts(spec: &TableSpec, rows: &RecordBatch, latest: Day) -> Result<Vec<Moment>> {
    let cells = Cells::of_batch(rows)?;
    let start = |row| {
        for &column in &spec.start_from {
            match Moment::of_value(cells[column].get(row)) {
                Ok(None) => {}
                Ok(Some(moment)) => return Ok(moment.day().min(latest).start()),
                Err(error) => {
                    let key = spec.describe_key(&spec.key_text(rows, row)?);
                    let name = &spec.columns[column].name;
                    return Err(error!(
                        Value,
                        "{start_from} {name}, key {key}",
                        start_from = Control::StartFrom,
                        name,
                        key
                    )
                    .caused_by(error));
                }
            }
        }
        Ok(latest.start())
    };
    (0..rows.num_rows()).map(start).collect()
}

/// Decides between the rows that one load has for a key.
struct Deduplication<'a> {
    spec: &'a TableSpec,
    input_statistics: &'a InputStatistics,
    rows: &'a RecordBatch,
    cells: Vec<Cells<'a>>,
}

impl Deduplication<'_> {
    fn winner(&self, rows: Range<usize>) -> Result<u32> {
        if rows.len() == 1 {
            return Ok(rows.start as u32);
        }
        let ranks = ranks(self.rows);
        let highest = ranks[rows.clone()].iter().max();
        let mut leaders: Vec<usize> = rows.filter(|&row| Some(&ranks[row]) == highest).collect();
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
        let key = self.key(leaders[0])?;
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
