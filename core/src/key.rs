//! Keys, and the one order in which they stand everywhere: numbers by value, strings by their
//! bytes.

use std::ops::Range;

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{Array, ArrayRef, BinaryArray, LargeBinaryArray};
use arrow_buffer::ScalarBuffer;
use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::column::cells::Cells;
use crate::column::value::{Value, float_rank};

/// A key in the form that compares fastest. All keys of a table have the same variant.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum KeyRef<'a> {
    Int(i64),
    Bytes(&'a [u8]),
}

/// An owned [`KeyRef`].
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Key {
    Int(i64),
    Bytes(Vec<u8>),
}

impl KeyRef<'_> {
    pub fn to_owned(self) -> Key {
        match self {
            Self::Int(key) => Key::Int(key),
            Self::Bytes(key) => Key::Bytes(key.to_vec()),
        }
    }

    /// The least key above this one, if there is any.
    fn next(self) -> Option<Key> {
        match self {
            Self::Int(key) => key.checked_add(1).map(Key::Int),
            Self::Bytes(key) => Some(Key::Bytes([key, &[0]].concat())),
        }
    }

    /// Eight bytes that order like the key, as far as they go, among keys whose first `shared`
    /// bytes are the same.
    #[inline]
    pub(crate) fn prefix(self, shared: usize) -> u64 {
        match self {
            Self::Int(key) => (key as u64) ^ (1 << 63),
            Self::Bytes(key) => {
                let rest = &key[shared..];
                u64::from_be_bytes(rest.first_chunk().copied().unwrap_or_else(|| {
                    let mut head = [0; 8];
                    head[..rest.len()].copy_from_slice(rest);
                    head
                }))
            }
        }
    }
}

impl Key {
    pub fn as_ref(&self) -> KeyRef<'_> {
        match self {
            Self::Int(key) => KeyRef::Int(*key),
            Self::Bytes(key) => KeyRef::Bytes(key),
        }
    }
}

/// The keys of some rows.
#[derive(Clone)]
pub enum Keys {
    Ints(ScalarBuffer<i64>),
    Bytes(BinaryArray),
    /// Composite and rarer keys, written so that their bytes order like their values.
    Encoded(LargeBinaryArray),
}

impl Keys {
    /// The keys made of these columns, which hold no NULL.
    pub fn of(columns: &[ArrayRef]) -> Result<Self> {
        if let [column] = columns {
            match column.data_type() {
                DataType::Int64 => {
                    return Ok(Self::Ints(
                        column.as_primitive::<Int64Type>().values().clone(),
                    ));
                }
                DataType::Int8 | DataType::Int16 | DataType::Int32 => {
                    let cells = Cells::of(column)?;
                    let int = |row| {
                        if let Value::Int(key) = cells.get(row) {
                            key
                        } else {
                            0
                        }
                    };
                    return Ok(Self::Ints((0..column.len()).map(int).collect()));
                }
                DataType::Utf8 => return Ok(Self::Bytes(column.as_string::<i32>().clone().into())),
                DataType::Binary => return Ok(Self::Bytes(column.as_binary::<i32>().clone())),
                _ => {}
            }
        }
        let cells = columns
            .iter()
            .map(|column| Cells::of(column))
            .collect::<Result<Vec<_>>>()?;
        let rows = columns.first().map_or(0, |column| column.len());
        let mut keys = LargeBinaryBuilder::with_capacity(rows, rows * 8 * columns.len());
        let mut key = Vec::new();
        for row in 0..rows {
            key.clear();
            cells
                .iter()
                .for_each(|column| encode(column.get(row), &mut key));
            keys.append_value(&key);
        }
        Ok(Self::Encoded(keys.finish()))
    }

    pub(crate) fn only(key: &Key) -> Self {
        match key {
            Key::Int(key) => Self::Ints(vec![*key].into()),
            Key::Bytes(key) => Self::Bytes(BinaryArray::from_vec(vec![key])),
        }
    }

    pub fn len(&self) -> usize {
        match self {
            Self::Ints(keys) => keys.len(),
            Self::Bytes(keys) => keys.len(),
            Self::Encoded(keys) => keys.len(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn get(&self, row: usize) -> KeyRef<'_> {
        match self {
            Self::Ints(keys) => KeyRef::Int(keys[row]),
            Self::Bytes(keys) => KeyRef::Bytes(keys.value(row)),
            Self::Encoded(keys) => KeyRef::Bytes(keys.value(row)),
        }
    }

    pub(crate) fn slice(&self, rows: Range<usize>) -> Self {
        match self {
            Self::Ints(keys) => Self::Ints(keys.slice(rows.start, rows.len())),
            Self::Bytes(keys) => Self::Bytes(keys.slice(rows.start, rows.len())),
            Self::Encoded(keys) => Self::Encoded(keys.slice(rows.start, rows.len())),
        }
    }

    /// The least range that has all of these keys, which are sorted. Without any, that of all keys.
    pub(crate) fn extent(&self) -> KeyRange {
        self.len().checked_sub(1).map_or(KeyRange::ALL, |last| {
            KeyRange::through(self.get(0), self.get(last))
        })
    }

    pub fn is_sorted(&self) -> bool {
        match self {
            Self::Ints(keys) => keys.is_sorted(),
            _ => (0..self.len()).map(|row| self.get(row)).is_sorted(),
        }
    }

    /// Whether no key of these, which are sorted, comes twice.
    pub(crate) fn are_distinct(&self) -> bool {
        match self {
            Self::Ints(keys) => keys.is_sorted_by(|a, b| a < b),
            _ => (1..self.len()).all(|row| self.get(row - 1) != self.get(row)),
        }
    }

    /// In sorted keys, the first row from `from` on whose key is not below `key`. The cost follows
    /// the distance.
    #[inline]
    pub fn seek(&self, from: usize, key: KeyRef<'_>) -> usize {
        let mut low = from;
        let mut high = from;
        let mut step = 1;
        while high < self.len() && self.get(high) < key {
            low = high + 1;
            high += step;
            step *= 2;
        }
        high = high.min(self.len());
        while low < high {
            let middle = low.midpoint(high);
            if self.get(middle) < key {
                low = middle + 1
            } else {
                high = middle
            }
        }
        low
    }

    /// In sorted keys, the rows that lie in the range.
    pub fn rows_in(&self, range: &KeyRange) -> Range<usize> {
        let start = range
            .from
            .as_ref()
            .map_or(0, |from| self.seek(0, from.as_ref()));
        start
            ..range
                .before
                .as_ref()
                .map_or(self.len(), |before| self.seek(start, before.as_ref()))
    }

    /// In sorted keys, the rows of each key in turn.
    pub fn groups(&self) -> impl Iterator<Item = Range<usize>> {
        let mut next = 0;
        std::iter::from_fn(move || {
            let start = next;
            let key = (start < self.len()).then(|| self.get(start))?;
            next = (start + 1..self.len())
                .find(|&row| self.get(row) != key)
                .unwrap_or(self.len());
            Some(start..next)
        })
    }

    /// Calls `matched` with each row of these keys, and each row of `other` that has its key. Both
    /// are sorted, and these keys are distinct.
    pub fn join(&self, other: &Self, mut matched: impl FnMut(usize, usize)) {
        let mut row = 0;
        let mut other_row = 0;
        while row < self.len() && other_row < other.len() {
            let key = self.get(row);
            let other_key = other.get(other_row);
            match key.cmp(&other_key) {
                std::cmp::Ordering::Less => row = self.seek(row + 1, other_key),
                std::cmp::Ordering::Greater => other_row = other.seek(other_row + 1, key),
                std::cmp::Ordering::Equal => {
                    matched(row, other_row);
                    other_row += 1;
                }
            }
        }
    }
}

fn encode(value: Value<'_>, key: &mut Vec<u8>) {
    let mut int = |value: i64| key.extend(KeyRef::Int(value).prefix(0).to_be_bytes());
    match value {
        Value::Null => {}
        Value::Boolean(value) => key.push(value.into()),
        Value::Int(value) | Value::Timestamp(value) | Value::Time(value) => int(value),
        Value::Date(day) => int(day.0.into()),
        Value::Float(value) => int(float_rank(value.into())),
        Value::Double(value) => int(float_rank(value)),
        Value::Decimal(digits, _) => key.extend(((digits as u128) ^ (1 << 127)).to_be_bytes()),
        Value::Text(text) => encode(Value::Bytes(text.as_bytes()), key),
        Value::Bytes(bytes) => {
            // Two zeros end the value, and a zero inside it is followed by a one, so glued values
            // never collide.
            for piece in bytes.split_inclusive(|&byte| byte == 0) {
                key.extend_from_slice(piece);
                key.extend(piece.ends_with(&[0]).then_some(1));
            }
            key.extend([0, 0]);
        }
    }
}

/// The keys from one on and before another. A missing bound is no bound.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct KeyRange {
    pub from: Option<Key>,
    pub before: Option<Key>,
}

impl KeyRange {
    pub const ALL: Self = Self {
        from: None,
        before: None,
    };

    pub fn through(first: KeyRef<'_>, last: KeyRef<'_>) -> Self {
        Self {
            from: Some(first.to_owned()),
            before: last.next(),
        }
    }

    /// Whether the range meets the keys from `first` to `last`.
    pub fn meets(&self, first: &Key, last: &Key) -> bool {
        self.from.as_ref().is_none_or(|from| from <= last)
            && self.before.as_ref().is_none_or(|before| first < before)
    }

    /// Whether the range has all the keys from `first` to `last`.
    pub fn holds(&self, first: &Key, last: &Key) -> bool {
        self.meets(first, first) && self.meets(last, last)
    }

    /// The keys below one of its own, that key, and those above it, where there can be any.
    pub(crate) fn around(&self, key: &Key) -> [Option<Self>; 3] {
        let only = Self::through(key.as_ref(), key.as_ref());
        let below = (self.from != only.from).then(|| Self {
            from: self.from.clone(),
            before: only.from.clone(),
        });
        let above = (self.before != only.before).then(|| Self {
            from: only.before.clone(),
            before: self.before.clone(),
        });
        [below, Some(only), above]
    }

    /// Cuts the range into ranges of about `weight` each, given the first key and the weight of
    /// each piece of data that meets it.
    pub fn cut(&self, pieces: Vec<(&Key, usize)>, weight: usize) -> Vec<Self> {
        self.cut_between(pieces, weight, weight)
    }

    /// The same, but a range ends once it has `enough`, and otherwise before it passes `most`.
    pub fn cut_between(&self, pieces: Vec<(&Key, usize)>, enough: usize, most: usize) -> Vec<Self> {
        let inside = |(first, weight)| {
            (
                self.from.as_ref().map_or(first, |from| from.max(first)),
                weight,
            )
        };
        let mut pieces: Vec<(&Key, usize)> = pieces.into_iter().map(inside).collect();
        pieces.sort();
        let mut ranges = Vec::new();
        let mut from = self.from.clone();
        let mut sum = 0;
        for same_key in pieces.chunk_by(|a, b| a.0 == b.0) {
            let added: usize = same_key.iter().map(|piece| piece.1).sum();
            if sum > 0 && (sum > enough || sum + added > most) {
                let cut = same_key[0].0.clone();
                ranges.push(Self {
                    from: from.replace(cut.clone()),
                    before: Some(cut),
                });
                sum = 0;
            }
            sum += added;
        }
        ranges.push(Self {
            from,
            before: self.before.clone(),
        });
        ranges
    }

    /// The position of the range that has the key, among ranges that were cut from one. Past the
    /// last, their number.
    pub fn position(ranges: &[Self], key: &Key) -> usize {
        ranges.partition_point(|range| range.before.as_ref().is_some_and(|before| before <= key))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow_array::{Float64Array, StringArray};

    use super::*;

    #[test]
    fn composite_keys_order_by_their_columns() {
        let texts: ArrayRef = Arc::new(StringArray::from(vec![
            "", "a", "a", "a", "a", "a\0", "a\0\0", "ab",
        ]));
        let numbers: ArrayRef = Arc::new(Float64Array::from(vec![
            9.0,
            -1.5,
            -0.0,
            2.0,
            f64::NAN,
            -7.0,
            -8.0,
            -9.0,
        ]));
        let keys = Keys::of(&[texts, numbers]).unwrap();
        assert!((1..keys.len()).all(|row| keys.get(row - 1) < keys.get(row)));
    }
}
