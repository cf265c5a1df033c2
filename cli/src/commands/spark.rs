//! The flags that choose an engine, and the hidden command that Spark's executors run.

use std::io::{self, BufWriter, Read};
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use clap::Args;
use lalian_core::engine::error::quoted;
use lalian_core::{Result, error, refuse};
use lalian_io::context::Context;
use lalian_table::cluster::{Attempt, Cluster, Engine, ShuffleMessage};
use lalian_table::run_task;

use super::Invocation;
use super::flags::one_of;
use crate::spark::Spark;

#[derive(Args)]
#[command(next_help_heading = "Engine")]
pub struct EngineFlags {
    /// Where the work runs. Spark's executors must reach the table and the files, and --memory is
    /// that of each task
    #[arg(long, value_parser = one_of::<Engine>(), default_value = "local", ignore_case = true)]
    engine: Engine,
    /// Spark's master, such as yarn or spark://host:7077 [default: that of Spark's configuration]
    #[arg(long, value_name = "URL")]
    master: Option<String>,
    /// Further options for spark-submit, as in --spark-options "--queue etl --num-executors 50"
    #[arg(long, value_name = "OPTIONS", allow_hyphen_values = true)]
    spark_options: Vec<String>,
}

impl EngineFlags {
    pub fn cluster(&self, context: &Context) -> Result<Option<Arc<dyn Cluster>>> {
        if self.engine == Engine::Local {
            if self.master.is_some() || !self.spark_options.is_empty() {
                refuse!(
                    Options,
                    "--master and --spark-options are for Spark",
                    hints = ["add --engine spark, or leave them out"]
                );
            }
            return Ok(None);
        }
        // The options may hold a secret, so the message does not repeat them.
        let options = shlex::split(&self.spark_options.join(" "))
            .ok_or_else(|| error!(Options, "--spark-options has a quote that is not closed"))?;
        Spark::cluster(self.master.as_deref(), &options, context).map(Some)
    }
}

/// Takes a job and its messages on stdin, and sends messages on stdout
#[derive(Args)]
pub struct TaskArgs {
    /// The stage's name, for people who list processes
    stage: String,
    #[arg(long)]
    task: usize,
    #[arg(long)]
    attempt: usize,
    #[arg(long)]
    cores: usize,
}

impl TaskArgs {
    /// An error goes to stderr as a line of JSON, for the driver to pass on.
    pub fn run(self, invocation: &Invocation) -> ExitCode {
        let Err(error) = self.serve(invocation.context.memory) else {
            return ExitCode::SUCCESS;
        };
        invocation
            .console
            .say(&serde_json::json!(error.details()).to_string());
        ExitCode::FAILURE
    }

    fn serve(&self, memory: usize) -> Result<()> {
        let context = Context::on_cores(memory, self.cores)?;
        let broken = |why| {
            error!(
                Io,
                "the task {stage} lost its link to Spark: {why}",
                stage = quoted(&self.stage),
                why
            )
        };
        let mut messages =
            std::iter::from_fn(|| match ShuffleMessage::read(&mut io::stdin().lock()) {
                Ok(None) => {
                    // The input stays open for as long as the task is wanted.
                    let stop = context.stop.clone();
                    std::thread::spawn(move || {
                        _ = io::stdin().read(&mut [0]);
                        stop.store(true, Ordering::Relaxed);
                    });
                    None
                }
                read => read.map_err(broken).transpose(),
            })
            .fuse();
        let job = messages
            .next()
            .transpose()?
            .map(|job| job.bytes)
            .unwrap_or_default();
        let mut out = BufWriter::with_capacity(1 << 20, io::stdout().lock());
        let attempt = Attempt {
            task: self.task,
            attempt: self.attempt,
        };
        run_task(
            &job,
            attempt,
            &mut messages,
            &mut |message| message.write(&mut out).map_err(broken),
            &context,
        )?;
        ShuffleMessage::write_end(&mut out).map_err(broken)
    }
}
