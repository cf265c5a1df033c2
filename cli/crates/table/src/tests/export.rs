//! An export whose files are written at once still has every row once, in key order.

use lalian_core::{Merge, Options};
use lalian_io::store::Location;

use super::{all_rows, merge_csv, narrow_context, table_on_disk};
use crate::export::{Description, Export};

/// The lines of each of a folder's files, by the order of their names.
fn files_in(folder: &Location) -> Vec<Vec<String>> {
    let mut names = Vec::from_iter(
        folder
            .list()
            .unwrap()
            .into_iter()
            .filter(|it| !it.is_hidden())
            .map(|it| it.name),
    );
    names.sort();
    let lines = |name| {
        str::from_utf8(&folder.join(name).read().unwrap())
            .unwrap()
            .lines()
            .map(str::to_owned)
            .collect()
    };
    names.iter().map(String::as_str).map(lines).collect()
}

#[test]
fn shares_of_an_export_add_up_to_the_table() {
    let context = narrow_context(1000);
    let (_folder, table) = table_on_disk(&context);
    for (day, step) in [("2026-03-01", 1), ("2026-03-02", 2), ("2026-03-03", 300)] {
        let rows: String = (0..900)
            .step_by(step)
            .map(|id| format!("{id:03},as of {day}\n"))
            .collect();
        let options = Options::with_key(["id"]);
        let merge = Merge::delta(day.parse().unwrap());
        merge_csv(&table, &format!("id,status\n{rows}"), &options, &merge).unwrap();
    }
    let versions = Vec::from_iter(all_rows(&table).unwrap().lines().skip(1).map(str::to_owned));
    let out = table.location().parent().join("out");
    let export = |partition_by_end| {
        let export = Export {
            partition_by_end,
            delimiter: Some(",".into()),
            ..Export::default()
        };
        let exported = export.run(&table, &out, &context, false).unwrap();
        assert_eq!(exported.rows, 900 + 450 + 3);
        exported.files
    };

    let count = export(false);
    let files = files_in(&out);
    assert!(count > context.workers && count == files.len(), "{count}");
    assert_eq!(files.concat(), versions);

    let count = export(true);
    let partitions = Description::read(&out)
        .unwrap()
        .unwrap()
        .partitions
        .unwrap();
    assert_eq!(
        Vec::from_iter(partitions.iter().map(|(end, _)| end)),
        ["2026-03-01", "2026-03-02", "9999-12-31"]
    );
    let found = Vec::from_iter(
        partitions
            .iter()
            .map(|(end, folder)| (end, files_in(&out.join(folder)))),
    );
    assert!(
        count > partitions.len()
            && count == found.iter().map(|(_, files)| files.len()).sum::<usize>(),
        "{count}"
    );
    for (end, files) in found {
        assert_eq!(
            files.concat(),
            Vec::from_iter(versions.iter().filter(|line| line.ends_with(end)).cloned())
        );
    }
}
