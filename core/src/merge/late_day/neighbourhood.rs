//! Step 3: reads a key's observations back off its versions and notes.

use super::Calendar;
use super::nearby::{Nearby, StoredRow};
use crate::merge::changes::Effect;
use crate::moment::Moment;
use crate::table::storage::Place;
use crate::table::versions::Span;

/// A row that is yet to be read, named by where its tracked and its ignored values are. The two
/// differ when a note becomes a version: it has only ignored values, and borrows the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Draft {
    pub tracked: Place,
    pub ignored: Place,
    pub span: Span,
}

impl Draft {
    /// With all its values in one place.
    pub fn whole(place: Place, span: Span) -> Self {
        Self {
            tracked: place,
            ignored: place,
            span,
        }
    }
}

/// What a load said of a key.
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
pub struct StoredDay {
    pub day: Moment,
    pub is_snapshot: bool,
    /// The version that holds on the day.
    pub version: Option<StoredRow>,
    pub note: Option<StoredRow>,
}

impl StoredDay {
    fn find(day: Moment, is_snapshot: bool, nearby: &Nearby) -> Self {
        Self {
            day,
            is_snapshot,
            version: nearby
                .versions
                .iter()
                .find(|version| version.span.covers(day)),
            note: nearby.notes.iter().find(|note| note.span.start == day),
        }
    }

    /// The effect that the day had on a key whose version until then was `before`.
    pub fn effect(&self, before: Option<StoredRow>) -> Effect {
        match (before, self.version) {
            (None, None) => Effect::Nothing,
            (None, Some(_)) => Effect::New,
            (Some(_), None) => Effect::Deleted,
            (Some(before), Some(version)) if before == version => Effect::Unchanged,
            _ => Effect::Changed,
        }
    }

    /// What the day's load said, given that it said something.
    pub fn observation(&self, before: Option<StoredRow>) -> Observation {
        let Some(version) = self.version else {
            return Observation::Gone;
        };
        let start = if before == self.version {
            self.day
        } else {
            version.span.start
        };
        Observation::Row(Draft {
            tracked: version.place,
            ignored: self.note.unwrap_or(version).place,
            span: Span { start, close: None },
        })
    }
}

/// One key around the merged day: all that [`super::fold`] needs to know of it.
///
/// [`Neighbourhood::new`] fills in what is stored. The caller then sets `now`, and
/// [`super::equality`] the two comparisons.
pub struct Neighbourhood<'a> {
    /// Any row that has the key.
    pub key: Place,
    pub loaded_row: Option<u32>,
    pub noted_snapshots: &'a [u8],
    /// The version that holds on the day before.
    pub before: Option<StoredRow>,
    pub today: StoredDay,
    /// The next day with an observation.
    pub next: Option<StoredDay>,
    /// The day's observation before this merge.
    pub was: Option<Observation>,
    /// The day's observation after this merge.
    pub now: Option<Observation>,
    /// Whether `now` has the tracked values of `before`.
    pub now_repeats: bool,
    /// Whether `next` has the tracked values that will hold until it.
    pub next_repeats: bool,
}

impl<'a> Neighbourhood<'a> {
    /// None for a key that is neither loaded nor stored near the day.
    pub(super) fn new(
        calendar: &Calendar,
        loaded_row: Option<u32>,
        nearby: &Nearby<'a>,
    ) -> Option<Self> {
        let day = calendar.day;
        let key = match loaded_row {
            Some(row) => Place::in_load(row),
            None => nearby.rows().next()?.place,
        };
        let first = nearby.versions.iter().next();
        let before = first.filter(|first| first.span.start < day && !calendar.starts_from_rows);
        let today = StoredDay::find(day, calendar.is_snapshot, nearby);
        // A delta's observation either had an effect or left a note.
        let was_observed = calendar.was_snapshot || today.note.is_some() || before != today.version;
        Some(Self {
            key,
            loaded_row,
            noted_snapshots: nearby.noted_snapshots,
            before,
            today,
            next: next_observed_day(calendar, nearby),
            was: was_observed.then(|| today.observation(before)),
            now: None,
            now_repeats: false,
            next_repeats: false,
        })
    }

    /// Where the tracked values are that will hold from the merged day until the next observation.
    pub fn held(&self) -> Option<Place> {
        match self.now {
            Some(now) => now.row().map(|draft| draft.tracked),
            None => self.before.map(|before| before.place),
        }
    }
}

/// The first later day on which a version starts or closes, a note lies, or a snapshot was taken.
fn next_observed_day(calendar: &Calendar, nearby: &Nearby) -> Option<StoredDay> {
    let next_snapshot = calendar.later_snapshots.first().copied();
    let bounds = nearby
        .rows()
        .flat_map(|row| [Some(row.span.start), row.span.close]);
    let day = bounds
        .chain([next_snapshot])
        .flatten()
        .filter(|&day| day > calendar.day)
        .min()?;
    Some(StoredDay::find(day, next_snapshot == Some(day), nearby))
}
