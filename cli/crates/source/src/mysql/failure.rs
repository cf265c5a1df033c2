//! The driver's errors as lalian's: whether they may pass, and what to do about them.

use std::io::{self, ErrorKind};

use lalian_core::{Error, error};
use mysql::{DriverError, MySqlError};
use mysql_common::proto::codec::error::PacketCodecError;

use super::server::Server;

/// Too many connections, shutdown, lock wait, deadlock, a killed query or connection, a broken
/// link.
const PASSING: [u16; 12] = [
    1040, 1053, 1158, 1159, 1160, 1161, 1203, 1205, 1213, 1226, 1317, 1927,
];

impl Server {
    pub(super) fn connect_failure(&self, why: &mysql::Error) -> Error {
        let server = self;
        let cause = cause_of(why);
        match why {
            mysql::Error::MySqlError(said) => self.refusal(said),
            mysql::Error::DriverError(DriverError::TlsNotSupported) => {
                error!(
                    Source,
                    "MySQL at {server} offers no TLS",
                    hints = ["turn it on there", "set tls to preferred, with no CA file"],
                    server
                )
            }
            mysql::Error::DriverError(
                DriverError::UnknownAuthPlugin(_)
                | DriverError::CleartextPluginDisabled
                | DriverError::OldMysqlPasswordDisabled,
            ) => self.unknown_login(),
            _ if is_tls_failure(why) => {
                error!(
                    Source,
                    "TLS with MySQL at {server} failed: {cause}",
                    hints = [
                        "check the tls mode and the CA file, and that the server has TLS 1.2 or \
                         later"
                    ],
                    server,
                    cause
                )
            }
            _ => error!(
                Unavailable,
                "cannot connect to MySQL at {server}: {cause}",
                hints = ["check the host and port, and that the server runs"],
                server,
                cause
            ),
        }
    }

    pub(super) fn unknown_login(&self) -> Error {
        error!(
            Source,
            "MySQL at {server} wants {user} to log in by a plugin that lalian lacks",
            hints = ["give the user caching_sha2_password, mysql_native_password or ed25519"],
            server = self,
            user = self.user
        )
    }

    /// A failure of a statement.
    pub(super) fn failure(&self, why: &mysql::Error) -> Error {
        let server = self;
        if let mysql::Error::MySqlError(said) = why {
            return self.refusal(said);
        }
        if matches!(
            io_kind(why),
            Some(ErrorKind::WouldBlock | ErrorKind::TimedOut)
        ) {
            return error!(
                Unavailable,
                "the connection to MySQL at {server} was silent for {read_timeout}",
                hints = ["if the server is only slow, raise read_timeout"],
                server,
                read_timeout = format_args!("{:?}", self.read_timeout)
            );
        }
        error!(
            Unavailable,
            "the connection to MySQL at {server} was lost: {cause}",
            hints = ["run the command again"],
            server,
            cause = cause_of(why)
        )
    }

    fn refusal(&self, said: &MySqlError) -> Error {
        let server = self;
        let message = &said.message;
        let number = said.code;
        if PASSING.contains(&number) {
            return error!(
                Unavailable,
                "MySQL at {server} says: {message} (error {number})", server, message, number
            );
        }
        let error = error!(
            Source,
            "MySQL at {server} says: {message} (error {number})", server, message, number
        );
        match number {
            1045 | 1698 => error.with_hint(
                "check the user, its password (MYSQL_PWD or the password file), and whether it \
                 must use TLS",
                None,
            ),
            1044 | 1142 | 1143 => {
                error.with_hint("check the name, and grant the user SELECT", None)
            }
            _ => error,
        }
    }
}

fn cause_of(why: &mysql::Error) -> String {
    match why {
        mysql::Error::DriverError(DriverError::CouldNotConnect(Some((_, cause, _)))) => {
            cause.clone()
        }
        mysql::Error::DriverError(cause) => cause.to_string(),
        mysql::Error::IoError(cause) => cause.to_string(),
        mysql::Error::CodecError(cause) => cause.to_string(),
        other => other.to_string(),
    }
}

fn io_kind(why: &mysql::Error) -> Option<io::ErrorKind> {
    match why {
        mysql::Error::IoError(cause) | mysql::Error::CodecError(PacketCodecError::Io(cause)) => {
            Some(cause.kind())
        }
        _ => None,
    }
}

/// The handshake is made with the first write, and rustls then reports its faults as invalid data.
pub fn is_tls_failure(why: &mysql::Error) -> bool {
    matches!(why, mysql::Error::TlsError(_)) || io_kind(why) == Some(ErrorKind::InvalidData)
}
