//! What `-v` and `-vv` add to stderr, so that an operator can tell where a night's time went.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use lalian_io::context::{Event, lock};
use log::{LevelFilter, Log, Metadata, Record};

use super::console::Console;

struct Logger {
    console: Console,
    began: Instant,
}

impl Log for Logger {
    /// Libraries log too, and nothing keeps secrets out of their lines.
    fn enabled(&self, metadata: &Metadata) -> bool {
        metadata.target().starts_with("lalian")
    }

    fn log(&self, record: &Record) {
        if self.enabled(record.metadata()) {
            let seconds = self.began.elapsed().as_secs_f64();
            self.console
                .say(&format!("[{seconds:8.3}] {}", record.args()));
        }
    }

    fn flush(&self) {}
}

pub fn start(verbosity: u8, console: &Console) {
    let level = match verbosity {
        0 => return,
        1 => LevelFilter::Info,
        _ => LevelFilter::Debug,
    };
    let logger = Logger {
        console: console.clone(),
        began: Instant::now(),
    };
    if log::set_logger(Box::leak(Box::new(logger))).is_ok() {
        log::set_max_level(level);
    }
}

/// Times the stages of a command. Each lasts until the next begins.
#[derive(Clone, Default)]
pub struct Stopwatch(Arc<Mutex<Option<Stage>>>);

impl Stopwatch {
    pub fn hear(&self, event: &Event) {
        match *event {
            Event::Stage { name, unit, .. } => {
                *lock(&self.0) = Some(Stage {
                    name: name.to_owned(),
                    unit: unit.to_owned(),
                    began: Instant::now(),
                    done: 0,
                });
            }
            Event::Advance(by) => lock(&self.0).iter_mut().for_each(|stage| stage.done += by),
            Event::Notice(_) => {}
        }
    }

    pub fn stop(&self) {
        *lock(&self.0) = None;
    }
}

/// Logs its time when it is dropped.
struct Stage {
    name: String,
    unit: String,
    began: Instant,
    done: u64,
}

impl Drop for Stage {
    fn drop(&mut self) {
        let Self {
            name, unit, done, ..
        } = &*self;
        let seconds = self.began.elapsed().as_secs_f64();
        if unit.is_empty() {
            log::info!("{name} took {seconds:.3} s");
        } else {
            log::info!("{name} took {seconds:.3} s, for {done} {unit}");
        }
    }
}
