//! Repairs the faults of a zipper table that have one right answer, and leaves the others for the
//! audit to report.

use arrow_array::RecordBatch;
use serde::Serialize;

use crate::Result;
use crate::column::cells::Cells;
use crate::merge::changes::{Edit, Edits};
use crate::read::audit::describe;
use crate::table::spec::TableSpec;
use crate::table::versions::Span;

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Repair {
    pub key: Vec<String>,
    pub message: String,
}

/// Sorted versions after the repairs, and a line for each repair.
pub fn repair(spec: &TableSpec, versions: &RecordBatch) -> Result<(RecordBatch, Vec<Repair>)> {
    let keys = spec.version_order().keys(versions)?;
    let spans = Span::of(versions);
    let cells = Cells::of_batch(versions)?;
    let mut edits = Edits::default();
    let mut repairs = Vec::new();
    for rows in keys
        .groups()
        .filter(|rows| rows.len() > 1 || spans[rows.start].is_empty())
    {
        let kept = rows.clone().map(|row| (row, spans[row])).collect();
        let mut chain = Chain {
            spec,
            values: &cells[..spec.columns.len()],
            kept,
            repaired: Vec::new(),
        };
        chain.drop_doubles();
        chain.drop_rows_of_no_day();
        chain.undo_reruns_of_old_days();
        chain.close_rows_left_open();
        let mut kept = chain.kept.iter().peekable();
        edits.0.extend(rows.clone().filter_map(
            |row| match kept.next_if(|(other, _)| *other == row) {
                Some((_, span)) => {
                    (*span != spans[row]).then_some((row as u32, Edit::Close(span.close)))
                }
                None => Some((row as u32, Edit::Remove)),
            },
        ));
        for what in chain.repaired {
            let key = spec.key_text(versions, rows.start)?;
            repairs.push(Repair {
                message: format!("{}: {what}", spec.describe_key(&key)),
                key,
            });
        }
    }
    Ok((edits.apply(versions)?, repairs))
}

/// One key's rows, in the order of their starts.
struct Chain<'a, 'rows> {
    spec: &'a TableSpec,
    values: &'a [Cells<'rows>],
    kept: Vec<(usize, Span)>,
    repaired: Vec<String>,
}

impl Chain<'_, '_> {
    fn same_values(&self, left: usize, right: usize) -> bool {
        self.values
            .iter()
            .all(|cells| cells.get(left).compare(cells.get(right)).is_eq())
    }

    fn drop_doubles(&mut self) {
        for (row, span) in std::mem::take(&mut self.kept) {
            let mut same_start = self
                .kept
                .iter()
                .rev()
                .take_while(|(_, other)| other.start == span.start);
            if same_start
                .any(|&(other_row, other)| other == span && self.same_values(row, other_row))
            {
                self.repaired.push(format!(
                    "dropped a second copy of the row {}",
                    describe(self.spec, span)
                ));
            } else {
                self.kept.push((row, span));
            }
        }
    }

    /// A rerun of the latest day closes the rows that the day itself had added. They hold on no
    /// day.
    fn drop_rows_of_no_day(&mut self) {
        for (_, span) in self
            .kept
            .extract_if(.., |(_, span)| span.close == Some(span.start))
        {
            self.repaired.push(format!(
                "dropped the reversed row {}, which holds on no day",
                describe(self.spec, span)
            ));
        }
    }

    /// A rerun of an older day closes the open row before its start, and adds that day's row once
    /// more in its place.
    fn undo_reruns_of_old_days(&mut self) {
        let reversed: Vec<_> = self
            .kept
            .iter()
            .copied()
            .filter(|(_, span)| span.is_empty())
            .collect();
        for (row, span) in reversed {
            let twins: Vec<_> = self
                .kept
                .iter()
                .copied()
                .filter(|(_, other)| Some(other.start) == span.close)
                .collect();
            let [first, second] = twins[..] else { continue };
            let (stray, original) = if first.1.covers(span.start) {
                (first, second)
            } else {
                (second, first)
            };
            if stray.1.covers(span.start)
                && !original.1.covers(span.start)
                && self.same_values(stray.0, original.0)
            {
                let restored = Span {
                    close: stray.1.close,
                    ..span
                };
                self.kept.retain(|kept| *kept != stray);
                self.kept
                    .iter_mut()
                    .filter(|kept| kept.0 == row)
                    .for_each(|kept| kept.1 = restored);
                let [stray, span, restored] =
                    [stray.1, span, restored].map(|span| describe(self.spec, span));
                self.repaired.push(format!(
                    "dropped the row {stray} that a rerun added, and restored {span} to {restored}"
                ));
            }
        }
    }

    fn close_rows_left_open(&mut self) {
        for at in 1..self.kept.len() {
            let span = self.kept[at - 1].1;
            let next = self.kept[at].1;
            if span.close.is_none() && span.start < next.start && !next.is_empty() {
                self.kept[at - 1].1.close = Some(next.start);
                let closed = describe(self.spec, self.kept[at - 1].1);
                self.repaired.push(format!(
                    "closed the old row {} that was left open: {closed}",
                    describe(self.spec, span)
                ));
            }
        }
    }
}
