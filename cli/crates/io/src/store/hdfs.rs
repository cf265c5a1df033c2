//! HDFS, with no JVM. The client reads the usual configuration from `HADOOP_CONF_DIR` or
//! `HADOOP_HOME`.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use hdfs_native::sync::{Client, ClientBuilder, FileReader, FileWriter};
use hdfs_native::{HdfsError, WriteOptions};
use lalian_core::{Result, error};

use super::{ByteSource, Entry, Sink, Store};

/// What a job adds to the Hadoop configuration of the machine.
#[derive(Debug, Clone, Default)]
pub struct HdfsSettings {
    pub config: BTreeMap<String, String>,
    /// A principal and the path of its keytab. Without them the ticket cache is used.
    pub kerberos: Option<(String, String)>,
}

pub struct Hdfs {
    client: Client,
    prefix: String,
}

impl Hdfs {
    /// With no authority, as in `hdfs:///path`, the cluster is the configuration's `fs.defaultFS`.
    pub fn connect(scheme: &str, authority: &str, settings: &HdfsSettings) -> Result<Self> {
        let prefix = format!("{scheme}://{authority}");
        let mut config = settings.config.clone();
        // A lone name node has no other to fail over to, and the client would try for three
        // minutes.
        if authority.contains(':') {
            config
                .entry("dfs.client.failover.max.attempts".to_owned())
                .or_insert_with(|| "2".to_owned());
        }
        let mut builder = ClientBuilder::new().with_config(config);
        if !authority.is_empty() {
            builder = builder.with_url(&prefix);
        }
        if let Some((principal, keytab)) = &settings.kerberos {
            builder = builder
                .with_kerberos_principal(principal)
                .with_kerberos_keytab(keytab);
        }
        let client = builder.build().map_err(|why| {
            error!(
                Options,
                "cannot use {prefix}: {why}",
                hints = ["give the name node's host and port, or set HADOOP_CONF_DIR"],
                prefix,
                why
            )
        })?;
        Ok(Self { client, prefix })
    }

    fn append_missing(&self, path: &str, offset: u64, tail: &[u8]) -> io::Result<()> {
        let missing = || {
            let written =
                (self.client.get_file_info(path).map_err(to_io)?.length as u64).checked_sub(offset);
            io::Result::Ok(
                tail.get(written.ok_or(ErrorKind::UnexpectedEof)? as usize..)
                    .unwrap_or_default(),
            )
        };
        self.recover_lease(path)?;
        if missing()?.is_empty() {
            return Ok(());
        }
        // HDFS cannot truncate, so what is missing is measured again once no one else can append.
        let mut writer = Box::new(self.client.append(path).map_err(to_io)?);
        writer.write_all(missing()?)?;
        writer.finish()
    }

    /// A writer that died holds its file until the name node takes it back.
    fn recover_lease(&self, path: &str) -> io::Result<()> {
        for _ in 0..240 {
            if self.client.recover_lease(path).map_err(to_io)? {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        Err(io::Error::other(
            "HDFS did not take the file back from its last writer within two minutes",
        ))
    }
}

/// Whether the configuration's `fs.defaultFS` is a cluster.
pub fn is_default(settings: &HdfsSettings) -> Result<bool> {
    match ClientBuilder::new()
        .with_config(settings.config.clone())
        .build()
    {
        Ok(_) => Ok(true),
        // The setting is absent, or `file:///`.
        Err(HdfsError::InvalidArgument(why))
            if why.contains("fs.defaultFS") || why.contains("must contain a host") =>
        {
            Ok(false)
        }
        Err(why) => Err(error!(
            Options,
            "cannot use Hadoop's configuration: {why}", why
        )),
    }
}

/// A relative path counts from the user's home in HDFS.
pub fn absolute(path: &str) -> String {
    let user = || {
        ["HADOOP_USER_NAME", "USER", "USERNAME"]
            .into_iter()
            .find_map(|name| std::env::var(name).ok())
    };
    if path.starts_with('/') {
        path.to_owned()
    } else {
        format!(
            "/user/{}/{path}",
            user().unwrap_or_else(|| "root".to_owned())
        )
    }
}

fn to_io(error: HdfsError) -> io::Error {
    match error {
        HdfsError::IOError(error) => {
            io::Error::other(format!("{error}; is HDFS running at that address?"))
        }
        HdfsError::FileNotFound(_) => ErrorKind::NotFound.into(),
        HdfsError::AlreadyExists(_) => ErrorKind::AlreadyExists.into(),
        HdfsError::RPCError(class, message) | HdfsError::FatalRPCError(class, message) => {
            let kind = match class.rsplit('.').next() {
                Some("FileNotFoundException") => ErrorKind::NotFound,
                Some("FileAlreadyExistsException") => ErrorKind::AlreadyExists,
                Some("DSQuotaExceededException" | "NSQuotaExceededException") => {
                    ErrorKind::QuotaExceeded
                }
                _ => ErrorKind::Other,
            };
            // The lines after the first are a Java stack trace.
            io::Error::new(kind, message.lines().next().unwrap_or(&class).to_owned())
        }
        other => io::Error::other(other.to_string()),
    }
}

impl ByteSource for FileReader {
    fn size(&self) -> u64 {
        self.file_length() as u64
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.start > range.end || range.end > self.size() {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        match range.end - range.start {
            0 => Ok(Bytes::new()),
            length => self
                .read_range(range.start as usize, length as usize)
                .map_err(to_io),
        }
    }
}

impl Sink for FileWriter {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.hsync().and_then(|()| self.close()).map_err(to_io)
    }
}

impl Store for Hdfs {
    fn prefix(&self) -> &str {
        &self.prefix
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let entries = self
            .client
            .list_status(folder, false)
            .map_err(to_io)?
            .into_iter();
        Ok(entries
            .map(|entry| Entry {
                name: entry.path.rsplit('/').next().unwrap_or_default().to_owned(),
                is_folder: entry.isdir,
            })
            .collect())
    }

    fn is_folder(&self, path: &str) -> io::Result<bool> {
        Ok(self.client.get_file_info(path).map_err(to_io)?.isdir)
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ByteSource>> {
        for tries in 0.. {
            // While a file is open for appending, the client sees none of its last block, old bytes
            // included.
            let length = self.client.get_file_info(path).map_err(to_io)?.length;
            let reader = self.client.read(path).map_err(to_io)?;
            match tries {
                _ if reader.file_length() >= length => return Ok(Arc::new(reader)),
                ..20 => std::thread::sleep(Duration::from_millis(100)),
                20..25 if self.recover_lease(path).is_ok() => {}
                _ => break,
            }
        }
        Err(io::Error::other(
            "an append to it was interrupted, which the next writing command finishes",
        ))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Sink>> {
        Ok(Box::new(
            self.client
                .create(path, WriteOptions::default().create_parent(false))
                .map_err(to_io)?,
        ))
    }

    fn can_append(&self, _path: &str) -> io::Result<bool> {
        Ok(true)
    }

    fn append(&self, path: &str, offset: u64, tail: &[u8]) -> io::Result<()> {
        // Another writer may take the file over and finish the same append, which a second try then
        // finds done.
        let again = |_| self.append_missing(path, offset, tail);
        self.append_missing(path, offset, tail)
            .or_else(again)
            .or_else(again)
    }

    fn can_rename(&self) -> bool {
        true
    }

    fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        self.client.rename(from, to, true).map_err(to_io)
    }

    fn claim(&self, from: &str, to: &str) -> io::Result<()> {
        self.client.rename(from, to, false).map_err(to_io)
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.client.delete(path, false).map(drop).map_err(to_io)
    }

    fn remove_folder(&self, folder: &str) -> io::Result<()> {
        self.client.delete(folder, true).map(drop).map_err(to_io)
    }

    fn create_folder(&self, folder: &str) -> io::Result<()> {
        self.client.mkdirs(folder, 0o755, true).map_err(to_io)
    }
}
