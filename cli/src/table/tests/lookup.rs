//! One key's versions are found wherever the pages of its files begin.

use lalian_core::engine::{CsvWriter, Days, Storage};
use lalian_core::{Merge, Options};

use super::{merge_csv, table_on_disk};
use crate::formats::parquet::ROWS_PER_PAGE;
use crate::table::record::Record;
use crate::work::{DEFAULT_MEMORY, Work};

#[test]
fn a_key_is_found_from_its_pages_alone() {
    let (_folder, table) = table_on_disk(&Work::new(DEFAULT_MEMORY).unwrap());
    let options = Options::with_key(["id"]);
    let id = |number: usize| format!("{number:06}");
    let days = [("2026-03-01", "a"), ("2026-03-02", "b"), ("2026-03-03", "c"), ("2026-03-04", "d")];
    for (day, status) in days {
        let rows: String = (0..=ROWS_PER_PAGE + 9).map(|number| format!("{},{status}\n", id(2 * number))).collect();
        merge_csv(&table, &format!("id,status\n{rows}"), &options, &Merge::delta(day.parse().unwrap())).unwrap();
    }
    // Three closed rows of each key now share a file, so some keys lie across a fence. The other file gets a new tail.
    table.compact(true, false).unwrap();
    merge_csv(&table, "id,status\n000002,e\n", &options, &Merge::delta("2026-03-05".parse().unwrap())).unwrap();

    let statuses = |number: usize| {
        let mut csv = String::new();
        let scan = table.scan(Days::All, Some(&[id(number)])).unwrap();
        scan.map(Ok).for_each(|rows| CsvWriter::default().rows(&rows.unwrap(), &mut csv).unwrap());
        csv.lines().map(|line| line.split(',').nth(1).unwrap().to_owned()).collect::<String>()
    };
    let at_fences = [ROWS_PER_PAGE / 3, 2 * ROWS_PER_PAGE / 3, ROWS_PER_PAGE];
    for number in at_fences.into_iter().flat_map(|at| at - 1..=at + 1).chain([0, ROWS_PER_PAGE + 9]) {
        assert_eq!((statuses(2 * number).as_str(), statuses(2 * number + 1).as_str()), ("abcd", ""), "{number}");
    }

    let files = table.files_of(&Record::current(&table.folder).unwrap()).unwrap();
    let key = files.layout().parse_key(&[id(2)]).unwrap();
    let mut read = Vec::from_iter((0..files.parts().len()).map(|part| files.rows_around(part, &key).unwrap().len()));
    read.sort_unstable();
    assert_eq!(read, [1, ROWS_PER_PAGE, ROWS_PER_PAGE]);
}
