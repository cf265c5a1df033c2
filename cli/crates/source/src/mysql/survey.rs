//! What `lalian init` asks of a database before there is a pipeline.

use std::time::Duration;

use lalian_core::{Code, Day, Result, refuse};
use lalian_io::context::Context;
use lalian_io::zone::Zone;

use super::binlog::ServerLog;
use super::catalog::{CatalogColumn, TableName};
use super::column::{Decoding, SourceKind};
use super::quote;
use super::server::Server;
use super::session::Session;
use super::window::TimeColumn;

const SAMPLED_ROWS: usize = 1000;

pub struct Survey {
    session: Session,
}

pub struct TableFacts {
    /// The table, or the first of its shards.
    name: TableName,
    pub shards: usize,
    /// The name was no pattern and had no database in front, whatever signs it holds.
    pub is_called_so: bool,
    pub columns: Vec<ColumnFacts>,
    /// The primary key, or a unique index with no NULLs.
    pub key: Option<Vec<String>>,
}

pub struct ColumnFacts {
    pub name: String,
    pub comment: String,
    /// The server sets it whenever the row changes.
    pub is_set_on_update: bool,
    /// It is a DATETIME, TIMESTAMP or DATE. A number or a text may hold times too.
    pub has_time_type: bool,
    pub is_indexed: bool,
}

/// How far back a server's binary log goes.
pub struct LogReach {
    /// None if the server sets no limit.
    pub retention: Option<Duration>,
    pub first_day: Day,
}

/// A column's wall-clock times in the same rows as the other samples, as seconds since 1970.
pub struct TimeSample<'a> {
    pub column: &'a ColumnFacts,
    pub times: Vec<Option<i64>>,
}

impl Survey {
    pub fn begin(server: &Server) -> Result<Self> {
        Ok(Self {
            session: server.connect()?,
        })
    }

    pub fn warnings(&mut self, is_replica: Option<bool>) -> Result<Vec<String>> {
        self.session.replication(is_replica)?;
        Ok(self.session.server.take_warnings())
    }

    /// The server's zone by name if it has one that is known, or else its present offset.
    pub fn zone(&mut self) -> Result<Zone> {
        let (name, minutes): (String, i32) = self
            .session
            .row("select @@time_zone, timestampdiff(minute, utc_timestamp(), now())")?;
        let sign = if minutes < 0 { '-' } else { '+' };
        name.parse().or_else(|_| {
            format!("{sign}{:02}:{:02}", minutes.abs() / 60, minutes.abs() % 60).parse()
        })
    }

    /// Refuses a binary log that cannot be used, or that the user may not read.
    pub fn binlog(
        &mut self,
        zone: Zone,
        is_replica: Option<bool>,
        context: &Context,
    ) -> Result<LogReach> {
        let log = ServerLog {
            server: self.session.server.clone(),
            zone,
            is_replica,
            context: context.clone(),
        };
        let reach = log.facts().and_then(|facts| {
            Ok(LogReach {
                retention: facts.retention.map(Duration::from_secs),
                first_day: log.day_of(&log.oldest_head()?),
            })
        });
        log.server.disconnect();
        reach
    }

    /// The tables whose changes may cascade into this one, or why the binary log cannot serve it.
    pub fn in_binlog(&mut self, table: &TableFacts) -> Result<Result<Vec<String>, String>> {
        let names = Vec::from_iter(table.columns.iter().map(|column| column.name.as_str()));
        let layout = self.session.layout(&table.name, &names)?;
        Ok(layout.map(|(_, layout)| {
            layout
                .ancestors
                .into_iter()
                .map(|it| it.name.table)
                .collect()
        }))
    }

    /// Views are left out.
    pub fn table_names(&mut self) -> Result<Vec<String>> {
        self.session.table_names()
    }

    /// The tables of this database that a name or a pattern of shards stands for.
    pub fn tables_meant(&mut self, pattern: &str) -> Result<Vec<String>> {
        let here = self.session.server.database.clone();
        let tables = self
            .session
            .tables_meant(pattern)?
            .into_iter()
            .map(|(_, table)| table);
        Ok(tables
            .filter(|table| table.database.is_none() || table.database == here)
            .map(|table| table.table)
            .collect())
    }

    pub fn facts(&mut self, pattern: &str) -> Result<TableFacts> {
        let session = &mut self.session;
        let shards = session.tables_meant(pattern)?;
        let name = shards[0].1.clone();
        let columns = session.columns(&name)?;
        if columns.is_empty() {
            refuse!(
                Source,
                "there is no table {table} at {url}, or the user may not read it",
                hints = ["check its name and the grants"],
                table = shards[0].0,
                url = session.server.url()
            );
        }
        let list = Vec::from_iter(columns.iter().map(|column| quote(&column.name))).join(", ");
        let described = session.describe(
            &format!("select {list} from {}", name.sql()),
            Decoding::default(),
        )?;
        let indexes = session.indexes(&name)?;
        let columns = columns.into_iter().zip(described).map(
            |(
                CatalogColumn {
                    name,
                    comment,
                    is_set_on_update,
                },
                described,
            )| ColumnFacts {
                has_time_type: matches!(
                    described.kind,
                    SourceKind::Date | SourceKind::DateTime | SourceKind::Timestamp
                ),
                is_indexed: indexes
                    .iter()
                    .any(|index| index.columns.first() == Some(&name)),
                name,
                comment,
                is_set_on_update,
            },
        );
        let key = indexes
            .iter()
            .find(|index| index.is_unique && !index.takes_null);
        Ok(TableFacts {
            shards: shards.len(),
            is_called_so: name.table == pattern,
            columns: columns.collect(),
            key: key.map(|index| index.columns.clone()),
            name,
        })
    }

    /// Counted, since the server's own estimate can be a day old. The first shard stands for the
    /// others.
    pub fn has_more_rows_than(&mut self, table: &TableFacts, rows: usize) -> Result<bool> {
        let sql = format!(
            "select 1 from {} limit 1 offset {}",
            table.name.sql(),
            rows / table.shards
        );
        Ok(!self.session.rows::<i64>(&sql, ())?.is_empty())
    }

    /// Whether every row has a value of its own in the column.
    pub fn is_unique(&mut self, table: &TableFacts, column: &str) -> Result<bool> {
        self.session.row(&format!(
            "select count(*) = count(distinct {}) from {}",
            quote(column),
            table.name.sql()
        ))
    }

    /// Samples of the rows with the greatest keys, for those of the columns that can hold times.
    pub fn sample_times<'a>(
        &mut self,
        table: &TableFacts,
        columns: &[&'a ColumnFacts],
        zone: Zone,
    ) -> Result<Vec<TimeSample<'a>>> {
        let from = table.name.sql();
        let mut samples = Vec::new();
        let mut expressions = Vec::new();
        for &column in columns {
            match TimeColumn::find(&mut self.session, &column.name, &from, zone) {
                Err(error) if error.code() == Code::Options => continue,
                found => expressions.push(found?.seconds()),
            }
            samples.push(TimeSample {
                column,
                times: Vec::new(),
            });
        }
        if samples.is_empty() {
            return Ok(samples);
        }
        let order = table.key.as_ref().map_or(String::new(), |key| {
            format!(" order by {} desc", quote(&key[0]))
        });
        let sql = format!(
            "select {} from {from}{order} limit {SAMPLED_ROWS}",
            expressions.join(", ")
        );
        for row in self.session.rows::<mysql::Row>(&sql, ())? {
            for (position, sample) in samples.iter_mut().enumerate() {
                sample
                    .times
                    .push(row.get_opt(position).and_then(Result::ok));
            }
        }
        Ok(samples)
    }
}
