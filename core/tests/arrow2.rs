//! The worked example of 徐老师's data-warehouse course on imooc, in and out as arrow2 chunks.

use arrow2::array::{Array, Int64Array, Utf8Array};
use arrow2::chunk::Chunk;
use arrow2::datatypes::{DataType, Field, Schema};
use lalian_core::arrow2::{to_chunk, to_rows};
use lalian_core::{Code, MemoryTable, Merge, Options};

fn schema() -> Schema {
    ["order_id", "order_status", "pay_id"]
        .map(|name| Field::new(name, DataType::Int64, true))
        .to_vec()
        .into()
}

/// Orders by their id, with the payment of those that are paid.
fn orders(rows: &[(i64, Option<i64>)]) -> Chunk<Box<dyn Array>> {
    let column = |value: fn(&(i64, Option<i64>)) -> Option<i64>| {
        rows.iter().map(value).collect::<Int64Array>().boxed()
    };
    Chunk::new(vec![
        column(|row| Some(row.0)),
        column(|row| Some(row.1.is_some().into())),
        column(|row| row.1),
    ])
}

fn integers(chunk: &Chunk<Box<dyn Array>>, column: usize) -> &Int64Array {
    chunk[column].as_any().downcast_ref().unwrap()
}

#[test]
fn the_tutorials_days_pass_through_arrow2() {
    let mut table = MemoryTable::new(Options::with_key(["order_id"]));
    for (day, chunk, rows, slice) in [
        (
            "2026-03-01",
            orders(&[(30001, None), (30002, None), (30003, Some(40001))]),
            3,
            3,
        ),
        (
            "2026-03-02",
            orders(&[(30002, Some(40002)), (30004, None), (30005, Some(40003))]),
            6,
            5,
        ),
        (
            "2026-03-03",
            orders(&[
                (30001, Some(40004)),
                (30004, Some(40005)),
                (30006, Some(40006)),
                (30007, None),
            ]),
            10,
            7,
        ),
    ] {
        let day = day.parse().unwrap();
        table
            .merge(&to_rows(&schema(), [chunk]).unwrap(), &Merge::delta(day))
            .unwrap();
        let count = |rows: lalian_core::Result<_>| to_chunk(&rows.unwrap()).unwrap().1.len();
        assert_eq!((count(table.all()), count(table.as_of(day))), (rows, slice));
    }
    let (schema, history) = to_chunk(&table.history(&["30001".to_owned()]).unwrap()).unwrap();
    assert_eq!(schema.fields[4].name, "end_time");
    assert_eq!(
        integers(&history, 2),
        &Int64Array::from([None, Some(40004)])
    );
    assert_eq!(
        history[4].as_any().downcast_ref(),
        Some(&Utf8Array::<i32>::from_slice(["2026-03-02", "9999-12-31"]))
    );
}

#[test]
fn values_are_shared_and_not_copied() {
    let chunk = orders(&[(1, None), (2, Some(7))]);
    let mut table = MemoryTable::new(Options::with_key(["order_id"]));
    table
        .merge(
            &to_rows(&schema(), [chunk.clone()]).unwrap(),
            &Merge::delta("2026-03-01".parse().unwrap()),
        )
        .unwrap();
    let (_, back) = to_chunk(&table.current().unwrap()).unwrap();
    assert_eq!(
        integers(&back, 0).values().as_ptr(),
        integers(&chunk, 0).values().as_ptr()
    );
}

#[test]
fn a_chunk_that_contradicts_its_schema_is_refused() {
    let chunk = Chunk::new(vec![Utf8Array::<i32>::from_slice(["1"]).boxed(); 3]);
    assert_eq!(
        to_rows(&schema(), [chunk]).unwrap_err().code(),
        Code::Columns
    );
}
