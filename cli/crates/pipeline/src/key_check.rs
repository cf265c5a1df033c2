//! Holds a table's key against the source's unique indexes. Once the index that covered the key is
//! gone, two records may share it, and would silently get one history.

use lalian_core::engine::terms::Control;
use lalian_core::{Result, error};
use lalian_source::Schema;

use crate::run::Run;
use crate::state::KeyState;
use crate::{TableJob, includes};

impl TableJob<'_> {
    /// What was known of another key does not count.
    fn key_state(&self) -> Result<Option<KeyState>> {
        Ok(self
            .state
            .key
            .read()?
            .filter(|state| state.key == self.table.options.key))
    }

    /// Remembers whether an index covers the key, for merges to come.
    pub(crate) fn note_key(&self, schema: &Schema) -> Result<()> {
        let before = self.key_state()?;
        match self.judge_key(before.as_ref(), schema) {
            Some(now) if Some(&now) != before.as_ref() => self.state.key.write(&now),
            _ => Ok(()),
        }
    }

    fn judge_key(&self, before: Option<&KeyState>, schema: &Schema) -> Option<KeyState> {
        let key = self.table.options.key.clone();
        let is_covered = schema
            .unique_indexes
            .iter()
            .any(|index| index.iter().all(|name| includes(&key, name)));
        match before {
            _ if is_covered => Some(KeyState { key, lost_to: None }),
            Some(_) => Some(KeyState {
                key,
                lost_to: Some(schema.unique_indexes.clone()),
            }),
            None => None,
        }
    }

    /// Refuses a merge while the key is in doubt, unless the run accepts it.
    pub(crate) fn admit_key(&self, run: &Run) -> Result<()> {
        let state = self.key_state()?;
        match refuse_lost_key(state) {
            Err(_) if run.accept_key && run.dry_run => Ok(()),
            Err(_) if run.accept_key => self.state.key.clear(),
            outcome => outcome,
        }
    }

    pub(crate) fn admit_key_in(&self, schema: &Schema) -> Result<()> {
        refuse_lost_key(self.judge_key(self.key_state()?.as_ref(), schema))
    }
}

fn refuse_lost_key(state: Option<KeyState>) -> Result<()> {
    let Some(KeyState {
        key,
        lost_to: Some(indexes),
    }) = state
    else {
        return Ok(());
    };
    let key = key.join(", ");
    let error = match indexes.first() {
        Some(index) => error!(
            Columns,
            "no unique index covers the key ({key}) any more, and rows are now told apart by \
             ({index})",
            hints = [
                "begin a new history under another `name`, with this table as its `source` and \
                 key = {setting}"
            ],
            key,
            index = index.join(", "),
            setting = serde_json::json!(index)
        ),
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
