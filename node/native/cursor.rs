//! Results on their way to JavaScript: read off the event loop, and converted in small pieces on
//! it.

use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use lalian_core::engine::column::{Cells, ColumnType};
use lalian_core::engine::js::to_json;
use lalian_core::{Diff, Result};
use lalian_io::context::lock;
use napi::Env;
use napi::bindgen_prelude::{Array, Buffer};
use napi_derive::napi;
use serde_json::json;

use crate::job::{Promised, spawn, thrown};
use crate::values::set;

type Batches = Box<dyn Iterator<Item = Result<Batch>> + Send>;

/// Some rows. In a diff they come with the changes that point at them.
#[napi]
pub struct Batch {
    rows: RecordBatch,
    changes: String,
}

impl Batch {
    pub fn of(rows: RecordBatch) -> Self {
        Self {
            rows,
            changes: "[]".to_owned(),
        }
    }

    pub fn of_diff(diff: Diff) -> Result<Self> {
        let changes = diff.changes.iter().map(|it| {
            json!({
                "change": it.kind,
                "before": it.before,
                "after": it.after,
                "columns": it.columns,
            })
        });
        Ok(Self {
            changes: to_json(&Vec::from_iter(changes))?,
            rows: diff.rows,
        })
    }
}

#[napi]
impl Batch {
    #[napi(getter)]
    pub fn length(&self) -> u32 {
        self.rows.num_rows() as u32
    }

    #[napi(getter)]
    pub fn names(&self) -> Vec<String> {
        self.rows
            .schema_ref()
            .fields()
            .iter()
            .map(|field| field.name().clone())
            .collect()
    }

    #[napi(getter)]
    pub fn changes(&self) -> String {
        self.changes.clone()
    }

    /// The values of the rows from `start` on and before `end`, as one array for each column.
    #[napi(catch_unwind)]
    pub fn columns<'env>(
        &self,
        env: &'env Env,
        start: u32,
        end: u32,
    ) -> napi::Result<Vec<Array<'env>>> {
        let rows = start..end.min(self.length());
        let columns = self.rows.columns().iter().map(|column| {
            let cells = Cells::of(column).map_err(thrown)?;
            let is_64_bits = *column.data_type() == ColumnType::BigInt.arrow();
            let mut array = env.create_array(rows.len() as u32)?;
            rows.clone()
                .try_for_each(|row| {
                    set(&mut array, row - start, cells.get(row as usize), is_64_bits)
                })
                .map(|()| array)
        });
        columns.collect()
    }
}

#[napi]
pub struct Cursor {
    batches: Arc<Mutex<Batches>>,
}

impl Cursor {
    pub fn over(batches: impl Iterator<Item = Result<Batch>> + Send + 'static) -> Self {
        Self {
            batches: Arc::new(Mutex::new(Box::new(batches))),
        }
    }
}

#[napi]
impl Cursor {
    #[napi(catch_unwind)]
    pub fn next(&self) -> Promised<Option<Batch>> {
        let batches = self.batches.clone();
        spawn(move || lock(&batches).next().transpose())
    }

    /// The next `most` batches, or all that are left, as one Arrow IPC stream. At the end it has no
    /// bytes.
    #[napi(catch_unwind)]
    pub fn arrow(&self, most: Option<u32>) -> Promised<Buffer> {
        let batches = self.batches.clone();
        let most = most.map_or(usize::MAX, |most| most as usize);
        spawn(move || {
            crate::ipc::write(
                lock(&batches)
                    .by_ref()
                    .take(most)
                    .map(|batch| Ok(batch?.rows)),
            )
            .map(Buffer::from)
        })
    }

    /// Lets go of files and memory now, instead of when the garbage is collected.
    #[napi]
    pub fn close(&mut self) {
        *self = Self::over(std::iter::empty());
    }
}
