//! Step 5, the law for one key: folds the new observation and the next one onto the version before
//! them, and notes how the result differs from what is stored. It reads no value.

use arrow_buffer::bit_util::get_bit;

use super::Calendar;
use super::nearby::StoredRow;
use super::neighbourhood::{Draft, Neighbourhood, Observation, StoredDay};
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

/// Notes that these snapshot days need only if the ignored values that they saw differ from those
/// in the version's row.
pub struct SnapshotNotes {
    pub seen: Place,
    pub in_version: Place,
    pub days: Vec<Moment>,
}

/// Adds what must change so that the key's stored rows follow from `now` instead of `was`.
pub(super) fn fold(calendar: &Calendar, around: &Neighbourhood, drafts: &mut Drafts) {
    let mut fold = Fold {
        calendar,
        around,
        drafts,
        versions: Vec::new(),
    };
    if let Some(before) = around.before {
        fold.versions.push(Draft::whole(
            before.place,
            Span {
                close: None,
                ..before.span
            },
        ));
    }
    fold.merged_day();
    if let Some(next) = &around.next {
        fold.next_day(next);
    }
    fold.replace_stored_versions();
}

struct Fold<'a> {
    calendar: &'a Calendar,
    around: &'a Neighbourhood<'a>,
    drafts: &'a mut Drafts,
    /// The key's versions as they should be, from the one before the merged day on.
    versions: Vec<Draft>,
}

impl Fold<'_> {
    fn merged_day(&mut self) {
        let Neighbourhood {
            today,
            before,
            was,
            now,
            now_repeats,
            ..
        } = self.around;
        if was.is_some() {
            self.drafts
                .counts
                .count(today.day.day(), today.effect(*before), -1);
        }
        match (now, today.note) {
            (Some(now), _) => self.observe(today, *now, *now_repeats),
            (None, Some(note)) => self.drafts.edits.push(note.place, Edit::Remove),
            (None, None) => {}
        }
    }

    /// The next observation says what it always said, but its effect may now be another.
    fn next_day(&mut self, next: &StoredDay) {
        debug_assert!(next.day > self.around.today.day);
        let until_then = self.around.today.version;
        self.drafts
            .counts
            .count(next.day.day(), next.effect(until_then), -1);
        self.observe(next, next.observation(until_then), self.around.next_repeats);

        // From here on the key has the values that it had, so its version closes when it did.
        if let (Some(stored), Some(last)) = (next.version, self.versions.last_mut()) {
            debug_assert!(last.span.close.is_none(), "a row leaves a version open");
            last.span.close = stored.span.close;
            let in_version = last.ignored;
            self.keep_implied_values(next.day, stored, in_version);
        }
    }

    fn observe(&mut self, on: &StoredDay, seen: Observation, repeats: bool) {
        let open = self
            .versions
            .last_mut()
            .filter(|version| version.span.close.is_none());
        debug_assert!(
            open.is_some() || !repeats,
            "only an open version can be repeated"
        );
        let in_version = open.as_ref().map(|version| version.ignored);
        let effect = match (&open, seen) {
            (None, Observation::Gone) => Effect::Nothing,
            (None, Observation::Row(_)) => Effect::New,
            (Some(_), Observation::Gone) => Effect::Deleted,
            (Some(_), Observation::Row(_)) if repeats => Effect::Unchanged,
            (Some(_), Observation::Row(_)) => Effect::Changed,
        };
        if effect != Effect::Unchanged {
            if let Some(open) = open {
                open.span.close = Some(on.day);
            }
            self.versions.extend(seen.row());
        }
        self.drafts.counts.count(on.day.day(), effect, 1);
        self.note(on, effect, seen.row().map(|row| row.ignored), in_version);
    }

    /// Gives the day a note if the versions do not show its observation, and none otherwise.
    /// `seen` and `in_version` are the places of ignored values.
    fn note(
        &mut self,
        on: &StoredDay,
        effect: Effect,
        seen: Option<Place>,
        in_version: Option<Place>,
    ) {
        // That a day was a snapshot already says that it saw each key as it then was.
        let needs_note = match effect {
            Effect::Nothing => !on.is_snapshot,
            Effect::Unchanged => {
                !on.is_snapshot || (self.calendar.has_ignored_columns && seen != in_version)
            }
            _ => false,
        };
        if let Some(note) = on.note {
            let says_it = match seen {
                Some(seen) => seen == note.place,
                None => note.span.is_empty(),
            };
            if needs_note && says_it {
                return;
            }
            self.drafts.edits.push(note.place, Edit::Remove);
        }
        if !needs_note {
            return;
        }
        if on.is_snapshot
            && let (Some(seen), Some(in_version)) = (seen, in_version)
        {
            self.drafts.snapshot_notes.push(SnapshotNotes {
                seen,
                in_version,
                days: vec![on.day],
            });
        } else {
            let span = Span::of_note(on.day, seen.is_none());
            self.drafts
                .notes
                .push(Draft::whole(seen.unwrap_or(self.around.key), span));
        }
    }

    /// Later snapshots with no note saw the ignored values of `stored`. If the version's row now
    /// has others, they need notes.
    fn keep_implied_values(&mut self, after: Moment, stored: StoredRow, in_version: Place) {
        if !self.calendar.has_ignored_columns || in_version == stored.place {
            return;
        }
        let mut days = Vec::new();
        for (snapshot, &day) in self.calendar.later_snapshots.iter().enumerate() {
            if day > after
                && stored.span.covers(day)
                && !get_bit(self.around.noted_snapshots, snapshot)
            {
                days.push(day);
            }
        }
        if !days.is_empty() {
            self.drafts.snapshot_notes.push(SnapshotNotes {
                seen: stored.place,
                in_version,
                days,
            });
        }
    }

    /// A stored version stays, perhaps with another close, if a folded one has its values and its
    /// start. The other stored ones are removed, and the other folded ones added.
    fn replace_stored_versions(self) {
        let Self {
            around,
            drafts,
            versions: mut folded,
            ..
        } = self;
        debug_assert!(
            folded.len() <= 3,
            "two observations add at most two versions"
        );
        debug_assert!(
            folded.iter().all(|version| !version.span.is_empty()),
            "a version holds for a day or more"
        );
        debug_assert!(
            folded.is_sorted_by(|earlier, later| earlier
                .span
                .close
                .is_some_and(|close| close <= later.span.start)),
            "a key's versions do not overlap"
        );
        let at_next = around.next.and_then(|next| next.version);
        let mut stored: Vec<StoredRow> = [around.before, around.today.version, at_next]
            .into_iter()
            .flatten()
            .collect();
        stored.dedup();
        for StoredRow { place, span } in stored {
            let is_same = |draft: &Draft| {
                draft.tracked == place && draft.ignored == place && draft.span.start == span.start
            };
            let Some(at) = folded.iter().position(is_same) else {
                drafts.edits.push(place, Edit::Remove);
                drafts.counts.rows_removed += 1;
                continue;
            };
            let close = folded.remove(at).span.close;
            if close != span.close {
                drafts.edits.push(place, Edit::Close(close));
                drafts.counts.rows_ended += 1;
            }
        }
        drafts.counts.rows_added += folded.len() as u64;
        drafts.versions.extend(folded);
    }
}
