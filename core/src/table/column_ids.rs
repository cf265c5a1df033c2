//! A column is its id: names may change, and positions are only those of one commit's list.

use serde::{Deserialize, Serialize};

/// Never used twice in a table. Files have it as their column's field id.
pub type ColumnId = u32;

pub const START_ID: ColumnId = 1;
pub const END_ID: ColumnId = 2;

/// A set of ids as runs from a first to a last, so that the usual load costs one pair however wide
/// it is.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnIds(Vec<(ColumnId, ColumnId)>);

impl ColumnIds {
    pub fn contains(&self, id: ColumnId) -> bool {
        self.0
            .iter()
            .any(|&(first, last)| (first..=last).contains(&id))
    }

    /// Whether the runs rise, and stay within the ids that a table has given out.
    pub(crate) fn is_sound(&self, last_id: ColumnId) -> bool {
        let mut previous = END_ID;
        for &(first, last) in &self.0 {
            if first <= previous || last < first {
                return false;
            }
            previous = last;
        }
        previous <= last_id
    }
}

impl FromIterator<ColumnId> for ColumnIds {
    fn from_iter<I: IntoIterator<Item = ColumnId>>(ids: I) -> Self {
        let mut ids = Vec::from_iter(ids);
        ids.sort_unstable();
        let runs = ids.chunk_by(|a, b| b - a <= 1);
        Self(runs.map(|run| (run[0], run[run.len() - 1])).collect())
    }
}
