//! The one extraction job: queries, run on a few connections at a time and streamed into sinks.
//!
//! Each query is one statement on a connection that does nothing else meanwhile, so it sees one
//! consistent snapshot, which ends with its last row.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use arrow_array::RecordBatch;
use lalian_core::{Result, error, refuse};
use lalian_io::context::{Context, into_inner, lock};
use lalian_io::output::RowSink;
use mysql::QueryResult;
use mysql::prelude::{Protocol, Queryable};

use super::column::{Decoding, SourceColumn};
use super::decode::RowDecoder;
use super::server::Server;
use super::session::Identity;
use crate::Read;

const BATCH_BYTES: usize = 1 << 20;
const TICK: Duration = Duration::from_millis(50);

#[derive(Clone)]
pub struct Query {
    pub server: Server,
    pub sql: String,
}

#[derive(Clone, Default)]
pub struct Extraction {
    pub queries: Vec<Query>,
    /// Statements that each connection runs first.
    pub setup: Vec<String>,
    pub connections: usize,
    pub decoding: Decoding,
    /// The binary protocol is faster and keeps every bit of a float. The text protocol takes any
    /// SQL.
    pub text_protocol: bool,
    pub rows_per_second: Option<u64>,
    pub bytes_per_second: Option<u64>,
    /// Connections stay open for later queries, until their server is told to disconnect.
    pub keeps_connections: bool,
}

enum Received {
    Connected(Identity),
    Columns(Vec<SourceColumn>),
    Rows(RecordBatch),
    Done { zero_dates: u64 },
}

struct Shared<'a> {
    context: &'a Context,
    began: Instant,
    total: Mutex<Read>,
    has_failed: AtomicBool,
}

impl Extraction {
    /// `open` is given each query's position and columns.
    pub fn run<'a>(
        &self,
        context: &Context,
        open: impl Fn(usize, &[SourceColumn]) -> Result<Box<dyn RowSink + 'a>> + Sync,
    ) -> Result<Read> {
        context.stage("extracting", "rows", None);
        let shared = Shared {
            context,
            began: Instant::now(),
            total: Mutex::default(),
            has_failed: AtomicBool::new(false),
        };
        let next = AtomicUsize::new(0);
        let failure = Mutex::new(None);
        let channel = || {
            while let at = next.fetch_add(1, Ordering::Relaxed)
                && at < self.queries.len()
                && !shared.has_failed.load(Ordering::Relaxed)
            {
                if let Err(error) =
                    self.run_query(&self.queries[at], &shared, |columns| open(at, columns))
                {
                    lock(&failure).get_or_insert(error);
                    shared.has_failed.store(true, Ordering::Relaxed);
                }
            }
        };
        std::thread::scope(|scope| {
            (0..self.connections.clamp(1, self.queries.len().max(1)))
                .for_each(|_| drop(scope.spawn(channel)))
        });
        // Whoever keeps the connections also reports their warnings.
        if !self.keeps_connections {
            for warning in self
                .queries
                .iter()
                .flat_map(|query| query.server.take_warnings())
            {
                context.notice(&format!("warning: {warning}"));
            }
        }
        into_inner(failure).map_or(Ok(into_inner(shared.total)), Err)
    }

    fn run_query<'a>(
        &self,
        query: &Query,
        shared: &Shared,
        open: impl Fn(&[SourceColumn]) -> Result<Box<dyn RowSink + 'a>>,
    ) -> Result<()> {
        // The reader has a thread of its own, so that decoding overlaps writing, and a blocked read
        // can be given up.
        let (sender, receiver) = sync_channel(2);
        let job = Self {
            queries: vec![query.clone()],
            ..self.clone()
        };
        let context = shared.context.clone();
        let mut connection = None;
        std::thread::spawn(move || {
            job.read(&sender, &context)
                .map_err(|error| sender.send(Err(error)).is_ok())
        });
        let outcome = self.receive(
            &receiver,
            query.server.time_limit,
            shared,
            &mut connection,
            open,
        );
        if let Some(connection) = connection {
            // The driver would drain the result, which keeps the snapshot open.
            connection.kill(&query.server);
        }
        outcome
    }

    /// `connection` names the connection for as long as it may be busy.
    fn receive<'a>(
        &self,
        receiver: &Receiver<Result<Received>>,
        time_limit: Option<Duration>,
        shared: &Shared,
        connection: &mut Option<Identity>,
        open: impl Fn(&[SourceColumn]) -> Result<Box<dyn RowSink + 'a>>,
    ) -> Result<()> {
        let began = Instant::now();
        let mut sink = None;
        loop {
            shared.context.go_on()?;
            if shared.has_failed.load(Ordering::Relaxed) {
                refuse!(Aborted, "another connection failed");
            }
            if let Some(limit) = time_limit.filter(|&limit| began.elapsed() > limit) {
                refuse!(
                    Source,
                    "the read was ended at its time limit of {limit}, since a long snapshot \
                     blocks ALTER TABLE",
                    hints = ["index the time columns, use more connections, or raise time_limit"],
                    limit = format_args!("{limit:?}")
                );
            }
            let total = *lock(&shared.total);
            if let Some(early) = self.due(total).checked_sub(shared.began.elapsed()) {
                std::thread::sleep(early.min(TICK));
                continue;
            }
            match receiver.recv_timeout(TICK) {
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    refuse!(Source, "the driver could not read what the server sent")
                }
                Ok(Err(error)) => return Err(error),
                Ok(Ok(Received::Connected(identity))) => *connection = Some(identity),
                Ok(Ok(Received::Columns(columns))) => sink = Some(open(&columns)?),
                Ok(Ok(Received::Rows(rows))) => {
                    let mut total = lock(&shared.total);
                    total.rows += rows.num_rows() as u64;
                    total.bytes += lalian_core::engine::table::byte_size(&rows) as u64;
                    drop(total);
                    shared.context.advance(rows.num_rows())?;
                    sink.iter_mut()
                        .try_for_each(|sink| sink.write(rows.clone()))?;
                }
                Ok(Ok(Received::Done { zero_dates })) => {
                    *connection = None;
                    lock(&shared.total).zero_dates += zero_dates;
                    return sink.map_or(Ok(()), RowSink::finish);
                }
            }
        }
    }

    /// How long the rate limits want this much to have taken.
    fn due(&self, total: Read) -> Duration {
        let limits = [
            (total.rows, self.rows_per_second),
            (total.bytes, self.bytes_per_second),
        ];
        limits
            .into_iter()
            .filter_map(|(done, rate)| {
                Some(Duration::from_secs_f64(done as f64 / rate?.max(1) as f64))
            })
            .max()
            .unwrap_or_default()
    }

    fn read(&self, sender: &SyncSender<Result<Received>>, context: &Context) -> Result<()> {
        let send = |message| {
            sender
                .send(Ok(message))
                .map_err(|_| error!(Aborted, "no one takes the rows"))
        };
        let Query { server, sql } = &self.queries[0];
        let mut session = if self.keeps_connections {
            server.borrow_session(context)?
        } else {
            server.connect()?
        };
        send(Received::Connected(session.identity.clone()))?;
        self.setup
            .iter()
            .try_for_each(|statement| session.execute(statement))?;
        let failed = |why| server.failure(&why);
        let zones = session.stand_in_zone.zip(server.zone);
        let connection = &mut session.connection;
        log::info!("{server}: {sql}");
        let zero_dates = if self.text_protocol {
            self.stream(
                connection.query_iter(sql).map_err(failed)?,
                zones,
                &send,
                &failed,
            )?
        } else {
            let statement = connection.prep(sql).map_err(failed)?;
            let zero_dates = self.stream(
                connection.exec_iter(&statement, ()).map_err(failed)?,
                zones,
                &send,
                &failed,
            )?;
            connection.close(statement).map_err(failed)?;
            zero_dates
        };
        if self.keeps_connections {
            server.return_session(session);
        } else {
            drop(session);
        }
        send(Received::Done { zero_dates })
    }

    fn stream(
        &self,
        result: QueryResult<impl Protocol>,
        zones: Option<(lalian_io::zone::Zone, lalian_io::zone::Zone)>,
        send: &dyn Fn(Received) -> Result<()>,
        failed: &dyn Fn(mysql::Error) -> lalian_core::Error,
    ) -> Result<u64> {
        let columns: Vec<_> = result
            .columns()
            .as_ref()
            .iter()
            .map(|column| SourceColumn::of(column, self.decoding))
            .collect();
        if columns.is_empty() {
            refuse!(
                Source,
                "the query gives no rows and no columns",
                hints = ["it must be a SELECT"]
            );
        }
        let mut decoder = RowDecoder::new(&columns, zones);
        send(Received::Columns(columns))?;
        // Under a rate limit, batches are a tenth of a second's rows.
        let most_rows = self
            .rows_per_second
            .map_or(usize::MAX, |rate| rate as usize / 10);
        for row in result {
            decoder.push(&row.map_err(failed)?)?;
            if decoder.bytes >= BATCH_BYTES || decoder.rows > most_rows {
                send(Received::Rows(decoder.batch()?))?;
            }
        }
        if decoder.rows > 0 {
            send(Received::Rows(decoder.batch()?))?;
        }
        Ok(decoder.zero_dates())
    }
}
