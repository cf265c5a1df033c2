//! The fast path, for days after all others: match the load against the open rows, compare, close,
//! add.

use arrow_array::{Array, RecordBatch, new_null_array};

use super::Plan;
use super::changes::{Changes, Edit, EditsByPart, Effect, MergeCounts};
use super::compare::{Pairs, count_by_column, find_equal};
use super::load::Load;
use crate::Result;
use crate::column::equal::equal_rows;
use crate::key::KeyRange;
use crate::moment::Moment;
use crate::sort::{pick, pick_rows, rows_where};
use crate::table::storage::{FileKind, Place, Storage, parts_where, read_closes, read_keys_in};
use crate::table::versions::{Span, with_spans};

pub fn detect(
    plan: &Plan,
    load: &Load,
    range: &KeyRange,
    storage: &impl Storage,
) -> Result<Changes> {
    let spec = plan.spec();
    let calendar = plan.calendar()?;
    let is_snapshot = calendar.is_snapshot(calendar.first);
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
    let (open, left_out): (Vec<Pairs>, Vec<Vec<u32>>) = matches.into_iter().unzip();
    let effects = effects(load, &open, storage)?;
    let next_change = |row: usize| {
        let mut rest = (row..effects.len()).take_while(|&at| at == row || load.follows(at));
        let change = rest.find(|&at| effects[at].changes_rows());
        change.map(|at| load.moments[at])
    };

    let mut edits = EditsByPart::default();
    let mut counts = MergeCounts::default();
    for (pairs, left_out) in open.iter().zip(&left_out) {
        let midnight = calendar.first.start();
        let mut closed = Vec::from_iter(left_out.iter().map(|&stored| (stored, midnight)));
        for (loaded, stored) in pairs.iter() {
            closed.extend(next_change(loaded as usize).map(|close| (stored, close)));
        }
        let guard = counts.guard(calendar.first);
        guard.live += (pairs.loaded.len() + left_out.len()) as u64;
        guard.left_out += left_out.len() as u64;
        counts.count(calendar.first, Effect::Deleted, left_out.len() as i64);
        counts.rows_ended += closed.len() as u64;
        if !closed.is_empty() {
            let close = |(row, close): (u32, Moment)| (row, Edit::Close(Some(close)));
            edits.add(pairs.part, closed.into_iter().map(close).collect());
        }
    }
    let days = load.moments.iter().map(|&moment| calendar.day_of(moment));
    counts.count_all(days.zip(effects.iter().copied()));
    if plan.merge.dry_run {
        let changed = changed_places(load, &open, &effects);
        counts.by_column = count_by_column(storage, &load.rows, &changed, &spec.tracked())?;
    }

    let added = rows_where(effects.len(), |row| {
        matches!(effects[row], Effect::New | Effect::Changed)
    });
    let spans = Vec::from_iter(added.iter().map(|&row| {
        let row = row as usize;
        Span {
            start: load.moments[row],
            close: load
                .follows(row + 1)
                .then(|| next_change(row + 1))
                .flatten(),
        }
    }));
    let values = pick_rows(&load.rows, &added)?.columns().to_vec();
    counts.rows_added = added.len() as u64;
    Ok(Changes {
        edits,
        versions: with_spans(spec, values, &spans)?,
        notes: notes(load, is_snapshot, &open, &effects, storage)?,
        counts,
    })
}

/// A part's open rows, each with the first of the load's rows for its key; and for a snapshot,
/// those in its range that it leaves out.
fn match_open_rows(
    load: &Load,
    snapshot: Option<&KeyRange>,
    part: usize,
    storage: &impl Storage,
) -> Result<(Pairs, Vec<u32>)> {
    let (rows, keys) = read_keys_in(storage, part, snapshot.unwrap_or(&load.keys.extent()))?;
    let mut pairs = Pairs::joining(&load.keys, part, rows.start, &keys);
    for key in &mut pairs.loaded {
        *key = load.rows_of(*key as usize).start as u32;
    }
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

fn pairs_where(pairs: &[Pairs], keep: impl Fn(usize) -> bool) -> Vec<Pairs> {
    let kept = |pairs: &Pairs| pairs.filter(|at| keep(pairs.loaded[at] as usize));
    pairs.iter().map(kept).collect()
}

/// Each row's effect: on the open row if it is its key's first, and else on the row before it.
fn effects(load: &Load, open: &[Pairs], storage: &impl Storage) -> Result<Vec<Effect>> {
    let tracked = storage.spec().tracked();
    let gone = &load.gone;
    let mut effects = Vec::from_iter(gone.iter().map(|&gone| Effect::of(false, gone, false)));

    let with_values = pairs_where(open, |row| !gone[row]);
    let repeats = find_equal(storage, &load.rows, &with_values, &tracked)?;
    for row in open.iter().flat_map(|pairs| &pairs.loaded) {
        let row = *row as usize;
        effects[row] = Effect::of(true, gone[row], repeats[row]);
    }

    let followers = load.followers().filter(|&row| !gone[row - 1]);
    let followers = Vec::from_iter(followers.map(|row| (row - 1, row)));
    let repeats = equal_rows(load.rows.columns(), &tracked, &followers)?;
    for ((_, row), repeats) in followers.into_iter().zip(repeats) {
        effects[row] = Effect::of(true, gone[row], repeats);
    }
    Ok(effects)
}

/// Each changed row, after the one that it changes.
fn changed_places(load: &Load, open: &[Pairs], effects: &[Effect]) -> Vec<(Place, Place)> {
    let firsts = open.iter().flat_map(|pairs| {
        let part = pairs.part as u32;
        pairs
            .iter()
            .map(move |(loaded, row)| (Place { part, row }, Place::in_load(loaded)))
    });
    let followers = load.followers().map(|row| row as u32);
    let followers = followers.map(|row| (Place::in_load(row - 1), Place::in_load(row)));
    firsts
        .chain(followers)
        .filter(|(_, loaded)| effects[loaded.row as usize] == Effect::Changed)
        .collect()
}

fn notes(
    load: &Load,
    is_snapshot: bool,
    open: &[Pairs],
    effects: &[Effect],
    storage: &impl Storage,
) -> Result<RecordBatch> {
    let spec = storage.spec();
    let mut sees_other_values = vec![false; effects.len()];
    if is_snapshot && !spec.ignore.is_empty() {
        let repeats = |row: usize| effects[row] == Effect::Unchanged;
        let is_equal = find_equal(
            storage,
            &load.rows,
            &pairs_where(open, repeats),
            &spec.ignore,
        )?;
        for (row, sees_other_values) in sees_other_values.iter_mut().enumerate() {
            *sees_other_values = repeats(row) && !is_equal[row];
        }
    }
    let is_implied = |row: usize| is_snapshot && !sees_other_values[row] && load.is_alone(row);
    let rows = rows_where(effects.len(), |row| {
        !effects[row].changes_rows() && !is_implied(row)
    });

    let columns = load.rows.columns().iter();
    let mut columns =
        Vec::from_iter(columns.map(|column| new_null_array(column.data_type(), rows.len())));
    for column in spec.noted() {
        columns[column] = pick(load.rows.column(column), &rows)?;
    }
    let span = |&row: &u32| Span::of_note(load.moments[row as usize], load.gone[row as usize]);
    with_spans(spec, columns, &Vec::from_iter(rows.iter().map(span)))
}
