//! One key's versions, or any few rows, are found wherever the pages of their files begin.

use lalian_core::engine::key::KeyRange;
use lalian_core::engine::read::DayFilter;
use lalian_core::engine::sort::pick_rows;
use lalian_core::engine::table::{Storage, parse_types, read_rows};
use lalian_core::engine::text::CsvWriter;
use lalian_core::{Code, MemoryTable, Merge, Options, Rows, to_csv};
use lalian_io::context::{Context, DEFAULT_MEMORY};
use lalian_io::formats::parquet::ROWS_PER_PAGE;

use super::{all_rows, merge_csv, narrow_context, table_on_disk};
use crate::Table;
use crate::commit::Commit;
use crate::pages::extent;
use crate::part_file::byte_range;

const ROWS: u32 = 3 * ROWS_PER_PAGE as u32 + 100;

#[test]
fn a_key_is_found_from_its_pages_alone() {
    let (_folder, table) = table_on_disk(&Context::new(DEFAULT_MEMORY).unwrap());
    let options = Options::with_key(["id"]);
    let id = |number: usize| format!("{number:06}");
    let days = [
        ("2026-03-01", "a"),
        ("2026-03-02", "b"),
        ("2026-03-03", "c"),
        ("2026-03-04", "d"),
    ];
    for (day, status) in days {
        let rows: String = (0..=ROWS_PER_PAGE + 9)
            .map(|number| format!("{},{status}\n", id(2 * number)))
            .collect();
        merge_csv(
            &table,
            &format!("id,status\n{rows}"),
            &options,
            &Merge::delta(day.parse().unwrap()),
        )
        .unwrap();
    }
    // Three closed rows of each key now share a file, so some keys lie across two pages. The other
    // file gets a new tail.
    table.compact(true, false).unwrap();
    merge_csv(
        &table,
        "id,status\n000002,e\n",
        &options,
        &Merge::delta("2026-03-05".parse().unwrap()),
    )
    .unwrap();

    let statuses = |number: usize| {
        let mut csv = String::new();
        let scan = table.scan(DayFilter::All, Some(&[id(number)])).unwrap();
        scan.map(Ok)
            .for_each(|rows| CsvWriter::default().rows(&rows.unwrap(), &mut csv).unwrap());
        csv.lines()
            .map(|line| line.split(',').nth(1).unwrap().to_owned())
            .collect::<String>()
    };
    let at_pages = [ROWS_PER_PAGE / 3, 2 * ROWS_PER_PAGE / 3, ROWS_PER_PAGE];
    for number in at_pages
        .into_iter()
        .flat_map(|at| at - 1..=at + 1)
        .chain([0, ROWS_PER_PAGE + 9])
    {
        assert_eq!(
            (
                statuses(2 * number).as_str(),
                statuses(2 * number + 1).as_str()
            ),
            ("abcd", ""),
            "{number}"
        );
    }

    let files = table
        .files_of(&Commit::current(&table.folder).unwrap())
        .unwrap();
    let key = files.spec().parse_key(&[id(2)]).unwrap();
    let range = KeyRange::through(key.as_ref(), key.as_ref());
    let mut read = Vec::from_iter(
        (0..files.parts().len()).map(|part| files.rows_around(part, &range).unwrap().len()),
    );
    read.sort_unstable();
    assert_eq!(read, [1, ROWS_PER_PAGE, ROWS_PER_PAGE]);
}

#[test]
fn narrow_ranges_of_a_merge_miss_no_row_of_files_with_a_key_index() {
    for types in ["id=bigint", "id=string"] {
        let (_folder, wide) = table_on_disk(&Context::new(DEFAULT_MEMORY).unwrap());
        let narrow = Table::new(wide.location().clone(), &narrow_context(200_000));
        let mut options = Options::with_key(["id"]);
        options.types = parse_types(types).unwrap();
        let mut random = fastrand::Rng::with_seed(5);
        let mut plain = MemoryTable::new(options.clone());
        let day = |day: &str| format!("2026-03-{day}").parse().unwrap();
        for (table, merge, ids) in [
            (&wide, Merge::snapshot(day("01")), 0..ROWS),
            (&wide, Merge::delta(day("03")), 0..ROWS),
            (&narrow, Merge::delta(day("04")), ROWS / 2..ROWS - 50),
            (&narrow, Merge::snapshot(day("05")), 0..ROWS),
            (&narrow, Merge::snapshot(day("02")), 0..ROWS),
        ] {
            let row = |id| (random.u8(..20) > 0).then(|| format!("{id},{}\n", random.u8(..2)));
            let csv = format!("id,status\n{}", String::from_iter(ids.filter_map(row)));
            merge_csv(table, &csv, &options, &merge).unwrap();
            plain.merge(&Rows::from_csv(&csv).unwrap(), &merge).unwrap();
        }
        assert!(
            all_rows(&wide).unwrap() == to_csv(&plain.all().unwrap()).unwrap(),
            "{types}"
        );
    }
}

/// One file, whose columns have no dictionary, keep theirs, outgrow it at once or late, and hold
/// NULL.
fn table_of_several_pages() -> (tempfile::TempDir, Table) {
    let (folder, table) = table_on_disk(&Context::new(DEFAULT_MEMORY).unwrap());
    let mut options = Options::with_key(["id"]);
    options.types = parse_types("id=bigint,price=decimal(9,2),paid=boolean").unwrap();
    let row = |id: u32| {
        let note = if id.is_multiple_of(7) {
            String::new()
        } else {
            format!("note of order {id}")
        };
        format!(
            "{id},{},{note},{}.25,{}\n",
            id % 5,
            id.saturating_sub(9000),
            id % 2
        )
    };
    let csv = format!(
        "id,status,note,price,paid\n{}",
        String::from_iter((0..ROWS).map(row))
    );
    merge_csv(
        &table,
        &csv,
        &options,
        &Merge::delta("2026-03-01".parse().unwrap()),
    )
    .unwrap();
    (folder, table)
}

#[test]
fn some_rows_are_those_of_the_whole_file() {
    let (_folder, table) = table_of_several_pages();
    let files = table
        .files_of(&Commit::current(&table.folder).unwrap())
        .unwrap();
    let whole = read_rows(&*files, 0, None).unwrap();
    assert_eq!(whole.num_rows(), ROWS as usize);

    let mut random = fastrand::Rng::with_seed(3);
    let file = files.file(0).unwrap();
    let columns = Vec::from_iter((0..5).map(|column| file.page_runs(column).unwrap()));
    assert_eq!(
        Vec::from_iter(columns.iter().map(|page_runs| page_runs.len() > 1)),
        [true, false, true, true, true]
    );
    let seams = columns
        .iter()
        .flat_map(|column| (1..column.len()).map(|count| extent(&column[..count]).0 as u32));
    let at_seams = seams.flat_map(|row| [vec![row - 1], vec![row], vec![row - 1, row]]);
    let scattered = (0..12).map(|_| {
        let first = random.u32(..ROWS);
        let one_in = [1, 2, 500][random.usize(..3)];
        (first..random.u32(first..=ROWS))
            .filter(|_| random.u32(..one_in) == 0)
            .collect()
    });
    for rows in at_seams
        .chain(scattered)
        .chain([vec![0], vec![ROWS - 1], vec![0, ROWS - 1]])
    {
        let read = read_rows(&*files, 0, Some(&rows)).unwrap();
        let story = (rows.first(), rows.last());
        assert!(read == pick_rows(&whole, &rows).unwrap(), "{story:?}");
    }
}

#[test]
fn a_changed_byte_fails_the_rows_of_its_page_alone() {
    let (_folder, table) = table_of_several_pages();
    let files = table
        .files_of(&Commit::current(&table.folder).unwrap())
        .unwrap();
    let file = files.file(0).unwrap();
    let note = 2;
    let path = file.location().to_string();
    let range = byte_range(file.metadata().row_group(0).column(note));
    let sound = std::fs::read(&path).unwrap();
    for (byte, failing, spared) in [(range.start, 1, ROWS - 1), (range.end - 1, ROWS - 1, 1)] {
        let mut bytes = sound.clone();
        bytes[byte as usize] ^= 1;
        std::fs::write(&path, bytes).unwrap();
        assert!(files.read(0, note, Some(&[spared])).is_ok());
        for rows in [Some(&[failing][..]), Some(&[1, ROWS - 1]), None] {
            assert_eq!(
                files.read(0, note, rows).unwrap_err().code(),
                Code::Damaged,
                "{byte} {rows:?}"
            );
        }
    }
}
