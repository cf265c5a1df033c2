//! Guesses which columns say when a row was created and modified. A wrong guess loses no change,
//! since verification does not rest on it.

use lalian_core::Result;
use lalian_core::engine::day::MICROS_PER_SECOND;
use lalian_io::zone::{Zone, now};
use lalian_source::mysql::survey::{ColumnFacts, Survey, TableFacts, TimeSample};

use super::names::{
    is_called_created, is_called_modified, is_named_a_time, is_named_created, is_named_event,
    is_named_for_key, is_named_modified,
};

/// Fewer rows than this show no habit.
const TELLING_ROWS: usize = 10;
const SECONDS_PER_DAY: i64 = 86_400;

pub struct Times<'a> {
    pub created: Option<&'a ColumnFacts>,
    pub modified: Vec<&'a ColumnFacts>,
    /// The modification column, if the application seldom sets it.
    pub mostly_null: Option<&'a ColumnFacts>,
}

pub fn guess<'a>(survey: &mut Survey, facts: &'a TableFacts, zone: Zone) -> Result<Times<'a>> {
    let key = facts.key.as_ref().map_or("", |key| &key[0]);
    let signs_of_creation: [&dyn Fn(&ColumnFacts) -> bool; 3] =
        [&is_named_created, &is_called_created, &|column| {
            is_named_for_key(column, key)
        }];
    let signs_of_modification: [&dyn Fn(&ColumnFacts) -> bool; 3] = [
        &|column| column.is_set_on_update,
        &is_named_modified,
        &is_called_modified,
    ];
    let is_candidate = |column: &&ColumnFacts| {
        column.has_time_type
            || signs_of_creation
                .iter()
                .chain(&signs_of_modification)
                .any(|sign| sign(column))
    };
    let mut samples = survey.sample_times(
        facts,
        &Vec::from_iter(facts.columns.iter().filter(is_candidate)),
        zone,
    )?;
    let tomorrow = zone.local(now()) / MICROS_PER_SECOND + SECONDS_PER_DAY;
    samples.retain(|sample| {
        sample.column.is_set_on_update || !is_mostly(sample, |time| time > Some(tomorrow))
    });

    // A number or a text that is named `operation` may be empty now, and is no time.
    samples.retain(|TimeSample { column, times }| {
        column.has_time_type || times.iter().any(Option::is_some) || is_named_a_time(column)
    });

    let is_fixed = |sample: &&TimeSample| !sample.column.is_set_on_update;
    let created = signs_of_creation.iter().find_map(|sign| {
        samples
            .iter()
            .filter(is_fixed)
            .find(|sample| sign(sample.column))
    });
    let others =
        Vec::from_iter(samples.iter().filter(|sample| {
            created.is_none_or(|created| created.column.name != sample.column.name)
        }));

    // Where two columns have a sign, as `update_time` and `operate_time` may, either can be the one
    // that is kept up.
    let is_set_by_server = others.iter().any(|sample| sample.column.is_set_on_update);
    let signs = if is_set_by_server {
        &signs_of_modification[..1]
    } else {
        &signs_of_modification
    };
    let mut modified = Vec::from_iter(
        others
            .iter()
            .copied()
            .filter(|sample| signs.iter().any(|sign| sign(sample.column))),
    );
    if let (true, Some(created)) = (modified.is_empty(), created) {
        modified.extend(
            others
                .iter()
                .copied()
                .find(|sample| behaves_as_modified(sample, created)),
        );
    }
    let is_neglected = |sample: &&TimeSample| {
        !sample.column.is_set_on_update && is_mostly(sample, |time| time.is_none())
    };
    let is_kept_up = !modified.iter().all(is_neglected);
    let mostly_null = if is_kept_up {
        None
    } else {
        modified.first().map(|sample| sample.column)
    };
    if !is_kept_up && created.is_some() {
        modified.extend(others.iter().copied().filter(|sample| {
            is_named_event(sample.column) && !signs.iter().any(|sign| sign(sample.column))
        }));
    }
    Ok(Times {
        created: created.map(|sample| sample.column),
        modified: modified.iter().map(|sample| sample.column).collect(),
        mostly_null,
    })
}

fn is_mostly(sample: &TimeSample, test: impl Fn(Option<i64>) -> bool) -> bool {
    let rows = sample.times.len();
    rows >= TELLING_ROWS && 2 * sample.times.iter().filter(|&&time| test(time)).count() > rows
}

/// It is the creation time in some rows, later in others, and never earlier or absent.
fn behaves_as_modified(sample: &TimeSample, created: &TimeSample) -> bool {
    let delays = sample
        .times
        .iter()
        .zip(&created.times)
        .map(|(time, created)| Some((*time)? - (*created)?));
    let Some(delays) = delays.collect::<Option<Vec<i64>>>() else {
        return false;
    };
    delays.len() >= TELLING_ROWS
        && delays.iter().min() == Some(&0)
        && delays.iter().any(|&delay| delay > 1)
}
