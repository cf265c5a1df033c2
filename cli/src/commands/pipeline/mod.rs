//! The commands of a pipeline.

mod init;
mod run;
mod status;
mod verify;

use std::path::{Path, PathBuf};

use clap::Args;
use lalian_core::Result;
use lalian_pipeline::config::{Config, DEFAULT_FILE};

pub use self::init::InitArgs;
pub use self::run::RunArgs;
pub use self::status::StatusArgs;
pub use self::verify::VerifyArgs;
use crate::spark::Spark;

pub fn read_config(path: &Path) -> Result<Config> {
    let mut config = Config::read(path)?;
    config.spark = Some(Spark::cluster);
    Ok(config)
}

#[derive(Args)]
struct PipelineFlags {
    /// The pipeline's file
    #[arg(long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
    /// Only this table. May be given more than once
    #[arg(long = "table", value_name = "NAME")]
    tables: Vec<String>,
}
