//! Whether two zipper tables always have the same slice, however each cuts its rows.

use std::collections::BTreeSet;
use std::ops::Range;

use arrow_array::RecordBatch;
use serde::Serialize;

use crate::column::cells::Cells;
use crate::column::equal::{equal_in_all, equal_pairs};
use crate::error::quoted;
use crate::key::Keys;
use crate::moment::Moment;
use crate::table::convention::Resolution;
use crate::table::spec::TableSpec;
use crate::table::versions::Span;
use crate::{Day, Result};

/// The first day on which the two tables disagree about a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Disagreement {
    pub key: Vec<String>,
    pub day: Day,
    /// The first moment, if both have times.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    /// The tracked columns that differ, where both have one row.
    pub columns: Vec<String>,
    pub message: String,
}

/// The keys on which two sorted batches of versions disagree. If either is daily, they are held
/// against each other at the end of each day.
pub fn disagreements(
    spec: &TableSpec,
    ours: &RecordBatch,
    theirs: &RecordBatch,
    their_resolution: Resolution,
) -> Result<Vec<Disagreement>> {
    let resolution = match spec.convention.resolution {
        Resolution::Day => Resolution::Day,
        Resolution::Microsecond => their_resolution,
    };
    let sides = [Side::of(ours, resolution)?, Side::of(theirs, resolution)?];
    let tracked = spec.tracked();
    let keys = rows_by_key(
        &spec.version_order().keys(ours)?,
        &spec.version_order().keys(theirs)?,
    );

    // Most keys have the very same rows on both sides, which whole columns tell at once.
    let has_same_spans = |[our, their]: &&[Range<usize>; 2]| {
        sides[0].spans[our.clone()] == sides[1].spans[their.clone()]
    };
    let twins = keys
        .iter()
        .filter(has_same_spans)
        .flat_map(|[our, their]| our.clone().zip(their.clone()));
    let twins = Vec::from_iter(twins);
    let are_equal = equal_in_all(twins.len(), &tracked, |column, undecided| {
        let pairs = undecided.iter().map(|&at| twins[at]);
        equal_pairs(ours.column(column), theirs.column(column), pairs)
    })?;
    let mut has_twin = vec![false; ours.num_rows()];
    for (&(row, _), is_equal) in twins.iter().zip(are_equal) {
        has_twin[row] = is_equal;
    }

    let mut found = Vec::new();
    for [our_rows, their_rows] in keys {
        if !our_rows.is_empty() && !has_twin[our_rows.clone()].contains(&false) {
            continue;
        }
        if let Some((moment, columns, what)) = first_difference(
            spec,
            &tracked,
            &sides,
            [our_rows.clone(), their_rows.clone()],
        ) {
            let key = if our_rows.is_empty() {
                spec.key_text(theirs, their_rows.start)
            } else {
                spec.key_text(ours, our_rows.start)
            }?;
            let day = moment.day();
            let time = (resolution != Resolution::Day).then(|| moment.to_string());
            let when = time
                .as_ref()
                .map_or(format!("on {day}"), |time| format!("at {time}"));
            let message = format!("{} {when}: {what}", spec.describe_key(&key));
            found.push(Disagreement {
                key,
                day,
                time,
                columns: spec.names(&columns),
                message,
            });
        }
    }
    Ok(found)
}

/// For each key of either side, its rows on both.
fn rows_by_key(ours: &Keys, theirs: &Keys) -> Vec<[Range<usize>; 2]> {
    let mut our_groups = ours.groups().peekable();
    let mut their_groups = theirs.groups().peekable();
    let next = || {
        let our_key = our_groups.peek().map(|rows| ours.get(rows.start));
        let their_key = their_groups.peek().map(|rows| theirs.get(rows.start));
        let least = Some(our_key.into_iter().chain(their_key).min()?);
        Some([
            our_groups.next_if(|_| our_key == least).unwrap_or_default(),
            their_groups
                .next_if(|_| their_key == least)
                .unwrap_or_default(),
        ])
    };
    std::iter::from_fn(next).collect()
}

struct Side<'a> {
    spans: Vec<Span>,
    cells: Vec<Cells<'a>>,
}

impl<'a> Side<'a> {
    fn of(versions: &'a RecordBatch, resolution: Resolution) -> Result<Self> {
        let mut spans = Span::of(versions);
        for span in &mut spans {
            span.start = resolution.floor(span.start);
            span.close = span.close.map(|close| resolution.floor(close));
        }
        Ok(Self {
            spans,
            cells: Cells::of_batch(versions)?,
        })
    }
}

/// Walks the moments at which either side changes, with the rows that hold at each.
fn first_difference(
    spec: &TableSpec,
    tracked: &[usize],
    sides: &[Side; 2],
    mut waiting: [Range<usize>; 2],
) -> Option<(Moment, Vec<usize>, String)> {
    let spans = sides
        .iter()
        .zip(waiting.clone())
        .flat_map(|(side, rows)| &side.spans[rows]);
    let moments: BTreeSet<Moment> = spans
        .flat_map(|span| [Some(span.start), span.close])
        .flatten()
        .collect();
    let mut holding = [Vec::new(), Vec::new()];
    for moment in moments {
        for ((side, waiting), holding) in sides.iter().zip(&mut waiting).zip(&mut holding) {
            while waiting.start < waiting.end && side.spans[waiting.start].start <= moment {
                holding.extend(waiting.next());
            }
            holding.retain(|&row| side.spans[row].covers(moment));
        }
        let what = match (&holding[0][..], &holding[1][..]) {
            ([], []) => continue,
            (&[our], &[their]) => {
                let values = |column: usize| {
                    (
                        sides[0].cells[column].get(our),
                        sides[1].cells[column].get(their),
                    )
                };
                let columns: Vec<usize> = tracked
                    .iter()
                    .copied()
                    .filter(|&at| values(at).0.compare(values(at).1).is_ne())
                    .collect();
                let Some(&first) = columns.first() else {
                    continue;
                };
                let [here, there] = [values(first).0, values(first).1]
                    .map(|value| value.to_text().map_or("NULL".into(), quoted));
                let others = if columns.len() > 1 {
                    format!("; also {}", spec.names(&columns[1..]).join(", "))
                } else {
                    String::new()
                };
                let what = format!(
                    "{} is {here} in the table and {there} in the other{others}",
                    spec.columns[first].name
                );
                return Some((moment, columns, what));
            }
            (_, []) => "only the table has a row".to_owned(),
            ([], [_]) => "only the other has a row".to_owned(),
            (ours, theirs) => format!(
                "the table has {} and the other {} rows at once",
                ours.len(),
                theirs.len()
            ),
        };
        return Some((moment, Vec::new(), what));
    }
    None
}
