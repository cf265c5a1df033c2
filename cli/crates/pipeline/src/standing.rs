//! Where a table stands: the days that it has, and those that wait in ODS.

use std::collections::{BTreeMap, BTreeSet};

use lalian_core::engine::table::{Column, Ledger, LoadRecord, TableSpec, folded};
use lalian_core::{Day, Result};

use crate::TableJob;
use crate::ods::Manifest;

#[derive(Default)]
pub struct Standing {
    /// Without the loads of `future_days`.
    pub ledger: Option<Ledger>,
    /// Days after today that have a load, which only a slip can have made. They must not stop the
    /// days before them.
    pub future_days: Vec<Day>,
    pub in_ods: BTreeSet<Day>,
    /// The days that ODS has and the table should have. One that another tool wrote has no
    /// manifest.
    pub waiting: BTreeMap<Day, Option<Manifest>>,
}

impl TableJob<'_> {
    pub(crate) fn standing(&self) -> Result<Standing> {
        self.standing_with(self.zipper.ledger_if_any()?, &self.zipper.dropped_days()?)
    }

    /// As if there were no zipper table.
    pub(crate) fn standing_of_ods(&self) -> Result<Standing> {
        self.standing_with(None, &BTreeSet::new())
    }

    fn standing_with(
        &self,
        mut ledger: Option<Ledger>,
        dropped: &BTreeSet<Day>,
    ) -> Result<Standing> {
        let future = ledger
            .as_mut()
            .map(|ledger| ledger.loads.split_off(&self.today.next()));
        let mut standing = Standing {
            ledger,
            future_days: future.unwrap_or_default().into_keys().collect(),
            in_ods: self
                .ods
                .days()?
                .into_iter()
                .filter(|&day| day <= self.today)
                .collect(),
            waiting: BTreeMap::new(),
        };
        // A table that has no loads can begin only with a whole day.
        let mut first = standing.first_load();
        let begins_anew = first.is_none();
        for &day in &standing.in_ods {
            let load = standing.load(day);
            let was_dropped = dropped.contains(&day);
            let is_before_first = first.is_none_or(|first| day < first);
            if !was_dropped && (standing.has_whole_load(day) || (is_before_first && !begins_anew)) {
                continue;
            }
            let manifest = self.ods.manifest(day);
            let is_waiting = match (load, &manifest) {
                _ if was_dropped => true,
                (Some(_), manifest) => manifest.as_ref().is_some_and(|manifest| !manifest.partial),
                (None, _) if !is_before_first => true,
                (None, manifest) => manifest.as_ref().is_some_and(|manifest| manifest.snapshot),
            };
            if is_waiting && !standing.is_fixed(day) {
                first.get_or_insert(day);
                standing.waiting.insert(day, manifest);
            }
        }
        Ok(standing)
    }
}

impl Standing {
    pub fn spec(&self) -> Option<&TableSpec> {
        self.ledger.as_ref().map(|ledger| &ledger.spec)
    }

    /// Whether the day can no longer be merged.
    pub fn is_fixed(&self, day: Day) -> bool {
        self.ledger
            .as_ref()
            .is_some_and(|ledger| ledger.is_fixed(day))
    }

    pub fn loads(&self) -> impl DoubleEndedIterator<Item = (Day, &LoadRecord)> {
        self.ledger
            .iter()
            .flat_map(|ledger| &ledger.loads)
            .map(|(&day, load)| (day, load))
    }

    pub fn load(&self, day: Day) -> Option<&LoadRecord> {
        self.ledger.as_ref()?.loads.get(&day)
    }

    pub fn has_whole_load(&self, day: Day) -> bool {
        self.load(day).is_some_and(|load| !load.partial)
    }

    pub fn first_load(&self) -> Option<Day> {
        self.ledger.as_ref()?.first_day()
    }

    pub fn last_load(&self) -> Option<Day> {
        self.ledger.as_ref()?.last_day()
    }

    /// The days that are loaded or waiting.
    pub fn known_days(&self) -> BTreeSet<Day> {
        self.loads()
            .map(|(day, _)| day)
            .chain(self.waiting.keys().copied())
            .collect()
    }

    pub fn has_day_after(&self, day: Day) -> bool {
        self.last_load().max(self.waiting.keys().last().copied()) > Some(day)
    }

    /// A column's folded name. One that was renamed goes by the table's name for it.
    pub fn name_of(&self, name: &str) -> String {
        let stored = self
            .spec()
            .and_then(|spec| Some(&spec.columns[spec.position(name)?].name));
        folded(stored.map_or(name, String::as_str))
    }

    /// Those names of the columns of the nearest known day, and of an earlier one if there is any.
    pub fn columns_near(&self, day: Day) -> Vec<String> {
        let days = self.known_days();
        let mut nearest_first = days.range(..=day).rev().chain(days.range(day..));
        let columns = nearest_first.find_map(|&day| self.columns_of(day));
        columns
            .iter()
            .flatten()
            .map(|name| self.name_of(name))
            .collect()
    }

    /// The columns for a day's files. Text is read by position, so the table's order stays.
    pub fn in_order(&self, columns: &[Column], day: Day) -> Vec<Column> {
        let stored = self.spec().into_iter().flat_map(|spec| &spec.columns);
        let mut order = Vec::from_iter(stored.map(|column| folded(&column.name)));
        order.extend(self.columns_near(day));
        let mut columns = columns.to_vec();
        columns.sort_by_cached_key(|column| {
            let name = self.name_of(&column.name);
            order
                .iter()
                .position(|other| *other == name)
                .unwrap_or(usize::MAX)
        });
        columns
    }

    /// The columns that a known day was read with.
    fn columns_of(&self, day: Day) -> Option<Vec<String>> {
        if let Some(Some(manifest)) = self.waiting.get(&day) {
            return Some(
                manifest
                    .columns
                    .iter()
                    .map(|column| column.name.clone())
                    .collect(),
            );
        }
        let spec = self.spec()?;
        Some(spec.names(&spec.positions_of(&self.load(day)?.columns)))
    }

    /// Whether the day was read whole, as whatever replaces it must be.
    pub fn was_whole(&self, day: Day) -> bool {
        let waits_whole = matches!(
            self.waiting.get(&day),
            Some(Some(Manifest { snapshot: true, .. }))
        );
        waits_whole
            || self
                .ledger
                .as_ref()
                .is_some_and(|ledger| ledger.has_every_key_on(day))
    }
}
