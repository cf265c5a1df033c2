//! Step 5, the law for one key: folds its observations onto the version before them, and notes how
//! the result differs from what is stored. It reads no value.

use super::Scope;
use super::nearby::{Nearby, StoredRow};
use super::observations::{Draft, Edge, KeyHistory, Observation, Source, Values};
use crate::merge::changes::{Edit, EditsByPart, Effect, MergeCounts};
use crate::moment::Moment;
use crate::table::storage::Place;
use crate::table::versions::Span;

/// The changes of many keys, before their values are read.
#[derive(Default)]
pub struct Drafts {
    pub edits: EditsByPart,
    pub versions: Vec<Draft>,
    pub notes: Vec<Draft>,
    pub snapshot_notes: Vec<SnapshotNotes>,
    pub counts: MergeCounts,
}

/// Notes that snapshots need only if the ignored values that they saw differ from those in the
/// version's row.
pub struct SnapshotNotes {
    pub seen: Place,
    pub in_version: Place,
    pub midnights: Vec<Moment>,
}

pub(super) struct Fold<'a> {
    scope: &'a Scope<'a>,
    nearby: &'a Nearby,
    drafts: &'a mut Drafts,
    /// The key's versions as they should be, from the one that holds as the window begins.
    versions: Vec<Draft>,
    /// Its stored notes that no observation has come to yet.
    notes: &'a [StoredRow],
}

impl<'a> Fold<'a> {
    pub fn new(scope: &'a Scope, nearby: &'a Nearby, drafts: &'a mut Drafts) -> Self {
        Self {
            scope,
            nearby,
            drafts,
            versions: Vec::new(),
            notes: &[],
        }
    }

    /// Adds what must change so that a key's stored rows follow from its observations.
    pub fn key(&mut self, key: &KeyHistory, observations: &[Observation]) -> Edge {
        let window = &self.scope.window;
        let mut edge = key.edge;
        self.versions.clear();
        self.versions.extend(edge.open);
        self.notes = self.nearby.notes(key.position);
        for observation in observations {
            self.count_for_guard(observation, &mut edge);
            self.observe(observation, key.place);
        }
        self.remove_notes_before(window.end);

        let next = observations.last().filter(|last| last.at >= window.end);
        if let Some(next) = next {
            self.resume(key, next);
        }
        let until = next.map_or(window.end, |next| Moment(next.at.0 + 1));
        let stored = self.nearby.versions(key.position).iter().copied();
        let stored = stored.filter(|stored| (window.start..until).contains(&stored.span.start));
        edge.open = self.open().filter(|_| !self.scope.ends_the_period());
        self.versions.pop_if(|_| edge.open.is_some());
        edge.stored = self.replace(key.edge.stored.into_iter().chain(stored), edge.open);
        edge
    }

    fn open(&self) -> Option<Draft> {
        let last = self.versions.last().copied();
        last.filter(|version| version.span.close.is_none())
    }

    /// A snapshot is judged against the keys that are live as its day begins.
    fn count_for_guard(&mut self, observation: &Observation, edge: &mut Edge) {
        let day = self.scope.calendar.day_of(observation.at);
        if edge.day.replace(day) != Some(day)
            && self.open().is_some()
            && let Some(merged) = self.scope.calendar.merged(day)
            && merged.is_snapshot()
            && !merged.is_first_again
        {
            let guard = self.drafts.counts.guard(day);
            guard.live += 1;
            guard.left_out += u64::from(observation.source == Source::LeftOut);
        }
    }

    fn observe(&mut self, observation: &Observation, key: Place) {
        let &Observation {
            at,
            values,
            repeats,
            ..
        } = observation;
        let open = self.open();
        debug_assert!(open.is_some() || !repeats, "only a row can be repeated");
        let effect = Effect::of(open.is_some(), values.is_none(), repeats);
        let day = self.scope.calendar.day_of(at);
        self.drafts.counts.count(day, effect, 1);
        if effect.changes_rows() {
            if let Some(last) = self.versions.last_mut() {
                last.span.close.get_or_insert(at);
            }
            let span = Span::open(at);
            self.versions
                .extend(values.map(|values| Draft { values, span }));
        } else {
            self.note(observation, key);
        }
        if let (Some(values), false) = (values, observation.repeated_by.is_empty()) {
            let snapshots = observation.repeated_by.clone().map(|at| at as usize);
            self.note_snapshots(values.ignored, snapshots);
        }
    }

    /// For an observation that the versions do not show.
    fn note(&mut self, observation: &Observation, key: Place) {
        let at = observation.at;
        let seen = observation.values.map(|values| values.ignored);
        // That a day was a snapshot already says that it saw each key as it then was.
        let may_be_implied = observation.is_alone && self.scope.calendar.is_snapshot(at.day());
        let in_version = seen.and_then(|seen| self.other_ignored_values(seen));
        if may_be_implied && in_version.is_none() {
            return;
        }
        self.remove_notes_before(at);
        if let [note, rest @ ..] = self.notes
            && note.span.start == at
            && seen.map_or(note.span.is_empty(), |seen| seen == note.place)
        {
            self.notes = rest;
        } else if may_be_implied && let Some((seen, in_version)) = seen.zip(in_version) {
            self.drafts.snapshot_notes.push(SnapshotNotes {
                seen,
                in_version,
                midnights: vec![at],
            });
        } else {
            self.drafts.notes.push(Draft {
                values: Values::at(seen.unwrap_or(key)),
                span: Span::of_note(at, seen.is_none()),
            });
        }
    }

    /// Where the open version has its ignored values, unless they are known to be these.
    fn other_ignored_values(&self, seen: Place) -> Option<Place> {
        let in_version = self.open()?.values.ignored;
        (self.scope.has_ignored_columns() && in_version != seen).then_some(in_version)
    }

    /// These old snapshots left no note, and saw the ignored values at `seen`. If the open version
    /// now has others, they need notes.
    fn note_snapshots(&mut self, seen: Place, snapshots: impl Iterator<Item = usize>) {
        let Some(in_version) = self.other_ignored_values(seen) else {
            return;
        };
        let days = &self.scope.calendar.old_snapshots;
        let midnights = Vec::from_iter(snapshots.map(|snapshot| days[snapshot].start()));
        if !midnights.is_empty() {
            self.drafts.snapshot_notes.push(SnapshotNotes {
                seen,
                in_version,
                midnights,
            });
        }
    }

    fn remove_notes_before(&mut self, moment: Moment) {
        while let [note, rest @ ..] = self.notes
            && note.span.start < moment
        {
            self.drafts.edits.push(note.place, Edit::Remove);
            self.notes = rest;
        }
    }

    /// From the next observation on the key has the values that it had, so its version closes when
    /// it did.
    fn resume(&mut self, key: &KeyHistory, next: &Observation) {
        self.remove_notes_before(Moment(next.at.0 + 1));
        let Some(stored) = next.version else {
            return;
        };
        let nearby = self.nearby;
        let days = self.scope.calendar.old_snapshots.iter().enumerate();
        let implied = days.filter(|&(snapshot, day)| {
            day.start() > next.at
                && stored.span.covers(day.end())
                && !nearby.has_note_on(key.position, snapshot)
        });
        self.note_snapshots(stored.place, implied.map(|(snapshot, _)| snapshot));
        if let Some(last) = self.versions.last_mut() {
            debug_assert!(last.span.close.is_none(), "a row leaves a version open");
            last.span.close = stored.span.close;
        }
    }

    /// A stored version stays, perhaps with another close, if a folded one has its values and its
    /// start. The other stored ones are removed, and the other folded ones added. Returns the one
    /// that is `carried` on into the next window.
    fn replace(
        &mut self,
        stored: impl Iterator<Item = StoredRow>,
        carried: Option<Draft>,
    ) -> Option<StoredRow> {
        debug_assert!(
            self.versions.iter().all(|version| !version.span.is_empty()),
            "a version holds at some moment"
        );
        debug_assert!(
            self.versions
                .is_sorted_by(|earlier, later| !earlier.span.covers(later.span.start)),
            "a key's versions do not overlap"
        );
        let Drafts {
            edits,
            versions: added,
            counts,
            ..
        } = self.drafts;
        let added_before = added.len();
        let mut folded = self.versions.drain(..).peekable();
        let mut stored_as_carried = None;
        for row @ StoredRow { place, span } in stored {
            let is_same =
                |draft: &Draft| draft.values == Values::at(place) && draft.span.start == span.start;
            while let Some(draft) = folded.next_if(|draft| draft.span.start < span.start) {
                added.push(draft);
            }
            match folded.next_if(is_same) {
                Some(draft) if draft.span.close == span.close => {}
                Some(draft) => {
                    edits.push(place, Edit::Close(draft.span.close));
                    counts.rows_ended += 1;
                }
                None if carried.as_ref().is_some_and(is_same) => stored_as_carried = Some(row),
                None => {
                    edits.push(place, Edit::Remove);
                    counts.rows_removed += 1;
                }
            }
        }
        added.extend(folded);
        counts.rows_added += (added.len() - added_before) as u64;
        stored_as_carried
    }
}
