//! Gives each event to the tables that it concerns, as row images or as a gap: a change that the
//! log shows to have happened, and does not tell.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering};

use lalian_core::engine::day::Moment;
use lalian_core::{Day, Result};

use super::cascade::Ancestor;
use super::cursor::Cursor;
use super::layout::FullName;
use super::position::Position;
use super::rows::{Cell, Operation, Row, RowsEvent, RowsKind, TableMap};
use super::statement::{Change, Effect};
use super::tap::{Direction, Tap};

/// All taps together hold no more than this before they hand their images on.
const HELD_BYTES: usize = 2 << 20;

/// Every router numbers its images above those of all before it, so that a read that is tried again
/// can use the same sinks.
static FIRST_IMAGE: AtomicI64 = AtomicI64::new(0);
const IMAGES_OF_A_ROUTER: i64 = 1 << 38;

/// What one server's log said of one table, beside its images.
#[derive(Clone)]
pub struct Findings {
    /// The images that were read with the columns that the table had.
    pub trusted: Range<i64>,
    /// The first gap of each day, in words.
    pub gaps: BTreeMap<Day, String>,
    /// A statement may have changed its columns or its foreign keys.
    pub is_redefined: bool,
    pub zero_dates: BTreeMap<Day, u64>,
}

/// The same of one transaction, by tap, until its day is known.
#[derive(Default)]
pub struct Notes {
    gaps: BTreeMap<usize, String>,
    zero_dates: BTreeMap<usize, u64>,
}

/// Why a tap cares for a table.
#[derive(Clone, Copy)]
struct Interest<'t> {
    tap: usize,
    shard: usize,
    /// None if it is that shard itself.
    ancestor: Option<&'t Ancestor>,
}

/// A table map, which comes again with every statement.
struct Mapped<'t> {
    event: Vec<u8>,
    map: Option<TableMap>,
    /// Each with whether its columns fit the map.
    interests: Vec<(Interest<'t>, bool)>,
}

pub struct Router<'a, 't> {
    tables: Tables<'a, 't>,
    interests: HashMap<(String, String), Vec<Interest<'t>>>,
    folds_names: bool,
    /// By the id that the server gave the table.
    maps: HashMap<u64, Mapped<'t>>,
    /// The taps have handed on the images before this one.
    first_held: i64,
}

struct Tables<'a, 't> {
    taps: &'a mut [Tap<'t>],
    findings: Vec<Findings>,
    notes: Notes,
    next_image: i64,
    held_bytes: usize,
}

fn key(database: &str, table: &str, folds_names: bool) -> (String, String) {
    let fold = if folds_names {
        str::to_lowercase
    } else {
        str::to_owned
    };
    (fold(database), fold(table))
}

impl<'a, 't> Router<'a, 't> {
    pub fn new(taps: &'a mut [Tap<'t>], folds_names: bool) -> Self {
        let mut interests = HashMap::<_, Vec<_>>::new();
        for (tap, shards) in taps.iter().map(|tap| &tap.shards).enumerate() {
            for (shard, &reader) in shards.iter().enumerate() {
                for ancestor in reader.ancestors.iter().map(Some).chain([None]) {
                    let FullName { database, table } = ancestor.map_or(&reader.name, |it| &it.name);
                    let of_table = interests.entry(key(database, table, folds_names));
                    of_table.or_default().push(Interest {
                        tap,
                        shard,
                        ancestor,
                    });
                }
            }
        }
        let nothing = Findings {
            trusted: 0..i64::MAX,
            gaps: BTreeMap::new(),
            is_redefined: false,
            zero_dates: BTreeMap::new(),
        };
        let first_image = FIRST_IMAGE.fetch_add(IMAGES_OF_A_ROUTER, Ordering::Relaxed);
        Self {
            first_held: first_image,
            tables: Tables {
                findings: vec![nothing; taps.len()],
                taps,
                notes: Notes::default(),
                next_image: first_image,
                held_bytes: 0,
            },
            interests,
            folds_names,
            maps: HashMap::new(),
        }
    }

    pub fn next_image(&self) -> i64 {
        self.tables.next_image
    }

    pub fn map_table(&mut self, mut event: Cursor) -> Option<()> {
        let id = event.number(6)?;
        event.take(2)?;
        if self
            .maps
            .get(&id)
            .is_some_and(|known| known.event == event.0)
        {
            return Some(());
        }
        let whole = event.0.to_vec();
        let mut name = || {
            let name = String::from_utf8_lossy(event.prefixed(1)?);
            event.take(1).and(Some(name))
        };
        let interests = self
            .interests
            .get(&key(&name()?, &name()?, self.folds_names));
        let map = interests.and_then(|_| TableMap::parse(event));
        let interests = interests.into_iter().flatten().map(|&interest| {
            let shard = self.tables.taps[interest.tap].shards[interest.shard];
            let fits = |map| interest.ancestor.is_some() || shard.fits(map);
            (interest, map.as_ref().is_some_and(fits))
        });
        let interests = interests.collect();
        self.maps.insert(
            id,
            Mapped {
                event: whole,
                map,
                interests,
            },
        );
        Some(())
    }

    /// `day` is the earliest on which the rows can be committed.
    pub fn rows(&mut self, kind: RowsKind, mut event: Cursor, day: Day) -> Option<()> {
        let mapped = self.maps.get(&event.number(6)?)?;
        event.take(2)?;
        for &(interest, fits) in &mapped.interests {
            if !self.tables.wants(interest.tap, day) {
                continue;
            }
            let map = mapped.map.as_ref().filter(|_| fits);
            let rows = map.and_then(|map| Some((RowsEvent::parse(kind, event, map)?, map)));
            match (interest.ancestor, rows) {
                (Some(ancestor), rows) => {
                    if cascades(ancestor, kind.operation, rows.map(|rows| rows.0)) {
                        let table = &ancestor.name.table;
                        self.tables.hide(interest.tap, || {
                            format!("a change to {table} that may have cascaded")
                        });
                    }
                }
                (None, Some((rows, map))) => self.tables.collect(interest, &rows, map),
                (None, None) => {
                    self.tables
                        .distrust(interest.tap, 0, "rows with other columns than expected")
                }
            }
        }
        Some(())
    }

    pub fn statement(&mut self, change: &Change) {
        for interest in self.interests.values().flatten() {
            let shard = self.tables.taps[interest.tap].shards[interest.shard];
            if !change.may_touch(interest.ancestor.map_or(&shard.name, |it| &it.name)) {
                continue;
            }
            let redefines = matches!(change.effect, Effect::Redefines | Effect::DropsDatabase);
            self.tables.findings[interest.tap].is_redefined |= redefines;
            match interest.ancestor {
                Some(parent) => self.tables.hide(interest.tap, || {
                    format!(
                        "{}, for the parent {}",
                        change.describe(),
                        parent.name.table
                    )
                }),
                None if redefines => self.tables.distrust(interest.tap, 0, &change.describe()),
                None => self.tables.hide(interest.tap, || change.describe()),
            }
        }
    }

    /// A gap in every table, whose columns may have changed too.
    pub fn hide_all(&mut self, cause: &str) {
        (0..self.tables.taps.len()).for_each(|tap| self.tables.distrust(tap, 0, cause));
    }

    /// A gap in every table's rows.
    pub fn hide_rows(&mut self, cause: &str) {
        (0..self.tables.taps.len()).for_each(|tap| self.tables.hide(tap, || cause.to_owned()));
    }

    pub fn take_notes(&mut self) -> Notes {
        std::mem::take(&mut self.tables.notes)
    }

    /// Between two transactions.
    pub fn commit(&mut self, notes: Notes, day: Day, position: &Position) {
        // A server gives a table a new id whenever it opens it again.
        const MOST_MAPS: usize = 4096;
        if self.maps.len() > MOST_MAPS {
            self.maps.clear();
        }
        let findings = &mut self.tables.findings;
        for (tap, cause) in notes.gaps {
            let gap = findings[tap].gaps.entry(day);
            gap.or_insert_with(|| format!("the binary log has {cause} at {position}"));
        }
        for (tap, count) in notes.zero_dates {
            *findings[tap].zero_dates.entry(day).or_default() += count;
        }
    }

    pub fn keeps_moments(&self) -> bool {
        self.tables.taps.iter().any(|tap| tap.keeps_moments)
    }

    /// Gives images the moment of their commit, and tells whether all were still here to get it.
    pub fn stamp(&mut self, images: &Range<i64>, moment: Moment) -> bool {
        let taps = self.tables.taps.iter_mut();
        taps.filter(|tap| tap.keeps_moments)
            .for_each(|tap| tap.stamp(images, moment));
        images.start >= self.first_held
    }

    pub fn flush_if_full(&mut self) -> Result<()> {
        if self.tables.held_bytes < HELD_BYTES {
            return Ok(());
        }
        self.tables.held_bytes = 0;
        self.first_held = self.next_image();
        self.tables.taps.iter_mut().try_for_each(Tap::flush)
    }

    pub fn finish(self) -> Result<Vec<Findings>> {
        self.tables.taps.iter_mut().try_for_each(Tap::flush)?;
        Ok(self.tables.findings)
    }
}

/// In doubt, it does.
fn cascades(ancestor: &Ancestor, operation: Operation, rows: Option<RowsEvent>) -> bool {
    match operation {
        Operation::Insert => false,
        Operation::Delete => ancestor.by_delete,
        Operation::Update if ancestor.by_update_of.is_empty() => false,
        Operation::Update => {
            let keeps_keys = |row: &Row| {
                ancestor.by_update_of.iter().try_for_each(|&column| {
                    let after = row.after.get(column?)?;
                    (*after == Cell::Absent || *after == row.before[column?]).then_some(())
                })
            };
            let unchanged =
                rows.and_then(|event| event.for_each(|rows| rows.iter().try_for_each(keeps_keys)));
            unchanged.is_none()
        }
    }
}

impl Tables<'_, '_> {
    fn wants(&self, tap: usize, day: Day) -> bool {
        let Tap {
            direction,
            last_day,
            ..
        } = self.taps[tap];
        direction == Direction::Back
            || (day <= last_day && self.findings[tap].trusted.end == i64::MAX)
    }

    fn collect(
        &mut self,
        Interest { tap: at, shard, .. }: Interest,
        rows: &RowsEvent,
        map: &TableMap,
    ) {
        let tap = &mut self.taps[at];
        let columns = &tap.shards[shard].columns;
        if !columns
            .iter()
            .all(|reader| rows.has(reader.column.position))
        {
            return self.hide(at, || {
                "rows that lack columns, from a session whose binlog_row_image is not FULL"
                    .to_owned()
            });
        }
        let first_image = self.next_image;
        let bytes = tap.bytes();
        let zero_dates = tap.zero_dates();
        let mut failed = None;
        let read = rows.for_each(|rows| {
            let pushed = tap.push(shard, map, rows, &mut self.next_image);
            pushed.map_err(|column| failed = Some(column)).ok()
        });
        self.held_bytes += tap.bytes() - bytes;
        if tap.zero_dates() > zero_dates {
            *self.notes.zero_dates.entry(at).or_default() += tap.zero_dates() - zero_dates;
        }
        if read.is_none() {
            let what = failed.map_or("rows".to_owned(), |column| {
                format!("a value of {}", tap.columns[column].name)
            });
            self.distrust(
                at,
                self.next_image - first_image,
                &format!("{what} that lalian cannot read"),
            );
        }
    }

    fn hide(&mut self, tap: usize, cause: impl FnOnce() -> String) {
        self.notes.gaps.entry(tap).or_insert_with(cause);
    }

    /// A gap on whose other side the table may have other columns. The last few images are on
    /// neither side.
    fn distrust(&mut self, tap: usize, doubtful_images: i64, cause: &str) {
        self.hide(tap, || cause.to_owned());
        let trusted = &mut self.findings[tap].trusted;
        match self.taps[tap].direction {
            Direction::Forward => trusted.end = trusted.end.min(self.next_image - doubtful_images),
            Direction::Back => trusted.start = self.next_image,
        }
    }
}
