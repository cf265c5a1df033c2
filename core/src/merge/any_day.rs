//! The general path, for a day that is late or merged again. It finds the keys concerned, reads what
//! [`super::fold`] must know of them a column at a time, and turns the drafts into rows.

use std::sync::Arc;

use arrow_array::{RecordBatch, new_null_array};

use super::Plan;
use super::changes::Changes;
use super::compare::{Pairs, count_by_column, equal_places, find_equal};
use super::fold::{Calendar, Draft, Drafts, Neighbourhood, Observation};
use super::found::Found;
use super::load::Load;
use crate::Result;
use crate::key::{KeyRange, Keys};
use crate::sort::{Order, pick_rows};
use crate::table::ledger::Kind;
use crate::table::storage::{FileStatistics, Place, FileKind, Storage, gather, parts_where, read_spans};
use crate::table::versions::{Span, with_spans};

/// A key concerned, with its row in the load if it has one.
type Subject<'a> = (Neighbourhood<'a>, Option<u32>);

pub fn detect(plan: &Plan, load: &Load, range: &KeyRange, storage: &impl Storage) -> Result<Changes> {
    materialise(draft(plan, load, range, storage)?, load, storage)
}

fn draft(plan: &Plan, load: &Load, range: &KeyRange, storage: &impl Storage) -> Result<Drafts> {
    let calendar = Calendar {
        day: plan.merge.day,
        was_snapshot: plan.was_snapshot(),
        is_snapshot: plan.kind == Kind::Snapshot,
        starts_from_rows: plan.starts_from_rows(),
        later_snapshots: plan.ledger.snapshots_after(plan.merge.day),
        has_ignored_columns: !plan.spec().ignore.is_empty(),
    };
    let keys = concerned_keys(plan, load, range, storage)?;
    let found = Found::read(plan, &calendar, &keys, storage)?;
    let mut loaded = vec![None; keys.len()];
    keys.join(&load.keys, |key, row| loaded[key] = Some(row as u32));

    let mut drafts = Drafts::default();
    let mut subjects: Vec<Subject> = Vec::with_capacity(keys.len());
    for (key, row) in loaded.into_iter().enumerate() {
        let known = found.of(key);
        let Some(place) = row.map(Place::in_load).or(known.rows().next().map(|stored| stored.place)) else { continue };
        let mut around = Neighbourhood::new(&calendar, place, &known);
        around.now = observe(plan, load, row, &around);
        count_for_guards(plan, row, &around, &mut drafts);
        subjects.push((around, row));
    }
    prefer_stored_rows(load, &mut subjects, storage)?;
    compare_with_neighbours(load, &mut subjects, storage)?;
    subjects.iter().for_each(|(around, _)| around.fold(&calendar, &mut drafts));
    if plan.merge.dry_run {
        let changed = pairs(&subjects, |around| Some(around.before.filter(|_| !around.repeats_before)?.place));
        drafts.counts.by_column = count_by_column(storage, &load.rows, &changed, &plan.spec().tracked())?;
    }
    Ok(drafts)
}

/// Whether the merge speaks of every key that has a row around its day.
fn concerns_every_key(plan: &Plan) -> bool {
    let (was_snapshot, is_snapshot) = (plan.was_snapshot(), plan.kind == Kind::Snapshot);
    if plan.merge.append {
        is_snapshot && !was_snapshot
    } else {
        was_snapshot || is_snapshot || plan.starts_from_rows()
    }
}

fn replaces_a_load(plan: &Plan) -> bool {
    plan.earlier_load().is_some() && !plan.merge.append
}

/// Whether a part may have keys that the merge concerns although the load lacks them.
pub fn may_concern_other_keys(plan: &Plan, part: &FileStatistics) -> bool {
    let day = plan.merge.day;
    match (part.kind, concerns_every_key(plan)) {
        (FileKind::Versions, true) => part.starts.0 <= day && part.reaches(day),
        (FileKind::Versions, false) => replaces_a_load(plan) && (part.may_start_on(day) || part.may_close_on(day)),
        (FileKind::Notes, every_key) => (every_key || replaces_a_load(plan)) && part.may_start_on(day),
    }
}

/// The load's keys, and those of which the day said or will say something without the load naming them.
fn concerned_keys(plan: &Plan, load: &Load, range: &KeyRange, storage: &impl Storage) -> Result<Keys> {
    let (key, day, every_key) = (&plan.spec().key, plan.merge.day, concerns_every_key(plan));
    let loaded = load.rows.project(key)?;
    let order = Order { schema: loaded.schema(), key: (0..key.len()).collect(), then_by: None };
    let parts = parts_where(storage, |part| {
        range.meets(&part.first, &part.last) && may_concern_other_keys(plan, &part.statistics)
    });
    let mut batches = storage.each(&parts, |&part| {
        let is_concerned = |span: Span| match storage.parts()[part].statistics.kind {
            FileKind::Versions if every_key => span.start <= day && span.close.is_none_or(|close| close >= day),
            _ => span.start == day || span.close == Some(day),
        };
        let near = Vec::from_iter(storage.rows_around(part, range)?);
        let spans = near.iter().zip(read_spans(storage, part, Some(&near))?);
        let rows = Vec::from_iter(spans.filter(|(_, span)| is_concerned(*span)).map(|(row, _)| *row));
        let columns = key.iter().map(|&column| storage.read(part, column, Some(&rows))).collect::<Result<_>>()?;
        let batch = RecordBatch::try_new(Arc::clone(&order.schema), columns)?;
        let within = order.keys(&batch)?.rows_in(range);
        Ok(batch.slice(within.start, within.len()))
    })?;
    batches.push(loaded);
    let sorted = order.sort(batches)?;
    let firsts: Vec<u32> = order.keys(&sorted)?.groups().map(|rows| rows.start as u32).collect();
    order.keys(&pick_rows(&sorted, &firsts)?)
}

/// What the day says of a key from now on.
fn observe(plan: &Plan, load: &Load, row: Option<u32>, around: &Neighbourhood) -> Option<Observation> {
    match row {
        Some(row) if load.gone[row as usize] => Some(Observation::Gone),
        Some(row) => {
            let (place, start) = (Place::in_load(row), load.starts[row as usize]);
            Some(Observation::Row(Draft { tracked: place, ignored: place, span: Span { start, close: None } }))
        }
        None => around.was.filter(|_| plan.merge.append).or((plan.kind == Kind::Snapshot).then_some(Observation::Gone)),
    }
}

fn count_for_guards(plan: &Plan, row: Option<u32>, around: &Neighbourhood, drafts: &mut Drafts) {
    let had_row = around.was.and_then(Observation::row).is_some();
    let is_absent = row.is_none() && !(plan.merge.append && around.was.is_some());
    let is_live = if plan.is_first_day_again() { had_row } else { around.before.is_some() };
    let had = had_row || around.was.is_some() && !plan.was_snapshot();
    drafts.counts.live += u64::from(is_live);
    drafts.counts.left_out += u64::from(is_live && is_absent);
    drafts.counts.had += u64::from(had);
    drafts.counts.lost += u64::from(had && is_absent);
}

/// Pairs each loaded row that does not delete its key with the stored row that `partner` names.
fn pairs(subjects: &[Subject], partner: impl Fn(&Neighbourhood) -> Option<Place>) -> Vec<Pairs> {
    Pairs::by_part(subjects.iter().filter_map(|(around, row)| around.now?.row().and(row.zip(partner(around)))))
}

/// Points loaded rows at the stored values that they repeat, so that the same rows again change nothing.
fn prefer_stored_rows(load: &Load, subjects: &mut [Subject], storage: &impl Storage) -> Result<()> {
    let spec = storage.spec();
    let version = |around: &Neighbourhood| around.today.version.map(|version| version.place);
    let equal = find_equal(storage, &load.rows, &pairs(subjects, version), &spec.tracked())?;
    for (around, _) in subjects.iter_mut().filter(|(_, row)| row.is_some_and(|row| equal[row as usize])) {
        if let (Some(place), Some(Observation::Row(draft))) = (version(around), &mut around.now) {
            draft.tracked = place;
        }
    }
    let ignored =
        |around: &Neighbourhood| Some(around.was?.row().filter(|was| Some(was.tracked) == around.held())?.ignored);
    let equal = find_equal(storage, &load.rows, &pairs(subjects, ignored), &spec.ignore)?;
    for (around, _) in subjects.iter_mut().filter(|(_, row)| row.is_some_and(|row| equal[row as usize])) {
        if let (Some(place), Some(Observation::Row(draft))) = (ignored(around), &mut around.now) {
            draft.ignored = place;
        }
    }
    Ok(())
}

fn compare_with_neighbours(load: &Load, subjects: &mut [Subject], storage: &impl Storage) -> Result<()> {
    let before = settle(load, subjects, storage, |around| Some((around.now?.row()?.tracked, around.before?.place)))?;
    let next = settle(load, subjects, storage, |around| Some((around.held()?, around.next?.version?.place)))?;
    for ((around, _), repeats) in subjects.iter_mut().zip(before.into_iter().zip(next)) {
        (around.repeats_before, around.next_repeats) = repeats;
    }
    Ok(())
}

/// For each key, whether the two rows that `question` names have the same tracked values. The second is stored.
fn settle(
    load: &Load,
    subjects: &[Subject],
    storage: &impl Storage,
    question: impl Fn(&Neighbourhood) -> Option<(Place, Place)>,
) -> Result<Vec<bool>> {
    let tracked = storage.spec().tracked();
    let open =
        |around: &Neighbourhood| question(around).filter(|&(left, right)| around.known_equality(left, right).is_none());
    let with_load = pairs(subjects, |around| Some(open(around).filter(|(left, _)| left.is_in_load())?.1));
    let load_equals = find_equal(storage, &load.rows, &with_load, &tracked)?;
    let stored: Vec<_> =
        subjects.iter().filter_map(|(around, _)| open(around).filter(|(left, _)| !left.is_in_load())).collect();
    let mut stored_equal = equal_places(storage, &load.rows, &stored, &tracked)?.into_iter();
    let answers = subjects.iter().map(|(around, _)| {
        question(around).is_some_and(|(left, right)| match around.known_equality(left, right) {
            Some(known) => known,
            None if left.is_in_load() => load_equals[left.row as usize],
            None => stored_equal.next() == Some(true),
        })
    });
    Ok(answers.collect())
}

fn materialise(drafts: Drafts, load: &Load, storage: &impl Storage) -> Result<Changes> {
    let Drafts { edits, versions, mut notes, mut unless_implied, counts } = drafts;
    let spec = storage.spec();
    unless_implied.retain(|candidate| !candidate.days.is_empty());
    let candidates: Vec<_> = unless_implied.iter().map(|candidate| (candidate.seen, candidate.stored)).collect();
    let implied = equal_places(storage, &load.rows, &candidates, &spec.ignore)?;
    for (needed, _) in unless_implied.iter().zip(implied).filter(|(_, implied)| !implied) {
        notes.extend(needed.days.iter().map(|&day| Draft::note(needed.seen, day, false)));
    }
    let rows = |drafts: &[Draft], tracked: &[usize]| {
        let mut columns: Vec<_> =
            spec.columns.iter().map(|column| new_null_array(&column.ty.arrow(), drafts.len())).collect();
        let tracked_at: Vec<Place> =
            drafts.iter().map(|draft| if draft.ignored.is_in_load() { draft.ignored } else { draft.tracked }).collect();
        let ignored_at: Vec<Place> = drafts.iter().map(|draft| draft.ignored).collect();
        for (places, wanted) in [(tracked_at, tracked), (ignored_at, &spec.noted())] {
            gather(storage, &load.rows, &places, wanted)?
                .into_iter()
                .zip(wanted)
                .for_each(|(values, &column)| columns[column] = values);
        }
        let spans: Vec<Span> = drafts.iter().map(|draft| draft.span).collect();
        spec.version_order().sort(vec![with_spans(spec, columns, &spans)?])
    };
    Ok(Changes { edits, versions: rows(&versions, &spec.tracked())?, notes: rows(&notes, &[])?, counts })
}
