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
use crate::read::select::DayFilter;
use crate::sort::{pick_rows, rows_where};
use crate::table::ledger::Ledger;
use crate::table::spec::TableSpec;
use crate::table::versions::{Span, conform, with_spans};
use crate::{Day, Options, Result, Rows, error};

/// A table that only the statement writes.
pub struct Classic {
    options: Options,
    stored: Option<(TableSpec, RecordBatch)>,
}

impl Classic {
    pub fn new(options: Options) -> Self {
        Self {
            options,
            stored: None,
        }
    }

    pub fn merge(&mut self, rows: &Rows, day: Day) -> Result<()> {
        // The statement knows nothing of earlier loads, so only the columns are judged.
        let ledger = self
            .stored
            .as_ref()
            .map(|(spec, _)| Ledger::without_loads(spec.clone()));
        let plan = Plan::new(
            ledger.as_ref(),
            &self.options,
            &Merge {
                drop_null_keys: true,
                ..Merge::delta(day)
            },
            &rows.headers,
        )?;
        let spec = plan.spec();
        let delta = plan.load_order().sort(admit_all(&plan, &rows.batches)?.0)?;
        let (old, spans) = self
            .stored
            .as_ref()
            .map_or((&[][..], Vec::new()), |(old, rows)| {
                (&rows.columns()[..old.columns.len()], Span::of(rows))
            });
        let columns = (0..spec.columns.len())
            .map(|column| conform(spec, column, old.get(column), spans.len()));
        let versions = with_spans(spec, columns.collect::<Result<_>>()?, &spans)?;
        self.stored = Some((spec.clone(), classic_merge(spec, &versions, &delta, day)?));
        Ok(())
    }

    pub fn versions(&self, days: DayFilter) -> Result<(&TableSpec, RecordBatch)> {
        let (spec, versions) = self.stored.as_ref().ok_or_else(|| {
            error!(
                NotFound,
                "the table has no columns yet",
                hints = ["merge a load first"]
            )
        })?;
        let spans = Span::of(versions);
        Ok((
            spec,
            pick_rows(
                versions,
                &rows_where(spans.len(), |row| days.takes(spans[row])),
            )?,
        ))
    }
}

/// The sorted versions that the statement leaves, given sorted versions and a day's sorted rows in the
/// table's columns.
fn classic_merge(
    spec: &TableSpec,
    versions: &RecordBatch,
    delta: &RecordBatch,
    day: Day,
) -> Result<RecordBatch> {
    let keys = spec.version_order().keys(versions)?;
    let delta_keys = spec.version_order().keys(delta)?;
    let mut rows = Vec::new();
    let mut spans = Vec::new();
    for (row, span) in Span::of(versions).into_iter().enumerate() {
        let first_match = delta_keys.seek(0, keys.get(row));
        let matches = (first_match..delta_keys.len())
            .take_while(|&other| delta_keys.get(other) == keys.get(row))
            .count();
        // A left join gives the row once for each match, and once if there is none.
        for _ in 0..matches.max(1) {
            rows.push(row as u32);
            spans.push(Span {
                close: span.close.or((matches > 0).then_some(day.start())),
                ..span
            });
        }
    }
    let joined = with_spans(
        spec,
        take_record_batch(versions, &UInt32Array::from(rows))?
            .columns()
            .to_vec(),
        &spans,
    )?;
    let added = with_spans(
        spec,
        delta.columns().to_vec(),
        &vec![Span::open(day.start()); delta.num_rows()],
    )?;
    spec.version_order().sort(vec![joined, added])
}
