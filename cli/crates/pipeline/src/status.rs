//! Where each table of a pipeline stands. The source is not asked.

use lalian_core::{Day, Gap, LogEntry, Result};
use lalian_io::zone::{midnight, now};
use serde::Serialize;

use crate::TableJob;
use crate::standing::Standing;
pub use crate::state::LastError;

#[derive(Debug, Clone, Serialize)]
pub struct Status {
    pub table: String,
    pub last_day: Option<Day>,
    /// Whole days since the last that have no load yet.
    pub days_behind: Option<i32>,
    pub missing_days: Vec<Gap>,
    pub approximate_days: Vec<Day>,
    pub partial_days: Vec<Day>,
    /// In ODS, and not merged.
    pub waiting_days: Vec<Day>,
    /// Loads of days that have not begun. The other fields leave them out.
    pub future_days: Vec<Day>,
    /// Of the last run, if it failed.
    pub last_error: Option<LastError>,
    pub last_verification: Option<Verified>,
    /// Of a table whose days come from a binlog that expires.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unread_binlog: Option<UnreadLog>,
}

#[derive(Debug, Clone, Serialize)]
pub struct UnreadLog {
    /// From then on the server may remove the first of it.
    pub expires_at: String,
    /// Less than half of the time for which the server keeps it is left.
    pub is_near_expiry: bool,
}

#[derive(Debug, Clone, Serialize)]
pub struct Verified {
    pub at: String,
    pub day: Day,
    pub differing_keys: usize,
    pub fixed: bool,
}

impl TableJob<'_> {
    /// By what the server's settings were when the last day was read.
    fn unread_binlog(&self, standing: &Standing) -> Option<UnreadLog> {
        if !self.is_logged() {
            return None;
        }
        let mut days = standing.in_ods.iter().rev();
        let (day, manifest) =
            days.find_map(|&day| Some((day, self.ods.manifest(day).filter(|it| !it.partial)?)))?;
        let retention = i64::try_from(manifest.bookmark()?.retention()?.as_micros()).ok()?;
        let zone = self.config.time_zone;
        let expiry = zone.utc(midnight(day.next())).checked_add(retention)?;
        Some(UnreadLog {
            expires_at: zone.spell(expiry),
            is_near_expiry: expiry - now() < retention / 2,
        })
    }

    pub fn status(&self) -> Result<Status> {
        let standing = self.standing()?;
        let last_day = standing.last_load();
        let unread_binlog = self.unread_binlog(&standing);
        let log = standing
            .ledger
            .map(|ledger| ledger.log())
            .unwrap_or_default();
        let days = |test: fn(&LogEntry) -> bool| {
            log.loads
                .iter()
                .filter(|load| test(load))
                .map(|load| load.day)
                .collect()
        };
        let last_verification = self.state.verification.read()?.map(|last| Verified {
            at: self.config.time_zone.spell(last.at),
            day: last.day,
            differing_keys: last.differing_keys,
            fixed: last.fixed,
        });
        Ok(Status {
            table: self.table.name.clone(),
            last_day,
            days_behind: last_day.map(|last| (self.today.previous().epoch() - last.epoch()).max(0)),
            approximate_days: days(|load| load.approximate),
            partial_days: days(|load| load.partial),
            missing_days: log.missing_days,
            waiting_days: standing.waiting.into_keys().collect(),
            future_days: standing.future_days,
            last_error: self.state.last_error.read()?,
            last_verification,
            unread_binlog,
        })
    }
}
