//! Holds a table's key against the source's unique indexes. Once the index that covered the key is
//! gone, two records may share it, and would silently get one history.

use lalian_core::engine::table::TableSpec;
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Result, error};
use lalian_source::Schema;
use serde_json::json;

use crate::TableJob;
use crate::hold::key_changes;
use crate::run::Run;
use crate::state::KeyState;

impl TableJob<'_> {
    /// What was known of another key does not count.
    fn key_state(&self) -> Result<Option<KeyState>> {
        Ok(self
            .state
            .key
            .read()?
            .filter(|state| state.key == self.table.options.key))
    }

    /// Remembers whether an index covers the key as a day is read, for merges to come.
    pub(crate) fn note_key(&self, day: Day, schema: &Schema) -> Result<()> {
        let before = self.key_state()?;
        match self.judge_key(before.as_ref(), day, schema) {
            Some(now) if Some(&now) != before.as_ref() => self.state.key.write(&now),
            _ => Ok(()),
        }
    }

    fn judge_key(&self, before: Option<&KeyState>, day: Day, schema: &Schema) -> Option<KeyState> {
        let key = self.table.options.key.clone();
        if schema.covers(&key) {
            return Some(KeyState {
                key,
                lost_to: None,
                lost_on: None,
            });
        }
        Some(KeyState {
            key,
            lost_to: Some(schema.unique_indexes.clone()),
            lost_on: Some(before?.lost_on.map_or(day, |first| first.min(day))),
        })
    }

    /// Refuses the merge of a day that was read while the key was in doubt, unless the run accepts
    /// it.
    pub(crate) fn admit_key(&self, run: &Run, day: Day, spec: Option<&TableSpec>) -> Result<()> {
        let state = self.key_state()?.filter(|state| state.lost_on <= Some(day));
        match self.refuse_lost_key(state, spec) {
            Err(_) if run.accept_key && run.dry_run => Ok(()),
            Err(_) if run.accept_key => self.state.key.clear(),
            outcome => outcome,
        }
    }

    pub(crate) fn admit_key_in(&self, schema: &Schema, spec: &TableSpec) -> Result<()> {
        self.refuse_lost_key(
            self.judge_key(self.key_state()?.as_ref(), self.today, schema),
            Some(spec),
        )
    }

    fn refuse_lost_key(&self, state: Option<KeyState>, spec: Option<&TableSpec>) -> Result<()> {
        let Some(KeyState {
            key,
            lost_to: Some(indexes),
            ..
        }) = state
        else {
            return Ok(());
        };
        let key = key.join(", ");
        let error = match indexes.first() {
            Some(index) => {
                let positions: Option<Vec<_>> =
                    index.iter().map(|name| spec?.position(name)).collect();
                let way_out = match spec.zip(positions) {
                    Some((spec, key)) => format!(
                        "type `{}`, and set",
                        self.alter_command(key_changes(spec, &key))
                    ),
                    // A history that lacks a column cannot be keyed by it.
                    None => "begin a new history under another `name`, with this table as its \
                             `source` and"
                        .to_owned(),
                };
                error!(
                    Columns,
                    "no unique index covers the key ({key}) any more, and rows are now told apart \
                     by ({index})",
                    hints = ["{way_out} key = {setting}"],
                    key,
                    index = index.join(", "),
                    way_out,
                    setting = json!(index)
                )
            }
            None => error!(
                Columns,
                "no unique index covers the key ({key}) any more",
                hints = ["restore the index"],
                key
            ),
        };
        Err(error.with_hint(
            "if the key still identifies a row, run once with {control}",
            Some(Control::AcceptKey),
        ))
    }
}
