//! A table in its servers' logs, and the bookmark from which the next run goes on.

use std::sync::Arc;
use std::time::Duration;

use lalian_core::engine::column::ColumnType;
use lalian_core::engine::table::{Column, folded};
use lalian_core::{Day, Result};
use serde::{Deserialize, Serialize};

use super::charset::Charset;
use super::layout::{Encoding, FullName, Layout};
use super::position::Cut;
use super::server_log::ServerLog;
use super::tap::{Direction, ShardReader};
use super::value::ColumnReader;
use crate::TableRequest;
use crate::mysql::column::SourceColumn;
use crate::mysql::poll::Shard;

/// Where a day of a table ends in the logs, and how its rows are written there.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Bookmark {
    /// For each server.
    pub(super) cuts: Vec<Cut>,
    pub(super) shape: Shape,
    /// The shortest time for which a server keeps its log, if any has a limit.
    pub(super) retention_seconds: Option<u64>,
}

impl Bookmark {
    pub(super) fn day(&self) -> Day {
        self.cuts[0].day
    }

    pub fn retention(&self) -> Option<Duration> {
        self.retention_seconds.map(Duration::from_secs)
    }

    /// Whether its parts agree, as those of one that lalian wrote do.
    fn is_sound(&self) -> bool {
        let Shape {
            columns,
            shards,
            layouts,
            ..
        } = &self.shape;
        self.cuts.iter().all(|cut| cut.day == self.day())
            && shards.iter().all(|shard| shard.layout < layouts.len())
            && layouts
                .iter()
                .all(|layout| layout.columns.len() == columns.len())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Shape {
    pub choices: Choices,
    /// Those that are read, but for the shard column.
    pub columns: Vec<SourceColumn>,
    pub shards: Vec<LoggedShard>,
    /// Most shards have the same.
    pub layouts: Vec<Layout>,
}

/// The settings under which the days so far were read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Choices {
    key: Vec<String>,
    columns: Vec<String>,
    exclude: Vec<String>,
    pub shard_column: Option<String>,
    times_as_strings: bool,
    zone: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct LoggedShard {
    pub label: String,
    /// These two are positions.
    pub server: usize,
    pub layout: usize,
    pub name: FullName,
}

/// A table as it is now, whose changes the logs can tell.
pub struct TableLog {
    servers: Vec<ServerLog>,
    shape: Shape,
    retention_seconds: Option<u64>,
}

/// What to read of the logs for a table. [`super::read_logs`] does it.
pub struct Subscription {
    pub(super) servers: Vec<ServerLog>,
    pub(super) start: Bookmark,
    pub(super) shards: Vec<ShardReader>,
    pub(super) direction: Direction,
    /// The table is no longer as the bookmark has it.
    pub(super) is_redefined_since: bool,
}

impl Subscription {
    /// The columns of its images, from the shard column on.
    pub fn columns(&self) -> Vec<Column> {
        let shape = &self.start.shape;
        let shard_column = shape.choices.shard_column.clone().map(|name| Column {
            name,
            ty: ColumnType::String,
        });
        let columns = shape.columns.iter().map(SourceColumn::column);
        shard_column.into_iter().chain(columns).collect()
    }

    /// If the logs do not reach back to its start: the first day whose end they can show.
    pub fn blind_until(&self) -> Option<Day> {
        self.start
            .cuts
            .iter()
            .filter_map(|cut| cut.blind_until)
            .max()
    }
}

impl TableLog {
    /// The inner error says why the table can only be polled.
    pub(in crate::mysql) fn open(
        servers: Vec<ServerLog>,
        request: TableRequest,
        shards: &[Shard],
        columns: &[SourceColumn],
    ) -> Result<Result<Self, String>> {
        let facts = servers
            .iter()
            .map(ServerLog::facts)
            .collect::<Result<Vec<_>>>()?;
        let mut shape = Shape {
            choices: Choices {
                key: request.key.to_vec(),
                columns: request.columns.to_vec(),
                exclude: request.exclude.to_vec(),
                shard_column: request.shard_column.map(str::to_owned),
                times_as_strings: request.times_as_strings,
                zone: servers[0].zone.to_string(),
            },
            columns: columns.to_vec(),
            shards: Vec::new(),
            layouts: Vec::new(),
        };
        let names = Vec::from_iter(columns.iter().map(|column| column.name.as_str()));
        for shard in shards {
            let (name, layout) =
                match servers[shard.server].ask(|session| session.layout(&shard.table, &names))? {
                    Ok(found) => found,
                    Err(reason) => return Ok(Err(reason)),
                };
            let known = shape.layouts.iter().position(|other| *other == layout);
            shape.shards.push(LoggedShard {
                label: shard.label.clone(),
                server: shard.server,
                layout: known.unwrap_or(shape.layouts.len()),
                name,
            });
            shape.layouts.extend(known.is_none().then_some(layout));
        }
        Ok(Ok(Self {
            servers,
            shape,
            retention_seconds: facts.iter().filter_map(|facts| facts.retention).min(),
        }))
    }

    fn is_of_these_shards(&self, bookmark: &Bookmark) -> bool {
        let places = |shape: &Shape| {
            Vec::from_iter(
                shape
                    .shards
                    .iter()
                    .map(|it| (it.label.clone(), it.server, it.name.clone())),
            )
        };
        bookmark.cuts.len() == self.servers.len()
            && bookmark.is_sound()
            && places(&bookmark.shape) == places(&self.shape)
            && bookmark.shape.choices.zone == self.shape.choices.zone
    }

    /// For the days after an exact one. The inner error says why the table must be read whole.
    pub fn resume(&self, bookmark: &Bookmark) -> Result<Result<Subscription, String>> {
        if !self.is_of_these_shards(bookmark) || bookmark.shape.choices != self.shape.choices {
            return Ok(Err("its settings have changed".to_owned()));
        }
        for (log, cut) in self.servers.iter().zip(&bookmark.cuts) {
            if log.locate(&cut.position, cut.day)?.is_none() {
                return Ok(Err(format!(
                    "MySQL at {} does not have the binary log from {} on",
                    log.server, cut.position
                )));
            }
        }
        self.subscribe(bookmark.cuts.clone(), &bookmark.shape, Direction::Forward)
            .map(Ok)
    }

    /// For winding a read back to the end of a day, and for the days after. The table must be read
    /// after this call, and before the logs are. `earlier` is of that day or one before.
    pub fn rewind_to(&self, day: Day, earlier: Option<&Bookmark>) -> Result<Subscription> {
        let earlier = earlier.filter(|it| self.is_of_these_shards(it) && it.day() <= day);
        let cuts = self.servers.iter().enumerate().map(|(server, log)| {
            log.cut_after(day, earlier.map(|bookmark| &bookmark.cuts[server]))
        });
        self.subscribe(cuts.collect::<Result<_>>()?, &self.shape, Direction::Back)
    }

    fn subscribe(
        &self,
        cuts: Vec<Cut>,
        shape: &Shape,
        direction: Direction,
    ) -> Result<Subscription> {
        let shards = (0..shape.shards.len()).map(|number| self.shard_reader(shape, number));
        Ok(Subscription {
            servers: self.servers.clone(),
            start: Bookmark {
                cuts,
                shape: shape.clone(),
                retention_seconds: self.retention_seconds,
            },
            shards: shards.collect::<Result<_>>()?,
            direction,
            is_redefined_since: *shape != self.shape,
        })
    }

    fn shard_reader(&self, shape: &Shape, number: usize) -> Result<ShardReader> {
        let shard = &shape.shards[number];
        let layout = &shape.layouts[shard.layout];
        let log = &self.servers[shard.server];
        let json_style = log.facts()?.json_style;
        let mut reader = ShardReader {
            number,
            name: shard.name.clone(),
            columns: Vec::new(),
            key: Vec::new(),
            ancestors: layout.ancestors.clone(),
        };
        for (SourceColumn { name, .. }, column) in shape.columns.iter().zip(&layout.columns) {
            let mut column = column.clone();
            if column.encoding.lacks_labels() && *shape == self.shape {
                log.ask(|session| session.spell_labels(&shard.name, name, &mut column.encoding))?;
            }
            if shape
                .choices
                .key
                .iter()
                .any(|other| folded(other) == folded(name))
            {
                reader.key.push(column.position);
            }
            reader.columns.push(ColumnReader {
                charset: match &column.encoding {
                    Encoding::Text(charset) => log.charset(charset)?,
                    _ => Arc::new(Charset::Utf8),
                },
                column,
                zone: log.zone,
                json_style,
            });
        }
        Ok(reader)
    }
}
