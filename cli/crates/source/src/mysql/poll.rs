//! A table that is read with SELECT: its shards, the columns to read, and the queries that read
//! them.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use arrow_schema::SchemaRef;
use lalian_core::engine::column::{Cells, ColumnType, Value};
use lalian_core::engine::table::{Column, folded, schema_of};
use lalian_core::{Day, Result, refuse};
use lalian_io::output::RowSink;

use super::binlog::{ServerLog, TableLog};
use super::catalog::{CatalogColumn, TableName};
use super::column::{Decoding, SourceColumn};
use super::database::Database;
use super::extract::{Extraction, Query};
use super::quote;
use super::server::Server;
use super::session::Session;
use super::split::split;
use super::window::TimeColumns;
use crate::{Batch, OpenPart, Read, Rows, Schema, SourceTable, TableRequest};

pub struct Shard {
    /// The position of its server.
    pub server: usize,
    pub table: TableName,
    /// The value of the shard column: the table's name, after the server's position if several
    /// have that name.
    pub label: String,
}

pub struct PolledTable<'a> {
    database: &'a Database,
    servers: Vec<&'a Server>,
    request: TableRequest<'a>,
    shards: Vec<Shard>,
    schema: Schema,
    /// The schema's, but for the shard column.
    columns: Vec<SourceColumn>,
    times: TimeColumns,
}

impl<'a> PolledTable<'a> {
    pub fn open(
        database: &'a Database,
        servers: Vec<&'a Server>,
        request: TableRequest<'a>,
    ) -> Result<Self> {
        let context = &database.context;
        let shards = find_shards(database, &servers, request.name)?;
        let look = |shard: &Shard| {
            servers[shard.server].with_session(context, |session| {
                ShardSchema::read(session, shard, request)
            })
        };
        let mut schema = look(&shards[0])?;
        for shard in &shards[1..] {
            schema.agree_with(&look(shard)?, &shards[0], shard)?;
        }
        let first = &shards[0].table;
        let (times, comment) = servers[shards[0].server].with_session(context, |session| {
            let times = TimeColumns::find(
                session,
                first,
                request,
                &schema.indexed,
                database.settings.zone,
            )?;
            Ok((times, session.table_comment(first)?.unwrap_or_default()))
        })?;

        let shard_column = request.shard_column.map(|name| Column {
            name: name.to_owned(),
            ty: ColumnType::String,
        });
        let columns = schema.wanted;
        let schema = Schema {
            columns: shard_column
                .into_iter()
                .chain(columns.iter().map(SourceColumn::column))
                .collect(),
            comment,
            column_comments: schema
                .all
                .into_iter()
                .map(|column| (folded(&column.name), column.comment))
                .collect(),
            unique_indexes: schema.unique_indexes,
            shards: shards.iter().map(|shard| shard.label.clone()).collect(),
        };
        Ok(Self {
            database,
            servers,
            request,
            shards,
            schema,
            columns,
            times,
        })
    }

    fn ask<T>(&self, shard: &Shard, task: impl FnOnce(&mut Session) -> Result<T>) -> Result<T> {
        self.servers[shard.server].with_session(&self.database.context, task)
    }

    fn is_shard_column(&self, name: &str) -> bool {
        self.request
            .shard_column
            .is_some_and(|own| folded(own) == folded(name))
    }

    fn select(&self, what: &str, shard: &Shard, condition: &str) -> String {
        let mut sql = format!("select {what} from {} where {condition}", shard.table.sql());
        if let Some(filter) = self.request.filter {
            // The line break ends any comment in the user's condition.
            sql += &format!(" and ({filter}\n)");
        }
        sql
    }

    /// Conditions that cut a shard by the first key column, so that all connections have work.
    fn key_ranges(&self, shard: &Shard) -> Result<Vec<String>> {
        let parts = self
            .database
            .settings
            .connections
            .div_ceil(self.shards.len());
        match self
            .request
            .key
            .iter()
            .find(|name| !self.is_shard_column(name))
        {
            Some(name) if parts > 1 => {
                let column = quote(name);
                let bounds = format!(
                    "select min({column}), max({column}) from {}",
                    shard.table.sql()
                );
                self.ask(shard, |session| split(session, &column, &bounds, parts))
            }
            _ => Ok(vec!["1 = 1".to_owned()]),
        }
    }
}

impl SourceTable for PolledTable<'_> {
    fn schema(&self) -> &Schema {
        &self.schema
    }

    fn wait_until_past(&self, day: Day) -> Result<()> {
        let Database {
            settings, context, ..
        } = self.database;
        for server in &self.servers {
            server.with_session(context, |session| {
                session.wait_until_past(day, settings, context)
            })?;
        }
        Ok(())
    }

    fn old_rows_changed(&self, day: Day, until: Day) -> Result<bool> {
        let condition = self.times.old_and_modified(day, until);
        for shard in &self.shards {
            let sql = self.select("1", shard, &condition) + " limit 1";
            if !self
                .ask(shard, |session| session.rows::<i64>(&sql, ()))?
                .is_empty()
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn log(&self) -> Result<Result<TableLog, String>> {
        if self.request.filter.is_some() {
            return Ok(Err("`where` cannot be applied to logged rows".to_owned()));
        }
        if !self.schema.covers(self.request.key) {
            return Ok(Err("no unique index covers its key".to_owned()));
        }
        let log = |&server: &&Server| ServerLog {
            server: server.clone(),
            zone: self.database.settings.zone,
            is_replica: self.database.settings.is_replica,
            context: self.database.context.clone(),
        };
        let servers = self.servers.iter().map(log).collect();
        TableLog::open(servers, self.request, &self.shards, &self.columns)
    }

    fn read(&self, rows: Rows, columns: &[Column], open: OpenPart) -> Result<Read> {
        let (condition, is_later) = self.times.select(rows);
        let stored = columns
            .iter()
            .filter(|column| !self.is_shard_column(&column.name));
        let what = stored
            .map(|column| quote(&column.name) + ", ")
            .collect::<String>()
            + &is_later;
        let mut queries = Vec::new();
        let mut shard_of_query = Vec::new();
        for (position, shard) in self.shards.iter().enumerate() {
            // A day's changes are few, and are found through the indexes of the time columns.
            let ranges = if let Rows::ChangedOn { .. } = rows {
                vec!["1 = 1".to_owned()]
            } else {
                self.key_ranges(shard)?
            };
            for range in ranges {
                let sql = self.select(&what, shard, &format!("{condition} and {range}"));
                queries.push(Query {
                    server: self.servers[shard.server].clone(),
                    sql,
                });
                shard_of_query.push(position);
            }
        }
        let Database {
            settings, context, ..
        } = self.database;
        let extraction = Extraction {
            queries,
            // Queued behind an ALTER TABLE, a read would wait for up to a year by default.
            setup: vec![
                "set session transaction read only".to_owned(),
                "set session lock_wait_timeout = 600".to_owned(),
            ],
            connections: settings.connections,
            decoding: decoding(self.request),
            rows_per_second: settings.rows_per_second,
            keeps_connections: true,
            ..Extraction::default()
        };
        let schema = schema_of(columns);
        let shard_column = columns
            .iter()
            .position(|column| self.is_shard_column(&column.name));
        let labels = &self.schema.shards;
        extraction.run(context, |query, _| {
            let shard = shard_of_query[query];
            Ok(Box::new(Batcher {
                sink: open(query)?,
                schema: schema.clone(),
                shard,
                label: &labels[shard],
                shard_column,
            }))
        })
    }
}

/// Turns a query's rows, whose last column says whether they are later, into batches.
struct Batcher<'a> {
    sink: Box<dyn RowSink<Batch> + 'a>,
    schema: SchemaRef,
    shard: usize,
    label: &'a str,
    shard_column: Option<usize>,
}

impl RowSink for Batcher<'_> {
    fn write(&mut self, mut rows: RecordBatch) -> Result<()> {
        let flags = rows.remove_column(rows.num_columns() - 1);
        let count = flags.len();
        let mut columns = rows.columns().to_vec();
        if let Some(position) = self.shard_column {
            columns.insert(
                position,
                Arc::new(StringArray::new_repeated(self.label, count)) as ArrayRef,
            );
        }
        let Ok(rows) = RecordBatch::try_new(self.schema.clone(), columns) else {
            refuse!(
                Unavailable,
                "a column's type changed while the table was read",
                hints = ["run the command again"]
            );
        };
        let flags = Cells::of(&flags)?;
        let is_later = (0..count)
            .map(|row| matches!(flags.get(row), Value::Int(1..)))
            .collect();
        self.sink.write(Batch {
            rows,
            is_later,
            shard: self.shard,
        })
    }

    fn finish(self: Box<Self>) -> Result<()> {
        self.sink.finish()
    }
}

fn decoding(request: TableRequest) -> Decoding {
    Decoding {
        times_as_strings: request.times_as_strings,
        floats_as_strings: false,
    }
}

/// Either each name is on one server, or every name is on all of them. Anything else means a
/// missing shard.
fn find_shards(database: &Database, servers: &[&Server], pattern: &str) -> Result<Vec<Shard>> {
    let names =
        servers[0].with_session(&database.context, |session| session.tables_meant(pattern))?;
    let mut found = Vec::new();
    for (position, server) in servers.iter().enumerate() {
        server.with_session(&database.context, |session| {
            for (name, table) in &names {
                if session.table_comment(table)?.is_some() {
                    found.push(Shard {
                        server: position,
                        table: table.clone(),
                        label: name.clone(),
                    });
                }
            }
            Ok(())
        })?;
    }
    let holders = |name: &String| {
        Vec::from_iter(
            found
                .iter()
                .filter(|shard| shard.label == *name)
                .map(|shard| shard.server),
        )
    };
    let is_on_all = names.len() == 1 || names.iter().any(|(name, _)| holders(name).len() > 1);
    for (name, _) in &names {
        let holders = holders(name);
        if holders.is_empty() || (is_on_all && holders.len() < servers.len()) {
            let lacking = (0..servers.len()).filter(|server| !holders.contains(server));
            let addresses =
                Vec::from_iter(lacking.map(|server| servers[server].url())).join(" or ");
            refuse!(
                Source,
                "there is no table {name} at {addresses}, or the user may not read it",
                hints = ["check its name and the grants"],
                name,
                addresses
            );
        }
    }
    if let Some(idle) =
        (0..servers.len()).find(|&server| found.iter().all(|shard| shard.server != server))
    {
        refuse!(
            Source,
            "{url} has none of the shards",
            hints = ["check servers and source"],
            url = servers[idle].url()
        );
    }
    if is_on_all && servers.len() > 1 {
        for shard in &mut found {
            shard.label = format!("{}/{}", shard.server, shard.label);
        }
    }
    Ok(found)
}

struct ShardSchema {
    all: Vec<CatalogColumn>,
    /// Excluded columns are in no query.
    wanted: Vec<SourceColumn>,
    unique_indexes: Vec<Vec<String>>,
    /// The columns with which an index begins.
    indexed: Vec<String>,
}

impl ShardSchema {
    fn read(session: &mut Session, shard: &Shard, request: TableRequest) -> Result<Self> {
        let all = session.columns(&shard.table)?;
        let find = |name: &str| {
            all.iter()
                .find(|column| folded(&column.name) == folded(name))
        };
        // A misspelt exclusion would let the column out, so every name must exist.
        let named = request
            .columns
            .iter()
            .chain(request.exclude)
            .chain(request.modified)
            .map(String::as_str);
        if let Some(name) = named
            .chain(request.created)
            .find(|name| find(name).is_none())
        {
            refuse!(
                Columns,
                "{label} has no column {name}, or the user may not read it",
                hints = ["correct the name in the pipeline's file"],
                label = shard.label,
                name
            );
        }
        if let Some(name) = request.shard_column.filter(|name| find(name).is_some()) {
            refuse!(
                Columns,
                "{label} has a column {name} already",
                hints = ["give shard_column a new name, or make that column part of key"],
                label = shard.label,
                name
            );
        }
        let mut wanted = Vec::from_iter(request.columns.iter().filter_map(|name| find(name)));
        if wanted.is_empty() {
            wanted.extend(&all);
        }
        wanted.retain(|column| {
            request
                .exclude
                .iter()
                .all(|name| folded(name) != folded(&column.name))
        });
        let list = Vec::from_iter(wanted.iter().map(|column| quote(&column.name))).join(", ");
        let indexes = session.indexes(&shard.table)?;
        Ok(Self {
            wanted: session.describe(
                &format!("select {list} from {}", shard.table.sql()),
                decoding(request),
            )?,
            indexed: indexes
                .iter()
                .filter_map(|index| index.columns.first().cloned())
                .collect(),
            unique_indexes: indexes
                .into_iter()
                .filter(|index| index.is_unique)
                .map(|index| index.columns)
                .collect(),
            all,
        })
    }

    /// Refuses other columns, and keeps the unique indexes that both have.
    fn agree_with(&mut self, other: &Self, shard: &Shard, other_shard: &Shard) -> Result<()> {
        let only_here = self
            .wanted
            .iter()
            .filter(|column| !other.wanted.contains(column));
        let only_there = other
            .wanted
            .iter()
            .filter(|column| !self.wanted.contains(column));
        if let Some(column) = only_here.chain(only_there).next() {
            refuse!(
                Columns,
                "the shards {first} and {second} differ in column {name}",
                hints = ["run again once all shards have the same schema"],
                first = shard.label,
                second = other_shard.label,
                name = column.name
            );
        }
        self.unique_indexes
            .retain(|index| other.unique_indexes.contains(index));
        Ok(())
    }
}
