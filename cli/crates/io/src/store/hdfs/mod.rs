//! HDFS, with no JVM.

mod client;
mod config;
mod file;

use std::collections::HashMap;
use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use hdfs_native::WriteOptions;
use hdfs_native::acl::AclEntryScope;
use lalian_core::Result;

use self::client::Client;
pub use self::client::give_up_on;
use self::config::Config;
pub use self::config::HdfsSettings;
use self::file::{Lease, Reader, Writer, write_durably};
use super::{ByteSource, Entry, Locking, Sink, Store};
use crate::context::lock;

pub struct Hdfs {
    client: Arc<Client>,
    prefix: String,
    umask: u32,
    /// Which folders have a default ACL.
    inherits: Mutex<HashMap<String, bool>>,
}

impl HdfsSettings {
    /// The configuration's `fs.defaultFS`, if there is one.
    pub fn default_file_system(&self) -> Result<Option<String>> {
        Ok(Config::read(self)?
            .default_file_system()?
            .map(str::to_owned))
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

fn parent(path: &str) -> &str {
    &path[..path.rfind('/').unwrap_or(0).max(1)]
}

impl Hdfs {
    pub fn connect(scheme: &str, authority: &str, settings: &HdfsSettings) -> Result<Self> {
        let prefix = format!("{scheme}://{authority}");
        let config = Config::read(settings)?;
        Ok(Self {
            umask: config.umask()?,
            client: Arc::new(Client::connect(&prefix, config, settings)?),
            prefix,
            inherits: Mutex::default(),
        })
    }

    /// A folder's default ACL takes the place of the umask.
    fn mode(&self, path: &str, fullest: u32) -> u32 {
        let Self { client, .. } = self;
        let folder = parent(path);
        let has_default_acl = || {
            let acl = client.call(client.inner.get_acl_status(folder));
            acl.is_ok_and(|acl| {
                acl.entries
                    .iter()
                    .any(|it| it.scope == AclEntryScope::Default)
            })
        };
        let mut inherits = lock(&self.inherits);
        if *inherits
            .entry(folder.to_owned())
            .or_insert_with(has_default_acl)
        {
            fullest
        } else {
            fullest & !self.umask
        }
    }

    fn length(&self, path: &str) -> io::Result<u64> {
        Ok(self
            .client
            .call(self.client.inner.get_file_info(path))?
            .length as u64)
    }

    fn append_missing(&self, path: &str, offset: u64, tail: &[u8]) -> io::Result<()> {
        let Self { client, .. } = self;
        let missing = || {
            let written = self.length(path)?.checked_sub(offset);
            let written = written.ok_or(ErrorKind::UnexpectedEof)?;
            io::Result::Ok(tail.get(written as usize..).unwrap_or_default())
        };
        self.recover_lease(path)?;
        if missing()?.is_empty() {
            return Ok(());
        }
        // HDFS cannot truncate, so what is missing is measured again once no one else can append.
        let mut file = client.call(client.inner.append(path))?;
        client.call(write_durably(&mut file, Bytes::copy_from_slice(missing()?)))?;
        client.call(file.close())
    }

    /// A writer that died holds its file until the name node takes it back.
    fn recover_lease(&self, path: &str) -> io::Result<()> {
        for _ in 0..240 {
            if self.client.call(self.client.inner.recover_lease(path))? {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(500));
        }
        Err(io::Error::other(
            "HDFS did not take the file back from its last writer within two minutes",
        ))
    }

    /// None if a writer keeps it open. The client then sees none of its last block, old bytes
    /// included.
    fn open_whole(&self, path: &str) -> io::Result<Option<Arc<dyn ByteSource>>> {
        for _ in 0..20 {
            let length = self.length(path)?;
            let reader = Reader {
                file: self.client.call(self.client.inner.read(path))?,
                client: self.client.clone(),
            };
            if reader.size() >= length {
                return Ok(Some(Arc::new(reader)));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        Ok(None)
    }
}

impl Store for Hdfs {
    fn prefix(&self) -> &str {
        &self.prefix
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        let entries = self
            .client
            .call(self.client.inner.list_status(folder, false))?;
        let entries = entries.into_iter().map(|entry| Entry {
            name: entry.path.rsplit('/').next().unwrap_or_default().to_owned(),
            is_folder: entry.isdir,
        });
        Ok(entries.collect())
    }

    fn is_folder(&self, path: &str) -> io::Result<bool> {
        Ok(self
            .client
            .call(self.client.inner.get_file_info(path))?
            .isdir)
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ByteSource>> {
        self.open_whole(path)?.ok_or_else(|| {
            io::Error::other(
                "a writer still has it open; wait for it, or if it died, run `hdfs debug \
                 recoverLease -path` on the file",
            )
        })
    }

    fn open_own(&self, path: &str) -> io::Result<Arc<dyn ByteSource>> {
        for _ in 0..3 {
            match self.open_whole(path)? {
                Some(source) => return Ok(source),
                None if self.recover_lease(path).is_ok() => {}
                None => break,
            }
        }
        Err(io::Error::other(
            "an append to it was interrupted, which the next writing command finishes",
        ))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Sink>> {
        let mode = self.mode(path, 0o666);
        Ok(Box::new(Writer::create(&self.client, path, mode)?))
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
        self.client.call(self.client.inner.rename(from, to, true))
    }

    fn claim(&self, from: &str, to: &str) -> io::Result<()> {
        self.client.call(self.client.inner.rename(from, to, false))
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.client
            .call(self.client.inner.delete(path, false))
            .map(drop)
    }

    fn remove_folder(&self, folder: &str) -> io::Result<()> {
        self.client
            .call(self.client.inner.delete(folder, true))
            .map(drop)
    }

    /// One level at a time, or the name node would give those above their parent's mode.
    fn create_folder(&self, folder: &str) -> io::Result<()> {
        match self.is_folder(folder) {
            Ok(true) => return Ok(()),
            Err(why) if why.kind() == ErrorKind::NotFound && folder != "/" => {
                self.create_folder(parent(folder))?;
            }
            other => _ = other?,
        }
        let mode = self.mode(folder, 0o777);
        self.client
            .call(self.client.inner.mkdirs(folder, mode, true))
    }

    fn try_lease(&self, path: &str) -> io::Result<Locking> {
        let Self { client, .. } = self;
        let opened = match client.call(client.inner.append(path)) {
            Err(why) if why.kind() == ErrorKind::NotFound => {
                let options = WriteOptions::default().permission(self.mode(path, 0o666));
                client.call(client.inner.create(path, options))
            }
            other => other,
        };
        match opened {
            Ok(file) => Ok(Locking::Taken(Box::new(Lease {
                file: file.into(),
                client: client.clone(),
            }))),
            Err(why)
                if matches!(
                    why.kind(),
                    ErrorKind::ResourceBusy | ErrorKind::AlreadyExists
                ) =>
            {
                // The name node logs each refusal.
                std::thread::sleep(Duration::from_secs(1));
                Ok(Locking::Busy)
            }
            Err(why) => Err(why),
        }
    }
}
