//! Judges a stored description of a table before anything rests on it. A checksum says only that it
//! is as written.

use std::collections::HashSet;

use super::column_ids::{ColumnId, END_ID};
use super::header::Header;
use super::ledger::Ledger;
use super::options::{Options, folded};
use super::spec::TableSpec;
use super::storage::{FileStatistics, Part};
use crate::{Result, refuse};

/// Field ids are signed, and a merge adds to the last.
const MOST_IDS: ColumnId = 1 << 30;

/// Refuses, saying what is wrong, unless all is well.
pub fn require(is_well: bool, fault: &str) -> Result<()> {
    if !is_well {
        refuse!(Damaged, "{fault}", fault);
    }
    Ok(())
}

impl TableSpec {
    pub fn check(&self) -> Result<()> {
        let Self {
            columns,
            key,
            order_by,
            ignore,
            deleted_when,
            start_from,
            changed_at,
            convention,
            ..
        } = self;
        Header::of_text(
            "the list of columns",
            columns.iter().map(|column| column.name.clone()),
        )
        .check()?;
        let names = columns.iter().flat_map(|column| column.every_name());
        require(
            names.count() == self.positions_by_name().len(),
            "two columns share a name",
        )?;
        let ids: HashSet<_> = columns.iter().map(|column| column.id).collect();
        let given_out = END_ID + 1..=self.last_column_id;
        let has_sound_ids =
            ids.len() == columns.len() && ids.iter().all(|id| given_out.contains(id));
        require(
            has_sound_ids && self.last_column_id <= MOST_IDS,
            "a column's id is impossible",
        )?;
        convention.with(&Options::default())?;
        let days = [&convention.start_column, &convention.end_column].map(|name| folded(name));
        require(
            columns
                .iter()
                .all(|column| !days.contains(&folded(&column.name))),
            "a column has an interval's name",
        )?;
        require(
            changed_at.map_or(convention.is_daily(), |column| {
                !convention.is_daily() && ignore.contains(&column)
            }),
            "the bounds and the column of times disagree",
        )?;
        require(!key.is_empty(), "there is no key")?;
        let flag = Vec::from_iter(deleted_when.iter().map(|(column, _)| *column));
        [&[&key[..], ignore].concat(), order_by, start_from, &flag]
            .into_iter()
            .try_for_each(|list| self.check_positions(list))?;
        deleted_when
            .iter()
            .try_for_each(|(column, value)| self.parse_value(*column, value).map(drop))
    }

    fn check_positions(&self, positions: &[usize]) -> Result<()> {
        let mut is_named = vec![false; self.columns.len()];
        let is_new = |&at: &usize| {
            is_named
                .get_mut(at)
                .is_some_and(|is_named| !std::mem::replace(is_named, true))
        };
        require(
            positions.iter().all(is_new),
            "a column is named twice, or one that is not there",
        )
    }
}

impl Ledger {
    pub fn check(&self) -> Result<()> {
        self.spec.check()?;
        for (&day, load) in &self.loads {
            self.spec.convention.admit(day)?;
            require(
                load.columns.is_sound(self.spec.last_column_id),
                "a load has a column that is not there",
            )?;
        }
        Ok(())
    }
}

impl FileStatistics {
    /// The spec must be sound.
    pub fn check(&self, spec: &TableSpec) -> Result<()> {
        let Self {
            rows,
            open_rows,
            starts,
            closes,
            ..
        } = *self;
        require(
            (1..=u32::MAX as usize).contains(&rows) && open_rows <= rows,
            "a file's counts of rows are impossible",
        )?;
        require(
            closes.is_some() == (open_rows < rows),
            "a file's closed rows and their days disagree",
        )?;
        require(
            closes
                .into_iter()
                .chain([starts])
                .all(|(first, last)| first <= last),
            "a file's days run backwards",
        )?;
        let has_keys = Part::new(spec, self.clone()).is_ok_and(|part| part.first <= part.last);
        require(has_keys, "a file's first and last key are impossible")
    }
}
