//! Rows from and to [`arrow2`](::arrow2) chunks, through the Arrow C Data Interface, so that no
//! buffer is copied.
//!
//! ```
//! use arrow2::array::{Int64Array, Utf8Array};
//! use arrow2::chunk::Chunk;
//! use arrow2::datatypes::{DataType, Field, Schema};
//! use lalian_core::{MemoryTable, Merge, Options};
//!
//! let id = Field::new("id", DataType::Int64, false);
//! let schema = Schema::from(vec![id, Field::new("status", DataType::Utf8, true)]);
//! let ids = Int64Array::from_slice([1]).boxed();
//! let chunk = Chunk::new(vec![ids, Utf8Array::<i32>::from_slice(["paid"]).boxed()]);
//! let mut table = MemoryTable::new(Options::with_key(["id"]));
//! let rows = lalian_core::arrow2::to_rows(&schema, [chunk])?;
//! table.merge(&rows, &Merge::delta("2026-03-01".parse()?))?;
//! let (schema, open_rows) = lalian_core::arrow2::to_chunk(&table.current()?)?;
//! assert_eq!((schema.fields.len(), open_rows.len()), (4, 1));
//! # Ok::<(), lalian_core::Error>(())
//! ```

#![expect(
    unsafe_code,
    reason = "the C Data Interface is how two Arrow libraries share buffers"
)]

use std::mem::transmute;
use std::sync::Arc;

use ::arrow2::array::Array;
use ::arrow2::chunk::Chunk;
use ::arrow2::datatypes::{Field, Schema};
use ::arrow2::ffi::{
    ArrowArray, ArrowSchema, export_array_to_c, export_field_to_c, import_array_from_c,
    import_field_from_c,
};
use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi};
use arrow_array::{RecordBatch, make_array};

use crate::{Result, Rows, error, refuse};

fn describe(field: &Field) -> FFI_ArrowSchema {
    // SAFETY: both types are the interface's `ArrowSchema`, and the duty to release it moves with
    // the value.
    unsafe { transmute::<ArrowSchema, FFI_ArrowSchema>(export_field_to_c(field)) }
}

/// The rows of some chunks that have this schema.
pub fn to_rows(
    schema: &Schema,
    chunks: impl IntoIterator<Item = Chunk<Box<dyn Array>>>,
) -> Result<Rows> {
    let fields = schema
        .fields
        .iter()
        .map(|field| Ok(arrow_schema::Field::try_from(&describe(field))?.with_nullable(true)));
    let ours = Arc::new(arrow_schema::Schema::new(
        fields.collect::<Result<Vec<_>>>()?,
    ));
    let batches = chunks.into_iter().map(|chunk| {
        if !chunk
            .arrays()
            .iter()
            .map(|array| array.data_type())
            .eq(schema.fields.iter().map(Field::data_type))
        {
            refuse!(Columns, "a chunk's columns do not have the schema's types");
        }
        let columns = chunk
            .into_arrays()
            .into_iter()
            .zip(&schema.fields)
            .map(|(array, field)| {
                // SAFETY: both types are the interface's `ArrowArray`, and the array was just seen
                // to have the field's type.
                unsafe {
                    from_ffi(
                        transmute::<ArrowArray, FFI_ArrowArray>(export_array_to_c(array)),
                        &describe(field),
                    )
                }
                .map(make_array)
            });
        Ok(RecordBatch::try_new(
            ours.clone(),
            columns.collect::<Result<_, _>>()?,
        )?)
    });
    let empty = Ok(RecordBatch::new_empty(ours.clone()));
    Rows::from_batches(batches.chain([empty]).collect::<Result<Vec<_>>>()?)
}

/// A table's rows as a chunk, with its schema.
pub fn to_chunk(rows: &RecordBatch) -> Result<(Schema, Chunk<Box<dyn Array>>)> {
    let columns = rows
        .schema_ref()
        .fields()
        .iter()
        .zip(rows.columns())
        .map(|(field, column)| {
            let field = FFI_ArrowSchema::try_from(&**field)?;
            let array = FFI_ArrowArray::new(&column.to_data());
            // SAFETY: the types are the interface's structs on both sides, and a batch's columns
            // have its fields' types.
            let imported = unsafe {
                import_field_from_c(&transmute::<FFI_ArrowSchema, ArrowSchema>(field)).and_then(
                    |field| {
                        let array = import_array_from_c(
                            transmute::<FFI_ArrowArray, ArrowArray>(array),
                            field.data_type.clone(),
                        )?;
                        Ok((field, array))
                    },
                )
            };
            imported.map_err(|why| error!(Columns, "arrow2 cannot take the rows: {why}", why))
        });
    let (fields, arrays): (Vec<_>, Vec<_>) = columns.collect::<Result<_>>()?;
    Ok((fields.into(), Chunk::new(arrays)))
}
