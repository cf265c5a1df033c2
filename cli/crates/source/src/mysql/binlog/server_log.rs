//! One server's log: finding a place in it, and reading on from there.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use lalian_core::engine::day::MICROS_PER_SECOND;
use lalian_core::{Day, Result, error};
use lalian_io::context::{Context, lock};
use lalian_io::zone::{Zone, midnight};

use super::charset::Charset;
use super::dump::Dump;
use super::event::{MARIADB_GTID_LIST, PREVIOUS_GTIDS, Plain};
use super::position::{Cut, Gtids, LogFile, Position};
use super::reader::{Outcome, Reader, Start};
use super::router::Router;
use super::setup::LogFacts;
use super::tap::Tap;
use crate::mysql::server::Server;
use crate::mysql::session::Session;

/// A transaction is logged before `SELECT` can see it: by default, up to ten seconds before, where
/// the server waits for a replica.
const SECONDS_UNTIL_VISIBLE: i64 = 15;

/// What one pass has learnt of a server's log, for all its tables.
#[derive(Default)]
pub struct Known {
    facts: Option<LogFacts>,
    charsets: HashMap<String, Arc<Charset>>,
    /// The start of each file, by its name.
    heads: HashMap<String, Position>,
    cuts: BTreeMap<Day, Cut>,
}

#[derive(Clone)]
pub struct ServerLog {
    pub server: Server,
    pub zone: Zone,
    /// What the user has said.
    pub is_replica: Option<bool>,
    pub context: Context,
}

impl ServerLog {
    pub fn ask<T>(&self, task: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        self.server.with_session(&self.context, task)
    }

    fn known<T>(&self, task: impl FnOnce(&mut Known) -> T) -> T {
        task(&mut lock(&self.server.shared).binlog)
    }

    /// Refuses a log that cannot be used.
    pub fn facts(&self) -> Result<LogFacts> {
        if let Some(facts) = self.known(|known| known.facts) {
            return Ok(facts);
        }
        let facts = self.ask(|session| session.log_facts(self.is_replica))?;
        Ok(self.known(|known| *known.facts.insert(facts)))
    }

    pub fn charset(&self, name: &str) -> Result<Arc<Charset>> {
        if let Some(charset) = self.known(|known| known.charsets.get(name).cloned()) {
            return Ok(charset);
        }
        let charset = Arc::new(self.ask(|session| session.charset(name))?);
        self.known(|known| known.charsets.insert(name.to_owned(), charset.clone()));
        Ok(charset)
    }

    fn end_of(&self, day: Day) -> i64 {
        self.zone.utc(midnight(day.next())) / MICROS_PER_SECOND
    }

    fn head(&self, name: &str) -> Result<Position> {
        if let Some(head) = self.known(|known| known.heads.get(name).cloned()) {
            return Ok(head);
        }
        let session = self.server.borrow_session(&self.context)?;
        let mut dump = Dump::open(session, name, 4, &self.context)?;
        let header = dump.next()?.header();
        let mut next = dump.next()?;
        while Plain::of(&next).is_ignorable() && !is_gtid_list(Plain::of(&next)) {
            next = dump.next()?;
        }
        let head = Position {
            file: LogFile {
                name: name.to_owned(),
                created: header.timestamp(),
                server_id: header.server_id(),
            },
            offset: 4,
            gtids: Some(Plain::of(&next))
                .filter(|&event| is_gtid_list(event))
                .and_then(Plain::previous_gtids),
        };
        self.known(|known| known.heads.insert(name.to_owned(), head.clone()));
        Ok(head)
    }

    /// How many of the files were begun before the day ended.
    fn files_begun_by(&self, files: &[(String, u64)], day: Day) -> Result<usize> {
        let mut open = 0..files.len();
        while !open.is_empty() {
            let middle = open.start.midpoint(open.end);
            if i64::from(self.head(&files[middle].0)?.file.created) < self.end_of(day) {
                open.start = middle + 1;
            } else {
                open.end = middle;
            }
        }
        Ok(open.start)
    }

    pub fn oldest_head(&self) -> Result<Position> {
        let files = self.ask(Session::log_files)?;
        self.head(files.first().map_or("", |file| &file.0))
    }

    pub fn day_of(&self, head: &Position) -> Day {
        Day::of_timestamp(
            self.zone
                .local(i64::from(head.file.created) * MICROS_PER_SECOND),
        )
    }

    /// Where this server has a position that lies before the end of the day. None if the log from
    /// there on is not whole.
    pub fn locate(&self, position: &Position, day: Day) -> Result<Option<Start>> {
        let facts = self.facts()?;
        let files = self.ask(Session::log_files)?;
        let start = |position, read_elsewhere: Option<&Gtids>| Start {
            position,
            read_elsewhere: read_elsewhere.cloned(),
            has_gtids: facts.has_gtids,
        };
        let name = &position.file.name;
        let is_listed = files
            .iter()
            .any(|file| file.0 == *name && file.1 >= position.offset);
        if is_listed && self.head(name)?.file == position.file {
            return Ok(Some(start(position.clone(), None)));
        }
        // On the same server, RESET MASTER has given the same GTIDs to other transactions.
        let is_failover = facts.has_gtids && facts.server_id != position.file.server_id;
        let (true, Some(read)) = (is_failover, &position.gtids) else {
            return Ok(None);
        };
        for (name, _) in files[..self.files_begun_by(&files, day)?].iter().rev() {
            let head = self.head(name)?;
            if head
                .gtids
                .as_ref()
                .is_some_and(|before| read.is_level_with(before))
            {
                return Ok(Some(start(head, Some(read))));
            }
        }
        Ok(None)
    }

    /// The end of a day, to which a read that begins after this call can be wound back. `earlier`
    /// is a cut of that day or one before, which saves a search.
    pub fn cut_after(&self, day: Day, earlier: Option<&Cut>) -> Result<Cut> {
        let now: i64 = self.ask(|session| session.row("select unix_timestamp()"))?;
        let since_midnight = now - self.end_of(day);
        if (0..SECONDS_UNTIL_VISIBLE).contains(&since_midnight) {
            let wait = SECONDS_UNTIL_VISIBLE - since_midnight;
            self.context
                .sleep(Duration::from_secs(wait.unsigned_abs()))?;
        }
        if let Some(earlier) = earlier
            && self.locate(&earlier.position, earlier.day)?.is_some()
        {
            return self.advance(earlier, day);
        }
        let mut cut = self.search(day)?;
        let still_blind = earlier
            .and_then(|cut| cut.blind_until)
            .filter(|&until| until > day);
        cut.blind_until = cut.blind_until.max(still_blind);
        Ok(cut)
    }

    fn search(&self, day: Day) -> Result<Cut> {
        if let Some(cut) = self.known(|known| known.cuts.get(&day).cloned()) {
            return Ok(cut);
        }
        let files = self.ask(Session::log_files)?;
        let at = |day, position| Cut {
            day,
            position,
            prepared: BTreeMap::new(),
            blind_until: None,
        };
        let cut = match self.files_begun_by(&files, day)?.checked_sub(1) {
            Some(last) => self.advance(&at(day.previous(), self.head(&files[last].0)?), day)?,
            None => {
                let oldest = self.oldest_head()?;
                Cut {
                    blind_until: Some(self.day_of(&oldest)),
                    ..at(day, oldest)
                }
            }
        };
        self.known(|known| known.cuts.insert(day, cut.clone()));
        Ok(cut)
    }

    fn advance(&self, cut: &Cut, day: Day) -> Result<Cut> {
        if cut.day >= day {
            return Ok(cut.clone());
        }
        let mut cuts = self
            .read_until(cut, day, &mut [], |reader| reader.has_passed(day))?
            .cuts;
        Ok(cuts.swap_remove((day.epoch() - cut.day.epoch() - 1) as usize))
    }

    /// Reads from a cut to the log's end, and cuts each day up to `last` at least.
    pub fn read(&self, cut: &Cut, last: Day, taps: &mut [Tap]) -> Result<Outcome> {
        let outcome = self.read_until(cut, last, taps, |_| false);
        match outcome {
            Ok(Outcome {
                future_stamps: count @ 1..,
                ..
            }) => self.server.warn(format!(
                "{count} transaction(s) in the binary log of {} are stamped later than its clock, \
                 and count for the day of those before them",
                self.server
            )),
            Ok(_) => {}
            // Another server may answer now.
            Err(_) => self.known(|known| *known = Known::default()),
        }
        outcome
    }

    fn read_until(
        &self,
        cut: &Cut,
        last: Day,
        taps: &mut [Tap],
        is_enough: impl Fn(&Reader) -> bool,
    ) -> Result<Outcome> {
        let folds_names = self.facts()?.folds_names;
        let zone = self.zone;
        let mut held = Vec::new();
        for (id, position) in &cut.prepared {
            // Without its rows, its commit will be a gap.
            let Some(start) = self.locate(position, cut.day)? else {
                continue;
            };
            let mut reader = Reader::new(Router::new(taps, folds_names), cut, start, zone);
            self.feed(&mut reader, |reader| reader.has_prepared(id))?;
            held.extend(
                reader
                    .into_prepared(id)
                    .map(|prepared| (id.clone(), prepared)),
            );
        }

        let start = self.locate(&cut.position, cut.day)?.ok_or_else(|| {
            error!(
                Unavailable,
                "MySQL at {server} no longer has its binary log from {position} on",
                hints = ["run the command again"],
                server = self.server,
                position = cut.position
            )
        })?;
        let mut reader = Reader::new(Router::new(taps, folds_names), cut, start, zone);
        for (id, prepared) in held {
            reader.hold(id, prepared);
        }
        self.feed(&mut reader, is_enough)?;
        reader.finish(last)
    }

    fn feed(&self, reader: &mut Reader, is_enough: impl Fn(&Reader) -> bool) -> Result<()> {
        // On one connection, since behind a load balancer the next may reach another server.
        let mut session = self.server.borrow_session(&self.context)?;
        let end = session.log_end()?;
        reader.now = session.row::<i64>("select unix_timestamp()")? * MICROS_PER_SECOND;
        let Position { file, offset, .. } = reader.position();
        let mut dump = Dump::open(session, &file.name, *offset, &self.context)?;
        while !reader.has_reached(&end) && !is_enough(reader) {
            let event = dump
                .next()
                .map_err(|error| error.at(format_args!("after {}", reader.position())))?;
            reader.take(&event)?;
        }
        Ok(())
    }
}

fn is_gtid_list(event: Plain) -> bool {
    matches!(event.kind, PREVIOUS_GTIDS | MARIADB_GTID_LIST)
}
