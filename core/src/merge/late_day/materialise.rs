//! Step 6: reads the values that the drafts name, and makes rows of them.

use arrow_array::{RecordBatch, new_null_array};

use super::fold::{Drafts, SnapshotNotes};
use super::neighbourhood::Draft;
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
            needed.extend(
                notes
                    .days
                    .iter()
                    .map(|&day| Draft::whole(notes.seen, Span::of_note(day, false))),
            );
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
        if draft.ignored.is_in_load() {
            draft.ignored
        } else {
            draft.tracked
        }
    };
    let tracked_places: Vec<Place> = drafts.iter().map(tracked_at).collect();
    let ignored_places: Vec<Place> = drafts.iter().map(|draft| draft.ignored).collect();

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
    let spans: Vec<Span> = drafts.iter().map(|draft| draft.span).collect();
    spec.version_order()
        .sort(vec![with_spans(spec, columns, &spans)?])
}
