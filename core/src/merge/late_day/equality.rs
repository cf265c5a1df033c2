//! Step 4: the comparisons of values that the fold needs, made for all keys at once.

use std::collections::BTreeMap;

use super::nearby::StoredRow;
use super::observations::{Observation, Observations, Source};
use crate::Result;
use crate::column::equal::equal_rows;
use crate::merge::compare::{Pairs, count_by_column, equal_places, find_equal};
use crate::merge::load::Load;
use crate::table::storage::{Place, Storage};

/// Points loaded rows at the stored values that they repeat, so that the same rows again change
/// nothing.
pub fn prefer_stored_rows(
    load: &Load,
    observations: &mut Observations,
    storage: &impl Storage,
) -> Result<()> {
    let spec = storage.spec();
    let all = &mut observations.all;
    let version = |observation: &Observation| Some(observation.version?.place);
    for (at, place) in equal_to(load, all, version, &spec.tracked(), storage)? {
        all[at].values.iter_mut().for_each(|it| it.tracked = place);
    }
    let note = |observation: &Observation| {
        let tracked = observation.values?.tracked;
        (!tracked.is_in_load()).then(|| observation.note.unwrap_or(tracked))
    };
    for (at, place) in equal_to(load, all, note, &spec.ignore, storage)? {
        all[at].values.iter_mut().for_each(|it| it.ignored = place);
    }
    Ok(())
}

/// The loaded rows that equal the stored row which `partner` names, by their observations.
fn equal_to(
    load: &Load,
    observations: &[Observation],
    partner: impl Fn(&Observation) -> Option<Place>,
    columns: &[usize],
    storage: &impl Storage,
) -> Result<Vec<(usize, Place)>> {
    let pair = |observation: &Observation| match (observation.source, observation.values) {
        (Source::Loaded(row), Some(_)) => Some((row, partner(observation)?)),
        _ => None,
    };
    let pairs = Pairs::by_part(observations.iter().filter_map(pair));
    let is_equal = find_equal(storage, &load.rows, &pairs, columns)?;
    let equal = observations.iter().enumerate().filter_map(|(at, it)| {
        let (row, place) = pair(it)?;
        is_equal[row as usize].then_some((at, place))
    });
    Ok(equal.collect())
}

/// A row's tracked values, and the stored version of its moment.
#[derive(Clone, Copy)]
struct Side {
    tracked: Place,
    version: Option<StoredRow>,
}

/// The position of each observation that has a row and follows one, with those two rows.
fn successions(observations: &Observations) -> impl Iterator<Item = (usize, Side, Side)> {
    let sides = observations.by_key().flat_map(|(key, of_key)| {
        let mut last = key.edge.open.map(|open| Side {
            tracked: open.values.tracked,
            version: key.edge.stored,
        });
        of_key.iter().map(move |observation| {
            let side = observation.values.map(|values| Side {
                tracked: values.tracked,
                version: observation.version,
            });
            std::mem::replace(&mut last, side).zip(side)
        })
    });
    (0..)
        .zip(sides)
        .filter_map(|(at, sides)| sides.map(|(earlier, later)| (at, earlier, later)))
}

/// Whether two rows are equal, if that follows from what [`prefer_stored_rows`] found.
fn known(earlier: Side, later: Side) -> Option<bool> {
    if earlier.tracked == later.tracked {
        return Some(true);
    }
    let (first, second) = earlier.version.zip(later.version)?;
    let as_stored = [
        first.place == earlier.tracked,
        second.place == later.tracked,
    ];
    // A version differs from its stored neighbours, or they would be one version.
    let differ = if first == second {
        as_stored.contains(&true)
    } else {
        as_stored == [true; 2] && first.span.close == Some(second.span.start)
    };
    differ.then_some(false)
}

/// Sets `repeats`. It relies on [`prefer_stored_rows`] having run.
pub fn find_repeats(
    load: &Load,
    observations: &mut Observations,
    storage: &impl Storage,
) -> Result<()> {
    let mut repeats = Vec::new();
    // By whether the earlier and the later row are loaded.
    let mut unknown: BTreeMap<_, (Vec<usize>, Vec<_>)> = BTreeMap::new();
    for (at, earlier, later) in successions(observations) {
        if let Some(is_equal) = known(earlier, later) {
            repeats.extend(is_equal.then_some(at));
            continue;
        }
        let are_loaded = [earlier, later].map(|side| side.tracked.is_in_load());
        let (positions, pairs) = unknown.entry(are_loaded).or_default();
        positions.push(at);
        pairs.push((earlier.tracked, later.tracked));
    }

    let tracked = storage.spec().tracked();
    for (are_loaded, (positions, pairs)) in unknown {
        let are_equal = match are_loaded {
            [false, false] => equal_places(storage, &load.rows, &pairs, &tracked)?,
            [true, true] => {
                let rows = pairs.iter().map(|(a, b)| (a.row as usize, b.row as usize));
                equal_rows(load.rows.columns(), &tracked, &Vec::from_iter(rows))?
            }
            _ => {
                // The load's places sort last.
                let mixed = pairs.iter().map(|&(a, b)| (a.max(b).row, a.min(b)));
                let by_part = Pairs::by_part(mixed.clone());
                let is_equal = find_equal(storage, &load.rows, &by_part, &tracked)?;
                mixed.map(|(row, _)| is_equal[row as usize]).collect()
            }
        };
        let answers = positions.into_iter().zip(are_equal);
        repeats.extend(answers.filter_map(|(at, is_equal)| is_equal.then_some(at)));
    }
    for at in repeats {
        observations.all[at].repeats = true;
    }
    Ok(())
}

/// For each tracked column, how many loaded rows differ in it from the row before them.
pub fn changes_by_column(
    load: &Load,
    observations: &Observations,
    storage: &impl Storage,
) -> Result<BTreeMap<usize, u64>> {
    let changed =
        successions(observations).filter_map(|(at, earlier, _)| match observations.all[at] {
            Observation {
                source: Source::Loaded(row),
                repeats: false,
                ..
            } => Some((earlier.tracked, Place::in_load(row))),
            _ => None,
        });
    let tracked = storage.spec().tracked();
    count_by_column(storage, &load.rows, &Vec::from_iter(changed), &tracked)
}
