//! What the readers of other tools' Parquet, ORC and Arrow files share.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

use arrow_array::RecordBatch;
use arrow_schema::Schema;
use lalian_core::engine::merge::Origin;
use lalian_core::engine::table::{Header, folded, is_among};
use lalian_core::{Result, refuse};

use super::clock::Clock;
use super::{Input, InputFile, Take};

/// A decoder holds all of a Parquet page, an ORC stripe or an Arrow batch at once, whatever the
/// budget. Writers make them of 256 MiB at most, unless they are told otherwise.
pub const UNIT_BYTES: u64 = 512 << 20;

pub fn check_unit(file: &InputFile, unit: &str, bytes: u64) -> Result<()> {
    if bytes > UNIT_BYTES {
        refuse!(
            Limit,
            "{name} has {unit} of over {limit} MiB, which would have to be held in memory whole",
            hints = ["write the file again with smaller ones"],
            name = file.name,
            unit,
            limit = UNIT_BYTES >> 20
        );
    }
    Ok(())
}

/// The decoders trust their input, and can panic on a damaged file.
pub fn guarded<T, E: Display>(
    file: &InputFile,
    decode: impl FnOnce() -> Result<T, E>,
) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(|why| file.unreadable(why)),
        Err(_) => Err(file.unreadable("its contents are not valid")),
    }
}

pub fn hand_over<E: Display>(
    file: &InputFile,
    mut batches: impl Iterator<Item = Result<RecordBatch, E>>,
    clock: &Clock,
    take: Take,
) -> Result<()> {
    let mut before = 0;
    while let Some(batch) = guarded(file, || batches.next().transpose())? {
        let origin = Origin::rows_after(&file.name, before);
        before += batch.num_rows() as u64;
        take(clock.set(batch, &origin)?, origin)?;
    }
    Ok(())
}

/// An input of the columns that are not excluded, and their positions. The others may be of any
/// type, since they are not read.
pub fn without(
    file: &InputFile,
    schema: &Schema,
    exclude: &[String],
) -> Result<(Input, Vec<usize>)> {
    let name = |column: usize| schema.field(column).name();
    let (excluded, kept): (Vec<_>, Vec<_>) =
        (0..schema.fields().len()).partition(|&column| is_among(exclude, name(column)));
    let header = Header::of_arrow(&file.name, &schema.project(&kept)?)?;
    let mut input = Input::new(vec![header], Vec::new());
    input
        .excluded
        .extend(excluded.into_iter().map(|column| folded(name(column))));
    Ok((input, kept))
}
