//! Results go to stdout; progress, warnings and errors to stderr. No control character of the data
//! reaches a terminal.

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use indicatif::{ProgressBar, ProgressStyle};
use lalian_core::{Result, refuse};
use lalian_io::context::{Event, lock};

#[derive(Clone)]
pub struct Console {
    /// Draws only if stderr is a terminal.
    bar: Arc<Mutex<Option<ProgressBar>>>,
    is_closed: Arc<AtomicBool>,
}

/// The text with control characters spelled out, but for line breaks and tabs.
pub fn printable(text: &str) -> String {
    escape(text, |character| matches!(character, '\n' | '\t'))
}

pub fn escape(text: &str, is_kept: impl Fn(char) -> bool) -> String {
    let reorders =
        |character| matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match (character.is_control() || reorders(character)) && !is_kept(character) {
            true => escaped.extend(character.escape_default()),
            false => escaped.push(character),
        }
    }
    escaped
}

impl Console {
    pub fn new() -> Self {
        Self {
            bar: Arc::default(),
            is_closed: Arc::default(),
        }
    }

    pub fn hear(&self, event: &Event) {
        match *event {
            Event::Stage { name, unit, total } => self.begin_progress(name, unit, total),
            Event::Advance(by) => lock(&self.bar).iter().for_each(|bar| bar.inc(by)),
            Event::Notice(message) => self.say(message),
        }
    }

    fn begin_progress(&self, name: &str, unit: &str, total: Option<u64>) {
        self.end_progress();
        let template = match total {
            Some(_) => "{msg} {wide_bar} {human_pos}/{human_len} {prefix}",
            None if unit.is_empty() => "{spinner} {msg}",
            None => "{spinner} {msg}: {human_pos} {prefix}",
        };
        let style =
            ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
        let bar = total
            .map_or_else(ProgressBar::new_spinner, ProgressBar::new)
            .with_style(style);
        *lock(&self.bar) = Some(
            bar.with_message(printable(name))
                .with_prefix(unit.to_owned()),
        );
    }

    pub fn end_progress(&self) {
        lock(&self.bar)
            .take()
            .iter()
            .for_each(ProgressBar::finish_and_clear);
    }

    /// Prints a result. A reader that has had enough, such as `head`, is no error.
    pub fn print(&self, text: &str) -> Result<()> {
        self.end_progress();
        let mut out = io::stdout().lock();
        let written = if out.is_terminal() {
            out.write_all(printable(text).as_bytes())
        } else {
            out.write_all(text.as_bytes())
        };
        match written.and_then(|()| out.flush()) {
            Err(why) if why.kind() == ErrorKind::BrokenPipe => {
                self.is_closed.store(true, Ordering::Relaxed)
            }
            Err(why) => refuse!(Io, "cannot write the output: {why}", why),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Prints piece after piece, until the reader has had enough.
    pub fn print_all(&self, pieces: impl Iterator<Item = Result<String>>) -> Result<()> {
        pieces
            .take_while(|_| !self.is_closed.load(Ordering::Relaxed))
            .try_for_each(|piece| self.print(&piece?))
    }

    /// The same, while up to `ahead` further pieces are made.
    pub fn print_ahead(
        &self,
        pieces: impl Iterator<Item = Result<String>>,
        ahead: usize,
    ) -> Result<()> {
        if ahead == 0 {
            return self.print_all(pieces);
        }
        let (sender, receiver) = std::sync::mpsc::sync_channel(ahead);
        std::thread::scope(|scope| {
            let printer = scope.spawn(|| self.print_all(receiver.into_iter()));
            // The printer hangs up once it has failed, or its reader has had enough.
            _ = pieces.into_iter().try_for_each(|piece| sender.send(piece));
            drop(sender);
            printer
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// A line for the person who watches. If stderr is gone there is no one to tell.
    pub fn say(&self, message: &str) {
        let write = || _ = writeln!(io::stderr(), "{}", printable(message));
        match &*lock(&self.bar) {
            Some(bar) => bar.suspend(write),
            None => write(),
        }
    }

    pub fn warn(&self, warnings: &[String]) {
        warnings
            .iter()
            .for_each(|warning| self.say(&format!("warning: {warning}")));
    }

    pub fn error(&self, message: &str) {
        self.say(&format!("error: {message}"));
    }
}
