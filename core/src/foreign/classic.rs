//! The nightly Hive statement that lalian replaces, faults included, so that they can be shown.
//!
//! ```sql
//! insert overwrite table zipper
//! select z.<columns>, z.start_time,
//!        case when z.end_time = '9999-12-31' and d.<key> is not null then <the day before> else z.end_time end
//! from zipper z left join delta d on z.<key> = d.<key>
//! union all
//! select d.<columns>, <the day>, '9999-12-31' from delta d
//! ```

use arrow_array::{RecordBatch, UInt32Array};
use arrow_select::take::take_record_batch;

use crate::memory::admit_all;
use crate::merge::{Merge, Plan};
use crate::read::select::Days;
use crate::sort::{concat, pick_rows, rows_where};
use crate::table::layout::Layout;
use crate::table::ledger::Ledger;
use crate::table::versions::{Span, conform, with_spans};
use crate::{Day, Options, Result, Rows, error};

/// A table that only the statement writes.
pub struct Classic {
    options: Options,
    stored: Option<(Layout, RecordBatch)>,
}

impl Classic {
    pub fn new(options: Options) -> Self {
        Self { options, stored: None }
    }

    pub fn merge(&mut self, rows: &Rows, day: Day) -> Result<()> {
        // The statement knows nothing of earlier loads, so only the columns are judged.
        let ledger =
            self.stored.as_ref().map(|(layout, _)| Ledger { layout: layout.clone(), loads: Default::default() });
        let plan = Plan::new(
            ledger.as_ref(),
            &self.options,
            &Merge { drop_null_keys: true, ..Merge::delta(day) },
            &rows.headers,
        )?;
        let layout = plan.layout();
        let delta = concat(&layout.load_order().schema, &admit_all(&plan, &rows.batches)?.0)?;
        let (old, spans) = self
            .stored
            .as_ref()
            .map_or((&[][..], Vec::new()), |(old, rows)| (&rows.columns()[..old.columns.len()], Span::of(rows)));
        let columns = (0..layout.columns.len()).map(|column| conform(layout, column, old.get(column), spans.len()));
        let versions = with_spans(layout, columns.collect::<Result<_>>()?, &spans)?;
        self.stored = Some((layout.clone(), classic_merge(layout, &versions, &delta, day)?));
        Ok(())
    }

    pub fn versions(&self, days: Days) -> Result<(&Layout, RecordBatch)> {
        let (layout, versions) =
            self.stored.as_ref().ok_or_else(|| error!(NotFound, "the table has no columns yet; merge a load first"))?;
        let spans = Span::of(versions);
        Ok((layout, pick_rows(versions, &rows_where(spans.len(), |row| days.takes(spans[row])))?))
    }
}

/// The sorted versions that the statement leaves, given sorted versions and a day's rows in the table's columns.
fn classic_merge(layout: &Layout, versions: &RecordBatch, delta: &RecordBatch, day: Day) -> Result<RecordBatch> {
    let delta = layout.load_order().sort(vec![delta.clone()])?;
    let (keys, delta_keys) = (layout.version_order().keys(versions)?, layout.load_order().keys(&delta)?);
    let (mut rows, mut spans) = (Vec::new(), Vec::new());
    for (row, span) in Span::of(versions).into_iter().enumerate() {
        let first_match = delta_keys.seek(0, keys.get(row));
        let matches =
            (first_match..delta_keys.len()).take_while(|&other| delta_keys.get(other) == keys.get(row)).count();
        // A left join gives the row once for each match, and once if there is none.
        for _ in 0..matches.max(1) {
            rows.push(row as u32);
            spans.push(Span { close: span.close.or((matches > 0).then_some(day)), ..span });
        }
    }
    let joined = with_spans(layout, take_record_batch(versions, &UInt32Array::from(rows))?.columns().to_vec(), &spans)?;
    let added =
        with_spans(layout, delta.columns().to_vec(), &vec![Span { start: day, close: None }; delta.num_rows()])?;
    layout.version_order().sort(vec![joined, added])
}
