//! The general path, for days that are late or merged again.
//!
//! An observation is what a load said of a key at one moment: a row, or that it is gone. A key's
//! versions are the fold of its observations in order of time, and a daily table is the case of one
//! observation a day. Those that had an effect can be read off the versions, and the others off the
//! notes and the list of snapshot days. So a merge swaps the observations of its days, and folds
//! again from the version before them up to the next observation. No other version moves.
//!
//! Until the last step, a row is only a [`Place`](crate::table::storage::Place), so that values are
//! read a column at a time and only where they matter. `docs/architecture.md` works one late day
//! through these steps.

mod equality;
mod fold;
mod heavy_key;
mod keys;
mod materialise;
mod nearby;
mod observations;
mod trace;

use self::fold::{Drafts, Fold};
pub use self::heavy_key::HeavyKey;
pub use self::keys::may_hold_many;
use self::nearby::Nearby;
use self::observations::{Edge, Observations};
use super::Plan;
use super::calendar::Calendar;
use super::changes::Changes;
use super::load::Load;
use crate::Result;
use crate::key::{KeyRange, Keys};
use crate::table::storage::Storage;
use crate::window::Window;

/// What all the keys of one call have in common.
struct Scope<'a> {
    plan: &'a Plan,
    calendar: &'a Calendar,
    load: &'a Load,
    /// The moments whose observations are swapped: the calendar's period, or a part of it.
    window: Window,
    heavy: Option<&'a HeavyKey>,
}

impl Scope<'_> {
    fn ends_the_period(&self) -> bool {
        self.window.end == self.calendar.period().end
    }

    fn has_ignored_columns(&self) -> bool {
        !self.plan.spec().ignore.is_empty()
    }
}

pub fn detect(
    plan: &Plan,
    load: &Load,
    range: &KeyRange,
    storage: &impl Storage,
) -> Result<Changes> {
    let calendar = plan.calendar()?;
    let scope = Scope {
        plan,
        calendar,
        load,
        window: calendar.period(),
        heavy: None,
    };
    // The observations are freed before any whole row is read.
    let (drafts, _) = draft(&scope, &keys::concerned(&scope, range, storage)?, storage)?;
    materialise::materialise(drafts, load, storage)
}

/// Also returns how the last key stands when the window ends.
fn draft(scope: &Scope, keys: &Keys, storage: &impl Storage) -> Result<(Drafts, Option<Edge>)> {
    let nearby = Nearby::read(scope, keys, storage)?;
    let mut drafts = Drafts::default();
    let mut observations = Observations::new(scope, keys, &nearby, &mut drafts.counts);
    equality::prefer_stored_rows(scope.load, &mut observations, storage)?;
    equality::find_repeats(scope.load, &mut observations, storage)?;
    if scope.plan.merge.dry_run {
        drafts.counts.by_column = equality::changes_by_column(scope.load, &observations, storage)?;
    }
    let mut fold = Fold::new(scope, &nearby, &mut drafts);
    let mut edge = None;
    for (key, of_key) in observations.by_key() {
        edge = Some(fold.key(key, of_key));
    }
    Ok((drafts, edge))
}
