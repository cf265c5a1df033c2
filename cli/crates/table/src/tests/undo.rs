//! What an undo needs is kept however long its command was, and little else is.

use lalian_core::Day;

use super::*;
use crate::commit::Commit;

fn merge_day(table: &Table, number: i64) {
    let rows: String = (0..40)
        .map(|id| format!("{id},{}\n", if id % 8 == number % 8 { number } else { 0 }))
        .collect();
    let merge = Merge::delta(Day::from_epoch(20_000 + number).unwrap());
    merge_csv(
        table,
        &format!("id,v\n{rows}"),
        &Options::with_key(["id"]),
        &merge,
    )
    .unwrap();
}

fn whole_commits(table: &Table) -> Vec<u64> {
    let last = Commit::current(&table.folder).unwrap().number;
    (1..=last)
        .filter(|&number| Commit::read(&table.folder, number).is_ok())
        .collect()
}

#[test]
fn a_command_of_many_commits_is_undone_whole_and_keeps_no_copy_for_each() {
    let table = table_in(&FaultyStore::default(), &narrow_context(1 << 20));
    merge_day(&table, 0);
    let before = state(&table);
    let catch_up = as_new_command(&table);
    for number in 1..=20 {
        merge_day(&catch_up, number);
        let commit = Commit::current(&table.folder).unwrap();
        let kept: u64 = commit.kept.iter().map(|file| file.bytes).sum();
        assert!(
            kept <= 2 * commit.files.iter().map(|entry| entry.bytes).sum::<u64>(),
            "day {number}"
        );
        assert_eq!(
            table.folder.retirement().list().unwrap().len(),
            commit.kept.len()
        );
    }
    let after = state(&table);
    assert_eq!(
        whole_commits(&table),
        Vec::from_iter([1].into_iter().chain(6..=21))
    );

    assert_eq!(table.undo(false).unwrap().dropped_days.len(), 20);
    assert_eq!(state(&table), before);
    assert_eq!(whole_commits(&table), Vec::from_iter(7..=22));
    assert_eq!(table.undo(false).unwrap().restored_days.len(), 20);
    assert_eq!(state(&table), after);
    assert_sound(&table, "after two undos");
}
