//! Step 4: the comparisons of values that the fold needs, made for all keys at once.

use std::collections::BTreeMap;

use super::neighbourhood::{Neighbourhood, Observation};
use crate::Result;
use crate::merge::compare::{Pairs, count_by_column, equal_places, find_equal};
use crate::merge::load::Load;
use crate::table::storage::{Place, Storage};

/// Points loaded rows at the stored values that they repeat, so that the same rows again change
/// nothing.
pub fn prefer_stored_rows(
    load: &Load,
    keys: &mut [Neighbourhood],
    storage: &impl Storage,
) -> Result<()> {
    let spec = storage.spec();
    let todays_version = |around: &Neighbourhood| Some(around.today.version?.place);
    let is_equal = find_equal(
        storage,
        &load.rows,
        &pair_with(keys, todays_version),
        &spec.tracked(),
    )?;
    for around in keys
        .iter_mut()
        .filter(|around| loaded_row_is(&is_equal, around))
    {
        if let (Some(place), Some(Observation::Row(now))) =
            (todays_version(around), &mut around.now)
        {
            now.tracked = place;
        }
    }

    let earlier_ignored = |around: &Neighbourhood| {
        let was = around.was?.row()?;
        (around.held() == Some(was.tracked)).then_some(was.ignored)
    };
    let is_equal = find_equal(
        storage,
        &load.rows,
        &pair_with(keys, earlier_ignored),
        &spec.ignore,
    )?;
    for around in keys
        .iter_mut()
        .filter(|around| loaded_row_is(&is_equal, around))
    {
        if let (Some(place), Some(Observation::Row(now))) =
            (earlier_ignored(around), &mut around.now)
        {
            now.ignored = place;
        }
    }
    Ok(())
}

/// Sets `now_repeats` and `next_repeats`. It relies on [`prefer_stored_rows`] having run.
pub fn compare_with_neighbours(
    load: &Load,
    keys: &mut [Neighbourhood],
    storage: &impl Storage,
) -> Result<()> {
    let now_repeats = compare(load, keys, storage, |around| {
        Some((around.now?.row()?.tracked, around.before?.place))
    })?;
    let next_repeats = compare(load, keys, storage, |around| {
        Some((around.held()?, around.next?.version?.place))
    })?;
    for (key, around) in keys.iter_mut().enumerate() {
        around.now_repeats = now_repeats[key];
        around.next_repeats = next_repeats[key];
    }
    Ok(())
}

/// For each tracked column, how many loaded rows differ in it from the version before.
pub fn changes_by_column(
    load: &Load,
    keys: &[Neighbourhood],
    storage: &impl Storage,
) -> Result<BTreeMap<usize, u64>> {
    let changed = pair_with(keys, |around| match around.before {
        Some(before) if !around.now_repeats => Some(before.place),
        _ => None,
    });
    count_by_column(storage, &load.rows, &changed, &storage.spec().tracked())
}

fn loaded_row_is(flags: &[bool], around: &Neighbourhood) -> bool {
    around.loaded_row.is_some_and(|row| flags[row as usize])
}

/// Pairs each loaded row that does not delete its key with the stored row that `partner` names.
fn pair_with(
    keys: &[Neighbourhood],
    partner: impl Fn(&Neighbourhood) -> Option<Place>,
) -> Vec<Pairs> {
    let with_rows = keys
        .iter()
        .filter(|around| matches!(around.now, Some(Observation::Row(_))));
    Pairs::by_part(with_rows.filter_map(|around| around.loaded_row.zip(partner(around))))
}

/// How to learn whether two rows of a key have the same tracked values.
enum Comparison {
    Known(bool),
    LoadedWith { loaded: u32, stored: Place },
    Stored(Place, Place),
}

impl Comparison {
    fn of(around: &Neighbourhood, rows: Option<(Place, Place)>) -> Self {
        let Some((left, right)) = rows else {
            return Self::Known(false);
        };
        debug_assert!(!right.is_in_load(), "the second row is stored");
        // The day's version differs from its stored neighbours, or they would be one version. And a
        // loaded row that equals it has been replaced by it.
        let todays = around.today.version.map(|version| version.place);
        if left == right || todays == Some(left) || todays == Some(right) {
            Self::Known(left == right)
        } else if left.is_in_load() {
            Self::LoadedWith {
                loaded: left.row,
                stored: right,
            }
        } else {
            Self::Stored(left, right)
        }
    }
}

/// For each key, whether the two rows that `rows_of` names have the same tracked values.
fn compare(
    load: &Load,
    keys: &[Neighbourhood],
    storage: &impl Storage,
    rows_of: impl Fn(&Neighbourhood) -> Option<(Place, Place)>,
) -> Result<Vec<bool>> {
    let comparisons = || {
        keys.iter()
            .map(|around| Comparison::of(around, rows_of(around)))
    };
    let mut with_load = Vec::new();
    let mut both_stored = Vec::new();
    for comparison in comparisons() {
        match comparison {
            Comparison::Known(_) => {}
            Comparison::LoadedWith { loaded, stored } => with_load.push((loaded, stored)),
            Comparison::Stored(left, right) => both_stored.push((left, right)),
        }
    }
    let tracked = storage.spec().tracked();
    let by_loaded_row = find_equal(
        storage,
        &load.rows,
        &Pairs::by_part(with_load.into_iter()),
        &tracked,
    )?;
    let mut in_turn = equal_places(storage, &load.rows, &both_stored, &tracked)?.into_iter();
    let answers = comparisons().map(|comparison| match comparison {
        Comparison::Known(is_equal) => is_equal,
        Comparison::LoadedWith { loaded, .. } => by_loaded_row[loaded as usize],
        Comparison::Stored(..) => in_turn.next() == Some(true),
    });
    Ok(answers.collect())
}
