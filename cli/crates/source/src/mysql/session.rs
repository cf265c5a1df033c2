//! One connection: the settings that it needs, small queries, and ending it from outside.

use std::sync::Arc;
use std::time::Duration;

use lalian_core::{Code, Result, error};
use lalian_io::context::Context;
use lalian_io::store::unique_id;
use lalian_io::zone::{Zone, now};
use mysql::prelude::{FromRow, Queryable};
use mysql::{Conn, Params};

use super::server::Server;

/// The server ends a statement this long after its time limit, in case lalian could not.
const GRACE: Duration = Duration::from_secs(60);
/// Stands in for no limit, which OceanBase does not have. MySQL's greatest is 49 days.
const LONGEST_STATEMENT: Duration = Duration::from_secs(30 * 86_400);
/// Behind a load balancer, it may take some connections to reach the right server.
const KILL_ATTEMPTS: usize = 4;

pub struct Session {
    pub(super) connection: Conn,
    pub server: Server,
    /// The session's zone, where the server does not know the one that was asked for.
    pub stand_in_zone: Option<Zone>,
    pub(super) identity: Identity,
    alive: Arc<()>,
}

/// Tells a connection from one that has the same id on another server of the same address.
#[derive(Clone)]
pub(super) struct Identity {
    id: u32,
    /// A named lock that the connection holds for as long as it lives.
    lock: String,
}

impl Identity {
    /// Ends the connection, if a server can be reached on which it is provably this one.
    pub fn kill(&self, server: &Server) {
        let Self { id, lock } = self;
        for _ in 0..KILL_ATTEMPTS {
            let Ok(mut session) = server.connect() else {
                return;
            };
            if session.row(&format!("select is_used_lock('{lock}')")) == Ok(Some(*id)) {
                _ = session.execute(&format!("kill {id}"));
                return;
            }
        }
    }
}

impl Session {
    pub(super) fn begin(connection: Conn, server: Server) -> Result<Self> {
        let identity = Identity {
            id: connection.connection_id(),
            lock: format!("lalian-{}", unique_id()),
        };
        let mut session = Self {
            connection,
            server,
            stand_in_zone: None,
            identity,
            alive: Arc::default(),
        };
        session.execute("set names utf8mb4")?;
        session.lift_limits()?;
        session.execute("set session transaction isolation level repeatable read")?;
        session.execute_if_known(&format!("select get_lock('{}', 0)", session.identity.lock))?;
        if let Some(zone) = session.server.zone
            && !session.execute_if_known(&format!("set time_zone = '{zone}'"))?
        {
            // Most servers have no tables of named zones. An offset stands in, and lalian converts
            // for other seasons.
            let stand_in = Zone::Fixed(zone.offset_at(now()));
            session.execute(&format!("set time_zone = '{stand_in}'"))?;
            session.stand_in_zone = Some(stand_in);
        }
        for statement in session.server.setup.clone() {
            session.execute(&statement)?;
        }
        Ok(session)
    }

    /// Limits that are meant for an application must not hang up on a slow or waiting client,
    /// refuse a whole table, or silently cut a result short.
    fn lift_limits(&mut self) -> Result<()> {
        // OceanBase takes no greater number.
        let most_rows = i64::MAX;
        self.execute(&format!(
            "set session net_write_timeout = 3600, wait_timeout = 86400, sql_select_limit = \
             {most_rows}"
        ))?;
        let limit = self.server.time_limit.map_or(LONGEST_STATEMENT, |limit| {
            (limit + GRACE).min(LONGEST_STATEMENT)
        });
        let of_some_servers = [
            format!("max_join_size = {most_rows}, sql_big_selects = 1"),
            format!("max_execution_time = {}", limit.as_millis()),
            format!("max_statement_time = {}", limit.as_secs()),
            format!(
                "ob_query_timeout = {0}, ob_trx_timeout = {0}",
                limit.as_micros()
            ),
        ];
        for setting in of_some_servers {
            self.execute_if_known(&format!("set session {setting}"))?;
        }
        Ok(())
    }

    /// Has the connection ended if the job is told to stop, since a statement can wait long for a
    /// lock.
    #[must_use]
    pub(super) fn stoppable(self, context: &Context) -> Self {
        let server = self.server.clone();
        let identity = self.identity.clone();
        let alive = Arc::downgrade(&self.alive);
        let context = context.clone();
        std::thread::spawn(move || {
            while alive.strong_count() > 0 {
                if context.sleep(Duration::from_millis(50)).is_err() {
                    return identity.kill(&server);
                }
            }
        });
        self
    }

    /// It stays stoppable for as long as the second value lasts.
    pub(super) fn into_connection(self) -> (Conn, Arc<()>) {
        (self.connection, self.alive)
    }

    /// False if the server refuses the statement.
    fn execute_if_known(&mut self, sql: &str) -> Result<bool> {
        Ok(if_answered(self.execute(sql))?.is_some())
    }

    pub fn execute(&mut self, sql: &str) -> Result<()> {
        log::debug!("{}: {sql}", self.server);
        self.connection
            .query_drop(sql)
            .map_err(|why| self.server.failure(&why))
    }

    /// All the rows of a small query. Values go as parameters, never as text.
    pub fn rows<T: FromRow>(&mut self, sql: &str, parameters: impl Into<Params>) -> Result<Vec<T>> {
        let parameters = parameters.into();
        match &parameters {
            Params::Positional(values) => log::debug!("{}: {sql} with {values:?}", self.server),
            _ => log::debug!("{}: {sql}", self.server),
        }
        let rows = match parameters {
            Params::Empty => self.connection.query_opt(sql),
            parameters => self.connection.exec_opt(sql, parameters),
        };
        let rows = rows
            .map_err(|why| self.server.failure(&why))?
            .into_iter()
            .collect::<Result<_, _>>();
        rows.map_err(|_| {
            error!(
                Source,
                "MySQL at {server} gave an unexpected answer to: {sql}",
                server = self.server,
                sql
            )
        })
    }

    pub fn row<T: FromRow>(&mut self, sql: &str) -> Result<T> {
        self.rows(sql, ())?.pop().ok_or_else(|| {
            error!(
                Source,
                "MySQL at {server} gave no answer to: {sql}",
                server = self.server,
                sql
            )
        })
    }
}

/// None if the server refused, as it does what it does not know or what the user may not ask.
pub fn if_answered<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.code() == Code::Source => Ok(None),
        other => other.map(Some),
    }
}
