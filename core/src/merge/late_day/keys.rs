//! Step 1: the keys whose observation on the merged day may change.

use std::sync::Arc;

use arrow_array::RecordBatch;

use crate::Result;
use crate::key::{KeyRange, Keys};
use crate::merge::Plan;
use crate::merge::load::Load;
use crate::sort::{Order, pick_rows};
use crate::table::ledger::Kind;
use crate::table::storage::{FileKind, FileStatistics, Storage, parts_where, read_spans};

/// The load's keys, and those of which the day said or will say something without the load naming
/// them: the keys of the load that it replaces, and those that a snapshot leaves out.
pub fn concerned(
    plan: &Plan,
    load: &Load,
    range: &KeyRange,
    storage: &impl Storage,
) -> Result<Keys> {
    let loaded = load.rows.project(&plan.spec().key)?;
    let order = Order {
        schema: loaded.schema(),
        key: (0..loaded.num_columns()).collect(),
        then_by: None,
    };
    let parts = parts_where(storage, |part| {
        range.meets(&part.first, &part.last) && may_concern_other_keys(plan, &part.statistics)
    });
    let mut batches = storage.each(&parts, |&part| {
        stored_keys(plan, part, range, &order, storage)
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

/// Whether a part may have keys that the merge concerns although the load lacks them.
pub fn may_concern_other_keys(plan: &Plan, part: &FileStatistics) -> bool {
    let day = plan.merge.day.start();
    let replaces_a_load = plan.earlier_load().is_some() && !plan.merge.append;
    match (part.kind, concerns_every_key(plan)) {
        (FileKind::Versions, true) => part.starts.0 <= day && part.reaches(day),
        (FileKind::Versions, false) => {
            replaces_a_load
                && (part.may_start_in(&(day..day.day().end()))
                    || part.may_close_in(&(day..day.day().end())))
        }
        (FileKind::Notes, every_key) => {
            (every_key || replaces_a_load) && part.may_start_in(&(day..day.day().end()))
        }
    }
}

/// Whether the merge speaks of every key that has a row around its day.
fn concerns_every_key(plan: &Plan) -> bool {
    let is_snapshot = plan.kind == Kind::Snapshot;
    if plan.merge.append {
        is_snapshot && !plan.was_snapshot()
    } else {
        is_snapshot || plan.was_snapshot() || plan.starts_from_rows()
    }
}

/// The key columns of those rows of a part that make their key concerned.
fn stored_keys(
    plan: &Plan,
    part: usize,
    range: &KeyRange,
    order: &Order,
    storage: &impl Storage,
) -> Result<RecordBatch> {
    let day = plan.merge.day.start();
    let takes_every_version =
        storage.parts()[part].statistics.kind == FileKind::Versions && concerns_every_key(plan);
    let candidates = Vec::from_iter(storage.rows_around(part, range)?);
    let spans = read_spans(storage, part, Some(&candidates))?;
    let mut rows = Vec::new();
    for (&row, span) in candidates.iter().zip(spans) {
        let is_concerned = if takes_every_version {
            span.start <= day && span.close.is_none_or(|close| close >= day)
        } else {
            span.start == day || span.close == Some(day)
        };
        if is_concerned {
            rows.push(row);
        }
    }
    let columns = plan
        .spec()
        .key
        .iter()
        .map(|&column| storage.read(part, column, Some(&rows)));
    let keys = RecordBatch::try_new(Arc::clone(&order.schema), columns.collect::<Result<_>>()?)?;
    let within = order.keys(&keys)?.rows_in(range);
    Ok(keys.slice(within.start, within.len()))
}
