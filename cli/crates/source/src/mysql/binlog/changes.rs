//! Reads the logs for many tables at once, and says what they showed of each.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use lalian_core::engine::day::Moment;
use lalian_core::engine::journal::Images;
use lalian_core::engine::table::schema_of;
use lalian_core::{Day, Result};

use super::position::Cut;
use super::reader::Outcome;
use super::router::Findings;
use super::table::{Bookmark, Subscription};
use super::tap::{Direction, Tap};

pub struct Reading<'a> {
    pub subscription: &'a Subscription,
    /// The last day that is wanted.
    pub last_day: Day,
    /// Whether it matters when in its day each was committed.
    pub keeps_moments: bool,
    /// Takes images in the subscription's columns. It may be given some that get no day.
    pub sink: &'a dyn Fn(Images) -> Result<()>,
}

/// What the logs showed of one table, beside its images.
pub struct Changes {
    /// The days on which something happened that the log does not tell, each with what it was.
    pub gaps: BTreeMap<Day, String>,
    start: Bookmark,
    /// For each server.
    parts: Vec<Part>,
    /// Nothing is known until this day ends.
    blind_until: Option<Day>,
}

/// One server's log, as read for a group of tables, and this table's position in the group.
type Part = (Arc<Outcome>, usize);

/// Reads each server's log once for all the tables that stand at the same place in it, as they
/// usually all do.
pub fn read_logs(readings: &[Reading]) -> Vec<Result<Changes>> {
    let start = |(reading, server): (usize, usize)| {
        let Subscription { servers, start, .. } = readings[reading].subscription;
        (&servers[server], &start.cuts[server])
    };
    let mut groups: Vec<Vec<(usize, usize)>> = Vec::new();
    for (reading, Reading { subscription, .. }) in readings.iter().enumerate() {
        for member in (0..subscription.servers.len()).map(|server| (reading, server)) {
            let (log, cut) = start(member);
            let group = groups.iter_mut().find(|group| {
                let (other_log, other_cut) = start(group[0]);
                log.server.is_same_login(&other_log.server) && cut == other_cut
            });
            match group {
                Some(group) => group.push(member),
                None => groups.push(vec![member]),
            }
        }
    }

    let mut parts = vec![BTreeMap::new(); readings.len()];
    for group in groups {
        let (log, cut) = start(group[0]);
        log.context
            .stage("reading the binary log", "row images", None);
        let mut taps = Vec::from_iter(
            group
                .iter()
                .map(|&(reading, server)| readings[reading].tap(server)),
        );
        let last = taps.iter().map(|tap| tap.last_day).fold(cut.day, Day::max);
        let outcome = log.read(cut, last, &mut taps).map(Arc::new);
        for (tap, (reading, server)) in group.into_iter().enumerate() {
            parts[reading].insert(server, outcome.clone().map(|outcome| (outcome, tap)));
        }
    }
    let changes = |(reading, parts): (&Reading, BTreeMap<usize, Result<Part>>)| {
        Changes::new(
            reading.subscription,
            parts.into_values().collect::<Result<_>>()?,
        )
    };
    readings.iter().zip(parts).map(changes).collect()
}

impl Reading<'_> {
    fn tap(&self, server: usize) -> Tap<'_> {
        let Subscription {
            start,
            shards,
            direction,
            servers,
            ..
        } = self.subscription;
        let shape = &start.shape;
        let schema = schema_of(&self.subscription.columns());
        let sink = move |mut images: Images| {
            if shape.choices.shard_column.is_some() {
                let labels = images
                    .shards
                    .iter()
                    .map(|&shard| &shape.shards[shard as usize].label);
                let labels: ArrayRef = Arc::new(StringArray::from_iter_values(labels));
                let columns = [&[labels], images.rows.columns()].concat();
                images.rows = RecordBatch::try_new(schema.clone(), columns)?;
            }
            servers[server].context.advance(images.numbers.len())?;
            (self.sink)(images)
        };
        let shards = shards
            .iter()
            .filter(|shard| shape.shards[shard.number].server == server);
        let mut tap = Tap::new(
            shards.collect(),
            *direction,
            self.last_day,
            &shape.columns,
            sink,
        );
        tap.keeps_moments = self.keeps_moments;
        tap
    }
}

impl Changes {
    fn new(subscription: &Subscription, parts: Vec<Part>) -> Result<Self> {
        let start = subscription.start.clone();
        let mut changes = Self {
            gaps: BTreeMap::new(),
            blind_until: subscription.blind_until(),
            start,
            parts,
        };
        changes.gaps = changes.findings().flat_map(|it| it.gaps.clone()).collect();
        if let Some(day) = changes.blind_until {
            changes.gaps.insert(
                day,
                format!("the binary log tells nothing of the table before {day}"),
            );
        }
        // As after ALTER TABLE with sql_log_bin = 0. It may have been at any time until now.
        if subscription.direction == Direction::Forward
            && subscription.is_redefined_since
            && !changes.findings().any(|findings| findings.is_redefined)
        {
            changes.blind_until = Some(subscription.servers[0].zone.today()?);
            let cause = "the table was altered, and the binary log does not say when";
            changes
                .gaps
                .insert(changes.start.day().next(), cause.to_owned());
        }
        Ok(changes)
    }

    fn findings(&self) -> impl Iterator<Item = &Findings> {
        self.parts
            .iter()
            .map(|(outcome, tap)| &outcome.findings[*tap])
    }

    /// The moment of an image's commit, or the midnight before if the image has it. None for one
    /// that was not committed, or that cannot be trusted.
    pub fn committed(&self, shard: usize, image: i64) -> Option<Moment> {
        let (outcome, tap) = &self.parts[self.start.shape.shards[shard].server];
        let moment = outcome.timeline.moment_of(image)?;
        let is_trusted = outcome.findings[*tap].trusted.contains(&image)
            && Some(moment.day()) > self.blind_until;
        is_trusted.then_some(moment)
    }

    /// Impossible dates in the day's images, which became NULL.
    pub fn zero_dates(&self, day: Day) -> u64 {
        self.findings()
            .filter_map(|findings| findings.zero_dates.get(&day))
            .sum()
    }

    /// For a day from the subscription's to the last that was wanted.
    pub fn bookmark(&self, day: Day) -> Bookmark {
        let cut = |(first, (outcome, _)): (&Cut, &Part)| Cut {
            blind_until: self.blind_until.filter(|&until| until > day),
            ..outcome
                .cuts
                .iter()
                .find(|cut| cut.day == day)
                .unwrap_or(first)
                .clone()
        };
        Bookmark {
            cuts: self.start.cuts.iter().zip(&self.parts).map(cut).collect(),
            ..self.start.clone()
        }
    }
}
