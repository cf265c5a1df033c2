//! An object that is put together from parts, which are sent or copied within the store.

use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::sync::Arc;

use serde::Deserialize;
use ureq::http::Method;

use super::client::Client;
use super::download::Download;
use crate::store::{ByteSource, Sink};

/// Every part but the last must have this many bytes.
pub const LEAST_PART: u64 = 5 << 20;
/// There may be 10,000 parts.
const SENT_PART: usize = 8 << 20;
const LARGEST_COPIED_PART: u64 = 512 << 20;

/// Nothing is seen until it is finished. Dropping it gives up its parts, which would be billed.
pub struct Upload {
    client: Arc<Client>,
    key: String,
    /// It has none while one request may still do.
    id: Option<String>,
    etags: Vec<String>,
    bytes_in_parts: u64,
    unsent: Vec<u8>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Begun {
    upload_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Copied {
    e_tag: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct UploadsPage {
    #[serde(default)]
    upload: Vec<Unfinished>,
    is_truncated: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Unfinished {
    key: String,
    upload_id: String,
}

impl Upload {
    pub fn new(client: &Arc<Client>, key: &str) -> Self {
        Self {
            client: client.clone(),
            key: key.to_owned(),
            id: None,
            etags: Vec::new(),
            bytes_in_parts: 0,
            unsent: Vec::new(),
        }
    }

    /// Begins with another object's first bytes, of which there must be enough for a part.
    pub fn copy_from(&mut self, key: &str, bytes: u64) -> io::Result<()> {
        let parts = bytes.div_ceil(LARGEST_COPIED_PART);
        (0..parts).try_for_each(|part| {
            self.copy_part(key, bytes * part / parts..bytes * (part + 1) / parts)
        })
    }

    fn copy_part(&mut self, key: &str, range: Range<u64>) -> io::Result<()> {
        let id = self.id()?;
        let Copied { e_tag } = self
            .next_part(&id)
            .copy_of(key)
            .own_header(
                "copy-source-range",
                &format!("bytes={}-{}", range.start, range.end - 1),
            )
            .parsed()?;
        self.etags.push(e_tag);
        self.bytes_in_parts += range.end - range.start;
        Ok(())
    }

    fn send_part(&mut self) -> io::Result<()> {
        let id = self.id()?;
        let answer = self.next_part(&id).body(&self.unsent).send()?;
        let etag = answer.header("etag").ok_or_else(|| self.client.garbled())?;
        self.etags.push(etag.to_owned());
        self.bytes_in_parts += self.unsent.len() as u64;
        self.unsent.clear();
        Ok(())
    }

    fn next_part(&self, id: &str) -> super::client::Request<'_> {
        let number = (self.etags.len() + 1).to_string();
        self.client
            .request(Method::PUT, &self.key)
            .query("partNumber", &number)
            .query("uploadId", id)
    }

    fn id(&mut self) -> io::Result<String> {
        if let Some(id) = &self.id {
            return Ok(id.clone());
        }
        let Begun { upload_id } = self
            .client
            .request(Method::POST, &self.key)
            .flag("uploads")
            .parsed()?;
        Ok(self.id.insert(upload_id).clone())
    }

    fn complete(&self, id: &str) -> io::Result<()> {
        let parts = self.etags.iter().zip(1..).map(|(etag, number)| {
            let etag = quick_xml::escape::escape(etag);
            format!("<Part><PartNumber>{number}</PartNumber><ETag>{etag}</ETag></Part>")
        });
        let list = format!(
            "<CompleteMultipartUpload>{}</CompleteMultipartUpload>",
            String::from_iter(parts)
        );
        let request = self
            .client
            .request(Method::POST, &self.key)
            .query("uploadId", id);
        let is_there = || {
            Download::open(&self.client, &self.key).is_ok_and(|it| it.size() == self.bytes_in_parts)
        };
        match request.body(list.as_bytes()).send() {
            // The answer to an earlier try was lost.
            Err(error) if error.kind() == ErrorKind::NotFound && is_there() => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.unsent.len() == SENT_PART {
            self.send_part()?;
        }
        self.unsent
            .write(&bytes[..bytes.len().min(SENT_PART - self.unsent.len())])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Sink for Upload {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        let Some(id) = self.id.clone() else {
            return self
                .client
                .request(Method::PUT, &self.key)
                .body(&self.unsent)
                .send()
                .map(drop);
        };
        if !self.unsent.is_empty() {
            self.send_part()?;
        }
        self.complete(&id)?;
        self.id = None;
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.id
            .iter()
            .for_each(|id| _ = abort(&self.client, &self.key, id));
    }
}

fn abort(client: &Client, key: &str, id: &str) -> io::Result<()> {
    match client
        .request(Method::DELETE, key)
        .query("uploadId", id)
        .send()
    {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

/// Gives up the unfinished uploads whose keys pass the test. All the bucket's are listed, since
/// MinIO takes no prefix.
pub fn abort_where(client: &Client, is_spent: impl Fn(&str) -> bool) -> io::Result<()> {
    let mut last: Option<Unfinished> = None;
    loop {
        let mut request = client.request(Method::GET, "").flag("uploads");
        if let Some(Unfinished { key, upload_id }) = &last {
            request = request
                .query("key-marker", key)
                .query("upload-id-marker", upload_id);
        }
        let mut page: UploadsPage = request.parsed()?;
        for Unfinished { key, upload_id } in page.upload.iter().filter(|it| is_spent(&it.key)) {
            abort(client, key, upload_id)?;
        }
        last = page.upload.pop();
        if !page.is_truncated || last.is_none() {
            return Ok(());
        }
    }
}
