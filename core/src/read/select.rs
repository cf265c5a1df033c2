//! Picks versions by day and by key, reading only the parts that can have some.

use arrow_array::RecordBatch;

use crate::Result;
use crate::key::{Key, KeyRange};
use crate::moment::Moment;
use crate::table::storage::{
    FileKind, FileStatistics, Storage, parts_where, read_rows, read_spans, rows_in,
};
use crate::table::versions::{Span, with_spans};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DayFilter {
    /// Every version.
    All,
    Open,
    AsOf(Moment),
    /// The versions that hold at one of the two moments but not at the other.
    Differing(Moment, Moment),
}

impl DayFilter {
    pub(crate) fn takes(self, span: Span) -> bool {
        match self {
            Self::All => true,
            Self::Open => span.close.is_none(),
            Self::AsOf(moment) => span.covers(moment),
            Self::Differing(from, to) => span.covers(from) != span.covers(to),
        }
    }

    fn may_take_from(self, part: &FileStatistics) -> bool {
        match self {
            Self::All => true,
            Self::Open => part.open_rows > 0,
            Self::AsOf(moment) => part.starts.0 <= moment && part.reaches(moment),
            Self::Differing(from, to) => {
                let meets =
                    |(first, last): (Moment, Moment)| first <= from.max(to) && last > from.min(to);
                meets(part.starts) || part.closes.is_some_and(meets)
            }
        }
    }
}

#[derive(Debug, Clone)]
pub struct Selection {
    pub days: DayFilter,
    pub key: Option<Key>,
}

impl Selection {
    pub fn of(days: DayFilter) -> Self {
        Self { days, key: None }
    }

    pub fn parts(&self, storage: &impl Storage) -> Vec<usize> {
        parts_where(storage, |part| {
            let may_have_key = self
                .key
                .as_ref()
                .is_none_or(|key| (&part.first..=&part.last).contains(&key));
            part.statistics.kind == FileKind::Versions
                && may_have_key
                && self.days.may_take_from(&part.statistics)
        })
    }

    /// The selected versions of one part within a range, sorted.
    pub fn read(
        &self,
        storage: &impl Storage,
        part: usize,
        range: &KeyRange,
    ) -> Result<RecordBatch> {
        read_rows(storage, part, Some(&self.rows(storage, part, range)?))
    }

    /// The same with the key columns alone.
    pub fn read_keys(
        &self,
        storage: &impl Storage,
        part: usize,
        range: &KeyRange,
    ) -> Result<RecordBatch> {
        let spec = storage.spec();
        let rows = self.rows(storage, part, range)?;
        let columns = spec
            .key
            .iter()
            .map(|&column| storage.read(part, column, Some(&rows)))
            .collect::<Result<_>>()?;
        with_spans(
            &spec.key_only(),
            columns,
            &read_spans(storage, part, Some(&rows))?,
        )
    }

    fn rows(&self, storage: &impl Storage, part: usize, range: &KeyRange) -> Result<Vec<u32>> {
        let of_key = self
            .key
            .as_ref()
            .map(|key| KeyRange::through(key.as_ref(), key.as_ref()));
        let rows = Vec::from_iter(rows_in(storage, part, of_key.as_ref().unwrap_or(range))?);
        if self.days == DayFilter::All {
            return Ok(rows);
        }
        let spans = read_spans(storage, part, Some(&rows))?;
        Ok(rows
            .into_iter()
            .zip(spans)
            .filter(|(_, span)| self.days.takes(*span))
            .map(|(row, _)| row)
            .collect())
    }

    /// All the selected versions at once, sorted.
    pub(crate) fn read_all(&self, storage: &impl Storage) -> Result<RecordBatch> {
        storage
            .spec()
            .version_order()
            .sort(storage.each(&self.parts(storage), |&part| {
                self.read(storage, part, &KeyRange::ALL)
            })?)
    }
}
