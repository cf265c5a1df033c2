//! Step 3: each key's observations as they are once the load is in, from the start of the window to
//! the first one after it.

use std::ops::Range;

use super::Scope;
use super::nearby::{Nearby, StoredRow};
use super::trace::{Trace, Traces};
use crate::Day;
use crate::key::Keys;
use crate::merge::changes::MergeCounts;
use crate::moment::Moment;
use crate::table::storage::Place;
use crate::table::versions::Span;

/// Where a row's tracked and its ignored values are. The two differ for a note: it has only ignored
/// values, and borrows the others.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Values {
    pub tracked: Place,
    pub ignored: Place,
}

impl Values {
    pub fn at(place: Place) -> Self {
        Self {
            tracked: place,
            ignored: place,
        }
    }
}

/// A version or a note that is yet to be read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Draft {
    pub values: Values,
    pub span: Span,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// This row of the load.
    Loaded(u32),
    Stored,
    /// A snapshot that does not list the key.
    LeftOut,
}

/// What a load says of a key at one moment.
pub struct Observation {
    pub at: Moment,
    pub source: Source,
    /// None if the key is gone.
    pub values: Option<Values>,
    /// The stored version that holds at that moment, and the stored note of it.
    pub version: Option<StoredRow>,
    pub note: Option<Place>,
    /// As in [`Trace`].
    pub repeated_by: Range<u32>,
    /// It is at midnight, and is all that its day says of the key.
    pub is_alone: bool,
    /// It has the tracked values of the row before it. [`super::equality`] sets this.
    pub repeats: bool,
}

impl Observation {
    fn new(at: Moment, source: Source, values: Option<Values>) -> Self {
        Self {
            at,
            source,
            values,
            version: None,
            note: None,
            repeated_by: 0..0,
            is_alone: false,
            repeats: false,
        }
    }

    fn of(trace: &Trace) -> Self {
        let values = trace.version.map(|version| Values {
            tracked: version.place,
            ignored: trace.note.unwrap_or(version).place,
        });
        Self {
            version: trace.version,
            repeated_by: trace.repeated_by.start as u32..trace.repeated_by.end as u32,
            ..Self::new(trace.at, Source::Stored, values)
        }
    }
}

/// How a key stands at the edge of a window.
#[derive(Debug, Clone, Copy, Default)]
pub struct Edge {
    /// The version that holds.
    pub open: Option<Draft>,
    /// The stored row that is that version, if one is.
    pub stored: Option<StoredRow>,
    /// The days of the last observation before and after the merge, so that the guards count a key
    /// once a day.
    pub old_day: Option<Day>,
    pub day: Option<Day>,
}

pub struct KeyHistory {
    /// Its position among the keys concerned.
    pub position: usize,
    /// Any row that has the key.
    pub place: Place,
    /// As the window begins, but for `old_day`, which is as it ends.
    pub edge: Edge,
    observations: Range<usize>,
}

#[derive(Default)]
pub struct Observations {
    keys: Vec<KeyHistory>,
    /// By key and moment.
    pub all: Vec<Observation>,
}

impl Observations {
    /// Takes the effects of the stored observations out of the counts.
    pub(super) fn new(
        scope: &Scope,
        keys: &Keys,
        nearby: &Nearby,
        counts: &mut MergeCounts,
    ) -> Self {
        let load = scope.load;
        let mut loaded_keys = vec![None; keys.len()];
        keys.join(&load.keys, |key, loaded| loaded_keys[key] = Some(loaded));
        let mut observations = Self::default();
        observations.keys.reserve(keys.len());
        observations.all.reserve(scope.load.moments.len());
        let mut listed = Vec::new();
        for (position, loaded) in loaded_keys.into_iter().enumerate() {
            let key = OneKey {
                scope,
                versions: nearby.versions(position),
                notes: nearby.notes(position),
                rows: loaded.map_or(0..0, |key| load.rows_of(key)),
                is_only_fixed: loaded.is_some_and(|key| load.is_only_fixed(key)),
            };
            let mut edge = key.first_edge();
            let Some(place) = key.any_place(&edge) else {
                continue;
            };
            let next = key.keep_stored(&mut listed, &mut edge, counts);
            key.add_loaded(&mut listed);
            let first = observations.all.len();
            key.complete(&mut listed, next.as_ref(), &mut observations.all);
            if let Some(next) = next.filter(|_| scope.ends_the_period()) {
                counts.count(next.at.day(), next.effect, -1);
                observations.all.push(Observation {
                    // Of a stored time, nothing tells whether it is its day's last.
                    is_alone: next.is_implied || scope.plan.spec().convention.is_daily(),
                    ..Observation::of(&next)
                });
            }
            observations.keys.push(KeyHistory {
                position,
                place,
                edge,
                observations: first..observations.all.len(),
            });
        }
        observations
    }

    pub fn by_key(&self) -> impl Iterator<Item = (&KeyHistory, &[Observation])> {
        let keys = self.keys.iter();
        keys.map(|key| (key, &self.all[key.observations.clone()]))
    }
}

struct OneKey<'a> {
    scope: &'a Scope<'a>,
    versions: &'a [StoredRow],
    notes: &'a [StoredRow],
    /// Of the load.
    rows: Range<usize>,
    is_only_fixed: bool,
}

impl OneKey<'_> {
    fn first_edge(&self) -> Edge {
        if let Some(edge) = self.scope.heavy.and_then(|heavy| heavy.edge) {
            return edge;
        }
        let first = self.versions.first().copied();
        let before = first.filter(|first| first.span.start < self.scope.window.start);
        Edge {
            open: before.map(|before| Draft {
                values: Values::at(before.place),
                span: Span::open(before.span.start),
            }),
            stored: before,
            ..Edge::default()
        }
    }

    /// None for a key that is neither loaded nor stored near the window.
    fn any_place(&self, edge: &Edge) -> Option<Place> {
        if !self.rows.is_empty() {
            return Some(Place::in_load(self.rows.start as u32));
        }
        let stored = self.versions.iter().chain(self.notes).map(|row| row.place);
        stored
            .chain(edge.open.map(|open| open.values.ignored))
            .next()
    }

    /// Whether the load has rows of its own for the key on that day. A fix only adds to the others.
    fn is_listed(&self, day: Day) -> bool {
        let Scope { calendar, load, .. } = self.scope;
        if let Some(heavy) = self.scope.heavy {
            return heavy.layers.contains_key(&day);
        }
        let moments = &load.moments[self.rows.clone()];
        let first = moments.partition_point(|&at| calendar.day_of(at) < day);
        let is_on_day = moments
            .get(first)
            .is_some_and(|&at| calendar.day_of(at) == day);
        is_on_day && !self.is_only_fixed
    }

    /// Whether the key's stored observations of that day stay.
    fn is_kept(&self, day: Day) -> bool {
        self.scope.calendar.merged(day).is_none()
            || (self.scope.plan.merge.append && !self.is_listed(day))
    }

    /// Lists the stored observations in the window that stay, and returns the first after it.
    fn keep_stored(
        &self,
        listed: &mut Vec<Observation>,
        edge: &mut Edge,
        counts: &mut MergeCounts,
    ) -> Option<Trace> {
        for trace in Traces::new(self.scope, self.versions, self.notes) {
            if trace.at >= self.scope.window.end {
                return Some(trace);
            }
            let day = self.scope.calendar.day_of(trace.at);
            counts.count(day, trace.effect, -1);
            if self.is_kept(day) {
                listed.push(Observation::of(&trace));
            } else if edge.old_day.replace(day) != Some(day)
                && let Some(merged) = self.scope.calendar.merged(day)
            {
                let is_lost = !self.is_listed(day);
                let had_row = trace.version.is_some();
                let guard = counts.guard(day);
                if had_row || !merged.was_snapshot() {
                    guard.had += 1;
                    guard.lost += u64::from(is_lost);
                }
                // Nothing was live before the first day, so it is judged against its old self.
                if had_row && merged.is_first_again {
                    guard.live += 1;
                    guard.left_out += u64::from(is_lost);
                }
            }
        }
        None
    }

    fn add_loaded(&self, listed: &mut Vec<Observation>) {
        let load = self.scope.load;
        let has_stored = !listed.is_empty();
        for row in self.rows.clone() {
            let at = load.moments[row];
            let started = self.versions.partition_point(|it| it.span.start <= at);
            let version = self.versions[..started].last().copied();
            let note = self.notes.binary_search_by_key(&at, |note| note.span.start);
            let values = (!load.gone[row]).then(|| Values::at(Place::in_load(row as u32)));
            listed.push(Observation {
                version: version.filter(|version| version.span.covers(at)),
                note: note.ok().map(|note| self.notes[note].place),
                ..Observation::new(at, Source::Loaded(row as u32), values)
            });
        }
        if has_stored {
            listed.sort_by_key(|observation| observation.at);
        }
    }

    /// Moves the listed observations to `all`, with a delete where a snapshot has none. Further
    /// snapshots until the next observation would change nothing, and get none.
    fn complete(
        &self,
        listed: &mut Vec<Observation>,
        next: Option<&Trace>,
        all: &mut Vec<Observation>,
    ) {
        let Scope {
            calendar, window, ..
        } = self.scope;
        let first = all.len();
        let left_out = |day: Day| Observation::new(day.start(), Source::LeftOut, None);
        let mut snapshots = &calendar.snapshots[..];
        snapshots = &snapshots[snapshots.partition_point(|day| day.start() < window.start)..];
        for observation in listed.drain(..) {
            let day = calendar.day_of(observation.at);
            let is_fix = self.is_only_fixed && observation.source != Source::Stored;
            if let Some(&snapshot) = snapshots.first()
                && (snapshot < day || (snapshot == day && is_fix))
            {
                all.push(left_out(snapshot));
            }
            let last_repeat = observation.repeated_by.clone().last();
            let seen_through = last_repeat.map_or(day, |at| calendar.old_snapshots[at as usize]);
            snapshots = &snapshots[snapshots.partition_point(|&day| day <= seen_through)..];
            // A fix takes the place of what its moment had.
            if all[first..]
                .last()
                .is_some_and(|last| last.at == observation.at)
            {
                all.pop();
            }
            all.push(observation);
        }
        if let Some(&snapshot) = snapshots.first()
            && snapshot.start() < window.end
        {
            // The window may end within that day.
            let is_stored_later = next.is_some_and(|next| next.at.day() == snapshot);
            let comes_later =
                self.is_listed(snapshot) || (is_stored_later && self.is_kept(snapshot));
            if !comes_later {
                all.push(left_out(snapshot));
            }
        }

        let mut until = window.end;
        for observation in all[first..].iter_mut().rev() {
            observation.is_alone =
                observation.at.is_midnight() && until.day() > observation.at.day();
            until = observation.at;
        }
    }
}
