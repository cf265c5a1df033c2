//! Step 1: the keys whose observations on the merged days may change.

use std::sync::Arc;

use arrow_array::RecordBatch;

use super::Scope;
use crate::Result;
use crate::key::{KeyRange, Keys};
use crate::merge::Plan;
use crate::merge::calendar::{Calendar, MergedDay};
use crate::sort::{Order, pick_rows};
use crate::table::storage::{FileKind, FileStatistics, Storage, parts_where, read_spans};
use crate::table::versions::Span;

/// Of which keys a merge speaks without naming them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Unnamed {
    None,
    /// Those of a load that it replaces.
    Replaced,
    /// All that have a row around its days.
    Live,
}

impl Unnamed {
    fn of(plan: &Plan, calendar: &Calendar) -> Self {
        let of_day = |day: &MergedDay| match plan.merge.append {
            true if day.is_snapshot() && !day.was_snapshot() => Self::Live,
            true => Self::None,
            false if day.is_snapshot() || day.was_snapshot() => Self::Live,
            false if day.was.is_some() => Self::Replaced,
            false => Self::None,
        };
        calendar.days.iter().map(of_day).fold(Self::None, Self::max)
    }

    fn may_be_in(self, part: &FileStatistics, calendar: &Calendar) -> bool {
        let period = calendar.period();
        match (self, part.kind) {
            (Self::None, _) => false,
            (Self::Live, FileKind::Versions) => {
                part.starts.0 < period.end && part.reaches(period.start)
            }
            _ => part.may_start_in(&period) || part.may_close_in(&period),
        }
    }

    fn takes(self, kind: FileKind, span: Span, calendar: &Calendar) -> bool {
        let period = calendar.period();
        if (self, kind) == (Self::Live, FileKind::Versions) {
            return span.start < period.end && span.reaches(period.start);
        }
        let mut bounds = [span.start].into_iter().chain(span.close);
        bounds.any(|at| period.contains(&at) && calendar.merged(calendar.day_of(at)).is_some())
    }
}

/// Whether the merge may hold many of a part's rows, however few its own are.
pub fn may_hold_many(plan: &Plan, calendar: &Calendar, part: &FileStatistics) -> bool {
    let has_one_row_a_key = plan.spec().convention.is_daily() && calendar.days.len() == 1;
    Unnamed::of(plan, calendar).may_be_in(part, calendar)
        || (!has_one_row_a_key && part.may_start_in(&calendar.period()))
}

/// The load's keys, and those of which its days said or will say something without it naming them.
pub(super) fn concerned(scope: &Scope, range: &KeyRange, storage: &impl Storage) -> Result<Keys> {
    let unnamed = Unnamed::of(scope.plan, scope.calendar);
    let parts = parts_where(storage, |part| {
        range.meets(&part.first, &part.last) && unnamed.may_be_in(&part.statistics, scope.calendar)
    });
    if parts.is_empty() {
        return Ok(scope.load.keys.clone());
    }
    let loaded = scope.load.rows.project(&scope.plan.spec().key)?;
    let order = Order {
        schema: loaded.schema(),
        key: (0..loaded.num_columns()).collect(),
        then_by: None,
    };
    let mut batches = storage.each(&parts, |&part| {
        let kind = storage.parts()[part].statistics.kind;
        let is_concerned = |span| unnamed.takes(kind, span, scope.calendar);
        stored_keys(part, range, &order, is_concerned, storage)
    })?;
    batches.push(loaded);
    let sorted = order.sort(batches)?;
    let firsts: Vec<u32> = order
        .keys(&sorted)?
        .groups()
        .map(|rows| rows.start as u32)
        .collect();
    order.keys(&pick_rows(&sorted, &firsts)?)
}

/// The key columns of those rows of a part that make their key concerned.
fn stored_keys(
    part: usize,
    range: &KeyRange,
    order: &Order,
    is_concerned: impl Fn(Span) -> bool,
    storage: &impl Storage,
) -> Result<RecordBatch> {
    let mut rows = Vec::from_iter(storage.rows_around(part, range)?);
    let mut spans = read_spans(storage, part, Some(&rows))?.into_iter();
    rows.retain(|_| spans.next().is_some_and(&is_concerned));
    let columns = storage
        .spec()
        .key
        .iter()
        .map(|&column| storage.read(part, column, Some(&rows)));
    let keys = RecordBatch::try_new(Arc::clone(&order.schema), columns.collect::<Result<_>>()?)?;
    let within = order.keys(&keys)?.rows_in(range);
    Ok(keys.slice(within.start, within.len()))
}
