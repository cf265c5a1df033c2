//! Two parties on one table, in a store that has no locks, with the second acting at each step of
//! the first in turn.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::crashes::{in_place, merge, two_days, two_days_in_a_lake};
use super::*;

/// Runs `first` once for each of its steps, with `second` run whole before that step.
fn interleave<A, B: Send + 'static>(
    first: impl Fn(&Table) -> A,
    second: fn(&Table) -> B,
    judge: impl Fn(&Table, A, B),
) {
    let context = narrow_context(200);
    for start in [two_days(&context), two_days_in_a_lake(&context)] {
        let alone = start.copy(None);
        first(&table_in(&alone, &context));
        for step in 0..alone.steps() {
            let store = start.copy(None);
            let outcome = Arc::new(Mutex::new(None));
            let steps = AtomicUsize::new(0);
            let other = table_in(&store, &narrow_context(200));
            let slot = outcome.clone();
            let watched = store.watched(move || {
                if steps.fetch_add(1, Ordering::SeqCst) == step {
                    *slot.lock().unwrap() = Some(std::thread::scope(|scope| {
                        scope.spawn(|| second(&other)).join().unwrap()
                    }));
                }
            });
            let result = first(&table_in(&watched, &context));
            let outcome = outcome.lock().unwrap().take();
            outcome
                .into_iter()
                .zip([result])
                .for_each(|(outcome, result)| judge(&table_in(&store, &context), result, outcome));
        }
    }
}

const FOURTH: &str = "id,v 1,d 2,d 6,d";

fn rows_after(days: &[(u32, &str)]) -> String {
    let context = narrow_context(200);
    let table = table_in(&two_days(&context), &context);
    days.iter()
        .for_each(|(day, rows)| merge(&table, *day, rows).unwrap());
    all_rows(&table).unwrap()
}

#[test]
fn of_two_writers_each_commits_whole_or_is_refused() {
    let both = rows_after(&[(4, FOURTH), (5, "id,v 1,e 5,e")]);
    let only_second = rows_after(&[(5, "id,v 1,e 5,e")]);
    for first in [
        |table: &Table| merge(table, 4, FOURTH),
        |table: &Table| merge(&in_place(table), 4, FOURTH),
    ] {
        let refused = AtomicUsize::new(0);
        interleave(
            first,
            |table| merge(table, 5, "id,v 1,e 5,e"),
            |table, first, second| {
                second.unwrap();
                assert_eq!(
                    &all_rows(table).unwrap(),
                    if first.is_ok() { &both } else { &only_second },
                    "{first:?}"
                );
                assert!(
                    first
                        .as_ref()
                        .err()
                        .is_none_or(|error| error.code() == Code::Conflict),
                    "{first:?}"
                );
                refused.fetch_add(usize::from(first.is_err()), Ordering::SeqCst);
                assert_sound(table, "two writers");
            },
        );
        assert!(refused.into_inner() > 0);
    }
}

#[test]
fn an_undo_beside_a_slow_writer_leaves_a_whole_table() {
    let possible = [rows_after(&[]), rows_after(&[(4, FOURTH)])];
    let undo_twice = |table: &Table| table.undo(false).and_then(|_| table.undo(false));
    interleave(
        |table| merge(table, 4, FOURTH),
        |table| table.undo(false),
        |table, _, undone| {
            undone.unwrap();
            assert_sound(table, "an undo beside a writer");
        },
    );
    interleave(all_rows, undo_twice, |_, rows, _| {
        assert!(possible.contains(&rows.unwrap()))
    });
}

#[test]
fn a_reader_sees_one_whole_commit() {
    let commits = [rows_after(&[]), rows_after(&[(4, FOURTH)])];
    let is_whole = |rows: Result<String>| assert!(commits.contains(&rows.unwrap()));
    interleave(
        |table| merge(table, 4, FOURTH),
        all_rows,
        |_, _, rows| is_whole(rows),
    );
    interleave(
        |table| merge(&in_place(table), 4, FOURTH),
        all_rows,
        |_, _, rows| is_whole(rows),
    );
    interleave(
        all_rows,
        |table| merge(table, 4, FOURTH),
        |_, rows, _| is_whole(rows),
    );
    interleave(
        all_rows,
        |table| merge(&in_place(table), 4, FOURTH),
        |_, rows, _| is_whole(rows),
    );
}
