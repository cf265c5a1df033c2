//! The law for one key: swap one day's observation, and fold again between its neighbours.
//!
//! An observation is what a load said of the key: a row, or that it is gone. Those that had an effect can be read off
//! the versions, the others off the notes and the list of snapshot days. Changing the one on the merged day can only
//! move the version before that day, the version on it, and the version that holds at the next observation.

use arrow_buffer::bit_util::get_bit;

use super::changes::{Edit, EditsByPart, Effect, MergeCounts};
use crate::Day;
use crate::table::storage::Place;
use crate::table::versions::Span;

/// A stored version or note.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredRow {
    pub place: Place,
    pub span: Span,
}

/// A key's first three versions or notes among those that reach the merged day. A change can move no later one.
#[derive(Debug, Clone, Copy, Default)]
pub struct Earliest([Option<StoredRow>; 3]);

impl Earliest {
    pub fn offer(&mut self, row: StoredRow) {
        if let Some(at) = self.0.iter().position(|held| held.is_none_or(|held| row.span.start < held.span.start)) {
            self.0[at..].rotate_right(1);
            self.0[at] = Some(row);
        }
    }

    fn iter(&self) -> impl Iterator<Item = StoredRow> {
        self.0.iter().copied().flatten()
    }
}

/// What is stored of a key from the merged day on.
pub struct Known<'a> {
    pub versions: Earliest,
    pub notes: Earliest,
    /// In a table with ignored columns, a bit for each later snapshot: whether the key has a note on that day.
    pub noted_snapshots: &'a [u8],
}

impl Known<'_> {
    pub fn rows(&self) -> impl Iterator<Item = StoredRow> {
        self.versions.iter().chain(self.notes.iter())
    }
}

/// A row, named by where its tracked and its ignored values are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Draft {
    pub tracked: Place,
    pub ignored: Place,
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Observation {
    Gone,
    /// The open version that the row makes, unless it repeats the one before.
    Row(Draft),
}

impl Observation {
    pub fn row(self) -> Option<Draft> {
        match self {
            Self::Row(draft) => Some(draft),
            Self::Gone => None,
        }
    }
}

/// What is stored of a key for one day.
#[derive(Debug, Clone, Copy)]
pub struct Moment {
    pub day: Day,
    pub is_snapshot: bool,
    /// The version that holds on the day.
    pub version: Option<StoredRow>,
    note: Option<StoredRow>,
}

impl Moment {
    fn find(day: Day, is_snapshot: bool, known: &Known) -> Self {
        let version = known.versions.iter().find(|version| version.span.covers(day));
        Self { day, is_snapshot, version, note: known.notes.iter().find(|note| note.span.start == day) }
    }

    /// The effect that the day had on a key whose version until then was `before`.
    fn effect(&self, before: Option<StoredRow>) -> Effect {
        match (before, self.version) {
            (None, None) => Effect::Nothing,
            (None, Some(_)) => Effect::New,
            (Some(_), None) => Effect::Deleted,
            (Some(before), Some(version)) if before == version => Effect::Unchanged,
            _ => Effect::Changed,
        }
    }

    /// What the day's load said, given that it said something.
    fn observation(&self, before: Option<StoredRow>) -> Observation {
        let Some(version) = self.version else { return Observation::Gone };
        let start = if before == self.version { self.day } else { version.span.start };
        let ignored = self.note.unwrap_or(version).place;
        Observation::Row(Draft { tracked: version.place, ignored, span: Span { start, close: None } })
    }
}

/// What every key of a merge has in common.
pub struct Calendar {
    pub day: Day,
    pub was_snapshot: bool,
    pub is_snapshot: bool,
    /// The day's rows may start before it, so no version precedes the day.
    pub starts_from_rows: bool,
    pub later_snapshots: Vec<Day>,
    pub has_ignored_columns: bool,
}

/// One key around the merged day.
pub struct Neighbourhood<'a> {
    /// Any row that has the key.
    key: Place,
    noted_snapshots: &'a [u8],
    /// The version that holds on the day before.
    pub before: Option<StoredRow>,
    pub today: Moment,
    /// The next day with an observation.
    pub next: Option<Moment>,
    /// The day's observation so far, and from now on.
    pub was: Option<Observation>,
    pub now: Option<Observation>,
    /// Whether `now` has the tracked values of `before`, and whether `next` has those that hold until it.
    pub repeats_before: bool,
    pub next_repeats: bool,
}

/// The changes of many keys, before any value is read.
#[derive(Default)]
pub struct Drafts {
    pub edits: EditsByPart,
    pub versions: Vec<Draft>,
    pub notes: Vec<Draft>,
    pub unless_implied: Vec<SnapshotNotes>,
    pub counts: MergeCounts,
}

/// Notes that snapshot days need only if the ignored values that they saw differ from the version's.
pub struct SnapshotNotes {
    pub seen: Place,
    pub stored: Place,
    pub days: Vec<Day>,
}

impl<'a> Neighbourhood<'a> {
    pub fn new(calendar: &Calendar, key: Place, known: &Known<'a>) -> Self {
        let day = calendar.day;
        let before = known.versions.iter().next().filter(|first| first.span.start < day && !calendar.starts_from_rows);
        let today = Moment::find(day, calendar.is_snapshot, known);
        let was_observed = calendar.was_snapshot || today.note.is_some() || before != today.version;
        let next_snapshot = calendar.later_snapshots.first().copied();
        let stored_days = known.rows().flat_map(|row| [Some(row.span.start), row.span.close]);
        let next_day = stored_days.chain([next_snapshot]).flatten().filter(|&other| other > day).min();
        Self {
            key,
            noted_snapshots: known.noted_snapshots,
            before,
            today,
            next: next_day.map(|day| Moment::find(day, next_snapshot == Some(day), known)),
            was: was_observed.then(|| today.observation(before)),
            now: None,
            repeats_before: false,
            next_repeats: false,
        }
    }

    /// Where the tracked values are that will hold from the merged day until the next observation.
    pub fn held(&self) -> Option<Place> {
        match self.now {
            Some(now) => now.row().map(|draft| draft.tracked),
            None => self.before.map(|before| before.place),
        }
    }

    /// Whether two of the key's rows have the same tracked values, if that is known without reading them.
    ///
    /// Stored neighbours differ, or they would be one version; and a loaded row that equals the day's version has
    /// been replaced by it.
    pub fn known_equality(&self, left: Place, right: Place) -> Option<bool> {
        let is_todays = |place| self.today.version.is_some_and(|version| version.place == place);
        (left == right || is_todays(left) || is_todays(right)).then_some(left == right)
    }

    /// Adds what must change so that the stored rows follow from `now` instead of `was`.
    pub fn fold(&self, calendar: &Calendar, drafts: &mut Drafts) {
        let mut runs = Vec::from_iter(self.before.map(|StoredRow { place, span }| Draft {
            tracked: place,
            ignored: place,
            span: Span { close: None, ..span },
        }));
        if self.was.is_some() {
            drafts.counts.count(self.today.day, self.today.effect(self.before), -1);
        }
        match self.now {
            Some(now) => self.observe(calendar, &self.today, now, self.repeats_before, &mut runs, drafts),
            None => self.today.note.into_iter().for_each(|note| drafts.edits.push(note.place, Edit::Remove)),
        }
        if let Some(next) = &self.next {
            drafts.counts.count(next.day, next.effect(self.today.version), -1);
            self.observe(calendar, next, next.observation(self.today.version), self.next_repeats, &mut runs, drafts);
            if let (Some(version), Some(last)) = (next.version, runs.last_mut()) {
                last.span.close = version.span.close;
                self.keep_implied_values(calendar, next.day, version, last.ignored, drafts);
            }
        }
        self.replace_versions(runs, drafts);
    }

    fn observe(
        &self,
        calendar: &Calendar,
        moment: &Moment,
        seen: Observation,
        repeats: bool,
        runs: &mut Vec<Draft>,
        drafts: &mut Drafts,
    ) {
        let open = runs.last_mut().filter(|run| run.span.close.is_none());
        let stored = open.as_ref().map(|run| run.ignored);
        let effect = match (open, seen) {
            (None, Observation::Gone) => Effect::Nothing,
            (None, Observation::Row(_)) => Effect::New,
            (Some(_), Observation::Row(_)) if repeats => Effect::Unchanged,
            (Some(open), _) => {
                open.span.close = Some(moment.day);
                if seen == Observation::Gone { Effect::Deleted } else { Effect::Changed }
            }
        };
        runs.extend(seen.row().filter(|_| effect != Effect::Unchanged));
        drafts.counts.count(moment.day, effect, 1);

        let ignored = seen.row().map(|row| row.ignored);
        let needs_note = match effect {
            Effect::Nothing => !moment.is_snapshot,
            Effect::Unchanged => !moment.is_snapshot || calendar.has_ignored_columns && ignored != stored,
            _ => false,
        };
        let says_it = |note: StoredRow| ignored.map_or(note.span.is_empty(), |ignored| ignored == note.place);
        match moment.note {
            Some(note) if needs_note && says_it(note) => return,
            Some(note) => drafts.edits.push(note.place, Edit::Remove),
            None => {}
        }
        match (ignored, stored) {
            _ if !needs_note => {}
            (Some(seen), Some(stored)) if moment.is_snapshot => {
                drafts.unless_implied.push(SnapshotNotes { seen, stored, days: vec![moment.day] });
            }
            _ => drafts.notes.push(Draft::note(ignored.unwrap_or(self.key), moment.day, ignored.is_none())),
        }
    }

    /// Later snapshots with no note saw `version`'s ignored values. If its row now has others, they need notes.
    fn keep_implied_values(
        &self,
        calendar: &Calendar,
        after: Day,
        version: StoredRow,
        stored: Place,
        drafts: &mut Drafts,
    ) {
        if calendar.has_ignored_columns && stored != version.place {
            let unnoted =
                calendar.later_snapshots.iter().enumerate().filter(|(at, _)| !get_bit(self.noted_snapshots, *at));
            let days = unnoted.map(|(_, &day)| day).filter(|&day| day > after && version.span.covers(day));
            drafts.unless_implied.push(SnapshotNotes { seen: version.place, stored, days: days.collect() });
        }
    }

    fn replace_versions(&self, mut runs: Vec<Draft>, drafts: &mut Drafts) {
        let mut versions: Vec<StoredRow> =
            [self.before, self.today.version, self.next.and_then(|next| next.version)].into_iter().flatten().collect();
        versions.dedup();
        for StoredRow { place, span } in versions {
            let is_it = |run: &Draft| (run.tracked, run.ignored, run.span.start) == (place, place, span.start);
            match runs.iter().position(is_it).map(|at| runs.remove(at).span.close) {
                Some(close) if close == span.close => {}
                Some(close) => {
                    drafts.edits.push(place, Edit::Close(close));
                    drafts.counts.rows_ended += 1;
                }
                None => {
                    drafts.edits.push(place, Edit::Remove);
                    drafts.counts.rows_removed += 1;
                }
            }
        }
        drafts.counts.rows_added += runs.len() as u64;
        drafts.versions.extend(runs);
    }
}

impl Draft {
    pub fn note(values: Place, day: Day, is_gone: bool) -> Self {
        Self { tracked: values, ignored: values, span: Span::of_note(day, is_gone) }
    }
}
