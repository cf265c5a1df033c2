//! What both logs say of a file's columns, so that engines can skip it. The commit keeps this, so
//! that writing a log opens no file.

use lalian_core::Result;
use lalian_core::engine::column::ColumnType;
use lalian_core::engine::table::{Column, ColumnId, TableSpec};
use lalian_io::formats::parquet::{failed, stored_columns};
use parquet::data_type::ByteArray;
use parquet::file::metadata::ParquetMetaDataReader;
use parquet::file::statistics::Statistics;
use serde::{Deserialize, Serialize};

use crate::folder::is_of_lake;
use crate::part_file::footer_of;

/// As in Delta. The key and the interval have statistics wherever they stand.
const FIRST_COLUMNS: usize = 32;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ColumnStatistics {
    pub id: ColumnId,
    pub nulls: u64,
    /// No value lies outside these. Each is a string, or the integer that the file has for a
    /// number, a day or a time.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bounds: Option<[String; 2]>,
}

impl ColumnStatistics {
    /// From bytes that end in the file's footer. Only a lake table's rows have any.
    pub fn of(spec: &TableSpec, name: &str, bytes: &[u8]) -> Result<Vec<Self>> {
        let Some(footer) = footer_of(bytes).filter(|_| is_of_lake(name)) else {
            return Ok(Vec::new());
        };
        let metadata =
            ParquetMetaDataReader::decode_metadata(&footer[..footer.len() - 8]).map_err(failed)?;
        let chunks = metadata
            .row_groups()
            .iter()
            .flat_map(|group| group.columns());
        let mut found = Vec::new();
        for (position, (chunk, (id, column))) in chunks.zip(columns_with_ids(spec)).enumerate() {
            let is_wanted = position < FIRST_COLUMNS
                || position >= spec.start_position()
                || spec.key.contains(&position);
            if is_wanted
                && let Some(statistics) = chunk.statistics()
                && let Some(nulls) = statistics.null_count_opt()
            {
                let bounds = bounds(statistics, column.ty);
                found.push(Self { id, nulls, bounds });
            }
        }
        Ok(found)
    }
}

/// The columns as files have them.
pub fn columns_with_ids(spec: &TableSpec) -> Vec<(ColumnId, Column)> {
    spec.field_ids()
        .into_iter()
        .zip(stored_columns(spec))
        .collect()
}

/// Floats have none, since Parquet's leave NaN out, and Delta has none for bytes and booleans.
fn bounds(statistics: &Statistics, ty: ColumnType) -> Option<[String; 2]> {
    let text = |bytes: &ByteArray| Some(bytes.as_utf8().ok()?.to_owned());
    let digits = |bytes: &[u8]| {
        let sign = if bytes.first() > Some(&0x7f) { -1 } else { 0 };
        bytes
            .iter()
            .fold(sign, |number: i128, &byte| number << 8 | i128::from(byte))
            .to_string()
    };
    Some(match statistics {
        Statistics::Int32(it) => [it.min_opt()?, it.max_opt()?].map(i32::to_string),
        Statistics::Int64(it) => [it.min_opt()?, it.max_opt()?].map(i64::to_string),
        Statistics::FixedLenByteArray(it) => {
            [it.min_opt()?, it.max_opt()?].map(|it| digits(it.data()))
        }
        Statistics::ByteArray(it) if ty != ColumnType::Binary => {
            [text(it.min_opt()?)?, text(it.max_opt()?)?]
        }
        _ => return None,
    })
}
