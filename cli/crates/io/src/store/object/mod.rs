//! S3, its look-alikes, and Aliyun OSS. An object appears whole, and cannot move or grow. A folder
//! is only the beginning of some names.

mod account;
mod client;
mod download;
mod upload;

use std::collections::BTreeMap;
use std::io::{self, ErrorKind, Write};
use std::sync::Arc;

use lalian_core::{Result, error, refuse};
use serde::Deserialize;
use ureq::http::Method;

use self::account::Account;
use self::client::Client;
use self::download::Download;
use self::upload::{LEAST_PART, Upload, abort_where};
use super::{ByteSource, Entry, Locking, Put, Sink, Store};

pub struct Bucket {
    client: Arc<Client>,
    prefix: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ObjectsPage {
    #[serde(default)]
    contents: Vec<Listed>,
    #[serde(default)]
    common_prefixes: Vec<Listed>,
    is_truncated: bool,
    next_continuation_token: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    #[serde(rename = "Key", alias = "Prefix")]
    key: String,
}

fn key_of(path: &str) -> &str {
    path.trim_start_matches('/')
}

/// What the keys in a folder begin with.
fn inside(folder: &str) -> String {
    key_of(&format!("{}/", folder.trim_end_matches('/'))).to_owned()
}

impl Bucket {
    pub fn open(scheme: &str, name: &str, hadoop: &BTreeMap<String, String>) -> Result<Self> {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
        // It may be a key and its secret, and is not repeated.
        if name.is_empty() || !name.chars().all(is_in_name) {
            refuse!(
                Options,
                "{scheme}:// must be followed by a bucket's name alone",
                hints = ["give the endpoint and the credentials in the environment"],
                scheme
            );
        }
        let prefix = format!("{scheme}://{name}");
        let account = Account::open(scheme == "oss", name, hadoop)
            .map_err(|why| error!(Options, "cannot use {prefix}: {why}", prefix, why))?;
        Ok(Self {
            client: Arc::new(Client::new(account, name)),
            prefix,
        })
    }

    /// What follows `start` in the keys that begin with it: all of it, or up to the next slash.
    fn keys_after(&self, start: &str, stops_at_slash: bool) -> io::Result<Vec<String>> {
        let mut keys = Vec::new();
        let mut token: Option<String> = None;
        loop {
            let mut request = self.client.request(Method::GET, "");
            request = request.query("list-type", "2").query("max-keys", "1000");
            if !start.is_empty() {
                request = request.query("prefix", start);
            }
            if stops_at_slash {
                request = request.query("delimiter", "/");
            }
            if let Some(token) = &token {
                request = request.query("continuation-token", token);
            }
            let page: ObjectsPage = request.parsed()?;
            let listed = page.contents.iter().chain(&page.common_prefixes);
            keys.extend(listed.filter_map(|it| Some(it.key.strip_prefix(start)?.to_owned())));
            if !page.is_truncated {
                return Ok(keys);
            }
            token = Some(
                page.next_continuation_token
                    .ok_or_else(|| self.client.garbled())?,
            );
        }
    }

    fn send(&self, path: &str, bytes: &[u8], put: Put) -> io::Result<()> {
        let mut request = self.client.request(Method::PUT, key_of(path)).body(bytes);
        if put == Put::IfAbsent {
            let (name, value) = self.client.account.service.if_absent;
            request = request.header(name, value);
        }
        request.send().map(drop)
    }
}

impl Store for Bucket {
    fn prefix(&self) -> &str {
        &self.prefix
    }

    fn list(&self, folder: &str) -> io::Result<Vec<Entry>> {
        // Hadoop and consoles mark a folder with an empty object of its own name.
        let names = self
            .keys_after(&inside(folder), true)?
            .into_iter()
            .filter(|name| !name.is_empty());
        let entries = names.map(|name| Entry {
            is_folder: name.ends_with('/'),
            name: name.trim_end_matches('/').to_owned(),
        });
        Ok(entries.collect())
    }

    fn files_under(&self, folder: &str) -> io::Result<Vec<String>> {
        let mut paths = self.keys_after(&inside(folder), false)?;
        paths.retain(|path| !path.is_empty() && !path.ends_with('/'));
        Ok(paths)
    }

    /// Not by HEAD, whose answer does not tell a missing object from a missing bucket.
    fn is_folder(&self, path: &str) -> io::Result<bool> {
        let endings = self.keys_after(key_of(path), true)?;
        if key_of(path).is_empty() || endings.iter().any(|ending| ending == "/") {
            return Ok(true);
        }
        endings
            .contains(&String::new())
            .then_some(false)
            .ok_or(ErrorKind::NotFound.into())
    }

    fn open(&self, path: &str) -> io::Result<Arc<dyn ByteSource>> {
        Ok(Arc::new(Download::open(&self.client, key_of(path))?))
    }

    fn create(&self, path: &str) -> io::Result<Box<dyn Sink>> {
        Ok(Box::new(Upload::new(&self.client, key_of(path))))
    }

    fn write(&self, path: &str, bytes: &[u8]) -> io::Result<()> {
        self.send(path, bytes, Put::Over)
    }

    fn put(&self, path: &str, bytes: &[u8], put: Put) -> io::Result<()> {
        let has_these_bytes = || {
            let found = self.open(path)?;
            io::Result::Ok(
                found.size() == bytes.len() as u64 && found.read(0..found.size())? == bytes,
            )
        };
        match self.send(path, bytes, put) {
            // The answer to an earlier try was lost.
            Err(error) if error.kind() == ErrorKind::AlreadyExists && has_these_bytes()? => Ok(()),
            outcome => outcome,
        }
    }

    fn copy(&self, from: &str, to: &str) -> io::Result<()> {
        match self
            .client
            .request(Method::PUT, key_of(to))
            .copy_of(key_of(from))
            .send()
        {
            // One request copies up to 5 GB, or on OSS up to 1.
            Err(error) if error.kind() == ErrorKind::InvalidInput => {
                self.copy_with_tail(from, self.open(from)?.size(), &[], to)
            }
            outcome => outcome.map(drop),
        }
    }

    fn copy_with_tail(&self, from: &str, kept: u64, tail: &[u8], to: &str) -> io::Result<()> {
        let mut upload = Box::new(Upload::new(&self.client, key_of(to)));
        if kept < LEAST_PART {
            upload.write_all(&self.open(from)?.read(0..kept)?)?;
        } else {
            upload.copy_from(key_of(from), kept)?;
        }
        upload.write_all(tail)?;
        upload.finish()
    }

    fn remove(&self, path: &str) -> io::Result<()> {
        self.client
            .request(Method::DELETE, key_of(path))
            .send()
            .map(drop)
    }

    fn remove_folder(&self, folder: &str) -> io::Result<()> {
        let start = inside(folder);
        let keys = self.keys_after(&start, false)?;
        if !keys.is_empty() {
            self.abort_uploads(folder, &|_| true)?;
        }
        keys.iter()
            .try_for_each(|rest| self.remove(&format!("{start}{rest}")))
    }

    fn abort_uploads(&self, folder: &str, is_spent: &dyn Fn(&str) -> bool) -> io::Result<()> {
        let start = inside(folder);
        match abort_where(&self.client, |key| {
            key.strip_prefix(&start).is_some_and(is_spent)
        }) {
            // They only cost money, and a bucket's own rule can end them.
            Err(why)
                if matches!(
                    why.kind(),
                    ErrorKind::PermissionDenied | ErrorKind::Unsupported
                ) =>
            {
                log::info!(
                    "unfinished uploads in {}{folder} stay, since {why}",
                    self.prefix
                );
                Ok(())
            }
            outcome => outcome,
        }
    }

    fn create_folder(&self, _folder: &str) -> io::Result<()> {
        Ok(())
    }

    /// There is no lock, so writers meet only at a put-if-absent. This proves that they would.
    fn try_lock(&self, path: &str) -> io::Result<Locking> {
        for _ in 0..2 {
            match self.send(path, &[], Put::IfAbsent) {
                Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                    return Ok(Locking::Unsupported);
                }
                Err(error) if error.kind() != ErrorKind::Unsupported => return Err(error),
                _ => {}
            }
        }
        let (header, _) = self.client.account.service.if_absent;
        Err(io::Error::other(format!(
            "the store does not honour put-if-absent ({header}), so two writers could overwrite \
             each other's commits; upgrade it, and for Aliyun use oss:// and a bucket without \
             versioning"
        )))
    }
}
