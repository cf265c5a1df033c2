//! What every long job shares: a memory budget, the threads that fit into it, progress, and a way
//! to stop.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use lalian_core::engine::terms::{Control, Terms};
use lalian_core::{Result, error, refuse};
use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

pub const DEFAULT_MEMORY: usize = 512 << 20;
const LEAST_MEMORY: usize = 64 << 20;
/// The code, the stacks and the buffers that a process has before it reads a row.
const PROGRAM_BYTES: usize = 24 << 20;
/// A copy in HDFS holds about a quarter of this in its buffers.
const BYTES_PER_WAITING_THREAD: usize = 48 << 20;

pub enum Event<'a> {
    /// A new stage begins. `total` counts its `unit`s, where that is known.
    Stage {
        name: &'a str,
        unit: &'a str,
        total: Option<u64>,
    },
    Advance(u64),
    /// Something that a person should hear of while the job runs.
    Notice(&'a str),
}

pub type Listener = Arc<dyn Fn(Event<'_>) + Send + Sync>;

#[derive(Clone)]
pub struct Context {
    pub memory: usize,
    /// The bytes of rows that one task holds at a time, and so the size of a file in memory.
    pub batch_budget: usize,
    /// How many such tasks fit into the memory budget at once.
    pub workers: usize,
    pub stop: Arc<AtomicBool>,
    pub listener: Listener,
    /// The words for messages.
    pub terms: Terms,
    pool: Arc<ThreadPool>,
    waiting_pool: Arc<OnceLock<Result<ThreadPool>>>,
}

impl Context {
    pub fn new(memory: usize) -> Result<Self> {
        Self::on_cores(
            memory,
            std::thread::available_parallelism().map_or(1, usize::from),
        )
    }

    pub fn on_cores(memory: usize, cores: usize) -> Result<Self> {
        if memory < LEAST_MEMORY {
            refuse!(
                Options,
                "lalian needs at least {limit} MB of memory",
                hints = ["raise {memory}"],
                limit = LEAST_MEMORY >> 20,
                memory = Control::Memory
            );
        }
        let batch_budget = (memory / 20).min(32 << 20);
        // Two threads more than cores keep them busy while others wait for the disk.
        let pool = Arc::new(start_threads((cores + 2).min(memory / batch_budget))?);
        // A task holds its rows, a sorted copy, those that it adds, and their encoded bytes; the
        // allocator keeps more.
        let workers = ((memory - PROGRAM_BYTES) / (6 * batch_budget)).min(cores + 1);
        Ok(Self {
            memory,
            batch_budget,
            workers,
            stop: Arc::default(),
            listener: Arc::new(|_| ()),
            terms: Terms::default(),
            pool,
            waiting_pool: Arc::default(),
        })
    }

    /// The same, with fewer tasks at once if each holds rows that were cut under a greater budget.
    #[must_use]
    pub fn for_rows_of(&self, weight: usize) -> Self {
        let fitting = (self.memory - PROGRAM_BYTES) / weight.max(1).saturating_mul(4);
        Self {
            workers: fitting.clamp(1, self.workers),
            ..self.clone()
        }
    }

    pub fn stage(&self, name: &str, unit: &str, total: Option<u64>) {
        (self.listener)(Event::Stage { name, unit, total });
    }

    /// Counts progress, and fails if the job should stop.
    pub fn advance(&self, by: usize) -> Result<()> {
        (self.listener)(Event::Advance(by as u64));
        self.go_on()
    }

    pub fn notice(&self, message: &str) {
        (self.listener)(Event::Notice(message));
    }

    /// The same, but deaf to a request to stop.
    #[must_use]
    pub fn unstoppable(&self) -> Self {
        Self {
            stop: Arc::default(),
            ..self.clone()
        }
    }

    pub fn go_on(&self) -> Result<()> {
        if self.stop.load(Ordering::Relaxed) {
            refuse!(
                Aborted,
                "stopped on request",
                hints = ["nothing unfinished was kept"]
            );
        }
        Ok(())
    }

    /// Sleeps, unless the job should stop.
    pub fn sleep(&self, duration: Duration) -> Result<()> {
        let began = Instant::now();
        while let Some(left) = duration.checked_sub(began.elapsed()) {
            self.go_on()?;
            std::thread::sleep(left.min(Duration::from_millis(50)));
        }
        Ok(())
    }

    /// Runs small tasks on all threads.
    pub fn each<I: Sync, T: Send>(
        &self,
        items: &[I],
        task: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.each_in(&self.pool, items, task)
    }

    /// Runs small tasks that mostly wait for a store, on more threads than cores. HDFS often takes
    /// half a second to close a file.
    pub fn each_waiting<I: Sync>(
        &self,
        items: &[I],
        task: impl Fn(&I) -> Result<()> + Sync,
    ) -> Result<()> {
        let threads = (self.memory / BYTES_PER_WAITING_THREAD).clamp(4, 32);
        if threads.min(items.len()) <= self.pool.current_num_threads() {
            return self.each(items, task).map(drop);
        }
        let pool = self.waiting_pool.get_or_init(|| start_threads(threads));
        self.each_in(pool.as_ref().map_err(Clone::clone)?, items, task)
            .map(drop)
    }

    fn each_in<I: Sync, T: Send>(
        &self,
        pool: &ThreadPool,
        items: &[I],
        task: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        pool.install(|| {
            items
                .par_iter()
                .with_max_len(1)
                .map(|item| self.go_on().and_then(|()| task(item)))
                .collect()
        })
    }

    /// Runs small tasks that use their items up.
    pub fn each_owned<I: Send, T: Send>(
        &self,
        items: Vec<I>,
        task: impl Fn(I) -> Result<T> + Sync + Send,
    ) -> Result<Vec<T>> {
        self.pool
            .install(|| items.into_par_iter().with_max_len(1).map(task).collect())
    }

    pub fn join<A: Send, B: Send>(
        &self,
        a: impl FnOnce() -> Result<A> + Send,
        b: impl FnOnce() -> Result<B> + Send,
    ) -> Result<(A, B)> {
        let (a, b) = self.pool.join(a, b);
        Ok((a?, b?))
    }

    /// Has other threads take the items that `produce` makes, as far as they keep up. The error of
    /// the earliest item wins.
    pub fn pipeline<I: Send>(
        &self,
        produce: impl FnOnce(&mut dyn FnMut(I) -> Result<()>) -> Result<()> + Send,
        take: impl Fn(I) -> Result<()> + Sync,
    ) -> Result<()> {
        let waiting = AtomicUsize::new(0);
        let failures = Mutex::new(BTreeMap::new());
        let run = |number: usize, item| {
            if let Err(error) = take(item) {
                lock(&failures).insert(number, error);
            }
            waiting.fetch_sub(1, Ordering::Relaxed);
        };
        let produced = self.pool.scope(|scope| {
            let mut count = 0;
            produce(&mut |item| {
                let (number, run) = (count, &run);
                count += 1;
                if waiting.fetch_add(1, Ordering::Relaxed) + 1 < self.workers {
                    scope.spawn(move |_| run(number, item));
                } else {
                    run(number, item);
                }
                lock(&failures).values().next().cloned().map_or(Ok(()), Err)
            })
        });
        into_inner(failures)
            .into_values()
            .next()
            .map_or(produced, Err)
    }

    /// Runs tasks that each hold a batch budget of rows, in order, as many at once as fit. The
    /// first item's error wins.
    pub fn each_large<I: Sync, T: Send>(
        &self,
        items: &[I],
        task: impl Fn(&I) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let next = AtomicUsize::new(0);
        let results = Mutex::new(Vec::new());
        let worker = |_| {
            while let at = next.fetch_add(1, Ordering::Relaxed)
                && let Some(item) = items.get(at)
            {
                let result = self.go_on().and_then(|()| task(item));
                if result.is_err() {
                    next.store(items.len(), Ordering::Relaxed);
                }
                lock(&results).push((at, result));
            }
        };
        self.pool.install(|| {
            (0..self.workers.min(items.len()))
                .into_par_iter()
                .with_max_len(1)
                .for_each(worker)
        });
        let mut results = into_inner(results);
        results.sort_by_key(|(at, _)| *at);
        results.into_iter().map(|(_, result)| result).collect()
    }
}

fn start_threads(count: usize) -> Result<ThreadPool> {
    ThreadPoolBuilder::new()
        .num_threads(count)
        .build()
        .map_err(|why| error!(Io, "cannot start threads: {why}", why))
}

/// A poisoned lock means a panic that is already on its way to the caller, and needs no second one.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn into_inner<T>(mutex: Mutex<T>) -> T {
    mutex.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Bytes from `512MB`, `2g` and the like, in powers of 1024. A bare number counts megabytes.
pub fn parse_size(text: &str) -> Result<usize> {
    let lower = text.trim().to_lowercase();
    let (number, unit) = lower.split_at(
        lower
            .find(|c: char| c.is_alphabetic())
            .unwrap_or(lower.len()),
    );
    let shift = match unit {
        "" | "m" | "mb" | "mib" => Some(20),
        "g" | "gb" | "gib" => Some(30),
        _ => None,
    };
    let bytes = number
        .trim()
        .parse::<usize>()
        .ok()
        .zip(shift)
        .and_then(|(number, shift)| number.checked_mul(1 << shift));
    bytes.ok_or_else(|| {
        error!(
            Options,
            "{text} is not a size",
            hints = ["write it as 512MB or 2GB"],
            text = format_args!("{text:?}")
        )
    })
}
