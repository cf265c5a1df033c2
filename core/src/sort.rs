//! Puts rows in the order of their keys, and picks rows out of batches.

use arrow_array::cast::AsArray;
use arrow_array::types::TimestampMicrosecondType;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array, new_null_array};
use arrow_schema::SchemaRef;
use arrow_select::concat::concat_batches;

use crate::Result;
use crate::key::{KeyRef, Keys};

/// How rows are ordered: by key, and for versions by start after that.
#[derive(Debug, Clone)]
pub struct Order {
    pub schema: SchemaRef,
    pub key: Vec<usize>,
    /// A column of moments that orders the rows of one key.
    pub then_by: Option<usize>,
}

/// Makes each column from its pieces. A caller that has threads can use them here.
pub type MakeColumns<'a> = &'a dyn Fn(Vec<Vec<ArrayRef>>, MakeColumn) -> Result<Vec<ArrayRef>>;
type MakeColumn<'a> = &'a (dyn Fn(Vec<ArrayRef>) -> Result<ArrayRef> + Sync);

/// One column after the other.
pub const IN_TURN: MakeColumns = &|columns, make| columns.into_iter().map(make).collect();

impl Order {
    pub fn keys(&self, rows: &RecordBatch) -> Result<Keys> {
        Keys::of(
            &self
                .key
                .iter()
                .map(|&column| rows.column(column).clone())
                .collect::<Vec<_>>(),
        )
    }

    /// The moments that order the rows of one key, if any do.
    pub fn moments<'a>(&self, rows: &'a RecordBatch) -> Option<&'a [i64]> {
        let moments = rows.column(self.then_by?);
        Some(moments.as_primitive::<TimestampMicrosecondType>().values())
    }

    /// All the rows as one sorted batch.
    pub fn sort(&self, batches: Vec<RecordBatch>) -> Result<RecordBatch> {
        let mut sorted = Vec::new();
        self.sort_into(batches, usize::MAX, IN_TURN, &mut |rows| {
            sorted.push(rows);
            Ok(())
        })?;
        concat(&self.schema, &sorted)
    }

    /// Hands over all the rows, sorted, in batches of at most `rows`. Input that is in order
    /// already is not copied.
    pub fn sort_into(
        &self,
        batches: Vec<RecordBatch>,
        rows: usize,
        make_columns: MakeColumns,
        take: &mut dyn FnMut(RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let filled = batches.into_iter().filter(|batch| batch.num_rows() > 0);
        let mut keyed = filled
            .map(|batch| Ok((self.keys(&batch)?, batch)))
            .collect::<Result<Vec<_>>>()?;
        keyed.sort_by(|(left, _), (right, _)| left.get(0).cmp(&right.get(0)));
        let (keys, batches): (Vec<Keys>, Vec<RecordBatch>) = keyed.into_iter().unzip();
        let moments = Vec::from_iter(batches.iter().flat_map(|batch| self.moments(batch)));
        let rank = |(batch, row): (usize, usize)| {
            (
                keys[batch].get(row),
                moments.get(batch).map(|moments| moments[row]),
            )
        };
        let places = || {
            keys.iter()
                .enumerate()
                .flat_map(|(batch, keys)| (0..keys.len()).map(move |row| (batch, row)))
        };
        let has_order_within = |batch: usize| {
            let keys = &keys[batch];
            keys.is_sorted()
                && (self.then_by.is_none()
                    || keys.are_distinct()
                    || (0..keys.len()).map(|row| rank((batch, row))).is_sorted())
        };
        let follows = |batch: usize| {
            batch == 0 || rank((batch - 1, keys[batch - 1].len() - 1)) <= rank((batch, 0))
        };
        let is_sorted = (0..keys.len()).all(|batch| follows(batch) && has_order_within(batch));
        if is_sorted {
            return batches
                .iter()
                .flat_map(|batch| slices(batch, rows))
                .try_for_each(take);
        }
        let shared = shared_bytes(places().map(|place| rank(place).0));
        let mut order: Vec<_> = places()
            .map(|place| (rank(place).0.prefix(shared), place.0 as u32, place.1 as u32))
            .collect();
        let place = |entry: &(u64, u32, u32)| (entry.1 as usize, entry.2 as usize);
        order.sort_by_key(|entry| entry.0);
        order
            .chunk_by_mut(|a, b| a.0 == b.0)
            .for_each(|tied| tied.sort_by_key(|entry| rank(place(entry))));
        let places = Vec::from_iter(order.iter().map(place));
        drop(order);
        slices(&self.gather(batches, &places, make_columns)?, rows).try_for_each(take)
    }

    /// A whole column at a time, which stays in the processor's cache and is freed before the next.
    fn gather(
        &self,
        batches: Vec<RecordBatch>,
        places: &[(usize, usize)],
        make_columns: MakeColumns,
    ) -> Result<RecordBatch> {
        let pieces_of = |column| Vec::from_iter(batches.iter().map(|it| it.column(column).clone()));
        let columns = (0..self.schema.fields().len()).map(pieces_of).collect();
        let mut firsts = vec![0];
        batches
            .iter()
            .for_each(|batch| firsts.push(firsts[firsts.len() - 1] + batch.num_rows()));
        let rows = UInt32Array::from_iter_values(
            places
                .iter()
                .map(|&(batch, row)| (firsts[batch] + row) as u32),
        );
        drop(batches);
        let gather = |pieces: Vec<ArrayRef>| {
            if pieces.iter().all(|piece| piece.null_count() == piece.len()) {
                return Ok(new_null_array(pieces[0].data_type(), rows.len()));
            }
            let whole =
                arrow_select::concat::concat(&Vec::from_iter(pieces.iter().map(|it| &**it)))?;
            drop(pieces);
            Ok(arrow_select::take::take(&whole, &rows, None)?)
        };
        Ok(RecordBatch::try_new(
            self.schema.clone(),
            make_columns(columns, &gather)?,
        )?)
    }
}

/// How many leading bytes all the keys have in common. Order numbers and codes often share more
/// than eight.
fn shared_bytes<'a>(mut keys: impl Iterator<Item = KeyRef<'a>>) -> usize {
    let Some(KeyRef::Bytes(first)) = keys.next() else {
        return 0;
    };
    keys.fold(first.len(), |shared, key| match key {
        KeyRef::Bytes(key) => first[..shared]
            .iter()
            .zip(key)
            .take_while(|(a, b)| a == b)
            .count(),
        KeyRef::Int(_) => 0,
    })
}

/// The batch in slices of at most `rows` rows.
pub fn slices(batch: &RecordBatch, rows: usize) -> impl Iterator<Item = RecordBatch> {
    (0..batch.num_rows())
        .step_by(rows)
        .map(move |start| batch.slice(start, rows.min(batch.num_rows() - start)))
}

pub fn concat(schema: &SchemaRef, batches: &[RecordBatch]) -> Result<RecordBatch> {
    match Vec::from_iter(batches.iter().filter(|batch| batch.num_rows() > 0))[..] {
        [only] => Ok(only.clone()),
        _ => Ok(concat_batches(schema, batches)?),
    }
}

/// A copy of a slice, which does not keep the rest of its batch in memory.
pub fn detached(slice: &RecordBatch) -> Result<RecordBatch> {
    // One batch alone would come back as it is.
    Ok(concat_batches(
        slice.schema_ref(),
        [slice, &slice.slice(0, 0)],
    )?)
}

/// The values of the given rows, which rise. A run of neighbours is not copied.
pub fn pick(column: &dyn Array, rows: &[u32]) -> Result<ArrayRef> {
    match (rows.first(), rows.last()) {
        (Some(&first), Some(&last)) if (last - first) as usize + 1 == rows.len() => {
            Ok(column.slice(first as usize, rows.len()))
        }
        _ => Ok(arrow_select::take::take(
            column,
            &UInt32Array::from(rows.to_vec()),
            None,
        )?),
    }
}

/// The given rows, which rise, of a batch.
pub fn pick_rows(batch: &RecordBatch, rows: &[u32]) -> Result<RecordBatch> {
    let columns = batch
        .columns()
        .iter()
        .map(|column| pick(column, rows))
        .collect::<Result<_>>()?;
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}

/// The numbers below `count` that pass the test.
pub fn rows_where(count: usize, test: impl Fn(usize) -> bool) -> Vec<u32> {
    (0..count as u32)
        .filter(|&row| test(row as usize))
        .collect()
}
