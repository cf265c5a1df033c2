//! How a command's TABLE is found: as a folder, or else as a pipeline's table.

use std::path::{Path, PathBuf};

use clap::Args;
use lalian_core::Result;
use lalian_io::store::Location;
use lalian_pipeline::config::{Config, DEFAULT_FILE};
use lalian_table::Table;

use super::Invocation;
use super::pipeline::read_config;

#[derive(Args)]
pub struct TableName {
    /// The table's folder, or its name in the pipeline
    table: String,
    #[command(flatten)]
    pipeline: PipelineFile,
}

impl TableName {
    pub fn open(&self, invocation: &Invocation) -> Result<Table> {
        self.pipeline.open(&self.table, invocation)
    }
}

#[derive(Args)]
pub struct PipelineFile {
    /// The pipeline in which to look for a name that no folder has [default: lalian.toml]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

impl PipelineFile {
    pub fn read(&self) -> Result<Config> {
        read_config(self.config.as_deref().unwrap_or(Path::new(DEFAULT_FILE)))
    }

    /// The pipeline, if the name means one of its tables.
    pub fn naming(&self, name: &str) -> Result<Option<Config>> {
        let has_file = self.config.is_some() || Path::new(DEFAULT_FILE).exists();
        if !has_file || name.contains(['/', '\\']) || Location::parse(name)?.exists()? {
            return Ok(None);
        }
        let config = self.read()?;
        config.tables_named(&[name.to_owned()])?;
        Ok(Some(config))
    }

    pub fn open(&self, name: &str, invocation: &Invocation) -> Result<Table> {
        match self.naming(name)? {
            Some(config) => config.zipper_of(
                config.tables_named(&[name.to_owned()])?[0],
                &invocation.context,
            ),
            None => invocation.table(name),
        }
    }
}
