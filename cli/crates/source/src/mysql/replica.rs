//! Whether a server has seen all of a day. A replica that is behind would give a day without its
//! last rows.

use std::time::{Duration, Instant};

use lalian_core::engine::day::MICROS_PER_SECOND;
use lalian_core::{Day, Result, error};
use lalian_io::context::{Context, lock};
use lalian_io::zone::midnight;

use super::database::Settings;
use super::session::{Session, if_answered};

/// MariaDB shows its named connections only to the first. MySQL 8.4 knows only the second, and 5.7
/// the third.
const STATUS_QUERIES: [&str; 3] = [
    "show all slaves status",
    "show replica status",
    "show slave status",
];

pub enum Replication {
    /// The server copies no other.
    None,
    Behind {
        seconds: i64,
    },
    Stopped,
}

/// One source that a server is set up to copy.
struct Channel(mysql::Row);

impl Channel {
    /// MySQL 8 has renamed the fields.
    fn field(&self, old_name: &str) -> String {
        let new_name = old_name
            .replace("Slave", "Replica")
            .replace("Master", "Source");
        let found = [old_name, &new_name]
            .into_iter()
            .find_map(|name| self.0.get_opt::<String, _>(name)?.ok());
        found.unwrap_or_default()
    }

    fn lag(&self) -> Option<i64> {
        if self.field("Slave_IO_Running") == "Yes" {
            self.field("Seconds_Behind_Master").parse().ok()
        } else {
            None
        }
    }

    /// It has never received anything, or was stopped as a whole and by no error.
    fn looks_abandoned(&self) -> bool {
        let is_off =
            self.field("Slave_IO_Running") == "No" && self.field("Slave_SQL_Running") == "No";
        self.lag().is_none()
            && (self.field("Master_Log_File").is_empty()
                || (is_off && self.field("Last_SQL_Errno") == "0"))
    }
}

impl Session {
    /// None if the user may not ask.
    fn channels(&mut self) -> Result<Option<Vec<Channel>>> {
        for sql in STATUS_QUERIES {
            if let Some(rows) = if_answered(self.rows(sql, ()))? {
                return Ok(Some(rows.into_iter().map(Channel).collect()));
            }
        }
        Ok(None)
    }

    /// Warns where the answer is a guess. `is_replica` is what the user has said.
    pub(super) fn replication(&mut self, is_replica: Option<bool>) -> Result<Replication> {
        if is_replica == Some(false) {
            return Ok(Replication::None);
        }
        let is_replica = is_replica.is_some()
            || !matches!(
                self.row::<String>("select @@read_only")?.as_str(),
                "0" | "OFF"
            );
        let channels = self.channels()?;
        let server = &self.server;
        let Some(mut channels) = channels else {
            if is_replica {
                server.warn(format!(
                    "{server} may be a replica, but {} may not see its lag; grant it REPLICATION \
                     CLIENT, or on MariaDB SLAVE MONITOR",
                    server.user
                ));
            }
            return Ok(Replication::None);
        };
        if !is_replica && channels.iter().any(Channel::looks_abandoned) {
            channels.retain(|channel| !channel.looks_abandoned());
            server.warn(format!(
                "{server} takes writes and its replication is off, so it counts as a primary; if \
                 it is one, clear that setting with RESET REPLICA ALL or write `replica = false` \
                 under [source], and if not, write `replica = true`"
            ));
        }
        let Some(lags) = channels
            .iter()
            .map(Channel::lag)
            .collect::<Option<Vec<_>>>()
        else {
            return Ok(Replication::Stopped);
        };
        Ok(lags
            .into_iter()
            .max()
            .map_or(Replication::None, |seconds| Replication::Behind { seconds }))
    }

    /// Waits until the server has passed the end of the day. All tables together wait for
    /// `replica_wait`, and are then refused.
    pub(super) fn wait_until_past(
        &mut self,
        day: Day,
        settings: &Settings,
        context: &Context,
    ) -> Result<()> {
        let end = settings.zone.utc(midnight(day.next())) / MICROS_PER_SECOND;
        context.stage("waiting for the end of the day", "", None);
        loop {
            let now: i64 = self.row("select unix_timestamp()")?;
            let replication = self.replication(settings.is_replica)?;
            let state = match replication {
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
            let patience = settings.replica_wait;
            let mut shared = lock(&self.server.shared);
            let is_news = shared.awaited_since.is_none();
            let waited = shared
                .awaited_since
                .get_or_insert_with(Instant::now)
                .elapsed();
            drop(shared);
            if waited >= patience {
                let error = error!(
                    Source,
                    "{finding}",
                    hints = [
                        "let it catch up",
                        "raise replica_wait",
                        "read from the primary"
                    ],
                    finding
                );
                return Err(match replication {
                    Replication::Stopped => error.with_hint(
                        "if it is the primary, write `replica = false` under [source]",
                        None,
                    ),
                    _ => error,
                });
            }
            if is_news {
                context.notice(&format!("{finding}; waiting for up to {patience:?}"));
            }
            context.sleep(Duration::from_millis(500))?;
        }
    }
}
