//! Holds each path of the merge to the naive model.

#[path = "../../tests/model/mod.rs"]
mod model;

use std::cell::Cell;
use std::collections::BTreeSet;

use arrow_array::RecordBatch;
use arrow_array::cast::AsArray;

use self::model::{Model, Subject};
use crate::engine::alter::{Alteration, Erasure};
use crate::engine::day::{MICROS_PER_DAY, Moment};
use crate::engine::key::KeyRange;
use crate::engine::merge::{Changes, HeavyKey, Layer, Plan};
use crate::engine::sort::{pick_rows, rows_where};
use crate::engine::table::{Bounds, Storage, read_rows};
use crate::{Day, Log, MemoryTable, Merge, Options, Result, Rows, to_csv};

#[derive(Clone, Copy, PartialEq)]
pub enum Path {
    Usual,
    /// Even the next day takes the general path.
    General,
    /// Every key is taken for a heavy one.
    Windows,
}

thread_local! {
    pub static PATH: Cell<Path> = const { Cell::new(Path::Usual) };
}

/// Stands in for [`Plan::detect`] in a table in memory.
pub fn detect(plan: &Plan, sorted: &RecordBatch, storage: &impl Storage) -> Result<Changes> {
    // It also refuses what is wrong with the load.
    let usual = plan.detect(sorted, &KeyRange::ALL, storage)?;
    let Some(moments) = plan
        .load_order()
        .then_by
        .filter(|_| PATH.get() == Path::Windows)
    else {
        return Ok(usual);
    };
    let moments: &Bounds = sorted.column(moments).as_primitive();
    let order = plan.spec().version_order();
    let loaded = order.keys(sorted)?;
    let mut keys = BTreeSet::from_iter((0..loaded.len()).map(|row| loaded.get(row).to_owned()));
    for part in 0..storage.parts().len() {
        let stored = order.keys(&read_rows(storage, part, None)?)?;
        keys.extend((0..stored.len()).map(|row| stored.get(row).to_owned()));
    }

    let mut random = fastrand::Rng::with_seed(sorted.num_rows() as u64);
    let days = plan.days();
    let period = days[0].start().0..days[days.len() - 1].end().0;
    let step = MICROS_PER_DAY
        / if plan.spec().convention.is_daily() {
            1
        } else {
            8
        };
    let mut all = Changes::none(plan.spec());
    for key in keys {
        let inner = period.clone().step_by(step as usize).skip(1).map(Moment);
        // These two count on a first window that is not empty, as no real one is.
        let needs_rows = !plan.spec().start_from.is_empty() || plan.input_statistics().has_fixes;
        let first = (0..loaded.len()).find(|&row| needs_rows && loaded.get(row) == key.as_ref());
        let inner = inner.filter(|cut| first.is_none_or(|row| cut.0 > moments.value(row)));
        let mut cuts = vec![Moment::ALWAYS.start];
        cuts.extend(inner.filter(|_| random.u8(..4) == 0));
        cuts.push(Moment::ALWAYS.end);
        let rows_in = |cuts: &[Moment]| {
            let is_in = |row| {
                loaded.get(row) == key.as_ref()
                    && (cuts[0]..cuts[1]).contains(&Moment(moments.value(row)))
            };
            pick_rows(sorted, &rows_where(loaded.len(), is_in))
        };
        let mut heavy = HeavyKey::new(key.clone());
        for cuts in cuts.windows(2) {
            heavy.survey(plan, &rows_in(cuts)?);
        }
        for cuts in cuts.windows(2) {
            let more = heavy.detect(plan, &rows_in(cuts)?, &(cuts[0]..cuts[1]), storage)?;
            all.edits.absorb(more.edits);
            all.counts.absorb(more.counts);
            all.versions = order.sort(vec![all.versions, more.versions])?;
            all.notes = order.sort(vec![all.notes, more.notes])?;
        }
    }
    let guards = |changes: &Changes| {
        let mut guards = changes.counts.guards.clone();
        guards.retain(|_, guard| guard.left_out + guard.lost > 0);
        format!("{guards:?}")
    };
    assert_eq!(guards(&all), guards(&usual));
    Ok(all)
}

impl Subject for MemoryTable {
    fn merge(
        &mut self,
        layers: &[(Layer, String)],
        merge: &Merge,
        options: &Options,
    ) -> Result<()> {
        let mut rows = Rows::default();
        for (layer, csv) in layers {
            let mut more = Rows::from_csv(csv)?;
            more.batches
                .iter_mut()
                .for_each(|(_, origin)| origin.layer = *layer);
            rows.headers.extend(more.headers);
            rows.batches.extend(more.batches);
        }
        let foreseen = self.merge_with(
            &rows,
            &Merge {
                dry_run: true,
                ..merge.clone()
            },
            options,
        )?;
        let summary = self.merge_with(&rows, merge, options)?;
        assert_eq!(foreseen.counts, summary.counts);
        let again = self.clone().merge_with(&rows, merge, options)?;
        assert_eq!(
            (again.rows_added, again.rows_ended, again.rows_removed),
            (0, 0, 0),
            "the same rows again"
        );
        Ok(())
    }

    fn rollback(&mut self, to: Day) -> Result<()> {
        self.rollback(to).map(drop)
    }

    fn rollback_only(&mut self, day: Day) -> Result<()> {
        self.rollback_only(day).map(drop)
    }

    fn undo(&mut self) -> Result<()> {
        self.undo().map(drop)
    }

    fn alter(&mut self, alteration: &Alteration) -> Result<()> {
        self.alter(alteration).map(drop)
    }

    fn expire(&mut self, before: Day, notes_only: bool) -> Result<()> {
        self.expire(before, notes_only).map(drop)
    }

    fn erase(&mut self, erasure: &Erasure) -> Result<()> {
        self.erase(erasure).map(drop)
    }

    fn all(&self) -> String {
        to_csv(&self.all().unwrap()).unwrap()
    }

    fn log(&self) -> Log {
        self.log()
    }
}

fn run(seeds: std::ops::Range<u64>) {
    for seed in seeds {
        Model::new(seed, 6).run(&mut MemoryTable::new(Options::default()), 20);
    }
}

#[test]
fn any_order_of_commands_gives_the_clean_build() {
    run(0..1000);
}

#[test]
fn the_general_path_alone_gives_the_clean_build() {
    PATH.set(Path::General);
    run(1200..1500);
}

#[test]
fn keys_that_are_taken_in_windows_give_the_clean_build() {
    PATH.set(Path::Windows);
    run(1500..1750);
}
