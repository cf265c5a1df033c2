//! Holds both paths of the merge to the naive model.

#[path = "../../tests/model/mod.rs"]
mod model;

use std::cell::Cell;

use self::model::{Model, Subject};
use crate::engine::alter::{Alteration, Erasure};
use crate::{Day, Log, MemoryTable, Merge, Options, Result, Rows, to_csv};

thread_local! {
    /// Sends even the next day down the general path.
    pub static ALWAYS_LATE_DAY: Cell<bool> = const { Cell::new(false) };
}

impl Subject for MemoryTable {
    fn merge(&mut self, csv: &str, merge: &Merge, options: &Options) -> Result<()> {
        let rows = Rows::from_csv(csv)?;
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
    run(0..1200);
}

#[test]
fn the_general_path_alone_gives_the_clean_build() {
    ALWAYS_LATE_DAY.set(true);
    run(1200..1500);
}
