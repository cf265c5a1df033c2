#[path = "../../../../../tests/model/mod.rs"]
mod model;

use fastrand::Rng;
use lalian_core::engine::alter::{Alteration, Erasure};
use lalian_core::{Day, Log};

use self::model::{Model, Subject};
use super::*;

/// A table of either layout that is written in place or not, on its cluster or not, and compacted,
/// at random.
struct OnDisk {
    table: Table,
    is_lake: bool,
    random: Rng,
}

impl Subject for OnDisk {
    fn merge(
        &mut self,
        layers: &[(Layer, String)],
        merge: &Merge,
        options: &Options,
    ) -> Result<()> {
        self.table = as_new_command(&self.table);
        self.table.in_place = self.random.bool();
        let options = &mut options.clone();
        options.layout = self.is_lake.then(|| "lake".into());
        let mut table = self.table.clone();
        table.cluster.take_if(|_| self.random.u8(..4) == 0);
        merge_layers(&table, layers, options, merge)?;
        if self.random.u8(..5) == 0 {
            self.table.compact(true, false)?;
        }
        assert_sound(&self.table, &layers[0].1);
        Ok(())
    }

    fn rollback(&mut self, to: Day) -> Result<()> {
        as_new_command(&self.table)
            .rollback(to, false)
            .map(|_| assert_sound(&self.table, "rollback"))
    }

    fn rollback_only(&mut self, day: Day) -> Result<()> {
        as_new_command(&self.table)
            .rollback_only(day, false)
            .map(|_| assert_sound(&self.table, "rollback only"))
    }

    fn undo(&mut self) -> Result<()> {
        as_new_command(&self.table)
            .undo(false)
            .map(|_| assert_sound(&self.table, "undo"))
    }

    fn alter(&mut self, alteration: &Alteration) -> Result<()> {
        let foreseen = self.table.alter(alteration, true);
        let altered = as_new_command(&self.table).alter(alteration, false);
        assert_eq!(foreseen.ok().as_ref(), altered.as_ref().ok());
        altered.map(|_| assert_sound(&self.table, "alter"))
    }

    fn expire(&mut self, before: Day, notes_only: bool) -> Result<()> {
        as_new_command(&self.table)
            .expire(before, notes_only, false)
            .map(|_| assert_sound(&self.table, "expire"))
    }

    fn erase(&mut self, erasure: &Erasure) -> Result<()> {
        as_new_command(&self.table)
            .erase(erasure, false)
            .map(|_| assert_sound(&self.table, "erase"))
    }

    fn all(&self) -> String {
        all_rows(&self.table).unwrap()
    }

    fn log(&self) -> Log {
        self.table.ledger().unwrap().log()
    }
}

fn run(seed: u64, table: Table) {
    Model::new(seed, 24).run(
        &mut OnDisk {
            table,
            is_lake: seed.is_multiple_of(4),
            random: Rng::with_seed(seed),
        },
        14,
    );
}

#[test]
fn any_history_over_many_small_files_gives_the_clean_build() {
    let contexts = [400, 1500, 1 << 20].map(narrow_context);
    (0..120).for_each(|seed| {
        run(
            seed,
            table_in(&FaultyStore::default(), &contexts[seed as usize % 3]),
        )
    });
}

#[test]
fn any_history_on_a_real_disk_gives_the_clean_build() {
    for seed in 100..106 {
        let (_folder, table) = table_on_disk(&narrow_context(1500));
        run(seed, table);
    }
}

#[test]
fn any_history_on_a_cluster_gives_the_clean_build() {
    for seed in 200..212 {
        let (_folder, mut table) =
            table_on_disk(&narrow_context([400, 1500, 1 << 20][seed as usize % 3]));
        table.cluster = distributed::Unruly::cluster(seed, &table.context, |_| ());
        run(seed, table);
    }
}

#[test]
fn compaction_runs_by_itself_and_keeps_the_files_few() {
    let store = FaultyStore::default();
    let options = Options::with_key(["id"]);
    let table = table_in(&store, &narrow_context(1 << 20));
    let mut plain = lalian_core::MemoryTable::new(options.clone());
    for number in 0..120 {
        let merge = Merge::delta(Day::from_epoch(20_000 + number).unwrap());
        let csv = format!(
            "id,status\n{number},new\n{},seen on {number}\n",
            (number * 7) % 50 + 1000
        );
        merge_csv(&table, &csv, &options, &merge).unwrap();
        plain
            .merge(&lalian_core::Rows::from_csv(&csv).unwrap(), &merge)
            .unwrap();
        assert!(table.location().list().unwrap().len() <= 50);
    }
    assert_eq!(
        all_rows(&table).unwrap(),
        lalian_core::to_csv(&plain.all().unwrap()).unwrap()
    );
    assert_sound(&table, "after 120 days");
}
