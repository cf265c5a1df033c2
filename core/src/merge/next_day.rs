//! The fast path, for a day after all others: match the load against the open rows, compare, close,
//! add.

use arrow_array::{Array, RecordBatch, new_null_array};

use super::Plan;
use super::changes::{Changes, Edit, Edits, EditsByPart, Effect, MergeCounts};
use super::compare::{Pairs, count_by_column, find_equal};
use super::load::Load;
use crate::Result;
use crate::key::KeyRange;
use crate::sort::{pick, pick_rows, rows_where};
use crate::table::ledger::Kind;
use crate::table::storage::{FileKind, Storage, parts_where, read_closes, read_keys_in};
use crate::table::versions::{Span, with_spans};

pub fn detect(
    plan: &Plan,
    load: &Load,
    range: &KeyRange,
    storage: &impl Storage,
) -> Result<Changes> {
    let spec = plan.spec();
    let day = plan.merge.day;
    let is_snapshot = plan.kind == Kind::Snapshot;
    let parts = parts_where(storage, |part| {
        let is_concerned = if is_snapshot {
            range.meets(&part.first, &part.last)
        } else {
            part.may_hold(&load.keys)
        };
        part.statistics.kind == FileKind::Versions && part.statistics.open_rows > 0 && is_concerned
    });
    let matches = storage.each(&parts, |&part| {
        match_open_rows(load, is_snapshot.then_some(range), part, storage)
    })?;
    let paired = |keep: &dyn Fn(usize) -> bool| -> Vec<Pairs> {
        matches
            .iter()
            .map(|(pairs, _)| pairs.filter(|at| keep(pairs.loaded[at] as usize)))
            .collect()
    };
    let unchanged = find_equal(
        storage,
        &load.rows,
        &paired(&|row| !load.gone[row]),
        &spec.tracked(),
    )?;

    let mut edits = EditsByPart::default();
    let mut counts = MergeCounts::default();
    let mut effects: Vec<Effect> = load
        .gone
        .iter()
        .map(|&gone| if gone { Effect::Nothing } else { Effect::New })
        .collect();
    for (pairs, left_out) in &matches {
        let mut closed = left_out.clone();
        for (loaded, stored) in pairs
            .iter()
            .map(|(loaded, stored)| (loaded as usize, stored))
        {
            effects[loaded] = match (load.gone[loaded], unchanged[loaded]) {
                (true, _) => Effect::Deleted,
                (_, true) => Effect::Unchanged,
                _ => Effect::Changed,
            };
            closed.extend((!unchanged[loaded]).then_some(stored));
        }
        counts.live += (pairs.loaded.len() + left_out.len()) as u64;
        counts.left_out += left_out.len() as u64;
        counts.rows_ended += closed.len() as u64;
        if !closed.is_empty() {
            edits.0.insert(
                pairs.part,
                Edits(
                    closed
                        .into_iter()
                        .map(|row| (row, Edit::Close(Some(day.start()))))
                        .collect(),
                ),
            );
        }
    }
    counts.count(day, Effect::Deleted, counts.left_out as i64);
    for effect in [
        Effect::New,
        Effect::Changed,
        Effect::Unchanged,
        Effect::Deleted,
    ] {
        counts.count(
            day,
            effect,
            effects.iter().filter(|&&other| other == effect).count() as i64,
        );
    }
    if plan.merge.dry_run {
        let changed = paired(&|row| effects[row] == Effect::Changed);
        counts.by_column = count_by_column(storage, &load.rows, &changed, &spec.tracked())?;
    }

    let added = rows_where(effects.len(), |row| {
        matches!(effects[row], Effect::New | Effect::Changed)
    });
    let spans: Vec<Span> = added
        .iter()
        .map(|&row| Span {
            start: load.starts[row as usize],
            close: None,
        })
        .collect();
    let versions = with_spans(
        spec,
        pick_rows(&load.rows, &added)?.columns().to_vec(),
        &spans,
    )?;
    counts.rows_added = added.len() as u64;

    let noted = match (is_snapshot, spec.ignore.is_empty()) {
        (false, _) => rows_where(effects.len(), |row| {
            matches!(effects[row], Effect::Unchanged | Effect::Nothing)
        }),
        (true, true) => Vec::new(),
        (true, false) => {
            let implied = find_equal(
                storage,
                &load.rows,
                &paired(&|row| unchanged[row]),
                &spec.ignore,
            )?;
            rows_where(effects.len(), |row| unchanged[row] && !implied[row])
        }
    };
    Ok(Changes {
        edits,
        versions,
        notes: notes(plan, load, &noted)?,
        counts,
    })
}

/// A part's open rows that the load has; and for a snapshot, those in its range that it leaves out.
fn match_open_rows(
    load: &Load,
    snapshot: Option<&KeyRange>,
    part: usize,
    storage: &impl Storage,
) -> Result<(Pairs, Vec<u32>)> {
    let (rows, keys) = read_keys_in(storage, part, snapshot.unwrap_or(&load.keys.extent()))?;
    let pairs = Pairs::joining(&load.keys, part, rows.start, &keys);
    if snapshot.is_none() {
        let closes = read_closes(storage, part, Some(&pairs.stored))?;
        return Ok((pairs.filter(|at| closes.is_null(at)), Vec::new()));
    }
    let closes = read_closes(storage, part, Some(&Vec::from_iter(rows.clone())))?;
    let is_open = |row| closes.is_null((row - rows.start) as usize);
    let mut matched = pairs.stored.iter().peekable();
    let left_out = rows
        .clone()
        .filter(|row| matched.next_if_eq(&row).is_none() && is_open(*row))
        .collect();
    Ok((pairs.filter(|at| is_open(pairs.stored[at])), left_out))
}

fn notes(plan: &Plan, load: &Load, rows: &[u32]) -> Result<RecordBatch> {
    let spec = plan.spec();
    let day = plan.merge.day;
    let mut columns: Vec<_> = load
        .rows
        .columns()
        .iter()
        .map(|column| new_null_array(column.data_type(), rows.len()))
        .collect();
    for column in spec.noted() {
        columns[column] = pick(load.rows.column(column), rows)?;
    }
    let spans: Vec<Span> = rows
        .iter()
        .map(|&row| Span::of_note(day.start(), load.gone[row as usize]))
        .collect();
    with_spans(spec, columns, &spans)
}
