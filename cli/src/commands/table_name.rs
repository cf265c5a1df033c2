//! How a command's TABLE is found: as a folder, or else as a pipeline's table.

use std::path::{Path, PathBuf};

use clap::Args;
use lalian_core::Result;
use lalian_io::store::Location;
use lalian_pipeline::TableJob;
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

    /// Changes the table by one of two means, as it is a pipeline's or not.
    pub fn change<T>(
        &self,
        invocation: &Invocation,
        alone: impl FnOnce(&Table) -> Result<T>,
        in_pipeline: impl FnOnce(&TableJob) -> Result<T>,
    ) -> Result<T> {
        match self.pipeline.owning(&self.table, invocation)? {
            Some((config, name)) => {
                in_pipeline(&TableJob::select(&config, &[name], &invocation.context)?[0])
            }
            None => alone(&invocation.table(&self.table)?),
        }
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

    fn exists(&self) -> bool {
        self.config.is_some() || Path::new(DEFAULT_FILE).exists()
    }

    /// The pipeline and its name for the table, if that is one of its tables, by name or by folder.
    pub fn owning(&self, table: &str, invocation: &Invocation) -> Result<Option<(Config, String)>> {
        if let Some(config) = self.naming(table)? {
            return Ok(Some((config, table.to_owned())));
        }
        if !self.exists() {
            return Ok(None);
        }
        let config = self.read()?;
        let folder = Location::parse(table)?;
        let mut name = None;
        for candidate in &config.tables {
            let zipper = config.zipper_of(candidate, &invocation.context)?;
            if zipper.location().holds(&folder)? {
                name = Some(candidate.name.clone());
            }
        }
        Ok(name.map(|name| (config, name)))
    }

    /// The pipeline, if the name means one of its tables.
    pub fn naming(&self, name: &str) -> Result<Option<Config>> {
        if !self.exists() || name.contains(['/', '\\']) || Location::parse(name)?.exists()? {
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
