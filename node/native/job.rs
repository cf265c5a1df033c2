//! Work off the event loop, which JavaScript can watch and stop.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, Once};

use lalian_core::engine::js::{error_to_json, to_json};
use lalian_core::engine::terms::Terms;
use lalian_core::{Error, Result, error};
use lalian_io::context::{Context, DEFAULT_MEMORY, Event, lock};
use napi::bindgen_prelude::{AsyncTask, ToNapiValue, TypeName};
use napi::{Env, Task};
use napi_derive::napi;

/// Only text gets across, so the wrapper is sent JSON to make its error of.
fn thrown_in(terms: Terms, error: &Error) -> napi::Error {
    napi::Error::from_reason(error_to_json(error, terms).to_string())
}

pub fn thrown(error: Error) -> napi::Error {
    thrown_in(Terms::Node, &error)
}

#[derive(Default, serde::Serialize)]
struct Progress {
    stage: String,
    unit: String,
    done: u64,
    total: Option<u64>,
}

/// One call's memory budget, progress, and switch to stop it.
#[napi]
pub struct Job {
    context: Context,
    progress: Arc<Mutex<Progress>>,
}

#[napi]
impl Job {
    #[napi(constructor, catch_unwind)]
    pub fn new(megabytes: Option<u32>) -> napi::Result<Self> {
        let mut context =
            Context::new(megabytes.map_or(DEFAULT_MEMORY, |megabytes| (megabytes as usize) << 20))
                .map_err(thrown)?;
        context.terms = Terms::Node;
        let progress = Arc::new(Mutex::new(Progress::default()));
        let shared = progress.clone();
        context.listener = Arc::new(move |event| match event {
            Event::Stage { name, unit, total } => {
                *lock(&shared) = Progress {
                    stage: name.into(),
                    unit: unit.into(),
                    done: 0,
                    total,
                }
            }
            Event::Advance(by) => lock(&shared).done += by,
            Event::Notice(_) => {}
        });
        Ok(Self { context, progress })
    }

    #[napi]
    pub fn abort(&self) {
        self.context
            .stop
            .store(true, std::sync::atomic::Ordering::Relaxed);
    }

    #[napi]
    pub fn progress(&self) -> napi::Result<String> {
        to_json(&*lock(&self.progress)).map_err(thrown)
    }
}

impl Job {
    pub fn spawn<T: Send + ToNapiValue + TypeName + 'static>(
        &self,
        task: impl FnOnce(&Context) -> Result<T> + Send + 'static,
    ) -> Promised<T> {
        let context = self.context.clone();
        spawn(move || context.go_on().and_then(|()| task(&context)))
    }

    /// The same for a pipeline, whose messages speak of `lalian.toml`.
    pub fn spawn_pipeline(
        &self,
        task: impl FnOnce(&Context) -> Result<String> + Send + 'static,
    ) -> Promised<String> {
        let mut context = self.context.clone();
        context.terms = Terms::NodePipeline;
        spawn_in(context.terms, move || {
            context.go_on().and_then(|()| task(&context))
        })
    }
}

pub type Promised<T> = AsyncTask<Background<T>>;

pub struct Background<T> {
    task: Option<Box<dyn FnOnce() -> Result<T> + Send>>,
    terms: Terms,
}

pub fn spawn<T: Send + ToNapiValue + TypeName + 'static>(
    task: impl FnOnce() -> Result<T> + Send + 'static,
) -> Promised<T> {
    spawn_in(Terms::Node, task)
}

fn spawn_in<T: Send + ToNapiValue + TypeName + 'static>(
    terms: Terms,
    task: impl FnOnce() -> Result<T> + Send + 'static,
) -> Promised<T> {
    // A decoder's panic on damaged bytes becomes an error, and a library prints nothing. The hook
    // is this addon's alone.
    static QUIET: Once = Once::new();
    QUIET.call_once(|| std::panic::set_hook(Box::new(|_| ())));
    AsyncTask::new(Background {
        task: Some(Box::new(task)),
        terms,
    })
}

impl<T: Send + ToNapiValue + TypeName + 'static> Task for Background<T> {
    type Output = T;
    type JsValue = T;

    fn compute(&mut self) -> napi::Result<T> {
        let outcome = self
            .task
            .take()
            .and_then(|task| catch_unwind(AssertUnwindSafe(task)).ok());
        outcome
            .unwrap_or_else(|| {
                Err(error!(
                    Internal,
                    "lalian has a fault, which is worth reporting",
                    hints = ["no table is left half changed"]
                ))
            })
            .map_err(|error| thrown_in(self.terms, &error))
    }

    fn resolve(&mut self, _: Env, output: T) -> napi::Result<T> {
        Ok(output)
    }
}
