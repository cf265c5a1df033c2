//! A day's file is spread thinly over many key ranges, which each want its next few rows. Those are
//! decoded once for all of them.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use arrow_array::ArrayRef;
use lalian_core::Result;
use lalian_core::engine::sort::pick;
use lalian_io::context::lock;
use lalian_io::formats::parquet::ROWS_PER_PAGE;

use crate::commit::FileEntry;

/// A few values, or the keys of a page.
const WINDOWS: [u32; 2] = [1024, ROWS_PER_PAGE as u32];

/// Some rows, and their values.
type Window = (Range<u32>, ArrayRef);

pub struct NearbyRows {
    budget: usize,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// By part and column. One that is asked for only once gets no window.
    windows: HashMap<(usize, usize), Option<Window>>,
    bytes: usize,
}

impl NearbyRows {
    pub fn new(budget: usize) -> Self {
        Self {
            budget,
            held: Mutex::default(),
        }
    }

    /// Some rows, which rise, of a part's column.
    pub fn read(
        &self,
        column: (usize, usize),
        entry: &FileEntry,
        rows: &[u32],
        decode: impl Fn(&[u32]) -> Result<ArrayRef>,
    ) -> Result<ArrayRef> {
        let Some(wanted) = self.window_of(rows, entry) else {
            return decode(rows);
        };
        let pick_in = |window: &Range<u32>, values: &ArrayRef| {
            pick(
                values,
                &Vec::from_iter(rows.iter().map(|row| row - window.start)),
            )
        };
        let mut held = lock(&self.held);
        let is_full = held.bytes > self.budget;
        let known = held.windows.get(&column).cloned();
        held.windows.entry(column).or_default();
        drop(held);
        match known {
            Some(Some((window, values)))
                if window.start <= wanted.start && wanted.end <= window.end =>
            {
                return pick_in(&window, &values);
            }
            None => return decode(rows),
            Some(None) if is_full => return decode(rows),
            Some(_) => {}
        }
        let values = decode(&Vec::from_iter(wanted.clone()))?;
        let mut held = lock(&self.held);
        held.bytes += values.get_array_memory_size();
        if let Some(Some((_, old))) = held
            .windows
            .insert(column, Some((wanted.clone(), values.clone())))
        {
            held.bytes -= old.get_array_memory_size();
        }
        drop(held);
        pick_in(&wanted, &values)
    }

    fn window_of(&self, rows: &[u32], entry: &FileEntry) -> Option<Range<u32>> {
        let (first, last) = (rows.first()?, rows.last()?);
        let size = WINDOWS
            .into_iter()
            .find(|size| first / size == last / size)?;
        let start = first / size * size;
        let window = start..(start + size).min(entry.rows() as u32);
        (window.len() * (entry.weight / entry.rows()) <= self.budget).then_some(window)
    }
}
