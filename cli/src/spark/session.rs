//! The conversation with `driver.py`, over a socket on loopback, since `spark-submit` passes on no
//! pipe.
//!
//! The driver calls with a token that only it was given. From then on each side sends lists of
//! messages, the first of which is JSON: lalian the stages to run, and the driver an [`Answer`].
//! The driver ends when the socket closes.

use std::io::{self, BufReader, BufWriter, ErrorKind, Read};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use lalian_core::engine::error::Details;
use lalian_core::{Error, Result, error};
use lalian_io::context::Context;
use lalian_io::store::unique_id;
use lalian_table::cluster::{ShuffleMessage, Stage};
use serde::Deserialize;

use super::submit::Submit;

const TICK: Duration = Duration::from_millis(20);

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Answer {
    Ready {
        application: String,
        slots: usize,
    },
    /// A task's own error.
    Refused(Details),
    Failed(String),
}

pub struct SparkSession {
    /// Declared first, so that the driver is told to end before `submit` waits for it.
    link: BufReader<Link>,
    submit: Submit,
    application: String,
    pub slots: usize,
}

/// Waits for the driver for as long as the job should go on.
struct Link {
    stream: TcpStream,
    context: Context,
}

impl Read for Link {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        loop {
            self.context.go_on().map_err(io::Error::other)?;
            match self.stream.read(into) {
                Err(why) if matches!(why.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut) => {}
                other => return other,
            }
        }
    }
}

impl SparkSession {
    pub fn start(arguments: &[String], context: &Context) -> Result<Self> {
        context.stage("starting Spark", "", None);
        let deaf = |why| {
            error!(
                Io,
                "cannot listen on loopback for Spark's driver: {why}", why
            )
        };
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).map_err(deaf)?;
        let port = listener.local_addr().map_err(deaf)?.port();
        let token = unique_id() + &unique_id();
        listener.set_nonblocking(true).map_err(deaf)?;
        let variables = [
            ("LALIAN_PORT", port.to_string()),
            ("LALIAN_TOKEN", token.clone()),
            ("LALIAN_MEGABYTES", (context.memory >> 20).to_string()),
        ];
        let mut submit = Submit::start(arguments, &variables)?;
        let stream = loop {
            if let Ok(Some(stream)) = accept(&listener, &token) {
                break stream;
            }
            if let Err(stopped) = context.sleep(TICK) {
                // A driver that finds no one to call ends.
                drop(listener);
                return Err(stopped);
            }
            if submit.has_ended() {
                return Err(submit.early_failure());
            }
        };
        let link = BufReader::new(Link {
            stream,
            context: context.clone(),
        });
        let mut session = Self {
            link,
            submit,
            application: String::new(),
            slots: 0,
        };
        session.answer()?;
        let application = &session.application;
        let log = session.submit.log().display();
        context.notice(&format!(
            "Spark application {application} runs; until it ends, its log is {log}"
        ));
        Ok(session)
    }

    pub fn run(
        &mut self,
        stages: &[Stage],
        messages: &[ShuffleMessage],
    ) -> Result<Vec<ShuffleMessage>> {
        let ask = || {
            let mut out = BufWriter::new(&self.link.get_ref().stream);
            ShuffleMessage {
                to: 0,
                bytes: serde_json::to_vec(stages)?,
            }
            .write(&mut out)?;
            messages
                .iter()
                .try_for_each(|message| message.write(&mut out))?;
            ShuffleMessage::write_end(&mut out)
        };
        ask().map_err(|_| self.lost())?;
        self.answer()
    }

    fn answer(&mut self) -> Result<Vec<ShuffleMessage>> {
        let messages = std::iter::from_fn(|| ShuffleMessage::read(&mut self.link).transpose())
            .collect::<io::Result<Vec<_>>>();
        // Ctrl-C reaches Spark too, and what it then says is no news.
        self.link.get_ref().context.go_on()?;
        let mut messages = messages.map_err(|_| self.lost())?.into_iter();
        match messages
            .next()
            .and_then(|first| serde_json::from_slice(&first.bytes).ok())
            .ok_or_else(|| self.lost())?
        {
            Answer::Ready { application, slots } => {
                (self.application, self.slots) = (application, slots)
            }
            Answer::Refused(details) => return Err(Error::of_details(details)),
            Answer::Failed(cause) => return Err(self.submit.failure(&cause)),
        }
        Ok(messages.collect())
    }

    fn lost(&mut self) -> Error {
        self.submit
            .failure("its driver ended before the job did, so nothing was committed")
    }
}

/// A waiting caller, if it knows the token.
fn accept(listener: &TcpListener, token: &str) -> io::Result<Option<TcpStream>> {
    let (mut stream, _) = listener.accept()?;
    let mut said = vec![0; token.len()];
    stream.set_nonblocking(false)?;
    stream.set_read_timeout(Some(Duration::from_secs(10)))?;
    stream.read_exact(&mut said)?;
    stream.set_read_timeout(Some(TICK))?;
    stream.set_nodelay(true)?;
    Ok((said == token.as_bytes()).then_some(stream))
}
