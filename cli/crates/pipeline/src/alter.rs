//! `alter` and `expire` for a pipeline's table, whose ODS, export and hook must follow.

use lalian_core::engine::alter::{Alteration, Altered, Expiry};
use lalian_core::engine::column::Secret;
use lalian_core::engine::table::TableSpec;
use lalian_core::{Day, Result};

use crate::TableJob;
use crate::mask::{Masking, is_same_column, stored_masks};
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
        if masks {
            self.ods.tidy()?;
            let days = self.ods.every_day()?;
            self.context
                .stage("masking ODS", "days", Some(days.len() as u64));
            self.context.each_large(&days, |day| {
                mask_day(day, &spec, alteration.secret.as_ref())
                    .and_then(|()| self.context.advance(1))
            })?;
            report.warnings.extend(foreign_days_warning(&days));
            self.state.last_error.clear()?;
        }
        report.warnings.extend(self.settings_warning(&spec));
        self.run_post_commit_hook(&[])?;
        Ok(report)
    }

    pub fn expire(&self, before: Day, notes_only: bool, dry_run: bool) -> Result<Expiry> {
        if dry_run {
            return self.zipper.expire(before, notes_only, true);
        }
        let _lock = self.lock()?;
        let report = self.zipper.expire(before, notes_only, false)?;
        self.run_post_commit_hook(&[])?;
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

/// Applies those of the table's masks that the day has not been through.
fn mask_day(day: &OdsDay, spec: &TableSpec, secret: Option<&Secret>) -> Result<()> {
    let Some(mut manifest) = day.manifest.clone() else {
        return Ok(());
    };
    let mut masking = Masking {
        masks: stored_masks(spec),
        secret: secret.cloned(),
    };
    masking.masks.retain(|name, _| {
        !manifest
            .masks
            .keys()
            .any(|done| is_same_column(Some(spec), done, name))
    });
    if masking.masks.is_empty() {
        return Ok(());
    }
    masking.retype(&mut manifest.columns);
    manifest.masks.extend(masking.masks.clone());
    day.rewrite(
        &day.own_files()?,
        |rows| masking.apply(rows),
        Some(&manifest),
    )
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
