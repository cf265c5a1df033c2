//! When each row of a load takes effect.

use arrow_array::{ArrayRef, RecordBatch};
use serde::{Deserialize, Serialize};

use super::Merge;
use super::intake::Origin;
use crate::moment::Moment;
use crate::table::bounds::Bounds;
use crate::table::convention::read_bounds;
use crate::table::spec::{TableSpec, is_same_column};
use crate::terms::Control;
use crate::{Day, Result, error, refuse};

/// For loads whose rows do not all take effect at one midnight.
#[derive(Clone, Serialize, Deserialize)]
pub struct Timing {
    day: Day,
    date_from: Option<String>,
    takes_later_rows: bool,
}

impl Timing {
    pub fn of(spec: &TableSpec, merge: &Merge) -> Option<Self> {
        (spec.changed_at.is_some() || merge.date_from.is_some()).then(|| Self {
            day: merge.day,
            date_from: merge.date_from.clone(),
            takes_later_rows: merge.takes_later_rows,
        })
    }

    /// Each row's moment, which lies in its day. `changed_at` is that column, if the rows have it.
    pub fn moments(
        &self,
        spec: &TableSpec,
        batch: &RecordBatch,
        changed_at: Option<&ArrayRef>,
        origin: &Origin,
    ) -> Result<Bounds> {
        let midnights = self.midnights(spec, batch, origin)?;
        let Some(column) = spec.changed_at else {
            return Ok(midnights);
        };
        if origin.layer.is_fix {
            return Ok(midnights.unary(|midnight| Moment(midnight).day().end().0));
        }
        let Some(times) = changed_at else {
            return Ok(midnights);
        };
        let locate = origin.locator(&spec.columns[column].name);
        let times = read_bounds(times, Moment::of_value, &locate)?;
        let mut moments = Vec::with_capacity(times.len());
        for (row, (time, &midnight)) in times.iter().zip(midnights.values()).enumerate() {
            let time = Moment(time.unwrap_or(midnight));
            let day = Moment(midnight).day();
            if time > day.end() && !self.takes_later_rows {
                let error = error!(
                    Day,
                    "{time} lies after the load's day, {day}",
                    hints = [
                        "merge the row with its own day",
                        "make a load of each day's rows with {date_from}"
                    ],
                    time,
                    day,
                    date_from = Control::DateFrom
                );
                return Err(locate(Some(row), error));
            }
            let is_later = time > day.end();
            moments.push(
                if is_later {
                    day.last_second()
                } else {
                    time.max(day.start())
                }
                .0,
            );
        }
        Ok(moments.into())
    }

    fn midnights(&self, spec: &TableSpec, batch: &RecordBatch, origin: &Origin) -> Result<Bounds> {
        let Some(name) = &self.date_from else {
            return Ok(Bounds::from_value(self.day.start().0, batch.num_rows()));
        };
        let mut fields = batch.schema_ref().fields().iter();
        let Some(column) = fields.position(|field| is_same_column(Some(spec), field.name(), name))
        else {
            refuse!(
                Columns,
                "{source} lacks {name}, which {date_from} names",
                source = origin.source,
                name,
                date_from = Control::DateFrom
            );
        };
        let midnight = |value| {
            let Some(moment) = Moment::of_value(value)? else {
                refuse!(
                    Value,
                    "the row has no day, and {date_from} needs one",
                    hints = ["give it a day", "merge such rows with {date}"],
                    date_from = Control::DateFrom,
                    date = Control::Date
                );
            };
            spec.convention
                .admit(moment.day())
                .map_err(crate::Error::without_hints)?;
            Ok(Some(moment.day().start()))
        };
        read_bounds(batch.column(column), midnight, &origin.locator(name))
    }
}
