//! A server's events from some place on, each with its checksum verified.

use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use lalian_core::{Error, Result, error};
use lalian_io::context::Context;
use mysql::binlog::BinlogChecksumAlg;
use mysql::binlog::events::Event;
use mysql::{BinlogDumpFlags, BinlogRequest};

use super::event::FORMAT_DESCRIPTION;
use super::setup::lacking_grant;
use crate::mysql::server::Server;
use crate::mysql::session::Session;

const CHUNK_BYTES: usize = 256 << 10;
const TICK: Duration = Duration::from_millis(50);
/// The server cannot send what was asked for, or finds its file damaged.
const CANNOT_SEND: u16 = 1236;

pub struct Dump {
    chunks: Receiver<Result<Vec<Event>>>,
    chunk: std::vec::IntoIter<Event>,
    server: Server,
    context: Context,
}

impl Dump {
    /// The first event describes the file. The session is used up.
    pub fn open(mut session: Session, file: &str, offset: u64, context: &Context) -> Result<Self> {
        let server = session.server.clone();
        log::info!("{server}: reading the binary log from {file}:{offset}");
        // Without this, MariaDB sends no GTIDs.
        session.execute("set @mariadb_slave_capability = 4")?;
        let account = session.account()?;
        // Readers that have one id end each other's connections, except for id 0.
        let request = BinlogRequest::new(0)
            .with_filename(file.as_bytes().to_vec())
            .with_pos(offset)
            .with_flags(BinlogDumpFlags::BINLOG_DUMP_NON_BLOCK);
        // On a thread of its own, a blocked read can be given up, and the driver's panic on a
        // damaged event only ends the stream.
        let (sender, chunks) = sync_channel(2);
        std::thread::spawn(move || {
            if let Err(error) = receive(session, request, &account, &sender) {
                _ = sender.send(Err(error));
            }
        });
        Ok(Self {
            chunks,
            chunk: Vec::new().into_iter(),
            server,
            context: context.clone(),
        })
    }

    /// The caller knows where the log ends and asks for no more, so an end is a failure. A server
    /// gives no other sign of a dump that was killed.
    pub fn next(&mut self) -> Result<Event> {
        loop {
            if let Some(event) = self.chunk.next() {
                return Ok(event);
            }
            self.context.go_on()?;
            match self.chunks.recv_timeout(TICK) {
                Ok(chunk) => self.chunk = chunk?.into_iter(),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    return Err(error!(
                        Unavailable,
                        "the binary log from MySQL at {server} broke off before its end",
                        hints = ["run the command again"],
                        server = self.server
                    ));
                }
            }
        }
    }
}

fn receive(
    session: Session,
    request: BinlogRequest,
    account: &str,
    sender: &SyncSender<Result<Vec<Event>>>,
) -> Result<()> {
    let server = session.server.clone();
    let failed = |why: mysql::Error| match why {
        mysql::Error::MySqlError(said) if said.code == CANNOT_SEND => {
            damaged(&server, &said.message)
        }
        why => lacking_grant(server.failure(&why), account),
    };
    let (connection, _alive) = session.into_connection();
    let mut chunk = Vec::new();
    let mut bytes = 0;
    let mut has_begun = false;
    let mut outcome = Ok(());
    for event in connection.get_binlog_stream(request).map_err(failed)? {
        let event = match event {
            Ok(event) if has_wrong_checksum(&event) => Err(damaged(&server, "a checksum is wrong")),
            other => other.map_err(failed),
        };
        // What came before a failure may be all that is wanted.
        let Ok(event) = event.map_err(|error| outcome = Err(error)) else {
            break;
        };
        has_begun |= event.header().event_type_raw() == FORMAT_DESCRIPTION;
        if has_begun {
            bytes += event.data().len() + size_of::<Event>();
            chunk.push(event);
        }
        if bytes >= CHUNK_BYTES {
            bytes = 0;
            if sender.send(Ok(std::mem::take(&mut chunk))).is_err() {
                return Ok(());
            }
        }
    }
    _ = sender.send(Ok(chunk));
    outcome
}

fn has_wrong_checksum(event: &Event) -> bool {
    let crc32 = BinlogChecksumAlg::BINLOG_CHECKSUM_ALG_CRC32;
    event.footer().get_checksum_alg() == Ok(Some(crc32))
        && event.checksum() != Some(event.calc_checksum(crc32).to_le_bytes())
}

fn damaged(server: &Server, cause: &str) -> Error {
    error!(
        Unavailable,
        "cannot read the binary log of MySQL at {server}: {cause}",
        hints = [
            "run the command again",
            "if a file of it is damaged, run FLUSH BINARY LOGS and PURGE BINARY LOGS TO the file \
             after that one, and lalian reads the tables whole"
        ],
        server,
        cause
    )
}
