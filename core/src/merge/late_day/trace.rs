//! Reads one key's observations back off its versions and notes.
//!
//! An observation that had an effect starts or closes a version, and any other leaves a note. The
//! exception is a snapshot that saw, at its midnight, just what the versions say: the list of
//! snapshot days stands for those.

use std::ops::Range;

use super::Scope;
use super::nearby::StoredRow;
use crate::Day;
use crate::merge::changes::Effect;
use crate::moment::Moment;

/// What is stored of one observation.
pub struct Trace {
    pub at: Moment,
    pub effect: Effect,
    /// The version that holds from then on.
    pub version: Option<StoredRow>,
    pub note: Option<StoredRow>,
    /// Only the list of snapshot days tells of it.
    pub is_implied: bool,
    /// The snapshots after it that saw the same and are not merged, among the calendar's old ones.
    pub repeated_by: Range<usize>,
}

/// A key's traces in order. They are whole up to the first that lies after the window.
pub(super) struct Traces<'a> {
    scope: &'a Scope<'a>,
    held: Option<StoredRow>,
    versions: &'a [StoredRow],
    notes: &'a [StoredRow],
    /// The first of the old snapshots that is yet to come.
    snapshot: usize,
}

impl<'a> Traces<'a> {
    pub fn new(scope: &'a Scope, mut versions: &'a [StoredRow], notes: &'a [StoredRow]) -> Self {
        let start = scope.window.start;
        let held = take_if(&mut versions, |span_start| span_start < start);
        let snapshots = &scope.calendar.old_snapshots;
        Self {
            scope,
            held,
            versions,
            notes,
            snapshot: snapshots.partition_point(|day| day.start() < start),
        }
    }

    /// The position of the first old snapshot that is on the day or later.
    fn snapshot_from(&self, day: Day) -> usize {
        let snapshots = &self.scope.calendar.old_snapshots;
        snapshots.partition_point(|&snapshot| snapshot < day)
    }

    /// The next snapshot, if it comes before the day of the next stored bound or note.
    fn implied(&mut self, until: Option<Day>) -> Option<Trace> {
        let Scope {
            calendar, window, ..
        } = self.scope;
        let snapshots = &calendar.old_snapshots;
        let beyond = snapshots.partition_point(|day| day.start() < window.end);
        if self.held.is_none() {
            // Within the window, those that saw no row are worked out anew.
            self.snapshot = self.snapshot.max(beyond);
        }
        let day = *snapshots.get(self.snapshot)?;
        if until.is_some_and(|until| until <= day) {
            return None;
        }
        let first = self.snapshot + 1;
        let next_merged = calendar.merged_from(day).map(|merged| merged.day);
        let stop = until.into_iter().chain(next_merged).min();
        let end = stop.map_or(beyond, |stop| self.snapshot_from(stop).min(beyond));
        self.snapshot = end.max(first);
        Some(Trace {
            at: day.start(),
            effect: Effect::of(self.held.is_some(), self.held.is_none(), true),
            version: self.held,
            note: None,
            is_implied: true,
            repeated_by: first..self.snapshot,
        })
    }
}

impl Iterator for Traces<'_> {
    type Item = Trace;

    fn next(&mut self) -> Option<Trace> {
        let starts = [self.versions, self.notes].map(|rows| rows.first().map(|row| row.span.start));
        let close = self.held.and_then(|held| held.span.close);
        let at = starts.into_iter().chain([close]).flatten().min();
        let day = at.map(|at| self.scope.calendar.day_of(at));
        if let Some(trace) = self.implied(day) {
            return Some(trace);
        }
        let (at, day) = at.zip(day)?;
        self.snapshot = self.snapshot_from(day.next());

        let before = self.held;
        let lasting = before.filter(|_| close != Some(at));
        self.held = take_if(&mut self.versions, |start| start == at).or(lasting);
        Some(Trace {
            at,
            effect: Effect::of(before.is_some(), self.held.is_none(), before == self.held),
            version: self.held,
            note: take_if(&mut self.notes, |start| start == at),
            is_implied: false,
            repeated_by: 0..0,
        })
    }
}

/// Takes the first row off, if its start passes the test.
fn take_if(rows: &mut &[StoredRow], test: impl Fn(Moment) -> bool) -> Option<StoredRow> {
    let (&first, rest) = rows.split_first()?;
    test(first.span.start).then(|| {
        *rows = rest;
        first
    })
}
