//! Whether a server keeps a log that lalian can use, and may be asked for it. Each refusal has the
//! statement that ends it.

use std::collections::HashMap;

use lalian_core::{Code, Error, Result, refuse};

use super::json::JsonStyle;
use crate::mysql::replica::Replication;
use crate::mysql::session::{Session, if_answered};

#[derive(Debug, Clone, Copy)]
pub struct LogFacts {
    pub server_id: u32,
    /// Every transaction gets a GTID.
    pub has_gtids: bool,
    /// Table names that differ in case alone are one.
    pub folds_names: bool,
    pub json_style: JsonStyle,
    /// How many seconds a file stays after its last change, if the server removes any.
    pub retention: Option<u64>,
}

/// How far the log has been written.
pub struct LogEnd {
    pub file: String,
    pub offset: u64,
    only_databases: String,
    ignored_databases: String,
}

impl LogEnd {
    pub fn has_database(&self, name: &str) -> bool {
        let lists = |list: &str| list.split(',').any(|other| other == name);
        if self.only_databases.is_empty() {
            !lists(&self.ignored_databases)
        } else {
            lists(&self.only_databases)
        }
    }
}

const VARIABLES: [&str; 12] = [
    "binlog_expire_logs_auto_purge",
    "binlog_expire_logs_seconds",
    "binlog_format",
    "binlog_row_image",
    "expire_logs_days",
    "gtid_mode",
    "gtid_slave_pos",
    "log_bin",
    "log_slave_updates",
    "lower_case_table_names",
    "read_only",
    "server_id",
];

impl Session {
    /// `is_replica` is what the user has said.
    pub(super) fn log_facts(&mut self, is_replica: Option<bool>) -> Result<LogFacts> {
        let names = VARIABLES.join("', '");
        let sql = format!("show global variables where variable_name in ('{names}')");
        let variables = HashMap::<String, String>::from_iter(self.rows(&sql, ())?);
        let value = |name: &str| variables.get(name).map_or("", String::as_str);
        let server = self.server.clone();
        if value("log_bin") != "ON" {
            refuse!(
                Source,
                "MySQL at {server} keeps no binary log",
                hints = [
                    "put log_bin and server_id in its my.cnf, and restart it",
                    "set capture = \"poll\""
                ],
                server
            );
        }
        for (name, needed) in [("binlog_format", "ROW"), ("binlog_row_image", "FULL")] {
            if !["", needed].contains(&value(name)) {
                refuse!(
                    Source,
                    "MySQL at {server} has {name} = {found}, so its log lacks rows or columns",
                    hints = [
                        "run SET GLOBAL {name} = '{needed}', put that in its my.cnf, and have its \
                         clients connect again"
                    ],
                    server,
                    name,
                    found = value(name),
                    needed
                );
            }
        }
        if value("log_slave_updates") == "OFF" && self.copies_another(is_replica, &value)? {
            refuse!(
                Source,
                "MySQL at {server} is a replica that does not log the changes that it copies",
                hints = [
                    "put log_slave_updates = ON in its my.cnf, and restart it",
                    "if it is the primary, write `replica = false` under [source]"
                ],
                server
            );
        }
        self.log_end()?;

        let number = |name| {
            value(name)
                .parse::<f64>()
                .ok()
                .filter(|&number| number > 0.0)
        };
        let retention = number("binlog_expire_logs_seconds")
            .or(number("expire_logs_days").map(|days| days * 86_400.0))
            .filter(|_| value("binlog_expire_logs_auto_purge") != "OFF");
        let sample = if_answered(self.row::<Option<String>>(JsonStyle::SAMPLE))?.flatten();
        Ok(LogFacts {
            server_id: value("server_id").parse().unwrap_or_default(),
            has_gtids: value("gtid_mode") == "ON" || variables.contains_key("gtid_slave_pos"),
            folds_names: number("lower_case_table_names").is_some(),
            json_style: JsonStyle::of(&sample.unwrap_or_default()),
            retention: retention.map(|seconds| seconds as u64),
        })
    }

    /// In doubt it does, since its log would look like that of a quiet day.
    fn copies_another<'a>(
        &mut self,
        is_replica: Option<bool>,
        value: &dyn Fn(&str) -> &'a str,
    ) -> Result<bool> {
        if let Some(is_replica) = is_replica {
            return Ok(is_replica);
        }
        Ok(value("read_only") != "OFF"
            || !value("gtid_slave_pos").is_empty()
            || !matches!(self.replication(None)?, Replication::None))
    }

    pub(super) fn log_end(&mut self) -> Result<LogEnd> {
        let is_new = matches!(
            self.connection.server_version(),
            (8, 2.., _) | (9, ..) | (26.., ..)
        );
        let sql = if is_new {
            "show binary log status"
        } else {
            "show master status"
        };
        let mut rows = self.log_listing(sql)?;
        let Some(row) = rows.pop() else {
            refuse!(
                Unavailable,
                "MySQL at {server} has stopped its binary log",
                server = self.server
            );
        };
        Ok(LogEnd {
            file: field(&row, 0),
            offset: field(&row, 1),
            only_databases: field(&row, 2),
            ignored_databases: field(&row, 3),
        })
    }

    /// Their names and sizes, from the oldest.
    pub(super) fn log_files(&mut self) -> Result<Vec<(String, u64)>> {
        let rows = self.log_listing("show binary logs")?;
        Ok(rows
            .iter()
            .map(|row| (field(row, 0), field(row, 1)))
            .collect())
    }

    fn log_listing(&mut self, sql: &str) -> Result<Vec<mysql::Row>> {
        self.rows(sql, ())
            .or_else(|error| Err(lacking_grant(error, &self.account()?)))
    }

    /// As GRANT takes it.
    pub(super) fn account(&mut self) -> Result<String> {
        let account: String = self.row("select current_user()")?;
        let (user, host) = account.rsplit_once('@').unwrap_or((&account, "%"));
        Ok(format!("'{}'@'{host}'", user.replace('\'', "''")))
    }
}

fn field<T: mysql::prelude::FromValue + Default>(row: &mysql::Row, position: usize) -> T {
    row.get_opt(position)
        .and_then(Result::ok)
        .unwrap_or_default()
}

/// Names the grants, if the server has refused.
pub fn lacking_grant(error: Error, account: &str) -> Error {
    if error.code() != Code::Source {
        return error;
    }
    lalian_core::error!(
        Source,
        "{account} may not read the binary log: {cause}",
        hints = ["run GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {account}"],
        account,
        cause = error.fault(Default::default())
    )
}
