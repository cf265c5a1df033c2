//! `alter` and `expire` for a pipeline's table, whose ODS, export and hook must follow.

use lalian_core::engine::alter::{Alteration, Altered, Expiry};
use lalian_core::{Day, Result};

use crate::TableJob;
use crate::ods::OdsDay;

impl TableJob<'_> {
    pub fn alter(&self, mut alteration: Alteration, dry_run: bool) -> Result<Altered> {
        let _lock = if dry_run { None } else { self.lock()? };
        let masks = !alteration.mask.is_empty();
        if masks {
            alteration.secret = self.config.mask_secret()?;
        }
        let mut report = self.zipper.alter(&alteration, dry_run)?;
        if dry_run {
            return Ok(report);
        }
        let spec = self.zipper.ledger()?.spec;
        self.mask_ods()?;
        if masks {
            report
                .warnings
                .extend(foreign_days_warning(&self.ods.every_day()?));
            self.state.last_error.clear()?;
        }
        report.warnings.extend(self.settings_warning(&spec));
        report.warnings.extend(self.announce_change(masks)?);
        Ok(report)
    }

    pub fn expire(&self, before: Day, notes_only: bool, dry_run: bool) -> Result<Expiry> {
        if dry_run {
            return self.zipper.expire(before, notes_only, true);
        }
        let _lock = self.lock()?;
        let mut report = self.zipper.expire(before, notes_only, false)?;
        report.warnings.extend(self.announce_change(false)?);
        Ok(report)
    }

    /// Gives up what is past `history_days` and `correction_days`, but no day that still waits in
    /// ODS.
    pub(crate) fn expire_history(&self) -> Result<()> {
        for (days, notes_only) in [
            (self.table.history_days, false),
            (self.table.correction_days, true),
        ] {
            let Some(days) = days else { continue };
            let standing = self.standing()?;
            let first_kept = standing
                .last_load()
                .and_then(|last| Day::from_epoch(i64::from(last.epoch()) - i64::from(days) + 1));
            let before = standing
                .waiting
                .keys()
                .fold(first_kept, |before, day| before.min(Some(day.previous())));
            if let Some(before) = before
                && Some(before) > standing.first_load()
            {
                self.zipper.expire(before, notes_only, false)?;
            }
        }
        Ok(())
    }
}

pub(crate) fn foreign_days_warning(days: &[OdsDay]) -> Option<String> {
    let foreign = Vec::from_iter(days.iter().filter(|day| day.manifest.is_none()));
    Some(format!(
        "{} day(s) in ODS, such as {}, were written by another tool, whose files lalian leaves as \
         they are; remove the values there yourself",
        foreign.len(),
        foreign.first()?.folder()
    ))
}
