//! What follows a table's commits: old ODS days go, the export is written, and `after_commit` is
//! told.
//!
//! What the hook was last told is kept, so a run that failed or was killed at this point is made up
//! for by the next.

use std::io::{Seek, Write};
use std::process::Command;

use lalian_core::engine::table::{Column, Layout, Ledger};
use lalian_core::{Code, Day, Result, error, refuse};
use lalian_io::settings::MASK_KEY_VARIABLE;
use lalian_table::export::Export;
use lalian_table::sql::ddl::External;
use lalian_table::sql::{Statement, script};
use serde::{Deserialize, Serialize};

use crate::TableJob;
use crate::definitions::{Definitions, partitions};
use crate::state::Memo;

const STATE: &str = "_lalian_announced.json";

#[derive(Default, Serialize, Deserialize)]
struct HookState {
    commit: u64,
    /// A table that is built anew has the same numbers again.
    #[serde(default)]
    writer: String,
    days: Vec<Day>,
    ods_columns: Vec<Column>,
    zipper_columns: Vec<Column>,
    #[serde(default)]
    layout: Layout,
}

impl TableJob<'_> {
    /// `merged` are the days of this run.
    pub(crate) fn run_post_commit_hook(&self, merged: &[Day]) -> Result<()> {
        self.post_commit(merged, &mut false)
    }

    /// The same after `alter`, `erase` or `expire`, whose change stands whatever fails here.
    /// Returns warnings. After a purge, an export that cannot be written anew goes, since it
    /// has the values.
    pub(crate) fn announce_change(&self, is_purge: bool) -> Result<Vec<String>> {
        let mut is_exported = false;
        let mut warnings = Vec::new();
        match self.post_commit(&[], &mut is_exported) {
            Err(error) if error.code() == Code::Aborted => return Err(error),
            Err(error) => warnings.push(format!(
                "{}: {}",
                self.table.name,
                error.worded(self.context.terms.in_pipeline())
            )),
            Ok(()) => {}
        }
        if let Some(export) = &self.table.export
            && is_purge
            && !is_exported
        {
            let destination = self.config.locate(&export.path)?;
            if Export::withdraw(&destination)? {
                warnings.push(format!(
                    "the export in {destination} had the values, and is removed until a run \
                     writes it anew"
                ));
            }
        }
        Ok(warnings)
    }

    fn post_commit(&self, merged: &[Day], is_exported: &mut bool) -> Result<()> {
        let Some(ledger) = self.standing()?.ledger else {
            return Ok(());
        };
        let (commit, writer) = self.zipper.recover()?;
        let days = self.expire_ods(&ledger)?;
        if self.config.after_commit.is_none() && self.table.export.is_none() {
            return Ok(());
        }
        let memo = Memo::at(self.ods.root.join(STATE));
        let before: HookState = memo.read()?.unwrap_or_default();
        let is_same_commit = (before.commit, &before.writer) == (commit, &writer);
        let mut now = HookState {
            commit,
            writer,
            days,
            layout: ledger.spec.layout,
            ..HookState::default()
        };
        if let Some(export) = &self.table.export {
            let destination = self.config.locate(&export.path)?;
            if !is_same_commit || !destination.exists()? {
                export
                    .run(&self.zipper, &destination, self.context, false)
                    .map_err(|error| error.at("export"))?;
            }
            *is_exported = true;
        }
        if let Some(command) = &self.config.after_commit {
            if merged.is_empty()
                && is_same_commit
                && before.days == now.days
                && !before.zipper_columns.is_empty()
            {
                return Ok(());
            }
            let definitions = self.definitions(self.config.dialect)?;
            self.config.disconnect();
            definitions.ods.check(self.config.dialect)?;
            definitions.zipper.check(self.config.dialect)?;
            definitions
                .warnings
                .iter()
                .for_each(|warning| self.context.notice(&format!("warning: {warning}")));
            self.call(
                command,
                &script(&self.statements(&definitions, &before, &now.days, merged)),
                merged.last().copied().or(ledger.last_day()),
            )?;
            now.ods_columns = definitions.ods.columns;
            now.zipper_columns = definitions.zipper.columns;
        }
        memo.write(&now)
    }

    /// Removes the merged days that are past `keep_days`, and returns the merged days that stay.
    fn expire_ods(&self, ledger: &Ledger) -> Result<Vec<Day>> {
        if let (Some(kept), Some(last)) = (self.config.ods.keep_days, ledger.last_day()) {
            let waiting = self
                .ods
                .days()?
                .into_iter()
                .filter(|day| !ledger.loads.contains_key(day));
            let waiting = Vec::from_iter(waiting);
            self.ods.expire(|day| {
                i64::from(last.epoch() - day.epoch()) >= kept.into() && !waiting.contains(&day)
            })?;
        }
        Ok(self
            .ods
            .days()?
            .into_iter()
            .filter(|day| ledger.loads.contains_key(day))
            .collect())
    }

    fn statements(
        &self,
        Definitions { ods, zipper, .. }: &Definitions,
        before: &HookState,
        days: &[Day],
        merged: &[Day],
    ) -> Vec<Statement> {
        let dialect = self.config.dialect;
        // The statements, and whether they leave the table new, with no partitions.
        let update = |table: &External, columns: &[Column]| match table.alter(columns, dialect) {
            _ if columns.is_empty() => (vec![table.create(dialect)], true),
            Some(statements) => (statements, false),
            None => (vec![table.drop(dialect), table.create(dialect)], true),
        };
        let (mut statements, is_new) = update(ods, &before.ods_columns);
        let added: Vec<Day> = days
            .iter()
            .copied()
            .filter(|day| is_new || merged.contains(day) || !before.days.contains(day))
            .collect();
        let dropped: Vec<String> = before
            .days
            .iter()
            .filter(|day| !days.contains(day))
            .map(Day::to_string)
            .collect();
        statements.extend(ods.partitions(&partitions(&added), &dropped, dialect));
        if before.layout == zipper.layout || before.zipper_columns.is_empty() {
            statements.extend(update(zipper, &before.zipper_columns).0);
        } else {
            let old = External {
                layout: before.layout,
                ..zipper.clone()
            };
            statements.extend([old.drop(dialect), zipper.create(dialect)]);
        }
        statements.extend(
            [ods, zipper]
                .iter()
                .filter_map(|table| table.refresh(dialect)),
        );
        statements
    }

    /// The SQL goes as data, never into the command's text.
    fn call(&self, command: &str, sql: &str, day: Option<Day>) -> Result<()> {
        self.context.stage("after_commit", "", None);
        let failed = |why| error!(Io, "cannot run after_commit: {why}", why);
        let mut file = tempfile::Builder::new()
            .suffix(".sql")
            .tempfile()
            .map_err(failed)?;
        file.write_all(sql.as_bytes())
            .and_then(|()| file.rewind())
            .map_err(failed)?;
        let status = shell(command)
            .current_dir(self.config.folder.join("."))
            .env("LALIAN_TABLE", &self.table.name)
            .env("LALIAN_DAY", day.map(String::from).unwrap_or_default())
            .env("LALIAN_SQL_FILE", file.path())
            .env_remove("MYSQL_PWD")
            .env_remove(MASK_KEY_VARIABLE)
            .stdin(file.reopen().map_err(failed)?)
            .stdout(std::io::stderr())
            .status()
            .map_err(failed)?;
        if !status.success() {
            refuse!(
                Io,
                "the table has its changes, but after_commit failed ({status})",
                hints = ["the next run gives it the same SQL again"],
                status
            );
        }
        Ok(())
    }
}

fn shell(command: &str) -> Command {
    let mut shell = Command::new(if cfg!(windows) { "cmd" } else { "sh" });
    // cmd.exe does not read the quoting that other programs' arguments get.
    #[cfg(windows)]
    std::os::windows::process::CommandExt::raw_arg(shell.arg("/C"), command);
    #[cfg(not(windows))]
    shell.args(["-c", command]);
    shell
}
