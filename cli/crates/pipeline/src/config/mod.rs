//! The settings of `lalian.toml`.

mod syntax;
mod table;

pub(crate) use self::table::refuse_address;
pub use self::table::{TableConfig, Versions};

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use lalian_core::engine::column::Secret;
use lalian_core::engine::error::quoted;
use lalian_core::engine::terms::Control;
use lalian_core::{Result, error, refuse};
use lalian_io::context::Context;
use lalian_io::settings::{mask_secret, parse_character, read_settings};
use lalian_io::store::Location;
use lalian_io::zone::Zone;
use lalian_source::mysql::database::{Database, Settings};
use lalian_source::mysql::server::{Server, Tls, read_password};
use lalian_table::Table;
use lalian_table::cluster::{Cluster, Engine};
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
    /// Holds the secret of the mask `hash`.
    mask_key_file: Option<PathBuf>,
    pub source: SourceConfig,
    #[serde(default)]
    pub ods: OdsConfig,
    #[serde(default, rename = "table")]
    pub tables: Vec<TableConfig>,
    #[serde(skip)]
    pub file: PathBuf,
    /// The file's folder, against which its paths count.
    #[serde(skip)]
    pub folder: PathBuf,
    /// Only a front end that executors can run has one.
    #[serde(skip)]
    pub spark: Option<StartSpark>,
    /// Made when it is first needed, since it reads the password.
    #[serde(skip)]
    database: OnceLock<Result<Database>>,
}

/// Takes Spark's master, and further arguments of `spark-submit`.
pub type StartSpark = fn(Option<&str>, &[String], &Context) -> Result<Arc<dyn Cluster>>;

fn default_warehouse() -> String {
    "warehouse".to_owned()
}

/// How a table's changes are found.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Capture {
    #[default]
    Poll,
    Binlog,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SourceConfig {
    pub url: String,
    pub capture: Capture,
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
    /// Whether the servers are replicas, where they cannot be trusted to say.
    pub replica: Option<bool>,
    pub replica_wait: Period,
    pub lookback: Period,
}

impl Default for SourceConfig {
    fn default() -> Self {
        let seconds = |seconds| Period(Duration::from_secs(seconds));
        Self {
            url: String::new(),
            capture: Capture::default(),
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
            replica: None,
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

impl Config {
    pub fn read(path: &Path) -> Result<Self> {
        let config = Self::of_text(&read_text(path)?, path)?;
        if config.tables.is_empty() {
            let error = error!(
                Options,
                "there is no [[table]]",
                hints = ["`lalian init --add` writes one for each table of the database"]
            );
            return Err(error.at(path.display()));
        }
        Ok(config)
    }

    /// As if the text were the file's. It may have no table.
    pub(crate) fn of_text(text: &str, path: &Path) -> Result<Self> {
        let mut config = syntax::parse(text).map_err(|error| error.at(path.display()))?;
        config.file = path.to_path_buf();
        config.folder = path.parent().map(Path::to_path_buf).unwrap_or_default();
        config
            .validate()
            .map_err(|error| error.at(path.display()))?;
        Ok(config)
    }

    fn validate(&self) -> Result<()> {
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
        self.addresses()
            .try_for_each(|url| address(url).map(drop))?;
        self.ods.stored().map(drop)
    }

    fn addresses(&self) -> impl Iterator<Item = &String> {
        self.tables
            .iter()
            .flat_map(|table| &table.servers)
            .chain([&self.source.url])
    }

    pub fn servers_of<'a>(&'a self, table: &'a TableConfig) -> &'a [String] {
        if table.servers.is_empty() {
            std::slice::from_ref(&self.source.url)
        } else {
            &table.servers
        }
    }

    /// A table's own place for something, or else the usual one in the warehouse.
    pub(crate) fn place(&self, own: Option<&str>, usual: &str) -> Result<Location> {
        match own {
            Some(path) => self.locate(path),
            None => Ok(self.locate(&self.warehouse)?.join(usual)),
        }
    }

    pub fn zipper_of(&self, table: &TableConfig, context: &Context) -> Result<Table> {
        let mut zipper = Table::new(
            self.place(table.zipper.as_deref(), &format!("dws/{}_zip", table.name))?,
            context,
        );
        zipper.in_place = table.in_place;
        Ok(zipper)
    }

    pub(crate) fn database(&self, context: &Context) -> Result<&Database> {
        let source = &self.source;
        let open = || {
            let servers: Result<HashMap<_, _>> = self
                .addresses()
                .map(|url| Ok((url.clone(), self.server(url)?)))
                .collect();
            let settings = Settings {
                zone: self.time_zone,
                connections: source.connections,
                rows_per_second: source.rows_per_second,
                is_replica: source.replica,
                replica_wait: source.replica_wait.0,
            };
            Ok(Database::new(servers?, settings, context))
        };
        self.database
            .get_or_init(open)
            .as_ref()
            .map_err(Clone::clone)
    }

    fn database_in_use(&self) -> Option<&Database> {
        self.database.get()?.as_ref().ok()
    }

    /// The source's warnings that no one has been given yet.
    pub(crate) fn take_warnings(&self) -> Vec<String> {
        self.database_in_use()
            .map(Database::take_warnings)
            .unwrap_or_default()
    }

    pub(crate) fn disconnect(&self) {
        if let Some(database) = self.database_in_use() {
            database.disconnect();
        }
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

    pub fn mask_secret(&self) -> Result<Option<Secret>> {
        match &self.mask_key_file {
            Some(file) => Ok(Secret::new(&read_password(&self.folder.join(file))?)),
            None => Ok(mask_secret()),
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
        server.time_limit = Some(source.time_limit.0);
        Ok(server)
    }
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    read_settings(path, |why| {
        error!(
            NotFound,
            "cannot read {name}: {why}",
            hints = ["`lalian init mysql://...` writes one"],
            name = path.display(),
            why
        )
    })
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
