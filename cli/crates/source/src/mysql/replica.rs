//! Whether a server has seen all of a day. A replica that is behind would give a day without its
//! last rows.

use std::time::{Duration, Instant};

use lalian_core::engine::day::MICROS_PER_SECOND;
use lalian_core::{Code, Day, Result, refuse};
use lalian_io::context::Context;
use lalian_io::zone::{Zone, midnight};

use super::server::Session;

pub enum Replication {
    /// The server copies no other.
    None,
    Behind {
        seconds: i64,
    },
    Stopped,
    /// The user may not ask.
    Unknown,
}

impl Session {
    fn replication(&mut self) -> Result<Replication> {
        // MySQL 8.4 knows only the first spelling, and older servers only the second.
        let mut answer = self.rows::<mysql::Row>("show replica status", ());
        if answer
            .as_ref()
            .is_err_and(|error| error.code() == Code::Source)
        {
            answer = self.rows("show slave status", ());
        }
        let channels = match answer {
            Err(error) if error.code() == Code::Source => return Ok(Replication::Unknown),
            other => other?,
        };
        let lag = |channel: &mysql::Row| {
            let field = |names: [&str; 2]| {
                names
                    .into_iter()
                    .find_map(|name| channel.get_opt::<String, _>(name)?.ok())
            };
            let is_receiving = field(["Replica_IO_Running", "Slave_IO_Running"])? == "Yes";
            field(["Seconds_Behind_Source", "Seconds_Behind_Master"])?
                .parse::<i64>()
                .ok()
                .filter(|_| is_receiving)
        };
        Ok(match channels.iter().map(lag).collect::<Option<Vec<_>>>() {
            None => Replication::Stopped,
            Some(lags) => lags
                .into_iter()
                .max()
                .map_or(Replication::None, |seconds| Replication::Behind { seconds }),
        })
    }

    /// The warning to give if this may be a replica whose lag the user cannot see.
    pub fn hidden_replica_warning(&mut self) -> Result<Option<String>> {
        let is_hidden = matches!(self.replication()?, Replication::Unknown)
            && self.row::<String>("select @@read_only")? != "0";
        let server = &self.server;
        Ok(is_hidden.then(|| {
            format!(
                "{server} is read-only and may be a replica, but {} may not see its lag; grant it \
                 REPLICATION CLIENT, or on MariaDB SLAVE MONITOR",
                server.user
            )
        }))
    }

    /// Waits until the server has passed the end of the day, and refuses if that takes longer than
    /// `patience`.
    pub fn wait_until_past(
        &mut self,
        day: Day,
        zone: Zone,
        patience: Duration,
        context: &Context,
    ) -> Result<()> {
        let end = zone.utc(midnight(day.next())) / MICROS_PER_SECOND;
        let began = Instant::now();
        let mut has_told = false;
        context.stage("waiting for the end of the day", "", None);
        loop {
            let now: i64 = self.row("select unix_timestamp()")?;
            let state = match self.replication()? {
                Replication::Stopped => "is a replica whose replication is not running".to_owned(),
                Replication::Behind { seconds } if now - seconds < end => {
                    format!("is a replica that is {seconds} s behind")
                }
                _ if now < end => format!("has a clock that is {} s short of midnight", end - now),
                _ => return Ok(()),
            };
            let finding = format!(
                "MySQL at {} {state}, so it may lack the end of {day}",
                self.server
            );
            if began.elapsed() >= patience {
                refuse!(
                    Source,
                    "{finding}",
                    hints = ["let it catch up, raise replica_wait, or read from the primary"],
                    finding
                );
            }
            if !std::mem::replace(&mut has_told, true) {
                context.notice(&format!("{finding}; waiting for up to {patience:?}"));
            }
            context.sleep(Duration::from_millis(500))?;
        }
    }
}
