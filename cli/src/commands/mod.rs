//! The command line. Each command reads its arguments, calls the library, and prints.

mod alter;
mod compat;
mod console;
mod demo;
mod erase;
mod flags;
mod grid;
mod inspect;
mod logging;
mod migration;
mod pipeline;
mod show;
mod spark;
mod table_name;
mod warehouse;
mod write;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::sync::{Arc, Mutex};

use clap::error::ContextValue;
use clap::{ArgAction, CommandFactory, Parser, Subcommand};
use lalian_core::engine::error::without_password;
use lalian_core::engine::terms::Terms;
use lalian_core::{Result, error};
use lalian_io::context::{Context, lock, parse_size};
use lalian_io::store::Location;
use lalian_table::Table;

use self::console::Console;
use self::logging::Stopwatch;

/// Keeps the history of changing tables as zipper tables (SCD type 2): one row for each version,
/// with the first and last day on which it held. The history is right in whatever order the days
/// arrive.
#[derive(Parser)]
#[command(
    name = "lalian",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  lalian demo
  lalian merge orders_zip day1.csv --date 2026-03-01 --key order_id
  lalian show orders_zip --as-of 2026-03-01
  lalian init mysql://reader@db/shop && lalian run

Exit codes: 0 done, 1 refused or failed, 2 wrong usage. A refusal leaves the table as it was."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print the result as JSON, for programs
    #[arg(long, global = true, help_heading = "Everywhere")]
    json: bool,
    /// Say on stderr which SQL is sent, which files are read, and how long each stage takes. Twice
    /// for every detail
    #[arg(short, long, global = true, action = ArgAction::Count, help_heading = "Everywhere")]
    verbose: u8,
    /// The memory to work within, such as 2GB. What does not fit is sorted in TMPDIR
    #[arg(
        long,
        global = true,
        env = "LALIAN_MEMORY",
        help_heading = "Everywhere"
    )]
    #[arg(value_name = "SIZE", default_value = "512MB", value_parser = parse_size)]
    memory: usize,
}

#[derive(Subcommand)]
enum Command {
    Demo(demo::DemoArgs),
    Merge(Box<write::MergeArgs>),
    Show(show::ShowArgs),
    Diff(show::DiffArgs),
    Log(inspect::LogArgs),
    Rollback(write::RollbackArgs),
    Undo(write::UndoArgs),
    Alter(Box<alter::AlterArgs>),
    Expire(alter::ExpireArgs),
    Erase(erase::EraseArgs),
    Check(inspect::CheckArgs),
    Compact(write::CompactArgs),
    Adopt(Box<migration::AdoptArgs>),
    Compare(Box<migration::CompareArgs>),
    Export(warehouse::ExportArgs),
    Sql(warehouse::SqlArgs),
    Init(pipeline::InitArgs),
    Run(pipeline::RunArgs),
    Verify(pipeline::VerifyArgs),
    Status(pipeline::StatusArgs),
    Datax(compat::DataxArgs),
    Sqoop(compat::SqoopArgs),
    #[command(hide = true)]
    SparkTask(spark::TaskArgs),
    /// Print a script that makes a shell complete lalian's commands and flags
    #[command(after_help = "Example:\n  source <(lalian completions bash)")]
    Completions {
        shell: clap_complete::Shell,
    },
}

/// What a command works with.
#[derive(Clone)]
struct Invocation {
    console: Console,
    context: Context,
    json: bool,
}

impl Invocation {
    fn table(&self, path: &str) -> Result<Table> {
        Ok(Table::new(Location::parse(path)?, &self.context))
    }

    /// Prints a summary: as JSON for a program, or as `text` for a person.
    fn report(&self, summary: &impl serde::Serialize, text: impl FnOnce() -> String) -> Result<()> {
        let json = || {
            serde_json::to_string(summary)
                .map_err(|why| error!(Internal, "cannot print JSON: {why}", why))
        };
        self.console.print(
            &(if self.json {
                json()?
            } else {
                console::printable(&text())
            } + "\n"),
        )
    }

    /// Lets a writing command stop cleanly on SIGINT or SIGTERM, and fail instead of die past a
    /// file size limit.
    fn stop_on_signals(&self) -> Result<()> {
        use signal_hook::consts::TERM_SIGNALS;
        use signal_hook::flag::{register, register_conditional_default};
        let failed = |why| error!(Io, "cannot handle signals: {why}", why);
        lalian_io::store::give_up_on(self.context.stop.clone());
        for &signal in TERM_SIGNALS {
            // A second signal ends the process at once, which a commit survives too.
            register_conditional_default(signal, self.context.stop.clone()).map_err(failed)?;
            register(signal, self.context.stop.clone()).map_err(failed)?;
        }
        #[cfg(unix)]
        register(signal_hook::consts::SIGXFSZ, Default::default()).map_err(failed)?;
        Ok(())
    }
}

fn help_of(command: &str) -> String {
    Arguments::command()
        .find_subcommand_mut(command)
        .map(|command| command.render_long_help().to_string())
        .unwrap_or_default()
}

/// Whether a command that ran to its end found all well.
fn verdict(is_well: bool) -> Result<ExitCode> {
    Ok(if is_well {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

impl Command {
    fn terms(&self) -> Terms {
        match self {
            Self::Run(_) | Self::Verify(_) | Self::Status(_) => Terms::Pipeline,
            _ => Terms::CommandLine,
        }
    }
}

fn run(command: Command, invocation: &Invocation) -> Result<ExitCode> {
    match command {
        Command::Merge(arguments) => arguments.run(invocation)?,
        Command::Show(arguments) => arguments.run(invocation)?,
        Command::Diff(arguments) => arguments.run(invocation)?,
        Command::Log(arguments) => arguments.run(invocation)?,
        Command::Rollback(arguments) => arguments.run(invocation)?,
        Command::Undo(arguments) => arguments.run(invocation)?,
        Command::Alter(arguments) => arguments.run(invocation)?,
        Command::Expire(arguments) => arguments.run(invocation)?,
        Command::Erase(arguments) => arguments.run(invocation)?,
        Command::Check(arguments) => return arguments.run(invocation),
        Command::Compact(arguments) => arguments.run(invocation)?,
        Command::Adopt(arguments) => arguments.run(invocation)?,
        Command::Compare(arguments) => return arguments.run(invocation),
        Command::Demo(arguments) => arguments.run(invocation)?,
        Command::Export(arguments) => arguments.run(invocation)?,
        Command::Sql(arguments) => arguments.run(invocation)?,
        Command::Init(arguments) => arguments.run(invocation)?,
        Command::Run(arguments) => return arguments.run(invocation),
        Command::Verify(arguments) => return arguments.run(invocation),
        Command::Status(arguments) => arguments.run(invocation)?,
        Command::Datax(arguments) => return arguments.run(invocation),
        Command::Sqoop(arguments) => arguments.run(invocation)?,
        Command::SparkTask(arguments) => return Ok(arguments.run(invocation)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "lalian", &mut script);
            invocation
                .console
                .print(&String::from_utf8_lossy(&script))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A usage error repeats the argument at fault, which may be an address with its password.
fn parse_arguments() -> Arguments {
    Arguments::try_parse().unwrap_or_else(|mut error| {
        let context = Vec::from_iter(error.context().map(|(kind, value)| (kind, value.clone())));
        for (kind, value) in context {
            match value {
                ContextValue::String(text) => {
                    _ = error.insert(kind, ContextValue::String(without_password(&text)))
                }
                ContextValue::StyledStrs(tips)
                    if tips.iter().any(|tip| tip.to_string().contains("://")) =>
                {
                    _ = error.remove(kind)
                }
                _ => {}
            }
        }
        error.exit()
    })
}

pub fn main() -> ExitCode {
    // A decoder's panic on a damaged file becomes an error, so none is printed until it is known to
    // be lalian's.
    static LAST_PANIC: Mutex<String> = Mutex::new(String::new());
    std::panic::set_hook(Box::new(|panic| *lock(&LAST_PANIC) = panic.to_string()));

    let Arguments {
        command,
        json,
        verbose,
        memory,
    } = parse_arguments();
    let console = Console::new();
    let stopwatch = Stopwatch::default();
    logging::start(verbose, &console);
    let terms = command.terms();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        let mut context = Context::new(memory)?;
        crate::allocator::keep_within(memory);
        let hearers = (console.clone(), stopwatch.clone());
        context.listener = Arc::new(move |event| {
            hearers.0.hear(&event);
            hearers.1.hear(&event);
        });
        context.terms = terms;
        run(
            command,
            &Invocation {
                console: console.clone(),
                context,
                json,
            },
        )
    }));
    console.end_progress();
    stopwatch.stop();
    let fault = |_| {
        Err(error!(
            Internal,
            "lalian has a fault, which is worth reporting",
            hints = ["no table is left half changed: {lock}"],
            lock = lock(&LAST_PANIC)
        ))
    };
    outcome.unwrap_or_else(fault).unwrap_or_else(|error| {
        console.error(&error.worded(terms));
        ExitCode::FAILURE
    })
}
