//! Exact equality of many pairs of values at once. NULL equals NULL, and NaN equals NaN.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, ArrayRef, ArrowPrimitiveType};
use arrow_schema::DataType;

use super::value::float_rank;
use crate::{Result, refuse};

/// For each pair of a row of `left` and a row of `right`, whether their values are equal. Both have
/// one column type.
pub fn equal_pairs(
    left: &dyn Array,
    right: &dyn Array,
    pairs: impl Iterator<Item = (usize, usize)>,
) -> Result<Vec<bool>> {
    if left.data_type() != right.data_type() {
        refuse!(
            Internal,
            "compared {data_type} with {other_data_type}",
            data_type = left.data_type(),
            other_data_type = right.data_type()
        );
    }
    let sides = Sides { left, right, pairs };
    Ok(match left.data_type() {
        DataType::Int8 => sides.primitive::<Int8Type, _>(|value| value),
        DataType::Int16 => sides.primitive::<Int16Type, _>(|value| value),
        DataType::Int32 => sides.primitive::<Int32Type, _>(|value| value),
        DataType::Int64 => sides.primitive::<Int64Type, _>(|value| value),
        DataType::Date32 => sides.primitive::<Date32Type, _>(|value| value),
        DataType::Decimal128(..) => sides.primitive::<Decimal128Type, _>(|value| value),
        DataType::Timestamp(..) => sides.primitive::<TimestampMicrosecondType, _>(|value| value),
        DataType::Float32 => sides.primitive::<Float32Type, _>(|value| float_rank(value.into())),
        DataType::Float64 => sides.primitive::<Float64Type, _>(float_rank),
        DataType::Boolean => {
            let left = left.as_boolean();
            let right = right.as_boolean();
            sides.each(|l, r| left.value(l) == right.value(r))
        }
        DataType::Utf8 => {
            let left = left.as_string::<i32>();
            let right = right.as_string::<i32>();
            sides.each(|l, r| left.value(l) == right.value(r))
        }
        DataType::Binary => {
            let left = left.as_binary::<i32>();
            let right = right.as_binary::<i32>();
            sides.each(|l, r| left.value(l) == right.value(r))
        }
        other => refuse!(
            Internal,
            "compared values of {other}, which is no column type",
            other
        ),
    })
}

/// For each pair of rows, whether they are equal in all of `columns`.
pub fn equal_rows(
    rows: &[ArrayRef],
    columns: &[usize],
    pairs: &[(usize, usize)],
) -> Result<Vec<bool>> {
    equal_in_all(pairs.len(), columns, |column, undecided| {
        let pairs = undecided.iter().map(|&at| pairs[at]);
        equal_pairs(&rows[column], &rows[column], pairs)
    })
}

/// For so many pairs, whether they are equal in all of `columns`. `equal_in` is asked, for one
/// column after another, of the pairs that have been equal so far.
pub fn equal_in_all(
    pairs: usize,
    columns: &[usize],
    equal_in: impl Fn(usize, &[usize]) -> Result<Vec<bool>>,
) -> Result<Vec<bool>> {
    let mut undecided = Vec::from_iter(0..pairs);
    for &column in columns {
        if undecided.is_empty() {
            break;
        }
        let mut are_equal = equal_in(column, &undecided)?.into_iter();
        undecided.retain(|_| are_equal.next() == Some(true));
    }
    let mut are_equal = vec![false; pairs];
    undecided.into_iter().for_each(|at| are_equal[at] = true);
    Ok(are_equal)
}

/// For each pair of rows, the positions among `columns` at which they differ.
pub fn differing_columns(
    rows: &[ArrayRef],
    columns: &[usize],
    pairs: &[(usize, usize)],
) -> Result<Vec<Vec<usize>>> {
    let mut differing = vec![Vec::new(); pairs.len()];
    for &column in columns {
        let equal = equal_pairs(&rows[column], &rows[column], pairs.iter().copied())?;
        differing
            .iter_mut()
            .zip(equal)
            .filter(|(_, equal)| !equal)
            .for_each(|(list, _)| list.push(column));
    }
    Ok(differing)
}

struct Sides<'a, P> {
    left: &'a dyn Array,
    right: &'a dyn Array,
    pairs: P,
}

impl<P: Iterator<Item = (usize, usize)>> Sides<'_, P> {
    fn primitive<T: ArrowPrimitiveType, R: PartialEq>(
        self,
        rank: impl Fn(T::Native) -> R,
    ) -> Vec<bool> {
        let left = self.left.as_primitive::<T>().values();
        let right = self.right.as_primitive::<T>().values();
        self.each(|l, r| rank(left[l]) == rank(right[r]))
    }

    fn each(self, equal: impl Fn(usize, usize) -> bool) -> Vec<bool> {
        if self.left.null_count() + self.right.null_count() == 0 {
            return self.pairs.map(|(l, r)| equal(l, r)).collect();
        }
        let left = self.left.nulls();
        let right = self.right.nulls();
        let pairs = self.pairs.map(|(l, r)| {
            match (
                left.is_some_and(|nulls| nulls.is_null(l)),
                right.is_some_and(|nulls| nulls.is_null(r)),
            ) {
                (false, false) => equal(l, r),
                (left_is_null, right_is_null) => left_is_null == right_is_null,
            }
        });
        pairs.collect()
    }
}
