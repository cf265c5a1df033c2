//! `lalian init`.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::PathBuf;

use clap::Args;
use lalian_core::{Result, error, refuse};
use lalian_io::context::Context;
use lalian_pipeline::config::{Capture, DEFAULT_FILE};
use lalian_pipeline::init::{self, ConfigDraft};
use lalian_source::mysql::server::{Server, Tls, read_password};
use serde_json::json;

use crate::commands::Invocation;
use crate::commands::flags::one_of;

/// Look at a MySQL database and write a lalian.toml that works as it stands
#[derive(Args)]
#[command(after_help = "\
Examples:
  MYSQL_PWD=... lalian init --binlog mysql://reader@db:3306/shop
  MYSQL_PWD=... lalian init mysql://reader@db:3306/shop orders 'order_item_[00-63]'
  MYSQL_PWD=... lalian init --add")]
pub struct InitArgs {
    /// mysql://user@host:port/database. The password comes from MYSQL_PWD or --password-file, and
    /// is never written. With --add, the file has the address
    #[arg(required_unless_present = "add")]
    url: Option<String>,
    /// Tables, views, or patterns of shards [default: all tables]
    #[arg(value_name = "SOURCE_TABLE")]
    tables: Vec<String>,
    /// Append the tables that the file lacks, and leave the rest of it as it is
    #[arg(long, conflicts_with_all = ["binlog", "password_file", "tls", "tls_ca", "time_zone"])]
    add: bool,
    /// Read changes from the binary log instead of polling, after checking the grants and settings
    /// that it needs
    #[arg(long)]
    binlog: bool,
    /// The file to write
    #[arg(long, value_name = "FILE", default_value = DEFAULT_FILE)]
    config: PathBuf,
    /// A file that holds the password
    #[arg(long, value_name = "FILE")]
    password_file: Option<PathBuf>,
    /// Whether to encrypt. verify-ca also checks the certificate's issuer, and verify-identity its
    /// host name too
    #[arg(long, value_parser = one_of::<Tls>(), default_value = "preferred", ignore_case = true)]
    tls: Tls,
    /// The certificate of the authority that signed the server's
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// The zone in which days begin and end, such as Asia/Shanghai or +08:00 [default: the
    /// server's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<String>,
}

impl InitArgs {
    pub fn run(self, invocation: &Invocation) -> Result<()> {
        let name = self.config.display();
        let draft = if self.add {
            self.addition()?
        } else {
            self.new_file(&invocation.context)?
        };
        let mut options = OpenOptions::new();
        let file = options
            .append(true)
            .create_new(!self.add)
            .open(&self.config);
        file.and_then(|mut file| file.write_all(draft.text.as_bytes()))
            .map_err(|why| error!(Io, "cannot write {name}: {why}", name, why))?;

        invocation.console.warn(&draft.warnings);
        let summary = json!({
            "config": name.to_string(),
            "tables": draft.tables,
            "warnings": draft.warnings,
            "advice": draft.advice,
        });
        invocation.report(&summary, || {
            let tables = match draft.tables.len() {
                0 if self.add => return format!("{name} lacks no table that can be loaded"),
                0 => return format!("wrote {name}, in which no table has a key yet"),
                1..=5 => draft.tables.join(", "),
                count => format!("{count} tables"),
            };
            let done = if self.add {
                format!("added {tables} to {name}")
            } else {
                format!("wrote {name} for {tables}")
            };
            let advice: String = draft
                .advice
                .iter()
                .map(|line| format!("note: {line}\n"))
                .collect();
            format!("{done}\n{advice}Check it, then type: lalian run")
        })
    }

    fn addition(&self) -> Result<ConfigDraft> {
        // The line that wrote the file may be typed again with --add.
        match &self.url {
            Some(url) if url.contains("://") => {
                init::addition(&self.config, Some(&Server::parse(url)?.0), &self.tables)
            }
            first => init::addition(
                &self.config,
                None,
                &Vec::from_iter(first.iter().chain(&self.tables).cloned()),
            ),
        }
    }

    fn new_file(&self, context: &Context) -> Result<ConfigDraft> {
        if self.config.exists() {
            refuse!(
                Options,
                "{name} exists already",
                hints = [
                    "add the tables that it lacks with --add",
                    "name another file with --config"
                ],
                name = self.config.display()
            );
        }
        let (mut server, parameters) = Server::parse(self.url.as_deref().unwrap_or_default())?;
        if !parameters.is_empty() {
            refuse!(
                Options,
                "the address takes no parameters after a ?",
                hints = ["use --tls, --tls-ca and --time-zone"]
            );
        }
        let had_password = server.password.is_some();
        let password_file = self.anchored(&self.password_file);
        let from_file = password_file.as_deref().map(read_password).transpose()?;
        server.password = from_file
            .or(server.password)
            .or_else(|| std::env::var("MYSQL_PWD").ok());
        server.tls = self.tls;
        server.tls_ca = self.anchored(&self.tls_ca);
        let zone = self
            .time_zone
            .as_ref()
            .map(|zone| zone.parse())
            .transpose()?;

        let capture = if self.binlog {
            Capture::Binlog
        } else {
            Capture::Poll
        };
        let mut draft = init::draft(
            &server,
            &self.tables,
            zone,
            password_file.as_deref(),
            capture,
            context,
        )?;
        if had_password {
            draft.warnings.push(
                "the password in the address is not kept; `lalian run` takes it from MYSQL_PWD"
                    .to_owned(),
            );
        }
        Ok(draft)
    }

    /// The file's paths count from its own folder, which need not be this one.
    fn anchored(&self, path: &Option<PathBuf>) -> Option<PathBuf> {
        let path = path.clone()?;
        let is_here = self
            .config
            .parent()
            .is_none_or(|folder| folder.as_os_str().is_empty());
        Some(if is_here {
            path
        } else {
            std::path::absolute(&path).unwrap_or(path)
        })
    }
}
