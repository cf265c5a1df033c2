//! Step 6: reads the values that the drafts name, and makes rows of them.

use arrow_array::{BooleanArray, RecordBatch, new_null_array};
use arrow_select::nullif::nullif;

use super::fold::{Drafts, SnapshotNotes};
use super::observations::{Draft, Values};
use crate::Result;
use crate::merge::changes::Changes;
use crate::merge::compare::equal_places;
use crate::merge::load::Load;
use crate::table::storage::{Place, Storage, gather};
use crate::table::versions::{Span, with_spans};

pub fn materialise(drafts: Drafts, load: &Load, storage: &impl Storage) -> Result<Changes> {
    let Drafts {
        edits,
        versions,
        mut notes,
        snapshot_notes,
        counts,
    } = drafts;
    notes.extend(needed_notes(&snapshot_notes, load, storage)?);
    Ok(Changes {
        edits,
        versions: read_rows(&versions, &storage.spec().tracked(), load, storage)?,
        notes: read_rows(&notes, &[], load, storage)?,
        counts,
    })
}

fn needed_notes(
    candidates: &[SnapshotNotes],
    load: &Load,
    storage: &impl Storage,
) -> Result<Vec<Draft>> {
    let places: Vec<_> = candidates
        .iter()
        .map(|notes| (notes.seen, notes.in_version))
        .collect();
    let are_implied = equal_places(storage, &load.rows, &places, &storage.spec().ignore)?;
    let mut needed = Vec::new();
    for (notes, is_implied) in candidates.iter().zip(are_implied) {
        if !is_implied {
            needed.extend(notes.midnights.iter().map(|&at| Draft {
                values: Values::at(notes.seen),
                span: Span::of_note(at, false),
            }));
        }
    }
    Ok(needed)
}

/// Sorted rows with the key, the ignored columns and these tracked ones, and NULL in the rest.
fn read_rows(
    drafts: &[Draft],
    tracked: &[usize],
    load: &Load,
    storage: &impl Storage,
) -> Result<RecordBatch> {
    let spec = storage.spec();
    // A loaded row has the tracked values too, and costs no read.
    let tracked_at = |draft: &Draft| {
        if draft.values.ignored.is_in_load() {
            draft.values.ignored
        } else {
            draft.values.tracked
        }
    };
    let tracked_places: Vec<Place> = drafts.iter().map(tracked_at).collect();
    let ignored_places: Vec<Place> = drafts.iter().map(|draft| draft.values.ignored).collect();

    let mut columns: Vec<_> = spec
        .columns
        .iter()
        .map(|column| new_null_array(&column.ty.arrow(), drafts.len()))
        .collect();
    for (places, wanted) in [(tracked_places, tracked), (ignored_places, &spec.noted())] {
        for (values, &column) in gather(storage, &load.rows, &places, wanted)?
            .into_iter()
            .zip(wanted)
        {
            columns[column] = values;
        }
    }
    // The note of a delete borrows its key from any row, whose other values it must not keep.
    let are_deletes = BooleanArray::from(Vec::from_iter(
        drafts.iter().map(|draft| draft.span.is_empty()),
    ));
    for &column in &spec.ignore {
        columns[column] = nullif(&columns[column], &are_deletes)?;
    }
    let spans: Vec<Span> = drafts.iter().map(|draft| draft.span).collect();
    spec.version_order()
        .sort(vec![with_spans(spec, columns, &spans)?])
}
