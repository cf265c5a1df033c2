//! A pipeline's table as MySQL has it now: its shards, the columns to read, and the queries that
//! read them.

use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use lalian_core::engine::column::{Cells, ColumnType, Value};
use lalian_core::engine::table::{Column, folded, schema_of};
use lalian_core::{Result, refuse};
use lalian_source::mysql::catalog::TableName;
use lalian_source::mysql::column::{Decoding, SourceColumn};
use lalian_source::mysql::extract::Query;
use lalian_source::mysql::quote;
use lalian_source::mysql::server::Session;
use lalian_source::mysql::split::{expand, split};
use lalian_table::sql::ddl::Comments;

use crate::TableJob;
use crate::window::{TimeColumn, TimeColumns};

pub struct Shard {
    /// The position of its server.
    server: usize,
    table: TableName,
    /// The value of the shard column: the table's name, after the server's position if several have
    /// that name.
    pub label: String,
}

pub struct SourceTable {
    pub sessions: Vec<Session>,
    pub shards: Vec<Shard>,
    /// The columns that are read. Excluded ones are in no query.
    pub columns: Vec<SourceColumn>,
    pub comments: Comments,
    pub window: TimeColumns,
    shard_column: Option<String>,
    filter: Option<String>,
}

impl SourceTable {
    pub fn look(job: &TableJob, decoding: Decoding) -> Result<Self> {
        let config = job.config;
        let table = job.table;
        job.context.stage("looking at the source", "", None);
        let urls = if table.servers.is_empty() {
            std::slice::from_ref(&config.source.url)
        } else {
            &table.servers
        };
        let mut sessions = urls
            .iter()
            .map(|url| Ok(config.server(url)?.connect()?.stoppable(job.context)))
            .collect::<Result<Vec<_>>>()?;
        let names = table
            .source
            .as_deref()
            .map_or_else(|| Ok(vec![table.name.clone()]), expand)?;
        let shards = find_shards(&mut sessions, &names)?;

        let (columns, comments) =
            wanted_columns(job, &mut sessions[shards[0].server], &shards[0], decoding)?;
        for shard in &shards[1..] {
            let (other, _) = wanted_columns(job, &mut sessions[shard.server], shard, decoding)?;
            if let Some(column) = columns
                .iter()
                .find(|column| !other.contains(column))
                .or(other.iter().find(|column| !columns.contains(column)))
            {
                let first = &shards[0].label;
                let label = &shard.label;
                let name = &column.name;
                refuse!(
                    Columns,
                    "the shards {first} and {label} differ in column {name}",
                    hints = ["run again once all shards have the same schema"],
                    first,
                    label,
                    name
                );
            }
        }
        let session = &mut sessions[shards[0].server];
        let first = shards[0].table.sql();
        let mut time = |name: &Option<String>| {
            name.as_ref()
                .map(|name| TimeColumn::find(session, name, &first, config.time_zone))
                .transpose()
        };
        let window = TimeColumns {
            created: time(&table.created)?,
            modified: time(&table.modified)?,
        };
        let source = Self {
            sessions,
            shards,
            columns,
            comments,
            window,
            shard_column: table.shard_column.clone(),
            filter: table.filter.clone(),
        };
        match table.options.key.iter().find(|name| {
            source
                .table_columns()
                .iter()
                .all(|column| folded(&column.name) != folded(name))
        }) {
            Some(name) => refuse!(
                Columns,
                "the key column {name} is not among the columns that are read",
                hints = ["correct key, columns or exclude"],
                name
            ),
            None => Ok(source),
        }
    }

    /// The columns of the rows that [`Self::finish_rows`] gives.
    pub fn table_columns(&self) -> Vec<Column> {
        let shard = self.shard_column.iter().map(|name| Column {
            name: name.clone(),
            ty: ColumnType::String,
        });
        shard
            .chain(self.columns.iter().map(SourceColumn::column))
            .collect()
    }

    /// Puts the columns in the order of `names`, and any others after them, since text is read by
    /// position.
    pub fn order_like(&mut self, names: &[String]) {
        self.columns.sort_by_key(|column| {
            names
                .iter()
                .position(|name| folded(name) == folded(&column.name))
                .unwrap_or(usize::MAX)
        });
    }

    pub fn keep_only(&mut self, names: &[String]) {
        self.columns.retain(|column| {
            names
                .iter()
                .any(|name| folded(name) == folded(&column.name))
        });
    }

    /// The queries for the rows that pass `condition`, each with its shard's position. After the
    /// columns comes `flag`.
    ///
    /// With `parts` above one, each shard is cut by `split_by`.
    pub fn queries(
        &mut self,
        condition: &str,
        flag: &str,
        split_by: &str,
        parts: usize,
    ) -> Result<(Vec<Query>, Vec<usize>)> {
        let columns: String = self
            .columns
            .iter()
            .map(|column| quote(&column.name) + ", ")
            .collect();
        // The line break ends any comment in the user's condition.
        let filter = self
            .filter
            .as_ref()
            .map(|filter| format!(" and ({filter}\n)"))
            .unwrap_or_default();
        let can_split = parts > 1
            && self
                .columns
                .iter()
                .any(|column| folded(&column.name) == folded(split_by));
        let mut queries = Vec::new();
        let column = quote(split_by);
        for (position, shard) in self.shards.iter().enumerate() {
            let session = &mut self.sessions[shard.server];
            let table = shard.table.sql();
            let ranges = if can_split {
                split(
                    session,
                    &column,
                    &format!("select min({column}), max({column}) from {table}"),
                    parts,
                )?
            } else {
                vec!["1 = 1".to_owned()]
            };
            let sql = ranges.iter().map(|range| {
                format!("select {columns}{flag} from {table} where {condition} and {range}{filter}")
            });
            queries.extend(sql.map(|sql| {
                (
                    Query {
                        server: session.server.clone(),
                        sql,
                    },
                    position,
                )
            }));
        }
        Ok(queries.into_iter().unzip())
    }

    /// What turns a query's batches into the table's rows and the flags of those rows.
    pub fn finish_rows(
        &self,
    ) -> impl Fn(usize, &RecordBatch) -> Result<(RecordBatch, Vec<bool>)> + Sync + use<> {
        let shard_column = self.shard_column.clone();
        let labels = Vec::from_iter(self.shards.iter().map(|shard| shard.label.clone()));
        let columns = self.table_columns();
        let schema = schema_of(&columns);
        move |shard, rows| {
            let (values, flag) = rows.columns().split_at(rows.num_columns() - 1);
            let label = shard_column.iter().map(|_| {
                Arc::new(StringArray::new_repeated(&labels[shard], rows.num_rows())) as ArrayRef
            });
            let Ok(finished) = RecordBatch::try_new(
                schema.clone(),
                label.chain(values.iter().cloned()).collect(),
            ) else {
                refuse!(
                    Unavailable,
                    "a column's type changed while the table was read",
                    hints = ["run the command again"]
                );
            };
            let flags = Cells::of(&flag[0])?;
            Ok((
                finished,
                (0..rows.num_rows())
                    .map(|row| matches!(flags.get(row), Value::Int(1..)))
                    .collect(),
            ))
        }
    }
}

/// Either each name is on one server, or every name is on all of them. Anything else means a
/// missing shard.
fn find_shards(sessions: &mut [Session], names: &[String]) -> Result<Vec<Shard>> {
    let mut found = Vec::new();
    for (server, session) in sessions.iter_mut().enumerate() {
        for name in names {
            let table = TableName::parse(name);
            found.extend(session.table_comment(&table)?.map(|_| Shard {
                server,
                table,
                label: name.clone(),
            }));
        }
    }
    let holders = |name: &String| {
        found
            .iter()
            .filter(|shard| shard.label == *name)
            .map(|shard| shard.server)
            .collect::<Vec<_>>()
    };
    let is_on_all = names.iter().any(|name| holders(name).len() > 1) || names.len() == 1;
    for name in names {
        let holders = holders(name);
        let lacking = sessions
            .iter()
            .enumerate()
            .filter(|(at, _)| !holders.contains(at))
            .map(|(_, session)| session.server.url());
        if holders.is_empty() || is_on_all && holders.len() < sessions.len() {
            refuse!(
                Source,
                "there is no table {name} at {names}, or the user may not read it",
                hints = ["check its name and the grants"],
                name,
                names = lacking.collect::<Vec<_>>().join(" or ")
            );
        }
    }
    if let Some(idle) =
        (0..sessions.len()).find(|&server| found.iter().all(|shard| shard.server != server))
    {
        refuse!(
            Source,
            "{url} has none of the shards",
            hints = ["check servers and source"],
            url = sessions[idle].server.url()
        );
    }
    found
        .iter_mut()
        .filter(|_| is_on_all && sessions.len() > 1)
        .for_each(|shard| shard.label = format!("{}/{}", shard.server, shard.label));
    Ok(found)
}

fn wanted_columns(
    job: &TableJob,
    session: &mut Session,
    shard: &Shard,
    decoding: Decoding,
) -> Result<(Vec<SourceColumn>, Comments)> {
    let table = job.table;
    let all = session.columns(&shard.table)?;
    let find = |name: &str| {
        all.iter()
            .find(|column| folded(&column.name) == folded(name))
    };
    // A misspelt exclusion would let the column out, so every name must exist.
    let times = table.created.iter().chain(&table.modified);
    if let Some(name) = table
        .columns
        .iter()
        .chain(&table.exclude)
        .chain(times)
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
    if let Some(name) = table
        .shard_column
        .as_ref()
        .filter(|name| find(name).is_some())
    {
        refuse!(
            Columns,
            "{label} has a column {name} already",
            hints = ["give shard_column a new name, or make that column part of key"],
            label = shard.label,
            name
        );
    }
    let listed: Vec<_> = if table.columns.is_empty() {
        all.iter().collect()
    } else {
        table.columns.iter().filter_map(|name| find(name)).collect()
    };
    let wanted = listed.into_iter().filter(|column| {
        table
            .exclude
            .iter()
            .all(|name| folded(name) != folded(&column.name))
    });
    let list = wanted
        .map(|column| quote(&column.name))
        .collect::<Vec<_>>()
        .join(", ");
    let comments = Comments {
        table: session.table_comment(&shard.table)?.unwrap_or_default(),
        columns: all
            .iter()
            .map(|column| (folded(&column.name), column.comment.clone()))
            .collect(),
    };
    Ok((
        session.describe(
            &format!("select {list} from {}", shard.table.sql()),
            decoding,
        )?,
        comments,
    ))
}
