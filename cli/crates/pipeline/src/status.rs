//! Where each table of a pipeline stands. MySQL is not asked.

use lalian_core::{Day, Gap, LogEntry, Result};
use serde::Serialize;

use crate::TableJob;

#[derive(Debug, Clone, Serialize)]
pub struct Status {
    pub table: String,
    pub last_day: Option<Day>,
    /// Whole days since the last that have no load yet.
    pub days_behind: Option<i32>,
    pub missing_days: Vec<Gap>,
    pub approximate_days: Vec<Day>,
    pub partial_days: Vec<Day>,
}

impl TableJob<'_> {
    pub fn status(&self) -> Result<Status> {
        let log = self
            .zipper
            .ledger_if_any()?
            .map(|ledger| ledger.log())
            .unwrap_or_default();
        let yesterday = self.config.time_zone.today()?.previous();
        let last_day = log.loads.last().map(|load| load.day);
        let days = |test: fn(&LogEntry) -> bool| {
            log.loads
                .iter()
                .filter(|load| test(load))
                .map(|load| load.day)
                .collect()
        };
        Ok(Status {
            table: self.table.name.clone(),
            last_day,
            days_behind: last_day.map(|last| (yesterday.epoch() - last.epoch()).max(0)),
            approximate_days: days(|load| load.approximate),
            partial_days: days(|load| load.partial),
            missing_days: log.missing_days,
        })
    }
}
