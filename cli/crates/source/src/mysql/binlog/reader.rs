//! Follows a log's transactions: where each begins, whether it is committed, and on which day.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;

use lalian_core::engine::day::{MICROS_PER_SECOND, Moment};
use lalian_core::{Day, Result, refuse};
use lalian_io::zone::{Zone, midnight};
use mysql::binlog::events::Event;

use super::event::*;
use super::position::{Cut, Gtids, LogFile, Position};
use super::router::{Findings, Notes, Router};
use super::rows::RowsKind;
use super::setup::LogEnd;
use super::statement::Statement;
use super::timeline::Timeline;

/// A primary's clock may be this far ahead of its replica's.
const CLOCK_SKEW: i64 = 60 * MICROS_PER_SECOND;

/// Where a reader begins on this server.
pub struct Start {
    pub position: Position,
    /// After a failover: the transactions from there on that were read from the other server.
    pub read_elsewhere: Option<Gtids>,
    pub has_gtids: bool,
}

/// Is given one event after the other by [`Self::take`], and ends with [`Self::finish`].
pub struct Reader<'a, 't> {
    router: Router<'a, 't>,
    zone: Zone,
    /// The server's clock. No transaction can be later.
    pub now: i64,
    /// Before the open transaction.
    position: Position,
    has_gtids: bool,
    read_elsewhere: Option<Gtids>,
    /// The name of the file whose description comes next.
    next_file: Option<String>,
    has_begun: bool,
    /// The latest day that a transaction had. It never goes back.
    day: Day,
    day_ends: i64,
    /// The same to the microsecond, on the wall clock, if any table wants it.
    moment: Option<Moment>,
    open: Option<Transaction>,
    prepared: BTreeMap<String, Prepared>,
    blind_until: Option<Day>,
    cuts: Vec<Cut>,
    timeline: Timeline,
    future_stamps: u64,
}

#[derive(Default)]
struct Transaction {
    opening: Opening,
    was_read: bool,
    /// Its images before the last rollback to a savepoint, and the first one since.
    kept: Vec<Range<i64>>,
    since: i64,
    /// By name in lower case, the first image after each.
    savepoints: HashMap<String, i64>,
    xa_id: String,
}

/// What a transaction has done.
#[derive(Default)]
struct Work {
    images: Vec<Range<i64>>,
    notes: Notes,
}

/// An XA transaction that waits for its outcome.
pub struct Prepared {
    position: Position,
    work: Work,
}

enum Ending<'a> {
    Commit,
    Rollback,
    Prepare,
    XaCommit(&'a str),
    XaRollback(&'a str),
}

/// All that was learnt from one server's log.
pub struct Outcome {
    /// The end of each day.
    pub cuts: Vec<Cut>,
    pub timeline: Timeline,
    /// For each tap.
    pub findings: Vec<Findings>,
    /// Transactions that were stamped later than the server's clock.
    pub future_stamps: u64,
}

impl<'a, 't> Reader<'a, 't> {
    /// Begins with the day after the cut, whose position `start` has found on this server.
    pub fn new(router: Router<'a, 't>, cut: &Cut, start: Start, zone: Zone) -> Self {
        let day = cut.day.next();
        let mut position = start.position;
        position.gtids.take_if(|_| !start.has_gtids);
        Self {
            moment: router.keeps_moments().then(|| day.start()),
            router,
            zone,
            now: i64::MAX - CLOCK_SKEW,
            position,
            has_gtids: start.has_gtids,
            read_elsewhere: start.read_elsewhere,
            next_file: None,
            has_begun: false,
            day,
            day_ends: zone.utc(midnight(day.next())),
            open: None,
            prepared: BTreeMap::new(),
            blind_until: cut.blind_until,
            cuts: Vec::new(),
            timeline: Timeline::default(),
            future_stamps: 0,
        }
    }

    pub fn position(&self) -> &Position {
        &self.position
    }

    pub fn has_reached(&self, end: &LogEnd) -> bool {
        self.has_begun && self.position.offset >= end.offset && self.position.file.name == end.file
    }

    pub fn has_passed(&self, day: Day) -> bool {
        self.day > day
    }

    pub fn has_prepared(&self, id: &str) -> bool {
        self.prepared.contains_key(id)
    }

    /// For another reader to [`Self::hold`].
    pub fn into_prepared(mut self, id: &str) -> Option<Prepared> {
        self.prepared.remove(id)
    }

    pub fn hold(&mut self, id: String, prepared: Prepared) {
        self.prepared.insert(id, prepared);
    }

    pub fn take(&mut self, event: &Event) -> Result<()> {
        let plain = Plain::of(event);
        let understood = match plain.kind {
            ROTATE => {
                let name = plain.body.0.get(8..).unwrap_or_default();
                self.next_file = Some(String::from_utf8_lossy(name).into_owned());
                return Ok(());
            }
            FORMAT_DESCRIPTION => Some(self.begin_file(event)?),
            PREVIOUS_GTIDS | MARIADB_GTID_LIST => {
                self.position.gtids = plain.previous_gtids().filter(|_| self.has_gtids);
                Some(())
            }
            GTID | ANONYMOUS_GTID | TAGGED_GTID | MARIADB_GTID => {
                self.abandon();
                Opening::of(event).map(|opening| self.begin(opening))
            }
            COMPRESSED_TRANSACTION => {
                let mut outcome = Ok(());
                let unpacked = plain.unpack(|inner| {
                    outcome = self.follow(inner);
                    outcome.is_ok()
                });
                outcome?;
                unpacked
            }
            _ => Some(self.follow(plain)?),
        };
        if understood.is_none() {
            self.lose_track(plain);
        }
        if self.open.is_none() {
            // An offset is 0 in an event that the server has made up, and wraps in a huge file.
            self.position.offset = self.position.offset.max(event.header().log_pos().into());
        }
        Ok(())
    }

    fn begin_file(&mut self, event: &Event) -> Result<()> {
        self.abandon();
        let next = self.next_file.take();
        let file = LogFile {
            name: next.clone().unwrap_or(self.position.file.name.clone()),
            created: event.header().timestamp(),
            server_id: event.header().server_id(),
        };
        if next.is_some() {
            self.position.file = file;
            self.position.offset = 4;
        } else if file != self.position.file {
            refuse!(
                Unavailable,
                "the binary log {name} was replaced while it was read",
                hints = ["run the command again"],
                name = file.name
            );
        }
        self.has_begun = true;
        Ok(())
    }

    fn follow(&mut self, event: Plain) -> Result<()> {
        if self.apply(event).is_none() {
            self.lose_track(event);
        }
        self.router.flush_if_full()
    }

    /// None if the event is not understood.
    fn apply(&mut self, event: Plain) -> Option<()> {
        if let Some(kind) = RowsKind::of(event.kind) {
            if !self.transaction().was_read {
                self.router.rows(kind, event.body, self.day)?;
            }
            return Some(());
        }
        match event.kind {
            TABLE_MAP => self.router.map_table(event.body)?,
            XID => self.end(Ending::Commit, event.stamp),
            XA_PREPARE => {
                let is_one_phase = event.body.0.first()? != &0;
                self.end(
                    if is_one_phase {
                        Ending::Commit
                    } else {
                        Ending::Prepare
                    },
                    event.stamp,
                );
            }
            QUERY | LOAD_QUERY | MARIADB_COMPRESSED_QUERY => {
                let (database, text) = event.statement()?;
                self.obey(Statement::of(&text, &database), event.stamp);
            }
            _ if event.is_ignorable() => {}
            _ => return None,
        }
        Some(())
    }

    fn obey(&mut self, statement: Statement, stamp: u32) {
        let next_image = self.router.next_image();
        let transaction = self.transaction();
        match statement {
            Statement::Begin => transaction.opening.is_group = true,
            Statement::Commit => self.end(Ending::Commit, stamp),
            Statement::Rollback => self.end(Ending::Rollback, stamp),
            Statement::Savepoint(name) => drop(
                transaction
                    .savepoints
                    .insert(name.to_lowercase(), next_image),
            ),
            Statement::RollbackTo(name) => transaction.roll_back_to(name, next_image),
            Statement::XaEnd(id) => id.clone_into(&mut transaction.xa_id),
            Statement::XaCommit(id) => self.end(Ending::XaCommit(id), stamp),
            Statement::XaRollback(id) => self.end(Ending::XaRollback(id), stamp),
            Statement::Change(change) if !transaction.was_read => self.router.statement(&change),
            Statement::Change(_) | Statement::Harmless => {}
        }
        self.end_if_alone(stamp);
    }

    /// Anything may have happened to any table.
    fn lose_track(&mut self, event: Plain) {
        if !self.transaction().was_read {
            self.router.hide_all(&match event.kind {
                INCIDENT => "the server's notice of changes that it could not log".to_owned(),
                kind => format!("an event of type {kind} that lalian cannot read"),
            });
        }
        self.end_if_alone(event.stamp);
    }

    fn begin(&mut self, opening: Opening) {
        let read = self.read_elsewhere.as_ref().zip(opening.gtid.as_ref());
        self.open = Some(Transaction {
            was_read: read.is_some_and(|(read, gtid)| read.contains(&gtid.origin, &gtid.numbers)),
            opening,
            since: self.router.next_image(),
            ..Transaction::default()
        });
    }

    fn transaction(&mut self) -> &mut Transaction {
        self.open.get_or_insert_with(|| Transaction {
            since: self.router.next_image(),
            ..Transaction::default()
        })
    }

    fn end_if_alone(&mut self, stamp: u32) {
        if self
            .open
            .as_ref()
            .is_some_and(|open| !open.opening.is_group)
        {
            self.end(Ending::Commit, stamp);
        }
    }

    /// No server writes a transaction with no end, so nothing says what became of it.
    fn abandon(&mut self) {
        if self.open.is_some() {
            self.router.hide_all("a transaction with no end");
            self.end(Ending::Rollback, 0);
        }
    }

    /// `stamp` is that of the last event, which is the commit's own where there is one.
    fn end(&mut self, ending: Ending, stamp: u32) {
        let mut transaction = self.open.take().unwrap_or_default();
        if !transaction.was_read {
            let committed = transaction.opening.committed;
            self.advance(committed.unwrap_or(i64::from(stamp) * MICROS_PER_SECOND));
            transaction
                .kept
                .push(transaction.since..self.router.next_image());
            let mut work = Work {
                images: transaction.kept,
                notes: self.router.take_notes(),
            };
            match ending {
                Ending::Commit => {}
                // Its statements may have written to tables that cannot roll back.
                Ending::Rollback => work.images.clear(),
                Ending::Prepare => {
                    let prepared = Prepared {
                        position: self.position.clone(),
                        work: std::mem::take(&mut work),
                    };
                    self.hold(transaction.xa_id, prepared);
                }
                Ending::XaCommit(id) if let Some(prepared) = self.prepared.remove(id) => {
                    work = prepared.work
                }
                Ending::XaCommit(_) => {
                    self.router.hide_rows(
                        "the commit of an XA transaction whose rows are no longer logged",
                    );
                    work.notes = self.router.take_notes();
                }
                Ending::XaRollback(id) => drop(self.prepared.remove(id)),
            }
            for images in work.images {
                let unstamped = self
                    .moment
                    .filter(|&moment| !images.is_empty() && !self.router.stamp(&images, moment));
                self.timeline
                    .commit(images, unstamped.unwrap_or(self.day.start()));
            }
            self.router.commit(work.notes, self.day, &self.position);
        }
        match (&mut self.position.gtids, transaction.opening.gtid) {
            (Some(gtids), Some(gtid)) => gtids.insert(gtid),
            (gtids, _) => *gtids = None,
        }
    }

    /// Cuts before the open transaction, if it is the first of a later day.
    fn advance(&mut self, committed: i64) {
        if committed > self.now + CLOCK_SKEW {
            self.future_stamps += 1;
            return;
        }
        while committed >= self.day_ends {
            self.cut();
        }
        if let Some(moment) = &mut self.moment {
            let on_the_clock = Moment(self.zone.steady_local(committed));
            *moment = on_the_clock
                .max(*moment)
                .clamp(self.day.start(), self.day.end());
        }
    }

    fn cut(&mut self) {
        let prepared = self.prepared.iter();
        self.cuts.push(Cut {
            day: self.day,
            position: self.position.clone(),
            prepared: prepared
                .map(|(id, it)| (id.clone(), it.position.clone()))
                .collect(),
            blind_until: self.blind_until.filter(|&day| day > self.day),
        });
        self.day = self.day.next();
        self.day_ends = self.zone.utc(midnight(self.day.next()));
    }

    /// At the log's end, which is also the end of any day up to `last` that no transaction has
    /// passed.
    pub fn finish(mut self, last: Day) -> Result<Outcome> {
        if let Some(read) = &self.read_elsewhere
            && !self
                .position
                .gtids
                .as_ref()
                .is_some_and(|all| all.includes(read))
        {
            let first = self.cuts.first().map_or(self.day, |cut| cut.day);
            self.router
                .hide_rows("a failover to a server that lacks transactions of the one before");
            let notes = self.router.take_notes();
            self.router.commit(notes, first, &self.position);
        }
        while self.day <= last {
            self.cut();
        }
        Ok(Outcome {
            cuts: self.cuts,
            timeline: self.timeline,
            findings: self.router.finish()?,
            future_stamps: self.future_stamps,
        })
    }
}

impl Transaction {
    fn roll_back_to(&mut self, savepoint: &str, next_image: i64) {
        // One that was set before the first change may not be in the log.
        let first_undone = self
            .savepoints
            .get(&savepoint.to_lowercase())
            .copied()
            .unwrap_or(0);
        self.kept.push(self.since..next_image);
        while self
            .kept
            .pop_if(|kept| kept.start >= first_undone)
            .is_some()
        {}
        if let Some(kept) = self.kept.last_mut() {
            kept.end = kept.end.min(first_undone);
        }
        self.since = next_image;
    }
}
