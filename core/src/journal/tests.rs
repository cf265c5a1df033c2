use std::collections::BTreeMap;

use super::*;
use crate::sort::slices;

type Rows = BTreeMap<i64, i64>;

fn numbers(batch: &RecordBatch, column: usize) -> Vec<i64> {
    let values = batch.column(column).as_primitive::<Int64Type>();
    values.values().to_vec()
}

#[test]
fn every_day_is_what_the_table_held_whenever_it_was_read() {
    let columns = ["key", "value"].map(|name| Column {
        name: name.to_owned(),
        ty: ColumnType::BigInt,
    });
    let journal = Journal::new(&columns, &[0], None);
    for seed in 0..300 {
        let mut random = fastrand::Rng::with_seed(seed);
        // Each key's value, and the shard that has it.
        let mut table = BTreeMap::from_iter((0..4).map(|key| (key, (0, random.i32(0..2)))));
        let values = |table: &BTreeMap<i64, (i64, i32)>| {
            Rows::from_iter(table.iter().map(|(&key, row)| (key, row.0)))
        };
        let mut ends = vec![values(&table)];
        let mut images = Vec::new();
        let mut days = Vec::new();
        let mut read = Vec::new();
        let read_on = random.i32(4..=5);
        for day in 1..=5 {
            if day == read_on {
                read.extend(
                    table
                        .iter()
                        .map(|(&key, &(value, shard))| (key, value, shard, READ_FROM_TABLE, false)),
                );
            }
            for _ in 0..random.usize(0..8) {
                let key = random.i64(0..6);
                let new = random.bool().then(|| (random.i64(..), random.i32(0..2)));
                let is_committed = random.u8(..) > 40;
                for (row, is_after) in [(table.get(&key).copied(), false), (new, true)] {
                    if let Some((value, shard)) = row {
                        images.push((key, value, shard, days.len() as i64, is_after));
                        days.push(is_committed.then_some(Day(day)));
                    }
                }
                match (is_committed, new) {
                    (true, Some(new)) => table.insert(key, new),
                    (true, None) => table.remove(&key),
                    (false, _) => None,
                };
            }
            ends.push(values(&table));
        }
        images.extend(read);
        let column = |values: Vec<i64>| Arc::new(Int64Array::from(values)) as ArrayRef;
        let rows = vec![
            column(images.iter().map(|image| image.0).collect()),
            column(images.iter().map(|image| image.1).collect()),
        ];
        let entries = journal.entries(Images {
            rows: RecordBatch::try_new(schema_of(&columns), rows).unwrap(),
            shards: images.iter().map(|image| image.2).collect(),
            numbers: images.iter().map(|image| image.3).collect(),
            is_after: images.iter().map(|image| image.4).collect(),
            moments: Vec::new(),
        });
        let sorted = journal.order.sort(vec![entries.unwrap()]).unwrap();

        let is_whole = [true, random.bool(), random.bool(), random.bool()];
        let kind = |is_whole| {
            if is_whole {
                Kind::Snapshot
            } else {
                Kind::Delta
            }
        };
        let loads = Vec::from_iter((0..).map(Day).zip(is_whole.map(kind)));
        let committed = |_, number: i64| days[number as usize].map(Day::start);
        let mut replay = journal.replay(&loads, &committed);
        let cut = slices(&sorted, random.usize(1..9));
        let mut parts = Vec::from_iter(cut.flat_map(|range| replay.push(&range).unwrap()));
        parts.push(replay.finish().unwrap());

        let mut held = Rows::new();
        for (day, is_whole) in is_whole.into_iter().enumerate() {
            held.retain(|_, _| !is_whole);
            let mut named = Vec::new();
            for LoadPart { rows, deletes, .. } in parts.iter().map(|parts| &parts[day]) {
                held.extend(numbers(rows, 0).into_iter().zip(numbers(rows, 1)));
                held.retain(|key, _| !numbers(deletes, 0).contains(key));
                named.extend([numbers(rows, 0), numbers(deletes, 0)].concat());
            }
            named.sort_unstable();
            assert!(named.is_sorted_by(|a, b| a < b), "seed {seed}, day {day}");
            assert_eq!(held, ends[day], "seed {seed}, day {day}");
        }
    }
}

#[test]
fn every_commit_is_kept_however_the_entries_are_cut() {
    let columns = [
        ColumnType::BigInt,
        ColumnType::BigInt,
        ColumnType::Timestamp,
    ];
    let columns = columns.map(|ty| Column {
        name: ty.to_string(),
        ty,
    });
    let journal = Journal::new(&columns, &[0], Some(2));
    let loads = [Day(0), Day(1)].map(|day| (day, Kind::Delta));
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(1..30);
        let keys = Vec::from_iter((0..count).map(|_| random.i64(0..3)));
        let is_after = Vec::from_iter((0..count).map(|_| random.u8(..4) > 0));
        let is_committed = Vec::from_iter((0..count).map(|_| random.u8(..6) > 0));
        let hours = (0..count).map(|_| Moment(random.i64(0..8) * Day(1).start().0 / 4));
        let mut moments = Vec::from_iter(hours);
        moments.sort();
        let mut expected = BTreeMap::new();
        for image in (0..count).filter(|&image| is_committed[image]) {
            let value = is_after[image].then_some(image as i64);
            expected.insert((keys[image], moments[image].0), value);
        }

        let stamped = random.usize(..=count);
        let rows: Vec<ArrayRef> = vec![
            Arc::new(Int64Array::from(keys)),
            Arc::new(Int64Array::from_iter_values(0..count as i64)),
            Arc::new(Bounds::new_null(count)),
        ];
        let entries = journal.entries(Images {
            rows: RecordBatch::try_new(schema_of(&columns), rows).unwrap(),
            shards: vec![0; count],
            numbers: (0..count as i64).collect(),
            is_after,
            moments: moments[..stamped].to_vec(),
        });
        let sorted = journal.order.sort(vec![entries.unwrap()]).unwrap();
        let committed = |_, image: i64| {
            let image = image as usize;
            let moment = moments[image];
            is_committed[image].then(|| {
                if image < stamped {
                    moment.day().start()
                } else {
                    moment
                }
            })
        };
        let mut replay = journal.replay(&loads, &committed);
        let cut = slices(&sorted, random.usize(1..9));
        let mut parts = Vec::from_iter(cut.flat_map(|range| replay.push(&range).unwrap()));
        parts.push(replay.finish().unwrap());

        let times = |batch: &RecordBatch| {
            let times: &Bounds = batch.column(batch.num_columns() - 1).as_primitive();
            numbers(batch, 0).into_iter().zip(times.values().to_vec())
        };
        let mut found = Vec::new();
        for LoadPart { rows, deletes, .. } in parts.iter().flatten() {
            found.extend(times(rows).zip(numbers(rows, 1).into_iter().map(Some)));
            found.extend(times(deletes).map(|delete| (delete, None)));
        }
        found.sort_unstable();
        assert_eq!(found, Vec::from_iter(expected), "seed {seed}");
    }
}
