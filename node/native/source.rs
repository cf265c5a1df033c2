//! A load's rows as JavaScript hands them over, piece by piece. Past a little memory they wait on
//! disk.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use arrow_array::RecordBatch;
use lalian_core::engine::column::ColumnType;
use lalian_core::engine::merge::Origin;
use lalian_core::engine::sort::slices;
use lalian_core::engine::table::{Header, TableSpec, byte_size, folded, is_same_column};
use lalian_core::{Options, Result};
use lalian_io::context::lock;
use lalian_io::formats::{Input, Split};
use lalian_io::spill::{Fetch, Spill};
use lalian_io::zone::Zone;
use napi::bindgen_prelude::{Array, Uint8Array};
use napi_derive::napi;

use crate::job::{Promised, spawn, thrown};
use crate::values::{column_from, common};

const NAME: &str = "the rows";
const KEPT_IN_MEMORY: usize = 64 << 20;
const ARROW_BATCH_ROWS: usize = 1 << 15;

#[derive(Default)]
pub struct Collected {
    /// The headers of Arrow's batches.
    headers: Vec<Header>,
    /// Every property that any object had, with the type that its values suggest.
    properties: Vec<(String, ColumnType)>,
    positions: HashMap<String, usize>,
    batches: Vec<(Fetch, Origin)>,
    rows: u64,
    bytes: usize,
    spill: Arc<Spill>,
}

impl Collected {
    fn keep(&mut self, batch: RecordBatch) -> Result<()> {
        let origin = Origin::rows_after(NAME, self.rows);
        self.rows += batch.num_rows() as u64;
        self.bytes += byte_size(&batch);
        let fetch: Fetch = if self.bytes > KEPT_IN_MEMORY {
            self.spill.put(&batch)?
        } else {
            Box::new(move || Ok(batch.clone()))
        };
        self.batches.push((fetch, origin));
        Ok(())
    }

    fn suggest(&mut self, name: &str, ty: ColumnType) -> Result<()> {
        let position = *self
            .positions
            .entry(folded(name))
            .or_insert(self.properties.len());
        self.properties
            .extend((position == self.properties.len()).then(|| (name.to_owned(), ty)));
        let known = &mut self.properties[position].1;
        *known =
            common(*known, ty).map_err(|error| error.at(format_args!("{NAME}, column {name}")))?;
        Ok(())
    }

    /// Objects are read like text, as the table's types. What their values suggest counts only for
    /// a column that has no type yet, or whose integers they outgrow.
    pub fn into_input(
        mut self,
        options: &mut Options,
        spec: Option<&TableSpec>,
        has_files: bool,
    ) -> Input {
        if self.properties.is_empty() && self.headers.is_empty() && spec.is_none() && !has_files {
            // With no rows on the first day, the columns are those that the options name.
            let flag = options
                .deleted_when
                .iter()
                .filter_map(|rule| Some(rule.split_once('=')?.0.to_owned()));
            let named = [
                &options.key,
                &options.order_by,
                &options.ignore,
                &options.start_from,
            ]
            .into_iter()
            .flatten()
            .chain(options.types.keys());
            named
                .cloned()
                .chain(flag)
                .for_each(|name| _ = self.suggest(&name, ColumnType::Void));
        }
        for (name, suggested) in &self.properties {
            let stored = spec
                .and_then(|spec| Some(spec.columns[spec.position(name)?].ty))
                .filter(|ty| *ty != ColumnType::Void);
            let is_outgrown = |stored| {
                use ColumnType::{BigInt, Decimal, Double, Int};
                matches!(
                    (stored, suggested),
                    (Int | BigInt, BigInt | Decimal { .. }) | (Int, Double)
                )
            };
            let is_declared = options
                .types
                .keys()
                .any(|declared| is_same_column(spec, declared, name));
            if stored.is_none_or(is_outgrown) && !is_declared {
                options.types.insert(name.clone(), suggested.to_string());
            }
        }
        let header = Header::of_text(NAME, self.properties.into_iter().map(|(name, _)| name));
        self.headers.push(Header {
            has_one_number_type: true,
            ..header
        });
        let splits = self.batches.into_iter().map(|(fetch, origin)| -> Split {
            Box::new(move |take| take(fetch()?, origin.clone()))
        });
        Input::new(self.headers, splits.collect())
    }
}

/// Each push must have settled before the next.
#[napi]
pub struct Source {
    collected: Arc<Mutex<Collected>>,
    zone: Option<Zone>,
}

#[napi]
impl Source {
    #[napi(constructor, catch_unwind)]
    pub fn new(time_zone: Option<String>) -> napi::Result<Self> {
        Ok(Self {
            collected: Arc::default(),
            zone: time_zone
                .map(|zone| zone.parse())
                .transpose()
                .map_err(thrown)?,
        })
    }

    /// Takes some objects as one array of values for each property.
    #[napi(catch_unwind)]
    pub fn push_columns(
        &self,
        names: Vec<String>,
        columns: Vec<Array>,
    ) -> napi::Result<Promised<()>> {
        let convert = || {
            let mut collected = lock(&self.collected);
            Header::of_text(NAME, names.clone()).check()?;
            let origin = Origin::rows_after(NAME, collected.rows);
            let arrays = names.iter().zip(&columns).map(|(name, values)| {
                let locate = origin.locator(name);
                let (array, suggested) =
                    column_from(values, self.zone, |row, error| locate(Some(row), error))?;
                collected.suggest(name, suggested).map(|()| (name, array))
            });
            Ok(RecordBatch::try_from_iter(
                arrays.collect::<Result<Vec<_>>>()?,
            )?)
        };
        let batch = convert().map_err(thrown)?;
        let collected = self.collected.clone();
        Ok(spawn(move || lock(&collected).keep(batch)))
    }

    /// Takes a whole Arrow IPC stream or file.
    #[napi(catch_unwind)]
    pub fn push_arrow(&self, bytes: Uint8Array) -> Promised<()> {
        // A copy, since JavaScript may change or give away its buffer while another thread reads.
        let bytes = arrow_buffer::Buffer::from_slice_ref(&bytes);
        let collected = self.collected.clone();
        spawn(move || {
            let mut collected = lock(&collected);
            for batch in crate::ipc::read(bytes)? {
                collected
                    .headers
                    .push(Header::of_arrow(NAME, batch.schema_ref())?);
                collected.headers.dedup();
                slices(&batch, ARROW_BATCH_ROWS).try_for_each(|slice| collected.keep(slice))?;
            }
            Ok(())
        })
    }
}

impl Source {
    pub fn take(&self) -> Collected {
        std::mem::take(&mut lock(&self.collected))
    }
}
