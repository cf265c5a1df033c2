//! Writes a column of integers, decimals, days or times without hashing its values.
//!
//! The general writer tries a dictionary on every column, and that is a third of a first load. Most
//! such columns either span a short range, which can be their dictionary, or hardly repeat.

use std::collections::HashSet;

use arrow_array::cast::AsArray;
use arrow_array::types::{
    Date32Type, Decimal128Type, Int8Type, Int16Type, Int32Type, Int64Type, TimestampMicrosecondType,
};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::{DataType, TimeUnit};
use lalian_core::Result;
use lalian_io::formats::parquet::ROWS_PER_PAGE;
use parquet::basic::Type;
use parquet::data_type::FixedLenByteArray;
use parquet::file::statistics::{Statistics, ValueStatistics};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor};

use crate::chunk::{Chunk, ChunkWriter, begin_packed, push_run};

/// The longest range that serves as a dictionary.
const MOST_CODES: u64 = 4096;
const SAMPLE: usize = 1024;

/// None for other types, and for values that are far apart yet repeat: they need a real dictionary.
pub fn encode(array: &dyn Array, column: ColumnDescPtr) -> Result<Option<Chunk>> {
    let Some(values) = present_values(array).filter(|values| !values.is_empty()) else {
        return Ok(None);
    };
    let widen = |(least, greatest): (i64, i64), &value| (least.min(value), greatest.max(value));
    let (least, greatest) = values.iter().fold((i64::MAX, i64::MIN), widen);
    let span = greatest.abs_diff(least);
    let is_coded = span < MOST_CODES.min(values.len() as u64);
    if !is_coded && repeats(&values) {
        return Ok(None);
    }
    let mut writer = if is_coded {
        let range = Vec::from_iter(least..=greatest);
        ChunkWriter::with_dictionary(&plain(&range, &column), range.len())?
    } else {
        ChunkWriter::plain(values.len() * 8)
    };
    let mut rest = &values[..];
    for start in (0..array.len()).step_by(ROWS_PER_PAGE) {
        let rows = array.slice(start, ROWS_PER_PAGE.min(array.len() - start));
        let present;
        (present, rest) = rest.split_at(rows.len() - rows.null_count());
        let data = match is_coded {
            true => codes(present, least, span),
            false => plain(present, &column),
        };
        writer.page(rows.len(), &levels(&rows), &data)?;
    }
    let statistics = statistics([least, greatest], array.null_count() as u64, &column);
    writer.close(column, statistics, 0).map(Some)
}

/// The values that are not NULL.
fn present_values(array: &dyn Array) -> Option<Vec<i64>> {
    fn of<T: ArrowPrimitiveType>(array: &dyn Array, wide: impl Fn(T::Native) -> i64) -> Vec<i64> {
        let values = array.as_primitive::<T>().values();
        let Some(nulls) = array.nulls() else {
            return values.iter().copied().map(wide).collect();
        };
        let mut present = Vec::with_capacity(values.len());
        present.extend(nulls.valid_indices().map(|row| wide(values[row])));
        present
    }
    Some(match array.data_type() {
        DataType::Int8 => of::<Int8Type>(array, i64::from),
        DataType::Int16 => of::<Int16Type>(array, i64::from),
        DataType::Int32 => of::<Int32Type>(array, i64::from),
        DataType::Int64 => of::<Int64Type>(array, i64::from),
        DataType::Date32 => of::<Date32Type>(array, i64::from),
        DataType::Timestamp(TimeUnit::Microsecond, _) => {
            of::<TimestampMicrosecondType>(array, i64::from)
        }
        DataType::Decimal128(..=18, _) => of::<Decimal128Type>(array, |units| units as i64),
        _ => return None,
    })
}

/// Whether a sample suggests few enough values for a dictionary. Of 8,000 values that are equally
/// common, 6% of the sample would be repeats. A wrong answer costs only bytes or time.
fn repeats(values: &[i64]) -> bool {
    let sample = values.iter().step_by(values.len().div_ceil(SAMPLE));
    HashSet::<&i64>::from_iter(sample.clone()).len() * 100 < sample.len() * 96
}

fn levels(rows: &dyn Array) -> Vec<u8> {
    let mut levels = Vec::new();
    match rows.nulls().filter(|nulls| nulls.null_count() > 0) {
        None => push_run(&mut levels, rows.len(), 1, 1),
        Some(nulls) => {
            begin_packed(&mut levels, rows.len());
            levels.extend(&nulls.inner().sliced()[..rows.len().div_ceil(8)]);
        }
    }
    levels
}

fn plain(values: &[i64], column: &ColumnDescriptor) -> Vec<u8> {
    let each = values.iter();
    match column.physical_type() {
        Type::INT32 => Vec::from_iter(each.map(|&it| (it as i32).to_le_bytes())).into_flattened(),
        Type::INT64 => Vec::from_iter(each.map(|it| it.to_le_bytes())).into_flattened(),
        _ => {
            // Each value is stored as eight bytes, and the next one overwrites those that are spare.
            let width = column.type_length() as usize;
            let mut bytes = vec![0; values.len() * width + 8];
            for (row, value) in each.enumerate() {
                let leading = value << (64 - 8 * width);
                bytes[row * width..][..8].copy_from_slice(&leading.to_be_bytes());
            }
            bytes.truncate(values.len() * width);
            bytes
        }
    }
}

/// Each value's place in the range that starts at `least`.
fn codes(values: &[i64], least: i64, span: u64) -> Vec<u8> {
    let bits = span.max(1).ilog2() as usize + 1;
    let mut codes = Vec::with_capacity(values.len() * 2);
    codes.push(bits as u8);
    let Some(first) = values.first() else {
        return codes;
    };
    if values.iter().all(|value| value == first) {
        push_run(
            &mut codes,
            values.len(),
            (first - least) as usize,
            bits.div_ceil(8),
        );
        return codes;
    }
    begin_packed(&mut codes, values.len());
    let (groups, rest) = values.as_chunks();
    let mut last = [least; 8];
    last[..rest.len()].copy_from_slice(rest);
    for group in groups.iter().chain((!rest.is_empty()).then_some(&last)) {
        let pack = |four: &[i64]| {
            let codes = four.iter().rev().map(|value| (value - least) as u64);
            u128::from(codes.fold(0, |packed, code| packed << bits | code))
        };
        // As with decimals, a write of fixed size and a cut are faster than a short write.
        codes.extend((pack(&group[..4]) | pack(&group[4..]) << (4 * bits)).to_le_bytes());
        codes.truncate(codes.len() - 16 + bits);
    }
    codes
}

fn statistics(bounds: [i64; 2], nulls: u64, column: &ColumnDescriptor) -> Statistics {
    // Hive 2 reads only the older fields for the least and the greatest.
    fn of<T>([least, greatest]: [T; 2], nulls: u64) -> ValueStatistics<T> {
        ValueStatistics::new(Some(least), Some(greatest), None, Some(nulls), false)
            .with_backwards_compatible_min_max(true)
    }
    let decimal = |bound| FixedLenByteArray::from(plain(&[bound], column));
    match column.physical_type() {
        Type::INT32 => of(bounds.map(|bound| bound as i32), nulls).into(),
        Type::INT64 => of(bounds, nulls).into(),
        _ => of(bounds.map(decimal), nulls).into(),
    }
}
