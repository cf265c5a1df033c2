//! `mysqlreader` and a job's speed, as an extraction.

use lalian_core::{Code, Result, error, refuse};
use lalian_source::mysql::column::Decoding;
use lalian_source::mysql::extract::{Extraction, Query};
use lalian_source::mysql::server::{Server, Session};
use lalian_source::mysql::split::{expand, split};

use super::settings::JobSetting;
use crate::compat::jdbc::jdbc;

/// A reader that is understood, before any server is asked.
pub struct Reader {
    connections: Vec<Connection>,
    columns: String,
    filter: Option<String>,
    split_by: Option<String>,
    split_factor: usize,
    extraction: Extraction,
}

struct Connection {
    /// The first that can be reached is read.
    servers: Vec<Server>,
    tables: Vec<String>,
    queries: Vec<String>,
}

fn without_semicolon(sql: &str) -> String {
    sql.trim().trim_end_matches([';', '；']).to_owned()
}

impl Reader {
    pub fn parse(job: &JobSetting, reader: &JobSetting) -> Result<Self> {
        let user = reader.at("username").required()?;
        let password = reader.at("password").required()?;
        if reader.at("mandatoryEncoding").text().is_some() {
            refuse!(
                Options,
                "mandatoryEncoding is not supported",
                hints = ["convert the column in the query, as in convert(binary name using gbk)"]
            );
        }
        let connection = |connection: &JobSetting| {
            let servers = connection
                .at("jdbcUrl")
                .items()
                .into_iter()
                .map(|url| Ok(jdbc(url.filled()?, Some(user), Some(password))?.server));
            let names = connection
                .at("table")
                .all_filled()?
                .into_iter()
                .flat_map(|list| list.split(','))
                .map(str::trim);
            let tables = names
                .filter(|name| !name.is_empty())
                .map(expand)
                .collect::<Result<Vec<_>>>()?
                .concat();
            let queries = Vec::from_iter(
                connection
                    .at("querySql")
                    .all_filled()?
                    .into_iter()
                    .map(without_semicolon),
            );
            match servers.collect::<Result<Vec<_>>>()? {
                servers if servers.is_empty() || tables.is_empty() == queries.is_empty() => {
                    refuse!(
                        Options,
                        "{path} needs a jdbcUrl, and either table or querySql",
                        path = connection.path
                    )
                }
                servers => Ok(Connection {
                    servers,
                    tables,
                    queries,
                }),
            }
        };
        let connections = reader
            .at("connection")
            .items()
            .iter()
            .map(connection)
            .collect::<Result<Vec<_>>>()?;
        let has_tables = connections
            .iter()
            .any(|connection| !connection.tables.is_empty());
        if connections.is_empty()
            || has_tables
                && connections
                    .iter()
                    .any(|connection| connection.tables.is_empty())
        {
            refuse!(
                Options,
                "{path}.connection needs entries that all have table, or all have querySql",
                path = reader.path
            );
        }
        let of_tables = |name: &str| {
            if has_tables {
                reader.at(name).all_filled()
            } else {
                Ok(Vec::new())
            }
        };
        let columns = of_tables("column")?.join(",");
        if has_tables && columns.is_empty() {
            refuse!(
                Options,
                "{path}.column must list the columns to read, or \"*\"",
                path = reader.path
            );
        }
        let extraction = Extraction {
            setup: reader
                .at("session")
                .all_filled()?
                .into_iter()
                .map(without_semicolon)
                .collect(),
            decoding: Decoding {
                times_as_strings: false,
                floats_as_strings: true,
            },
            text_protocol: true,
            ..speed(job)?
        };
        let filter = of_tables("where")?.pop().map(without_semicolon);
        let split_by = of_tables("splitPk")?.pop().map(str::to_owned);
        Ok(Self {
            connections,
            columns,
            filter,
            split_by,
            split_factor: reader.at("splitFactor").number()?.unwrap_or(5),
            extraction,
        })
    }

    /// Finds the servers that answer, and cuts the tables into tasks.
    pub fn plan(mut self) -> Result<Extraction> {
        let tables: usize = self
            .connections
            .iter()
            .map(|connection| connection.tables.len())
            .sum();
        let parts = match self.extraction.connections.div_ceil(tables.max(1)) {
            parts if parts > 1 && tables == 1 => {
                parts.saturating_mul(self.split_factor.max(1)).min(10_000)
            }
            parts => parts,
        };
        for connection in &self.connections {
            let mut session = first_reachable(&connection.servers)?;
            self.extraction
                .setup
                .iter()
                .try_for_each(|statement| session.execute(statement))?;
            let mut queries = connection.queries.clone();
            for table in &connection.tables {
                // The line break ends any comment in the user's condition.
                let from = format!(
                    "{table} where ({}\n)",
                    self.filter.as_deref().unwrap_or("1 = 1")
                );
                let ranges = match &self.split_by {
                    Some(column) if parts > 1 => split(
                        &mut session,
                        column,
                        &format!("select min({column}), max({column}) from {from}"),
                        parts,
                    )?,
                    _ => vec!["1 = 1".to_owned()],
                };
                queries.extend(
                    ranges
                        .iter()
                        .map(|range| format!("select {} from {from} and {range}", self.columns)),
                );
            }
            self.extraction
                .queries
                .extend(queries.into_iter().map(|sql| Query {
                    server: session.server.clone(),
                    sql,
                }));
        }
        Ok(self.extraction)
    }
}

fn first_reachable(servers: &[Server]) -> Result<Session> {
    let mut failures = Vec::new();
    for server in servers {
        match server.connect() {
            Ok(session) => return Ok(session),
            Err(error) => failures.push(error.to_string()),
        }
    }
    Err(lalian_core::Error::new(Code::Source, failures.join("\n")))
}

/// A limit in bytes or records, divided by a channel's if the job has one, overrides the number of channels.
fn speed(job: &JobSetting) -> Result<Extraction> {
    let positive = |path: &str| {
        Ok::<_, lalian_core::Error>(
            job.at(path)
                .number::<i64>()?
                .filter(|&number| number > 0)
                .map(i64::unsigned_abs),
        )
    };
    let mut limits = [None; 2];
    let mut channels = Vec::new();
    for (unit, limit) in ["byte", "record"].into_iter().zip(&mut limits) {
        *limit = positive(&format!("job.setting.speed.{unit}"))?;
        let each = positive(&format!("core.transport.channel.speed.{unit}"))?;
        channels.extend(limit.zip(each).map(|(total, each)| (total / each).max(1)));
    }
    let channels = channels
        .into_iter()
        .min()
        .or(positive("job.setting.speed.channel")?)
        .or(limits.iter().any(Option::is_some).then_some(1));
    let channels = channels.ok_or_else(|| {
        error!(
            Options,
            "job.setting.speed needs a positive channel, byte or record"
        )
    })?;
    let [bytes_per_second, rows_per_second] = limits;
    Ok(Extraction {
        connections: channels.min(256) as usize,
        bytes_per_second,
        rows_per_second,
        ..Extraction::default()
    })
}
