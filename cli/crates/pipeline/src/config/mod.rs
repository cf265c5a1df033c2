//! The settings of `lalian.toml`.

mod syntax;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use lalian_core::engine::error::quoted;
use lalian_core::engine::terms::Control;
use lalian_core::{Options, Result, error, refuse};
use lalian_io::context::Context;
use lalian_io::settings::{parse_character, read_settings};
use lalian_io::store::Location;
use lalian_io::zone::Zone;
use lalian_source::mysql::server::{Server, Tls, read_password};
use lalian_table::cluster::{Cluster, Engine};
use lalian_table::export::Export;
use lalian_table::sql::Dialect;
use lalian_table::sql::ddl::StorageFormat;
use serde::Deserialize;

pub const DEFAULT_FILE: &str = "lalian.toml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The zone in which days begin and end.
    pub time_zone: Zone,
    #[serde(default = "default_warehouse")]
    pub warehouse: String,
    /// A shell command that is given the SQL that the warehouse now needs.
    pub after_commit: Option<String>,
    #[serde(default)]
    pub dialect: Dialect,
    /// The database in which that SQL names its tables.
    pub hive_database: Option<String>,
    #[serde(default)]
    engine: Engine,
    /// Spark's master, and further arguments of `spark-submit`.
    master: Option<String>,
    #[serde(default)]
    spark_options: Vec<String>,
    pub source: SourceConfig,
    #[serde(default)]
    pub ods: OdsConfig,
    #[serde(default, rename = "table")]
    pub tables: Vec<TableConfig>,
    /// The file's folder, against which its paths count.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Only a front end that executors can run has one.
    #[serde(skip)]
    pub spark: Option<StartSpark>,
}

/// Takes Spark's master, and further arguments of `spark-submit`.
pub type StartSpark = fn(Option<&str>, &[String], &Context) -> Result<Arc<dyn Cluster>>;

fn default_warehouse() -> String {
    "warehouse".to_owned()
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceConfig {
    pub url: String,
    pub password_file: Option<PathBuf>,
    pub tls: Tls,
    pub tls_ca: Option<PathBuf>,
    pub connections: usize,
    pub rows_per_second: Option<u64>,
    pub connect_timeout: Period,
    pub read_timeout: Period,
    pub time_limit: Period,
    pub retries: u32,
    pub retry_wait: Period,
    pub replica_wait: Period,
    pub lookback: Period,
}

impl Default for SourceConfig {
    fn default() -> Self {
        let seconds = |seconds| Period(Duration::from_secs(seconds));
        Self {
            url: String::new(),
            password_file: None,
            tls: Tls::default(),
            tls_ca: None,
            connections: 1,
            rows_per_second: None,
            connect_timeout: seconds(10),
            read_timeout: seconds(600),
            time_limit: seconds(7200),
            retries: 2,
            retry_wait: seconds(1),
            replica_wait: seconds(600),
            lookback: seconds(3600),
        }
    }
}

/// `90s`, `10m`, `1h`, `2d`, or a number of seconds.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(try_from = "toml::Value")]
pub struct Period(pub Duration);

impl TryFrom<toml::Value> for Period {
    type Error = &'static str;

    fn try_from(value: toml::Value) -> Result<Self, &'static str> {
        const UNITS: [(&str, u64); 6] = [
            ("ms", 1),
            ("s", 1000),
            ("m", 60_000),
            ("h", 3_600_000),
            ("d", 86_400_000),
            ("", 1000),
        ];
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        let millis = UNITS.iter().find_map(|(unit, millis)| {
            Some(u64::from(text.strip_suffix(unit)?.trim().parse::<u32>().ok()?) * millis)
        });
        millis
            .map(|millis| Self(Duration::from_millis(millis)))
            .ok_or("write a length of time as \"90s\", \"10m\", \"1h\" or \"2d\"")
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum OdsFormat {
    #[default]
    Parquet,
    Text,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OdsConfig {
    format: OdsFormat,
    delimiter: Option<String>,
    /// How many days stay, counted back from the table's last.
    pub keep_days: Option<u32>,
}

impl OdsConfig {
    pub fn stored(&self) -> Result<StorageFormat> {
        let delimiter = parse_character(
            Control::OdsDelimiter,
            self.delimiter.as_deref().unwrap_or("\t"),
        )?;
        if !delimiter.is_ascii()
            || delimiter.is_ascii_alphanumeric()
            || "\\\"\r\n".contains(delimiter)
        {
            refuse!(
                Options,
                "ods.delimiter must be an ASCII sign or control character, but no backslash, \
                 quote or line break"
            );
        }
        Ok(if self.format == OdsFormat::Text {
            StorageFormat::Text {
                delimiter,
                escape: Some('\\'),
            }
        } else {
            StorageFormat::Parquet
        })
    }
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableConfig {
    pub name: String,
    /// The source table or a pattern of shards, if it is not `name`.
    pub source: Option<String>,
    /// The addresses of the servers that have the shards, if they are not the source's.
    pub servers: Vec<String>,
    pub shard_column: Option<String>,
    pub created: Option<String>,
    pub modified: Option<String>,
    pub lookback: Option<Period>,
    pub columns: Vec<String>,
    pub exclude: Vec<String>,
    #[serde(rename = "where")]
    pub filter: Option<String>,
    pub key_scan: bool,
    pub max_delete: Option<f64>,
    pub allow_missing_columns: bool,
    pub ods: Option<String>,
    pub zipper: Option<String>,
    pub in_place: bool,
    /// If it is not the pipeline's.
    engine: Option<Engine>,
    pub export: Option<Export>,
    /// Its keys stand among the others, and are read from the core's list.
    #[serde(skip)]
    pub options: Options,
}

impl TableConfig {
    /// With no time column, a table can only be read whole.
    pub fn is_daily_snapshot(&self) -> bool {
        self.created.is_none() && self.modified.is_none()
    }

    fn validate(&self) -> Result<()> {
        let name = &self.name;
        if name.is_empty()
            || name.starts_with('.')
            || name.contains(['/', '\\', '['])
            || name.contains(char::is_control)
        {
            refuse!(
                Options,
                "a table's name becomes a folder's, so it cannot be {name}",
                hints = ["give a plain name, and MySQL's own or a pattern of shards as source"],
                name = quoted(name)
            );
        }
        if self.options.key.is_empty() {
            refuse!(
                Options,
                "table {name} needs its key, as in key = [\"id\"]",
                name
            );
        }
        self.options
            .check()
            .map_err(|error| error.at(format_args!("table {name}")))?;
        if self
            .max_delete
            .is_some_and(|share| !(0.0..=1.0).contains(&share))
        {
            refuse!(
                Options,
                "table {name}: max_delete is a share between 0 and 1, such as 0.05",
                name
            );
        }
        if self
            .export
            .as_ref()
            .is_some_and(|export| export.path.is_empty())
        {
            refuse!(Options, "table {name}: export needs a path", name);
        }
        Ok(())
    }
}

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display();
        let text = read_settings(path, |why| {
            error!(
                NotFound,
                "cannot read {name}: {why}",
                hints = ["`lalian init mysql://...` writes one"],
                name,
                why
            )
        })?;
        let mut config = syntax::parse(&text).map_err(|error| error.at(&name))?;
        config.folder = path.parent().map(Path::to_path_buf).unwrap_or_default();
        config.validate().map_err(|error| error.at(&name))?;
        Ok(config)
    }

    fn validate(&self) -> Result<()> {
        if self.tables.is_empty() {
            refuse!(
                Options,
                "there is no [[table]]",
                hints = ["`lalian init` writes one for each table of the database"]
            );
        }
        let mut names = HashSet::new();
        for table in &self.tables {
            table.validate()?;
            if !names.insert(table.name.to_lowercase()) {
                refuse!(
                    Options,
                    "two tables are named {name}",
                    hints = ["give one another name, and MySQL's own as source"],
                    name = table.name
                );
            }
        }
        self.tables
            .iter()
            .flat_map(|table| &table.servers)
            .chain([&self.source.url])
            .try_for_each(|url| address(url).map(drop))?;
        self.ods.stored().map(drop)
    }

    pub fn cluster_of(
        &self,
        table: &TableConfig,
        context: &Context,
    ) -> Result<Option<Arc<dyn Cluster>>> {
        match (table.engine.unwrap_or(self.engine), self.spark) {
            (Engine::Local, _) => Ok(None),
            (Engine::Spark, Some(start)) => {
                start(self.master.as_deref(), &self.spark_options, context).map(Some)
            }
            (Engine::Spark, None) => refuse!(
                Options,
                "{name} runs on Spark, whose executors need the lalian command",
                hints = ["use `lalian run`"],
                name = table.name
            ),
        }
    }

    pub fn tables_named(&self, names: &[String]) -> Result<Vec<&TableConfig>> {
        if let Some(unknown) = names
            .iter()
            .find(|name| self.tables.iter().all(|table| table.name != **name))
        {
            let nearest =
                syntax::nearest(unknown, self.tables.iter().map(|table| table.name.as_str()));
            refuse!(
                Options,
                "the pipeline has no table {unknown}",
                hints = ["the nearest is {nearest}"],
                unknown = quoted(unknown),
                nearest
            );
        }
        Ok(self
            .tables
            .iter()
            .filter(|table| names.is_empty() || names.contains(&table.name))
            .collect())
    }

    pub fn locate(&self, path: &str) -> Result<Location> {
        if path.contains("://") {
            Location::parse(path)
        } else {
            Location::parse(&self.folder.join(path).to_string_lossy())
        }
    }

    /// The server at an address, with the source's settings and password.
    pub fn server(&self, url: &str) -> Result<Server> {
        let source = &self.source;
        let mut server = address(url)?;
        let file = source
            .password_file
            .as_ref()
            .map(|file| read_password(&self.folder.join(file)))
            .transpose()?;
        server.password = file.or_else(|| std::env::var("MYSQL_PWD").ok());
        server.tls = source.tls;
        server.tls_ca = source.tls_ca.as_ref().map(|file| self.folder.join(file));
        server.connect_timeout = source.connect_timeout.0;
        server.read_timeout = source.read_timeout.0;
        server.zone = Some(self.time_zone);
        Ok(server)
    }
}

fn address(url: &str) -> Result<Server> {
    let (server, parameters) = Server::parse(url)?;
    if server.password.is_some() || !parameters.is_empty() {
        refuse!(
            Options,
            "an address takes no password and no parameters",
            hints = ["put the password in MYSQL_PWD or in source.password_file"]
        );
    }
    Ok(server)
}
