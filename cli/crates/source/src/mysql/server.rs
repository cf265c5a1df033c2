//! A server's address and credentials, and a session on it. The password is in no message and no
//! `Debug` output.

use std::fmt;
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use lalian_core::{Error, Result, error, refuse};
use lalian_io::context::Context;
use lalian_io::settings::read_settings;
use lalian_io::zone::{Zone, now};
use mysql::prelude::{FromRow, Queryable};
use mysql::{Conn, DriverError, OptsBuilder, Params, SslOpts};
use mysql_common::proto::codec::error::PacketCodecError;
use percent_encoding::percent_decode_str;
use url::Url;

lalian_core::choice! {
    /// The modes of MySQL's own `--ssl-mode`.
    #[derive(Default)]
    pub enum Tls {
        /// Encrypt if the server can.
        #[default]
        Preferred = "preferred",
        Disabled = "disabled",
        /// Encrypt, whatever the server's certificate.
        Required = "required",
        /// Encrypt, and check the certificate's issuer.
        VerifyCa = "verify-ca",
        /// Encrypt, and check the certificate's issuer and host name.
        VerifyIdentity = "verify-identity",
    }
}

#[derive(Clone)]
pub struct Server {
    pub host: String,
    pub port: u16,
    pub database: Option<String>,
    pub user: String,
    pub password: Option<String>,
    pub tls: Tls,
    pub tls_ca: Option<PathBuf>,
    pub connect_timeout: Duration,
    pub read_timeout: Duration,
    /// The zone that TIMESTAMP values are read in. Without one they come in the server's.
    pub zone: Option<Zone>,
}

impl fmt::Display for Server {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}:{}", self.host, self.port)
    }
}

impl Server {
    /// Reads `mysql://user@host:port/database`, and returns it with its query parameters.
    pub fn parse(text: &str) -> Result<(Self, Vec<(String, String)>)> {
        // The text may hold a password, so no message repeats it.
        let url = Url::parse(text.trim()).ok().filter(|url| {
            matches!(url.scheme(), "mysql" | "mariadb")
                && url.has_host()
                && url.fragment().is_none()
        });
        let Some(url) = url.filter(|url| !url.path().contains('@')) else {
            refuse!(
                Options,
                "the database's address should look like mysql://user@host:3306/database, with \
                 the password in MYSQL_PWD"
            );
        };
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let server = Self {
            host: url.host_str().unwrap_or_default().to_owned(),
            port: url.port().unwrap_or(3306),
            database: Some(decode(url.path().trim_matches('/'))).filter(|name| !name.is_empty()),
            user: decode(url.username()),
            password: url.password().map(decode),
            tls: Tls::default(),
            tls_ca: None,
            connect_timeout: Duration::from_secs(10),
            read_timeout: Duration::from_secs(3600),
            zone: None,
        };
        Ok((server, url.query_pairs().into_owned().collect()))
    }

    /// The address with no password.
    pub fn url(&self) -> String {
        const KEPT: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC
            .remove(b'_')
            .remove(b'-')
            .remove(b'.');
        let encode = |text: &str| percent_encoding::utf8_percent_encode(text, KEPT).to_string();
        format!(
            "mysql://{}@{self}/{}",
            encode(&self.user),
            encode(self.database.as_deref().unwrap_or_default())
        )
    }

    fn open(&self, tls: Tls) -> mysql::Result<Conn> {
        let ssl = SslOpts::default()
            .with_root_cert_path(self.tls_ca.clone())
            .with_danger_accept_invalid_certs(matches!(tls, Tls::Preferred | Tls::Required))
            .with_danger_skip_domain_validation(tls != Tls::VerifyIdentity);
        let options = OptsBuilder::new()
            .ip_or_hostname(Some(&self.host))
            .tcp_port(self.port)
            .user(Some(&self.user))
            .pass(self.password.as_ref())
            .db_name(self.database.as_ref())
            .prefer_socket(false)
            .max_allowed_packet(Some(1 << 30))
            .tcp_connect_timeout(Some(self.connect_timeout))
            .tcp_keepalive_time_ms(Some(60_000))
            .read_timeout(Some(self.read_timeout))
            .write_timeout(Some(self.read_timeout))
            .ssl_opts((tls != Tls::Disabled).then_some(ssl));
        Conn::new(options)
    }

    /// Connects on a thread of its own, since a server that accepts and then says nothing is bound
    /// by no other limit.
    fn open_in_time(&self) -> mysql::Result<Conn> {
        let server = self.clone();
        let (sender, receiver) = std::sync::mpsc::channel();
        std::thread::spawn(move || {
            sender
                .send(match server.open(server.tls) {
                    Err(mysql::Error::DriverError(DriverError::TlsNotSupported))
                        if server.tls == Tls::Preferred =>
                    {
                        server.open(Tls::Disabled)
                    }
                    other => other,
                })
                .is_ok()
        });
        receiver
            .recv_timeout(self.connect_timeout)
            .unwrap_or(Err(DriverError::ConnectTimeout.into()))
    }

    pub fn connect(&self) -> Result<Session> {
        if let Some(file) = &self.tls_ca {
            std::fs::File::open(file).map_err(|why| {
                error!(
                    Options,
                    "cannot read the CA file {file}: {why}",
                    hints = ["check tls_ca"],
                    file = file.display(),
                    why
                )
            })?;
        }
        log::debug!("connecting to {}", self.url());
        let connection = self
            .open_in_time()
            .map_err(|why| self.failure(&why, true))?;
        let mut session = Session {
            connection,
            server: self.clone(),
            stand_in_zone: None,
            alive: Arc::default(),
        };
        session.execute("set names utf8mb4")?;
        // A server's own settings must not hang up on a slow or waiting client, or silently cut a
        // result short.
        session.execute(&format!(
            "set session net_write_timeout = 3600, wait_timeout = 86400, sql_select_limit = {}",
            u64::MAX
        ))?;
        session.execute("set session transaction isolation level repeatable read")?;
        if let Some(zone) = self.zone
            && session
                .execute(&format!("set time_zone = '{zone}'"))
                .is_err()
        {
            // Most servers have no tables of named zones. An offset stands in, and lalian converts
            // for other seasons.
            let stand_in = Zone::Fixed(zone.offset_at(now()));
            session.execute(&format!("set time_zone = '{stand_in}'"))?;
            session.stand_in_zone = Some(stand_in);
        }
        Ok(session)
    }

    /// Ends one of the user's connections. If that fails, the server is gone or the connection has
    /// ended.
    pub fn kill(&self, id: u32) {
        _ = self
            .connect()
            .and_then(|mut session| session.execute(&format!("kill {id}")));
    }

    pub fn failure(&self, why: &mysql::Error, while_connecting: bool) -> Error {
        /// Too many connections, shutdown, lock wait, deadlock, a killed query or connection, a
        /// broken link.
        const PASSING: [u16; 11] = [
            1040, 1053, 1158, 1159, 1160, 1161, 1203, 1205, 1213, 1317, 1927,
        ];
        let cause = match why {
            mysql::Error::MySqlError(said) => {
                let server = self;
                let message = &said.message;
                let number = said.code;
                if PASSING.contains(&number) {
                    return error!(
                        Unavailable,
                        "MySQL at {server} says: {message} (error {number})",
                        server,
                        message,
                        number
                    );
                }
                let error = error!(
                    Source,
                    "MySQL at {server} says: {message} (error {number})", server, message, number
                );
                return match number {
                    1045 | 1698 => error.with_hint(
                        "check the user, its password (MYSQL_PWD or the password file), and \
                         whether it must use TLS",
                        None,
                    ),
                    1044 | 1142 | 1143 => {
                        error.with_hint("check the name, and grant the user SELECT", None)
                    }
                    _ => error,
                };
            }
            mysql::Error::DriverError(DriverError::TlsNotSupported) => {
                return error!(
                    Source,
                    "MySQL at {server} offers no TLS",
                    hints = ["turn it on there, or set tls to preferred"],
                    server = self
                );
            }
            mysql::Error::DriverError(DriverError::CouldNotConnect(Some((_, cause, _)))) => {
                cause.clone()
            }
            mysql::Error::DriverError(cause) => cause.to_string(),
            mysql::Error::IoError(cause) => cause.to_string(),
            mysql::Error::CodecError(cause) => cause.to_string(),
            other => other.to_string(),
        };
        let io_failure = io_failure(why);
        match while_connecting {
            false
                if matches!(
                    io_failure.map(io::Error::kind),
                    Some(ErrorKind::WouldBlock | ErrorKind::TimedOut)
                ) =>
            {
                error!(
                    Unavailable,
                    "the connection to MySQL at {server} was silent for {read_timeout}",
                    hints = ["if the server is only slow, raise read_timeout"],
                    server = self,
                    read_timeout = format_args!("{:?}", self.read_timeout)
                )
            }
            true if is_tls_failure(why) => {
                error!(
                    Source,
                    "TLS with MySQL at {server} failed: {cause}",
                    hints = ["check the tls mode and the CA file"],
                    server = self,
                    cause
                )
            }
            true => error!(
                Unavailable,
                "cannot connect to MySQL at {server}: {cause}",
                hints = ["check the host and port, and that the server runs"],
                server = self,
                cause
            ),
            false => error!(
                Unavailable,
                "the connection to MySQL at {server} was lost: {cause}",
                hints = ["run the command again"],
                server = self,
                cause
            ),
        }
    }
}

fn io_failure(why: &mysql::Error) -> Option<&io::Error> {
    match why {
        mysql::Error::IoError(cause) | mysql::Error::CodecError(PacketCodecError::Io(cause)) => {
            Some(cause)
        }
        _ => None,
    }
}

/// The handshake is made with the first write, and rustls then reports its faults as invalid data.
fn is_tls_failure(why: &mysql::Error) -> bool {
    matches!(why, mysql::Error::TlsError(_))
        || io_failure(why).is_some_and(|cause| cause.kind() == ErrorKind::InvalidData)
}

/// The password in a file, without the line break that editors add.
pub fn read_password(path: &std::path::Path) -> Result<String> {
    let text = read_settings(path, |why| {
        error!(
            Options,
            "cannot read the password file {path}: {why}",
            path = path.display(),
            why
        )
    })?;
    Ok(text.trim_end_matches(['\r', '\n']).to_owned())
}

pub struct Session {
    pub connection: Conn,
    pub server: Server,
    /// The session's zone, where the server does not know the one that was asked for.
    pub stand_in_zone: Option<Zone>,
    alive: Arc<()>,
}

impl Session {
    /// Has the connection ended if the job is told to stop, since a statement can wait long for a
    /// lock.
    #[must_use]
    pub fn stoppable(self, context: &Context) -> Self {
        let server = self.server.clone();
        let id = self.connection.connection_id();
        let alive = Arc::downgrade(&self.alive);
        let context = context.clone();
        std::thread::spawn(move || {
            while alive.strong_count() > 0 {
                if context.sleep(Duration::from_millis(50)).is_err() {
                    return server.kill(id);
                }
            }
        });
        self
    }
    pub fn execute(&mut self, sql: &str) -> Result<()> {
        log::debug!("{}: {sql}", self.server);
        self.connection
            .query_drop(sql)
            .map_err(|why| self.server.failure(&why, false))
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
            .map_err(|why| self.server.failure(&why, false))?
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
