//! A key with more rows in the merged days than a task may hold. The same steps take it one window
//! of time after another, and hand on the version that is open between two.

use std::collections::BTreeMap;

use arrow_array::RecordBatch;

use super::observations::Edge;
use super::{Scope, draft, materialise};
use crate::key::{Key, Keys};
use crate::merge::Plan;
use crate::merge::changes::Changes;
use crate::merge::load::{Load, top_layers};
use crate::sort::{concat, detached};
use crate::table::storage::{Part, Place, Storage};
use crate::window::Window;
use crate::{Day, Result};

/// [`Self::survey`] is shown the load's rows of each window, and then [`Self::detect`] is, in
/// order.
pub struct HeavyKey {
    key: Key,
    /// For each day on which the load lists the key, the highest layer that does.
    pub(crate) layers: BTreeMap<Day, u8>,
    /// Whether an earlier window had some of the load's rows.
    pub(crate) has_begun: bool,
    /// How the key stood when the last window ended.
    pub(super) edge: Option<Edge>,
    /// The loaded row that made the open version, if one did.
    open_row: Option<RecordBatch>,
}

impl HeavyKey {
    pub fn new(key: Key) -> Self {
        Self {
            key,
            layers: BTreeMap::new(),
            has_begun: false,
            edge: None,
            open_row: None,
        }
    }

    pub fn survey(&mut self, plan: &Plan, sorted: &RecordBatch) {
        for (day, layer) in top_layers(plan, sorted) {
            let top = self.layers.entry(day).or_default();
            *top = layer.max(*top);
        }
    }

    /// The changes within a window, given the load's sorted rows in it.
    pub fn detect(
        &mut self,
        plan: &Plan,
        sorted: &RecordBatch,
        window: &Window,
        storage: &impl Storage,
    ) -> Result<Changes> {
        let mut load = Load::resolve(plan, sorted, Some(self))?;
        self.has_begun |= load.rows.num_rows() > 0;
        if let Some(row) = self.open_row.take()
            && let Some(open) = self.edge.as_mut().and_then(|edge| edge.open.as_mut())
        {
            let place = Place::in_load(load.rows.num_rows() as u32);
            load.rows = concat(&row.schema(), &[load.rows, row])?;
            open.values.ignored = place;
            if open.values.tracked.is_in_load() {
                open.values.tracked = place;
            }
        }

        let calendar = plan.calendar()?;
        let period = calendar.period();
        let scope = Scope {
            plan,
            calendar,
            load: &load,
            window: window.start.max(period.start)..window.end.min(period.end),
            heavy: Some(self),
        };
        let (drafts, edge) = draft(&scope, &Keys::only(&self.key), storage)?;
        if let Some(open) = edge.and_then(|edge| edge.open)
            && open.values.ignored.is_in_load()
        {
            let row = load.rows.slice(open.values.ignored.row as usize, 1);
            self.open_row = Some(detached(&row)?);
        }
        self.edge = edge;
        materialise::materialise(drafts, &load, storage)
    }

    /// Whether no window after this one can edit a part.
    pub fn is_done_with(&self, position: usize, part: &Part, window: &Window) -> bool {
        let open = self.edge.and_then(|edge| edge.stored);
        part.is_all_of(&self.key)
            && part.statistics.starts.1 < window.end
            && open.is_none_or(|open| open.place.part as usize != position)
    }

    pub(super) fn key(&self) -> &Key {
        &self.key
    }
}
