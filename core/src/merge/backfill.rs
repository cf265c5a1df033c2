//! A day that is read after later days: the source has its rows as they are now, and the table may
//! know them as they were nearer to that day.

use arrow_array::RecordBatch;

use super::Plan;
use super::load::Load;
use crate::column::equal::equal_pairs;
use crate::sort::{pick_rows, rows_where};
use crate::table::versions::Span;
use crate::{Day, Result};

impl Plan {
    /// For each loaded key, the first values that the table saw after the day and by `today`, where
    /// they differ from the loaded ones. Without them, history would go forward to the present and
    /// back again.
    ///
    /// `loaded` is admitted rows and `versions` is the table's, each sorted and of one key range.
    pub fn nearer_rows(
        &self,
        loaded: &RecordBatch,
        versions: &RecordBatch,
        today: Day,
    ) -> Result<RecordBatch> {
        let spec = self.spec();
        let day = self.merge.day;
        let next_snapshot = self.ledger.snapshots_after(day).first().copied();
        let was_seen_later = |span: Span| {
            (day.end() < span.start && span.start <= today.end())
                || next_snapshot.is_some_and(|snapshot| span.covers(snapshot.end()))
        };
        let spans = Span::of(versions);
        let later = pick_rows(
            versions,
            &rows_where(spans.len(), |row| was_seen_later(spans[row])),
        )?;
        let firsts = Vec::from_iter(
            spec.version_order()
                .keys(&later)?
                .groups()
                .map(|rows| rows.start as u32),
        );
        let nearest = pick_rows(&later, &firsts)?;

        let load = Load::latest(self, loaded)?;
        let mut pairs = Vec::new();
        load.keys
            .join(&spec.version_order().keys(&nearest)?, |loaded, known| {
                pairs.push((loaded, known))
            });
        let mut differs = vec![false; nearest.num_rows()];
        for column in spec.tracked() {
            let are_equal = equal_pairs(
                load.rows.column(column),
                nearest.column(column),
                pairs.iter().copied(),
            )?;
            for (&(_, known), is_equal) in pairs.iter().zip(are_equal) {
                differs[known] |= !is_equal;
            }
        }
        let rows = pick_rows(&nearest, &rows_where(differs.len(), |row| differs[row]))?;
        Ok(rows.project(&Vec::from_iter(0..spec.columns.len()))?)
    }
}
