//! Writes a start or end column straight from its runs of equal bounds.
//!
//! The general writer hashes every row's string, which would be most of the cost of closing rows.
//! This gives the same dictionary and run-length encodings at a cost that follows the number of
//! runs.

use lalian_core::Result;
use lalian_core::engine::column::{Cells, Value, convert};
use lalian_core::engine::table::{BoundRuns, TableSpec};
use parquet::file::statistics::Statistics;
use parquet::schema::types::ColumnDescPtr;

use crate::chunk::{Chunk, ChunkWriter, push_run};

/// The column, described for a file in which it starts at `offset`.
pub fn encode(
    spec: &TableSpec,
    bounds: &BoundRuns,
    column: ColumnDescPtr,
    offset: u64,
) -> Result<Chunk> {
    let ty = spec.stored_type(spec.convention.column_type());
    let stored = convert(&bounds.values, ty, &|_, error| error)?;
    let cells = Cells::of(&stored)?;
    let mut values = Vec::new();
    let mut dictionary = Vec::new();
    let entries = (0..bounds.values.len()).map(|position| {
        match cells.get(position) {
            Value::Date(day) => dictionary.extend(day.epoch().to_le_bytes()),
            Value::Timestamp(micros) => dictionary.extend(micros.to_le_bytes()),
            Value::Text(text) => dictionary.extend(
                (text.len() as u32)
                    .to_le_bytes()
                    .iter()
                    .chain(text.as_bytes()),
            ),
            _ => return None,
        }
        values.push(cells.get(position));
        Some(values.len() - 1)
    });
    let entries: Vec<Option<usize>> = entries.collect();

    let bits = values.len().max(2).next_power_of_two().ilog2();
    let mut levels = Vec::new();
    let mut indices = vec![bits as u8];
    let mut rows = 0;
    let mut nulls = 0;
    for alike in bounds
        .runs
        .chunk_by(|a, b| entries[a.0].is_some() == entries[b.0].is_some())
    {
        let length = alike.iter().map(|run| run.1).sum();
        let has_values = entries[alike[0].0].is_some();
        push_run(&mut levels, length, has_values.into(), 1);
        rows += length;
        nulls += if has_values { 0 } else { length };
        let indexed = alike
            .iter()
            .filter_map(|&(position, length)| Some((entries[position]?, length)));
        indexed.for_each(|(entry, length)| {
            push_run(&mut indices, length, entry, bits.div_ceil(8) as usize)
        });
    }
    let mut writer = ChunkWriter::with_dictionary(&dictionary, values.len())?;
    writer.page(rows, &levels, &indices)?;
    let statistics = statistics(&values, column.physical_type(), nulls as u64);
    writer.close(column, statistics, offset)
}

fn statistics(values: &[Value], ty: parquet::basic::Type, nulls: u64) -> Statistics {
    let order = |a: &&Value, b: &&Value| a.compare(**b);
    let bounds = [values.iter().min_by(order), values.iter().max_by(order)];
    let [least, greatest] = bounds.map(|bound| match bound {
        Some(Value::Date(day)) => Some(day.epoch().into()),
        Some(Value::Timestamp(micros)) => Some(*micros),
        _ => None,
    });
    if ty == parquet::basic::Type::INT64 {
        return Statistics::int64(least, greatest, None, Some(nulls), false);
    }
    if ty == parquet::basic::Type::INT32 {
        let [least, greatest] = [least, greatest].map(|days| days.map(|days| days as i32));
        return Statistics::int32(least, greatest, None, Some(nulls), false);
    }
    let [least, greatest] =
        bounds.map(|bound| bound.map(|text| text.to_string().into_bytes().into()));
    Statistics::byte_array(least, greatest, None, Some(nulls), false)
}
