//! Every writing command, with a fault at each of its steps in turn.

use std::cell::RefCell;
use std::collections::HashSet;

use fastrand::Rng;
use lalian_core::engine::table::Layout;
use serde_json::json;

use super::*;
use crate::OtherTable;
use crate::tests::faulty::Fault;

pub fn merge(table: &Table, day: u32, rows: &str) -> Result<()> {
    let merge = Merge::delta(lalian_core::Day::from_ymd(2026, 3, day).unwrap());
    merge_csv(
        table,
        &rows.replace(' ', "\n"),
        &Options::with_key(["id"]),
        &merge,
    )
    .map(drop)
}

pub fn in_place(table: &Table) -> Table {
    Table {
        in_place: true,
        ..table.clone()
    }
}

/// Two days in several files, with notes, and with files that the last commit retired.
pub fn two_days(context: &Context) -> FaultyStore {
    let store = FaultyStore::default();
    merge(
        &table_in(&store, context),
        1,
        "id,v 1,a 2,a 3,a 4,a 5,a 6,a",
    )
    .unwrap();
    merge(&table_in(&store, context), 3, "id,v 1,a 2,c 7,c").unwrap();
    store
}

fn convert(table: &Table, layout: &str) -> Result<()> {
    let alteration = serde_json::from_value(json!({"layout": layout})).unwrap();
    table.alter(&alteration, false).map(drop)
}

pub fn two_days_in_a_lake(context: &Context) -> FaultyStore {
    let store = two_days(context);
    convert(&table_in(&store, context), "lake").unwrap();
    store
}

struct Trial<'a> {
    context: &'a Context,
    command: &'a dyn Fn(&Table) -> Result<()>,
    before: Option<String>,
    after: Option<String>,
    /// Most steps only read, so many faults leave the same files.
    judged: RefCell<HashSet<(String, bool)>>,
}

impl Trial<'_> {
    /// What a fault left is the old table or the new, and the command, run again, gives the new.
    fn judge(&self, store: &FaultyStore, was_acknowledged: bool, story: &str) {
        let outcome = (store.outline(), was_acknowledged);
        if !self.judged.borrow_mut().insert(outcome) {
            return;
        }
        let table = table_in(store, self.context);
        let found = state(&table);
        assert!(
            found == self.after || found == self.before && !was_acknowledged,
            "{story}: {found:?}"
        );
        let seen = seen_from_outside(&table).unwrap_or_default();
        let is_part_of = |state: &Option<String>| {
            seen.iter().all(|line| {
                state
                    .iter()
                    .any(|state| state.lines().any(|other| other == line))
            })
        };
        assert!(
            seen.windows(2).all(|pair| pair[0] != pair[1]),
            "{story}: a row is seen twice"
        );
        let keys_and_starts: HashSet<_> = seen
            .iter()
            .map(|line| line.rsplit_once(',').unwrap().0)
            .collect();
        assert!(
            keys_and_starts.len() == seen.len(),
            "{story}: a row is seen both open and closed"
        );
        assert!(
            is_part_of(&self.before) || is_part_of(&self.after) || is_unpublished(&table),
            "{story}"
        );

        if found == self.after {
            table.recover().map(drop)
        } else {
            (self.command)(&table)
        }
        .unwrap();
        assert_eq!(state(&table), self.after, "{story}");
        assert_sound(&table, story);
    }
}

fn is_all_or_nothing(
    start: impl Fn(&Context) -> FaultyStore,
    command: impl Fn(&Table) -> Result<()>,
) {
    let context = narrow_context(200);
    let mut random = Rng::with_seed(3);
    let start = start(&context);
    let clean = start.copy(None);
    command(&table_in(&clean, &context)).unwrap();
    let steps = clean.steps();
    let trial = Trial {
        context: &context,
        command: &command,
        before: state(&table_in(&start, &context)),
        after: state(&table_in(&clean, &context)),
        judged: RefCell::default(),
    };
    let mut interrupted = 0;
    for step in 1..=steps + 1 {
        for fault in [Fault::Fails, Fault::LosesAnswer, Fault::Stops] {
            let store = start.copy(Some((step, fault)));
            let story = format!("{fault:?} at step {step} of {steps}");
            let was_acknowledged = command(&table_in(&store, &context)).is_ok();
            interrupted += usize::from(!was_acknowledged);
            trial.judge(&store.copy(None), was_acknowledged, &story);
            if fault == Fault::Stops {
                trial.judge(
                    &store.after_power_cut(&mut random),
                    was_acknowledged,
                    &format!("{story}, power cut"),
                );
                dies_again_in_recovery(&trial, &store, was_acknowledged, &mut random, &story);
            }
        }
    }
    assert!(
        interrupted > 2 * steps,
        "only {interrupted} of the faults in {steps} steps were felt"
    );
}

fn dies_again_in_recovery(
    trial: &Trial,
    store: &FaultyStore,
    was_acknowledged: bool,
    random: &mut Rng,
    story: &str,
) {
    let clean = store.copy(None);
    let table = table_in(&store.copy(None), trial.context);
    if state(&table).is_none() || !is_unpublished(&table) {
        return;
    }
    table_in(&clean, trial.context).recover().unwrap();
    let mut steps = Vec::from_iter(1..=clean.steps());
    // A lake table's recovery is long, and follows many of the first faults.
    if table.ledger().unwrap().spec.layout == Layout::Lake {
        random.shuffle(&mut steps);
        steps.truncate(12);
    }
    for step in steps {
        let again = store.copy(Some((step, Fault::Stops)));
        _ = table_in(&again, trial.context).recover();
        trial.judge(
            &again.after_power_cut(random),
            was_acknowledged,
            &format!("{story}, recovery stops at {step}"),
        );
    }
}

#[test]
fn the_first_merge_is_all_or_nothing() {
    is_all_or_nothing(
        |_| FaultyStore::default(),
        |table| merge(table, 1, "id,v 1,a 2,a 3,a 4,a 5,a 6,a"),
    );
}

#[test]
fn the_next_day_is_all_or_nothing() {
    is_all_or_nothing(two_days, |table| {
        merge(table, 4, "id,v 1,d 2,d 3,a 6,d 8,d")
    });
}

#[test]
fn a_merge_in_place_is_all_or_nothing() {
    is_all_or_nothing(two_days, |table| {
        merge(&in_place(table), 4, "id,v 1,d 2,d 3,a 6,d 8,d")
    });
}

#[test]
fn a_late_day_is_all_or_nothing() {
    is_all_or_nothing(two_days, |table| merge(table, 2, "id,v 1,b 2,c 6,b"));
}

#[test]
fn a_new_column_is_all_or_nothing() {
    is_all_or_nothing(two_days, |table| merge(table, 4, "id,v,w 1,a,x"));
}

#[test]
fn a_rollback_is_all_or_nothing() {
    is_all_or_nothing(two_days, |table| {
        table.rollback("2026-03-01".parse()?, false).map(drop)
    });
    is_all_or_nothing(two_days, |table| {
        in_place(table)
            .rollback("2026-03-01".parse()?, false)
            .map(drop)
    });
}

#[test]
fn a_rollback_of_one_day_is_all_or_nothing() {
    is_all_or_nothing(two_days, |table| {
        table.rollback_only("2026-03-01".parse()?, false).map(drop)
    });
}

#[test]
fn an_undo_is_all_or_nothing() {
    let undo = |table: &Table| table.undo(false).map(drop);
    is_all_or_nothing(two_days, undo);
    let after_appending = |context: &Context| {
        let store = two_days(context);
        merge(
            &in_place(&table_in(&store, context)),
            4,
            "id,v 1,d 2,d 3,a 6,d 8,d",
        )
        .unwrap();
        store
    };
    is_all_or_nothing(after_appending, undo);
}

#[test]
fn an_alteration_is_all_or_nothing() {
    for changes in [
        json!({"rename": {"v": "w", "end_time": "until"}}),
        json!({"key": ["v", "id"]}),
        json!({"mask": {"v": "keep(0,0)"}}),
    ] {
        let alteration = serde_json::from_value(changes).unwrap();
        is_all_or_nothing(two_days, |table| table.alter(&alteration, false).map(drop));
    }
}

#[test]
fn an_expiry_is_all_or_nothing() {
    is_all_or_nothing(two_days, |table| {
        table.expire("2026-03-03".parse()?, false, false).map(drop)
    });
}

#[test]
fn an_erasure_is_all_or_nothing() {
    for columns in [json!([]), json!(["v"])] {
        let erasure =
            serde_json::from_value(json!({"column": "v", "value": "c", "columns": columns}))
                .unwrap();
        is_all_or_nothing(two_days, |table| table.erase(&erasure, false).map(drop));
    }
}

#[test]
fn an_erasure_that_is_killed_is_finished_by_running_it_again() {
    let context = narrow_context(200);
    let start = two_days(&context);
    for day in [4, 5] {
        merge(&table_in(&start, &context), day, "id,v someone,a").unwrap();
    }
    assert!(start.holds("someone"));
    let erasure = serde_json::from_value(json!({"column": "id", "value": "someone"})).unwrap();
    let erase = |store: &FaultyStore| table_in(store, &context).erase(&erasure, false);
    let clean = start.copy(None);
    erase(&clean).unwrap();
    for step in 1..=clean.steps() {
        for fault in [Fault::Fails, Fault::Stops] {
            let store = start.copy(Some((step, fault)));
            let is_done = erase(&store).is_ok();
            let store = store.copy(None);
            if !is_done {
                erase(&store).unwrap();
            }
            assert!(!store.holds("someone"), "{fault:?} at step {step}");
        }
    }
}

#[test]
fn a_merge_into_a_lake_table_is_all_or_nothing() {
    is_all_or_nothing(two_days_in_a_lake, |table| {
        merge(table, 2, "id,v 1,b 2,c 6,b")
    });
}

#[test]
fn a_change_of_layout_is_all_or_nothing() {
    is_all_or_nothing(two_days, |table| convert(table, "lake"));
    is_all_or_nothing(two_days_in_a_lake, |table| convert(table, "folder"));
}

#[test]
fn compaction_is_all_or_nothing() {
    is_all_or_nothing(two_days, |table| {
        table
            .compact(true, false)
            .map(|report| assert!(report.files_rewritten > 0))
    });
}

#[test]
fn an_adoption_is_all_or_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let paths = [folder.path().join("old.csv").to_str().unwrap().to_owned()];
    std::fs::write(
        &paths[0],
        "id,v,start_time,end_time\n1,a,2026-03-01,2026-03-01\n1,b,2026-03-02,9999-12-31\n",
    )
    .unwrap();
    let other = OtherTable {
        paths: &paths,
        input: &InputOptions::default(),
        options: &Options::with_key(["id"]),
    };
    is_all_or_nothing(
        |_| FaultyStore::default(),
        |table| {
            table
                .adopt(&other, "2026-03-02".parse()?, false, false)
                .map(drop)
        },
    );
}

/// Whether `check` says so. It may find nothing else.
fn is_unpublished(table: &Table) -> bool {
    let kinds = Vec::from_iter(
        table
            .check()
            .unwrap()
            .problems
            .iter()
            .map(|problem| problem.kind),
    );
    assert!(
        kinds
            .iter()
            .all(|&kind| kind == lalian_core::ProblemKind::Unpublished),
        "{kinds:?}"
    );
    !kinds.is_empty()
}
