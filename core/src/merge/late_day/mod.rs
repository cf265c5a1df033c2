//! The general path, for a day that is late or merged again.
//!
//! An observation is what a load said of a key: a row, or that it is gone. A key's versions are the
//! fold of its observations in day order. Those that had an effect can be read off the versions,
//! and the others off the notes and the list of snapshot days. So a late day swaps one observation,
//! and folds again from the version before it up to the next observation. No other version moves.
//!
//! Until the last step, a row is only a [`Place`], so that values are read a column at a time and
//! only where they matter. `docs/architecture.md` works one late day through these steps.

mod equality;
mod fold;
mod keys;
mod materialise;
mod nearby;
mod neighbourhood;

use self::fold::Drafts;
pub use self::keys::may_concern_other_keys;
use self::nearby::NearbyIndex;
use self::neighbourhood::{Draft, Neighbourhood, Observation};
use super::Plan;
use super::changes::{Changes, MergeCounts};
use super::load::Load;
use crate::key::KeyRange;
use crate::moment::Moment;
use crate::table::ledger::Kind;
use crate::table::storage::{Place, Storage};
use crate::table::versions::Span;
use crate::{Day, Result};

/// What every key of a merge has in common.
struct Calendar {
    day: Moment,
    was_snapshot: bool,
    is_snapshot: bool,
    /// The day's rows may start before it, so no version precedes the day.
    starts_from_rows: bool,
    later_snapshots: Vec<Moment>,
    has_ignored_columns: bool,
}

impl Calendar {
    fn of(plan: &Plan) -> Self {
        Self {
            day: plan.merge.day.start(),
            was_snapshot: plan.was_snapshot(),
            is_snapshot: plan.kind == Kind::Snapshot,
            starts_from_rows: plan.starts_from_rows(),
            later_snapshots: plan
                .ledger
                .snapshots_after(plan.merge.day)
                .into_iter()
                .map(Day::start)
                .collect(),
            has_ignored_columns: !plan.spec().ignore.is_empty(),
        }
    }
}

pub fn detect(
    plan: &Plan,
    load: &Load,
    range: &KeyRange,
    storage: &impl Storage,
) -> Result<Changes> {
    // The neighbourhoods are freed before any whole row is read.
    let drafts = draft(plan, load, range, storage)?;
    materialise::materialise(drafts, load, storage)
}

fn draft(plan: &Plan, load: &Load, range: &KeyRange, storage: &impl Storage) -> Result<Drafts> {
    let calendar = Calendar::of(plan);
    let keys = keys::concerned(plan, load, range, storage)?;
    let index = NearbyIndex::read(plan, &calendar, &keys, storage)?;

    let mut loaded_rows = vec![None; keys.len()];
    keys.join(&load.keys, |key, row| loaded_rows[key] = Some(row as u32));
    debug_assert_eq!(
        loaded_rows.iter().flatten().count(),
        load.keys.len(),
        "every loaded key is concerned"
    );

    let mut neighbourhoods = Vec::with_capacity(keys.len());
    for (key, loaded_row) in loaded_rows.into_iter().enumerate() {
        if let Some(mut around) = Neighbourhood::new(&calendar, loaded_row, &index.of(key)) {
            around.now = new_observation(plan, load, &around);
            neighbourhoods.push(around);
        }
    }
    equality::prefer_stored_rows(load, &mut neighbourhoods, storage)?;
    equality::compare_with_neighbours(load, &mut neighbourhoods, storage)?;

    let mut drafts = Drafts::default();
    for around in &neighbourhoods {
        count_for_guards(plan, around, &mut drafts.counts);
        fold::fold(&calendar, around, &mut drafts);
    }
    if plan.merge.dry_run {
        drafts.counts.by_column = equality::changes_by_column(load, &neighbourhoods, storage)?;
    }
    Ok(drafts)
}

/// What the day says of a key once the load is in.
fn new_observation(plan: &Plan, load: &Load, around: &Neighbourhood) -> Option<Observation> {
    match around.loaded_row {
        Some(row) if load.gone[row as usize] => Some(Observation::Gone),
        Some(row) => {
            let start = load.starts[row as usize];
            Some(Observation::Row(Draft::whole(
                Place::in_load(row),
                Span { start, close: None },
            )))
        }
        None if plan.merge.append && around.was.is_some() => around.was,
        None if plan.kind == Kind::Snapshot => Some(Observation::Gone),
        None => None,
    }
}

/// Counts what the guards against mass deletes and second batches ask.
fn count_for_guards(plan: &Plan, around: &Neighbourhood, counts: &mut MergeCounts) {
    let had_row = around.was.and_then(Observation::row).is_some();
    let was_listed = had_row || (around.was.is_some() && !plan.was_snapshot());
    let is_listed = around.loaded_row.is_some() || (plan.merge.append && around.was.is_some());
    let is_live = if plan.is_first_day_again() {
        had_row
    } else {
        around.before.is_some()
    };
    counts.live += u64::from(is_live);
    counts.left_out += u64::from(is_live && !is_listed);
    counts.had += u64::from(was_listed);
    counts.lost += u64::from(was_listed && !is_listed);
}
