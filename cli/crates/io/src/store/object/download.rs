//! An object's bytes, by range.

use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use ureq::http::Method;

use super::client::Client;
use crate::store::ByteSource;

/// One request finds an object, and brings its size and this much of its end: a table file's footer
/// and end column, or all of a small file.
const END_BYTES: u64 = 64 << 10;

pub struct Download {
    client: Arc<Client>,
    key: String,
    size: u64,
    version: Option<String>,
    end: Bytes,
}

impl Download {
    pub fn open(client: &Arc<Client>, key: &str) -> io::Result<Self> {
        let request = client.request(Method::GET, key);
        let (size, version, end) = match request
            .header("range", &format!("bytes=-{END_BYTES}"))
            .send()
        {
            // An empty object has no range.
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => (0, None, Bytes::new()),
            answer => {
                let answer = answer?;
                let stated = answer
                    .header("content-range")
                    .and_then(|range| range.rsplit_once('/')?.1.parse().ok());
                let size = stated.unwrap_or(0).max(answer.body.size());
                (size, answer.header("etag").map(str::to_owned), answer.body)
            }
        };
        Ok(Self {
            client: client.clone(),
            key: key.to_owned(),
            size,
            version,
            end,
        })
    }
}

impl ByteSource for Download {
    fn size(&self) -> u64 {
        self.size
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.start > range.end || range.end > self.size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        if range.is_empty() {
            return Ok(Bytes::new());
        }
        let end_begins = self.size - self.end.size();
        if range.start >= end_begins {
            return self
                .end
                .read(range.start - end_begins..range.end - end_begins);
        }
        let request = self.client.request(Method::GET, &self.key);
        let answer = request
            .header("range", &format!("bytes={}-{}", range.start, range.end - 1))
            .send()?;
        if answer.header("etag") != self.version.as_deref() {
            return Err(io::Error::other("it was replaced while it was read"));
        }
        if answer.body.size() != range.end - range.start {
            return Err(self.client.garbled());
        }
        Ok(answer.body)
    }
}
