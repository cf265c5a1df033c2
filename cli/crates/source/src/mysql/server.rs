//! A server's address and credentials, and logging in. The password is in no message and no `Debug`
//! output.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use lalian_core::{Code, Error, Result, error, refuse};
use lalian_io::context::{Context, lock};
use lalian_io::settings::read_settings;
use lalian_io::zone::Zone;
use mysql::{Conn, DriverError, OptsBuilder, SslOpts};
use percent_encoding::percent_decode_str;
use url::Url;

use super::binlog::Known;
use super::failure::is_tls_failure;
pub use super::session::Session;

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
    /// How long one statement may run, whatever the server's own limit is.
    pub time_limit: Option<Duration>,
    /// Statements for the start of each session.
    pub setup: Vec<String>,
    pub(super) shared: Arc<Mutex<Shared>>,
}

/// What a server's clones have in common, so that one command learns each thing once.
#[derive(Default)]
pub(super) struct Shared {
    idle: Vec<Session>,
    /// Why the login was refused. To try again would only bring the account closer to being
    /// locked.
    refusal: Option<Error>,
    has_no_usable_tls: bool,
    /// Since when it has been a replica that is behind.
    pub awaited_since: Option<Instant>,
    pub binlog: Known,
    warnings: Vec<String>,
    warnings_taken: usize,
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
            time_limit: None,
            setup: Vec::new(),
            shared: Arc::default(),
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

    /// Whether they differ in their database at most.
    pub(super) fn is_same_login(&self, other: &Self) -> bool {
        (&self.host, self.port, &self.user) == (&other.host, other.port, &other.user)
    }

    /// Whoever names an authority wants the certificate checked.
    pub fn tls_mode(&self) -> Tls {
        match self.tls {
            Tls::Preferred | Tls::Required if self.tls_ca.is_some() => Tls::VerifyCa,
            tls => tls,
        }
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

    fn open_or_fall_back(&self) -> mysql::Result<Conn> {
        let tls = self.tls_mode();
        if tls != Tls::Preferred {
            return self.open(tls);
        }
        if !lock(&self.shared).has_no_usable_tls {
            match self.open(tls) {
                Err(mysql::Error::DriverError(DriverError::TlsNotSupported)) => {}
                Err(why) if is_tls_failure(&why) => self.warn(format!(
                    "the connection to MySQL at {self} is not encrypted, since no TLS could be \
                     agreed with it; MySQL 5.7 has TLS 1.2 from 5.7.28 on"
                )),
                other => return other,
            }
            lock(&self.shared).has_no_usable_tls = true;
        }
        self.open(Tls::Disabled)
    }

    /// Connects on a thread of its own, since a server that accepts and then says nothing is bound
    /// by no other limit.
    fn open_in_time(&self) -> Result<Conn> {
        let server = self.clone();
        let (sender, receiver) = channel();
        std::thread::spawn(move || sender.send(server.open_or_fall_back()).is_ok());
        let opened = match receiver.recv_timeout(self.connect_timeout) {
            Ok(opened) => opened,
            Err(RecvTimeoutError::Timeout) => Err(DriverError::ConnectTimeout.into()),
            // The driver panics on a way of logging in that it was built without.
            Err(RecvTimeoutError::Disconnected) => return Err(self.unknown_login()),
        };
        opened.map_err(|why| self.connect_failure(&why))
    }

    /// A new session.
    pub fn connect(&self) -> Result<Session> {
        if let Some(refusal) = &lock(&self.shared).refusal {
            return Err(refusal.clone());
        }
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
            if self.tls == Tls::Disabled {
                self.warn(format!(
                    "{} is not used, since tls is disabled",
                    file.display()
                ));
            }
        }
        log::debug!("connecting to {}", self.url());
        let connection = self.open_in_time().inspect_err(|error| {
            if error.code() == Code::Source {
                lock(&self.shared).refusal = Some(error.clone());
            }
        })?;
        Session::begin(connection, self.clone())
    }

    /// An idle session that still answers, or else a new one that ends when the job is told to
    /// stop.
    pub(super) fn borrow_session(&self, context: &Context) -> Result<Session> {
        loop {
            let idle = lock(&self.shared).idle.pop();
            let Some(mut session) = idle else {
                return Ok(self.connect()?.stoppable(context));
            };
            if session.connection.ping().is_ok() {
                return Ok(session);
            }
        }
    }

    /// Keeps a session for the next borrower, until [`Self::disconnect`].
    pub(super) fn return_session(&self, session: Session) {
        lock(&self.shared).idle.push(session);
    }

    pub(super) fn with_session<T>(
        &self,
        context: &Context,
        task: impl FnOnce(&mut Session) -> Result<T>,
    ) -> Result<T> {
        let mut session = self.borrow_session(context)?;
        let outcome = task(&mut session);
        if !outcome
            .as_ref()
            .is_err_and(|error| error.code() == Code::Unavailable)
        {
            self.return_session(session);
        }
        outcome
    }

    pub(super) fn disconnect(&self) {
        let mut shared = lock(&self.shared);
        shared.idle.clear();
        shared.binlog = Known::default();
    }

    pub(super) fn warn(&self, warning: String) {
        let warnings = &mut lock(&self.shared).warnings;
        if !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    /// The warnings that no one has been given yet.
    pub(super) fn take_warnings(&self) -> Vec<String> {
        let mut shared = lock(&self.shared);
        let new = shared.warnings[shared.warnings_taken..].to_vec();
        shared.warnings_taken = shared.warnings.len();
        new
    }
}

/// The password in a file, without the line break that editors add.
pub fn read_password(path: &Path) -> Result<String> {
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
