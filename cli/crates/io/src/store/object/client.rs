//! Requests to one bucket: signed, tried again while their failure may pass, and explained if not.

use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind, Read};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use ureq::http::{self, HeaderMap, Method};

use super::account::Account;

/// With pauses that double from the first, about 13 seconds.
const RETRIES: u32 = 9;
/// For an endpoint that has never answered.
const FIRST_RETRIES: u32 = 2;
const FIRST_PAUSE: Duration = Duration::from_millis(25);
/// How long an endpoint that has never answered may take.
const FIRST_ANSWER: Duration = Duration::from_secs(8);

const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub struct Client {
    pub account: Account,
    pub bucket: String,
    /// Until it has, a failure to connect more likely means a wrong endpoint than a passing fault.
    has_answered: AtomicBool,
}

pub struct Request<'a> {
    client: &'a Client,
    method: Method,
    key: &'a str,
    query: Vec<String>,
    headers: Vec<(String, String)>,
    body: &'a [u8],
}

pub struct Answer {
    headers: HeaderMap,
    pub body: Bytes,
}

/// A store's refusal.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Refusal {
    code: String,
    message: String,
    region: Option<String>,
}

enum Failure {
    MayPass(io::Error),
    Lasts(io::Error),
}

impl Client {
    pub fn new(account: Account, bucket: &str) -> Self {
        Self {
            account,
            bucket: bucket.to_owned(),
            has_answered: AtomicBool::new(false),
        }
    }

    /// The key is empty for the bucket itself.
    pub fn request<'a>(&'a self, method: Method, key: &'a str) -> Request<'a> {
        Request {
            client: self,
            method,
            key,
            query: Vec::new(),
            headers: Vec::new(),
            body: &[],
        }
    }

    fn unreachable(&self, why: ureq::Error) -> Failure {
        let Account {
            endpoint, service, ..
        } = &self.account;
        let said = format!("no answer from {}: {why}", endpoint.origin);
        if self.has_answered.load(Ordering::Relaxed) {
            return Failure::MayPass(io::Error::other(said));
        }
        let error = io::Error::other(format!(
            "{said}; check {}, which begins with http:// for a store without TLS",
            service.endpoint
        ));
        match why {
            ureq::Error::Timeout(_) => Failure::Lasts(error),
            _ => Failure::MayPass(error),
        }
    }

    fn retries(&self) -> u32 {
        if self.has_answered.load(Ordering::Relaxed) {
            RETRIES
        } else {
            FIRST_RETRIES
        }
    }

    pub fn garbled(&self) -> io::Error {
        let Account {
            endpoint, service, ..
        } = &self.account;
        io::Error::other(format!(
            "{} does not answer as an object store does; check {}",
            endpoint.origin, service.endpoint
        ))
    }

    fn refused(&self, status: u16, answer: &Answer) -> Failure {
        let Account {
            endpoint, service, ..
        } = &self.account;
        let Refusal {
            code,
            message,
            region,
        } = quick_xml::de::from_reader(&answer.body[..]).unwrap_or_default();
        let said = format!(
            "{} answers {}",
            endpoint.origin,
            format!("{status} {code}").trim_end()
        );
        let lasts = |kind, text: String| Failure::Lasts(io::Error::new(kind, text));
        let region = answer.header("x-amz-bucket-region").or(region.as_deref());
        match (status, code.as_str()) {
            (_, "NoSuchKey" | "NoSuchUpload") => Failure::Lasts(ErrorKind::NotFound.into()),
            (412, _) | (_, "FileAlreadyExists") => Failure::Lasts(ErrorKind::AlreadyExists.into()),
            (416, _) => Failure::Lasts(ErrorKind::UnexpectedEof.into()),
            (507, _) => lasts(ErrorKind::StorageFull, said),
            // A copy can begin its answer well and then fail, and Amazon answers 409 to a race.
            (200 | 408 | 409 | 429 | 500 | 502..=504, _) | (_, "RequestTimeout") => {
                Failure::MayPass(io::Error::other(said))
            }
            (_, "NoSuchBucket") => lasts(
                ErrorKind::Other,
                format!(
                    "{} has no bucket {}; create it, or check its name",
                    endpoint.origin, self.bucket
                ),
            ),
            (301 | 307 | 400, _)
                if let Some(region) = region.filter(|&it| it != endpoint.region) =>
            {
                lasts(
                    ErrorKind::Other,
                    format!(
                        "the bucket is in the region {region}, not {}; set {}",
                        endpoint.region, service.region
                    ),
                )
            }
            // The store's own words for these may quote the key.
            _ if ["AccessKey", "Signature", "Token", "Authorization"]
                .iter()
                .any(|word| code.contains(word)) =>
            {
                lasts(
                    ErrorKind::PermissionDenied,
                    format!("{said}; check {}", service.credentials),
                )
            }
            (_, "") => Failure::Lasts(self.garbled()),
            (403, _) => lasts(ErrorKind::PermissionDenied, format!("{said}: {message}")),
            (400, _) => lasts(ErrorKind::InvalidInput, format!("{said}: {message}")),
            (501, _) => lasts(ErrorKind::Unsupported, format!("{said}: {message}")),
            _ => lasts(ErrorKind::Other, format!("{said}: {message}")),
        }
    }
}

impl<'a> Request<'a> {
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.query
            .push(format!("{name}={}", utf8_percent_encode(value, IN_QUERY)));
        self
    }

    /// A parameter with no value.
    pub fn flag(mut self, name: &str) -> Self {
        self.query.push(name.to_owned());
        self
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Such as `copy-source`, which each service spells with its own prefix.
    pub fn own_header(self, name: &str, value: &str) -> Self {
        let name = format!("{}-{name}", self.client.account.service.header_prefix);
        self.header(&name, value)
    }

    pub fn copy_of(self, key: &str) -> Self {
        let source = format!(
            "/{}/{}",
            self.client.bucket,
            utf8_percent_encode(key, IN_PATH)
        );
        self.own_header("copy-source", &source)
    }

    pub fn body(self, body: &'a [u8]) -> Self {
        Self { body, ..self }
    }

    pub fn send(&self) -> io::Result<Answer> {
        let mut retries = 0;
        loop {
            match self.try_once() {
                Ok(answer) => return Ok(answer),
                Err(Failure::MayPass(why)) if retries < self.client.retries() => {
                    log::info!("trying {} /{} again, since {why}", self.method, self.key);
                    // Threads that were turned away together must not come back together.
                    let percent = 50 + (RandomState::new().hash_one(retries) % 100) as u32;
                    std::thread::sleep(FIRST_PAUSE * (1 << retries) * percent / 100);
                    retries += 1;
                }
                Err(Failure::MayPass(why) | Failure::Lasts(why)) => return Err(why),
            }
        }
    }

    pub fn parsed<T: DeserializeOwned>(&self) -> io::Result<T> {
        quick_xml::de::from_reader(&self.send()?.body[..]).map_err(|_| self.client.garbled())
    }

    fn try_once(&self) -> Result<Answer, Failure> {
        let Client {
            account,
            has_answered,
            ..
        } = self.client;
        let path = format!(
            "/{}?{}",
            utf8_percent_encode(self.key, IN_PATH),
            self.query.join("&")
        );
        let url = format!(
            "{}{}",
            account.endpoint.bucket_url,
            path.trim_end_matches('?')
        );
        let mut request = http::Request::builder().method(&self.method).uri(url);
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let request = request
            .body(())
            .map_err(|why| Failure::Lasts(io::Error::other(why)))?;
        let (mut head, ()) = request.into_parts();
        account.sign(&mut head).map_err(Failure::Lasts)?;

        let sent = if [Method::PUT, Method::POST].contains(&self.method) {
            account
                .agent
                .run(http::Request::from_parts(head, self.body))
        } else {
            let patience = (!has_answered.load(Ordering::Relaxed)).then_some(FIRST_ANSWER);
            let request = account
                .agent
                .configure_request(http::Request::from_parts(head, ()));
            account
                .agent
                .run(request.timeout_recv_response(patience).build())
        };
        let (head, body) = sent
            .map_err(|why| self.client.unreachable(why))?
            .into_parts();
        has_answered.store(true, Ordering::Relaxed);
        let expected = body.content_length().unwrap_or(0).min(64 << 20);
        let mut bytes = Vec::with_capacity(expected as usize);
        let read = body.into_reader().read_to_end(&mut bytes);
        read.map_err(|why| self.client.unreachable(why.into()))?;
        log::debug!(
            "{} {path}: {}, {} bytes",
            self.method,
            head.status,
            bytes.len()
        );

        let answer = Answer {
            headers: head.headers,
            body: bytes.into(),
        };
        let has_failed_late =
            self.method != Method::GET && memchr::memmem::find(&answer.body, b"<Error>").is_some();
        if !head.status.is_success() || has_failed_late {
            return Err(self.client.refused(head.status.as_u16(), &answer));
        }
        Ok(answer)
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}
