//! Brings a file's days and times onto lalian's clock: the wall's, in the Gregorian calendar.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, TimestampMicrosecondType};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{DataType, Field, Schema, TimeUnit};
use lalian_core::Result;
use lalian_core::engine::column::{ColumnType, convert};
use lalian_core::engine::day::{MICROS_PER_DAY, MICROS_PER_SECOND};
use lalian_core::engine::merge::Origin;

use super::InputOptions;
use crate::zone::Zone;

/// Where Hive keeps, in a Parquet footer, the zone in which it wrote INT96.
pub const WRITER_ZONE: &str = "writer.time.zone";
/// 1582-10-15, counted from 1970.
const FIRST_GREGORIAN_DAY: i64 = -141_427;
const START_OF_1900: i64 = -2_208_988_800 * MICROS_PER_SECOND;
const JANUARY_AND_JULY_2020: [i64; 2] = [1_579_000_000, 1_594_000_000];

#[derive(Clone, Copy, Default)]
pub struct Clock {
    /// For instants. Without one they become the UTC clock.
    pub zone: Option<Zone>,
    /// The zone in which the reader has put other times on the wall clock already.
    pub read_in: Option<Zone>,
    /// Written with Java's old classes, for which days before 1582 are Julian, and each zone had
    /// today's standard offset until 1900.
    pub has_old_days: bool,
    pub has_old_times: bool,
}

impl Clock {
    pub fn of(options: &InputOptions) -> Result<Self> {
        Ok(Self {
            zone: options.time_zone.as_deref().map(str::parse).transpose()?,
            ..Self::default()
        })
    }

    pub fn set(&self, rows: RecordBatch, origin: &Origin) -> Result<RecordBatch> {
        if self.zone.is_none() && !self.has_old_days && !self.has_old_times {
            return Ok(rows);
        }
        let mut fields = Vec::new();
        let mut columns = Vec::new();
        for (field, column) in rows.schema_ref().fields().iter().zip(rows.columns()) {
            let column: ArrayRef = match field.data_type() {
                DataType::Date32 if self.has_old_days => {
                    let days = column.as_primitive::<Date32Type>();
                    Arc::new(days.unary::<_, Date32Type>(|day| of_julian(day.into()) as i32))
                }
                DataType::Timestamp(unit, zone) => {
                    // An old time may lie outside lalian's years until it is set.
                    let micros = match unit {
                        TimeUnit::Microsecond => column.clone(),
                        _ => convert(column, ColumnType::Timestamp, &origin.locator(field.name()))?,
                    };
                    let micros = micros.as_primitive::<TimestampMicrosecondType>();
                    let time = |micros| self.time(micros, zone.is_some());
                    Arc::new(micros.unary::<_, TimestampMicrosecondType>(time))
                }
                _ => column.clone(),
            };
            fields.push(Field::new(field.name(), column.data_type().clone(), true));
            columns.push(column);
        }
        Ok(RecordBatch::try_new(
            Arc::new(Schema::new(fields)),
            columns,
        )?)
    }

    fn time(&self, micros: i64, is_instant: bool) -> i64 {
        // The table refuses it by name.
        if micros.unsigned_abs() > 1 << 60 {
            return micros;
        }
        let is_old = self.has_old_times && micros < START_OF_1900;
        let local = match (is_instant, self.zone, self.read_in) {
            (true, Some(zone), _) if is_old => micros + standard_offset(zone),
            (true, Some(zone), _) => zone.local(micros),
            (false, _, Some(zone)) if is_old => zone.utc(micros) + standard_offset(zone),
            _ => micros,
        };
        if !is_old {
            return local;
        }
        of_julian(local.div_euclid(MICROS_PER_DAY)) * MICROS_PER_DAY
            + local.rem_euclid(MICROS_PER_DAY)
    }
}

fn standard_offset(zone: Zone) -> i64 {
    let seasons = JANUARY_AND_JULY_2020.map(|seconds| seconds * MICROS_PER_SECOND);
    let [winter, summer] = seasons.map(|utc| zone.local(utc) - utc);
    winter.min(summer)
}

/// The day that has the same date in the Gregorian calendar as this one had in the Julian.
fn of_julian(day: i64) -> i64 {
    const MARCH_OF_YEAR_0: i64 = -719_470;
    if day >= FIRST_GREGORIAN_DAY {
        return day;
    }
    let century = (4 * (day - MARCH_OF_YEAR_0) + 3).div_euclid(1461 * 100);
    day - (century - century.div_euclid(4) - 2)
}
