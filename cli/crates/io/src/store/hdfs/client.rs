//! Calls to the cluster, none of which waits without end.

use std::io::{self, ErrorKind};
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use hdfs_native::{ClientBuilder, HdfsError};
use lalian_core::{Result, error};
use tokio::runtime::Runtime;

use super::config::{Config, HdfsSettings};

/// A job that is told to stop still cleans up, so a call gets this long.
const WHILE_STOPPING: Duration = Duration::from_secs(3);

static STOP: OnceLock<Arc<AtomicBool>> = OnceLock::new();

/// Has slow calls give up once this flag, the whole process's, is set.
pub fn give_up_on(stop: Arc<AtomicBool>) {
    STOP.get_or_init(|| stop);
}

pub struct Client {
    pub inner: hdfs_native::Client,
    pub deadline: Duration,
    runtime: Runtime,
}

impl Client {
    /// With no authority, as in `hdfs:///path`, the cluster is the configuration's default.
    pub fn connect(prefix: &str, config: Config, settings: &HdfsSettings) -> Result<Self> {
        let unusable = |why: &dyn std::fmt::Display| {
            error!(
                Options,
                "cannot use {prefix}: {why}",
                hints = ["give the name node's host and port, or set HADOOP_CONF_DIR"],
                prefix,
                why
            )
        };
        let mut url = prefix.to_owned();
        if prefix.ends_with("://") {
            let default = config
                .default_file_system()?
                .filter(|it| it.starts_with(prefix));
            let default = default.ok_or_else(|| unusable(&"fs.defaultFS names no such cluster"))?;
            url = default.trim_end_matches('/').to_owned();
        }
        let lone = url
            .strip_prefix("hdfs://")
            .and_then(|it| config.lone_name_node(it));
        let deadline = config.deadline();
        let mut values = config.values;
        if let Some(address) = lone {
            url = format!("hdfs://{address}");
            // It has no other to fail over to, and the client would try for three minutes.
            let attempts = values.entry("dfs.client.failover.max.attempts".to_owned());
            attempts.or_insert_with(|| "2".to_owned());
        }
        let runtime =
            Runtime::new().map_err(|why| error!(Io, "cannot start threads: {why}", why))?;
        let mut builder = ClientBuilder::new()
            .with_url(url)
            .with_config(values)
            .with_io_runtime(runtime.handle().clone());
        if let Some((principal, keytab)) = &settings.kerberos {
            builder = builder
                .with_kerberos_principal(principal)
                .with_kerberos_keytab(keytab);
        }
        Ok(Self {
            inner: builder.build().map_err(|why| unusable(&why))?,
            deadline,
            runtime,
        })
    }

    pub fn call<T>(&self, call: impl Future<Output = hdfs_native::Result<T>>) -> io::Result<T> {
        self.call_within(self.deadline, call)
    }

    pub fn call_within<T>(
        &self,
        deadline: Duration,
        call: impl Future<Output = hdfs_native::Result<T>>,
    ) -> io::Result<T> {
        let began = Instant::now();
        let mut call = pin!(call);
        self.runtime.block_on(async {
            while began.elapsed() < deadline {
                let step = WHILE_STOPPING.min(deadline);
                if let Ok(answer) = tokio::time::timeout(step, &mut call).await {
                    return answer.map_err(to_io);
                }
                if STOP.get().is_some_and(|stop| stop.load(Ordering::Relaxed)) {
                    return Err(io::Error::other(
                        "stopped on request, while waiting for HDFS",
                    ));
                }
            }
            let seconds = deadline.as_secs();
            let said = format!("HDFS gave no answer in {seconds} s; are its nodes running?");
            Err(io::Error::new(ErrorKind::TimedOut, said))
        })
    }
}

fn to_io(error: HdfsError) -> io::Error {
    let said = match &error {
        HdfsError::RPCError(_, message) | HdfsError::FatalRPCError(_, message) => message.clone(),
        HdfsError::IOError(error) => format!("{error}; is HDFS running at that address?"),
        HdfsError::UnsupportedFeature(what) if what.to_lowercase().contains("encrypt") => {
            "it lies in an encryption zone, which lalian cannot use; choose a folder outside it"
                .to_owned()
        }
        other => other.to_string(),
    };
    let names = |class: &str| {
        error
            .to_string()
            .lines()
            .take(1)
            .any(|it| it.contains(class))
    };
    let kind = match error {
        HdfsError::FileNotFound(_) => return ErrorKind::NotFound.into(),
        HdfsError::AlreadyExists(_) => return ErrorKind::AlreadyExists.into(),
        HdfsError::IOError(_) | HdfsError::DataTransferError(_) => ErrorKind::BrokenPipe,
        _ if names("FileNotFoundException") => ErrorKind::NotFound,
        _ if names("FileAlreadyExistsException") => ErrorKind::AlreadyExists,
        _ if names("QuotaExceededException") => ErrorKind::QuotaExceeded,
        _ if names("AlreadyBeingCreatedException") || names("RecoveryInProgressException") => {
            ErrorKind::ResourceBusy
        }
        _ => ErrorKind::Other,
    };
    // The lines after the first are a Java stack trace.
    io::Error::new(kind, said.lines().next().unwrap_or_default())
}
