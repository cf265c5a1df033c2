//! The kinds of event, and the fields of those that frame transactions. None means that an event is
//! not what its kind says.

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Read};
use std::panic::{AssertUnwindSafe, catch_unwind};

use mysql::binlog::events::{Event, GtidEvent};
use uuid::Uuid;

use super::cursor::{Cursor, MOST_BYTES};
use super::position::{Gtid, Gtids};

pub const QUERY: u8 = 2;
pub const ROTATE: u8 = 4;
pub const FORMAT_DESCRIPTION: u8 = 15;
pub const XID: u8 = 16;
pub const LOAD_QUERY: u8 = 18;
pub const TABLE_MAP: u8 = 19;
pub const INCIDENT: u8 = 26;
pub const GTID: u8 = 33;
pub const ANONYMOUS_GTID: u8 = 34;
pub const PREVIOUS_GTIDS: u8 = 35;
pub const XA_PREPARE: u8 = 38;
pub const COMPRESSED_TRANSACTION: u8 = 40;
pub const TAGGED_GTID: u8 = 42;
pub const MARIADB_GTID: u8 = 162;
pub const MARIADB_GTID_LIST: u8 = 163;
pub const MARIADB_COMPRESSED_QUERY: u8 = 165;

const HEADER_BYTES: usize = 19;

/// An event, from the log itself or from a compressed transaction.
#[derive(Clone, Copy)]
pub struct Plain<'a> {
    pub kind: u8,
    /// When its statement began, in seconds since 1970.
    pub stamp: u32,
    pub flags: u16,
    pub body: Cursor<'a>,
}

impl<'a> Plain<'a> {
    pub fn of(event: &'a Event) -> Self {
        let header = event.header();
        Self {
            kind: header.event_type_raw(),
            stamp: header.timestamp(),
            flags: header.flags_raw(),
            body: Cursor(event.data()),
        }
    }

    /// Whether it changes no row by itself: a server's stop, the surroundings of a statement that
    /// follows, a heartbeat, a remark, or whatever the server says may be ignored.
    pub fn is_ignorable(self) -> bool {
        const IGNORABLE: u16 = 0x80;
        matches!(
            self.kind,
            3 | 5 | 9 | 11 | 13 | 14 | 17 | 27..=29 | 36 | 37 | 41 | 160 | 161 | 164
        ) || self.flags & IGNORABLE != 0
    }

    /// A statement's default database and its text.
    pub fn statement(self) -> Option<(Cow<'a, str>, Cow<'a, str>)> {
        let mut body = self.body;
        body.take(8)?;
        let database = body.size(1)?;
        body.take(2)?;
        let settings = body.size(2)?;
        body.take(settings + if self.kind == LOAD_QUERY { 13 } else { 0 })?;
        let database = String::from_utf8_lossy(body.take(database)?);
        body.take(1)?;
        let text = match self.kind {
            MARIADB_COMPRESSED_QUERY => String::from_utf8_lossy(&body.inflate()?)
                .into_owned()
                .into(),
            _ => String::from_utf8_lossy(body.0),
        };
        Some((database, text))
    }

    /// The transactions of all the files before this one.
    pub fn previous_gtids(self) -> Option<Gtids> {
        let mut body = self.body;
        let mut gtids = Gtids::default();
        if self.kind == MARIADB_GTID_LIST {
            for _ in 0..body.number(4)? & 0x0fff_ffff {
                gtids.insert(mariadb_gtid(
                    body.number(4)?,
                    body.number(4)?,
                    body.number(8)?,
                )?);
            }
            return Some(gtids);
        }
        // With tags, the count stands between two bytes that say so.
        let head = body.number(8)?;
        let has_tags = head >> 56 != 0;
        for _ in 0..if has_tags { head << 8 >> 16 } else { head } {
            let server = Uuid::from_slice(body.take(16)?).ok()?;
            let tag_length = if has_tags { body.size(1)? / 2 } else { 0 };
            let origin = mysql_origin(server, str::from_utf8(body.take(tag_length)?).ok()?);
            for _ in 0..body.number(8)? {
                gtids.insert(Gtid {
                    origin: origin.clone(),
                    numbers: body.number(8)?..body.number(8)?,
                });
            }
        }
        Some(gtids)
    }

    /// Hands over the events of a compressed transaction one by one, for as long as `take` says.
    pub fn unpack(self, mut take: impl FnMut(Plain) -> bool) -> Option<()> {
        const END: usize = 0;
        const METHOD: usize = 2;
        const ZSTD: &[u8] = &[0];
        let mut body = self.body;
        let mut is_packed = false;
        while let field = body.packed()?
            && field != END
        {
            is_packed |= body.packed_bytes()? == ZSTD && field == METHOD;
        }
        let mut events: Box<dyn BufRead> = if is_packed {
            Box::new(BufReader::new(zstd::Decoder::with_buffer(body.0).ok()?))
        } else {
            Box::new(body.0)
        };
        let mut bytes = Vec::new();
        while !events.fill_buf().ok()?.is_empty() {
            let mut header = [0; HEADER_BYTES];
            events.read_exact(&mut header).ok()?;
            let field = |at: usize, width| Cursor(&header[at..]).size(width);
            let length = field(9, 4)?
                .checked_sub(HEADER_BYTES)
                .filter(|&length| length <= MOST_BYTES)?;
            bytes.clear();
            if (&mut events)
                .take(length as u64)
                .read_to_end(&mut bytes)
                .ok()?
                < length
            {
                return None;
            }
            let event = Plain {
                kind: header[4],
                stamp: field(0, 4)? as u32,
                flags: field(17, 2)? as u16,
                body: Cursor(&bytes),
            };
            if !take(event) {
                break;
            }
        }
        Some(())
    }
}

/// What a GTID event says of the transaction that it opens.
#[derive(Default)]
pub struct Opening {
    pub gtid: Option<Gtid>,
    /// When the primary committed it, in microseconds since 1970. Only MySQL 8 tells.
    pub committed: Option<i64>,
    /// It goes on until a commit, where a lone statement would end by itself.
    pub is_group: bool,
}

impl Opening {
    pub fn of(event: &Event) -> Option<Self> {
        const STANDALONE: u8 = 1;
        let Plain { kind, mut body, .. } = Plain::of(event);
        if kind == MARIADB_GTID {
            let number = body.number(8)?;
            return Some(Self {
                gtid: Some(mariadb_gtid(
                    body.number(4)?,
                    event.header().server_id().into(),
                    number,
                )?),
                committed: None,
                is_group: body.byte()? & STANDALONE == 0,
            });
        }
        // The driver trusts its input.
        let parsed = catch_unwind(AssertUnwindSafe(|| event.read_event::<GtidEvent>()));
        let parsed = parsed.ok()?.ok()?;
        let mut opening = Self::default();
        if kind != ANONYMOUS_GTID {
            let tag = parsed.tag().map_or("", |tag| tag.as_str());
            opening.gtid = Some(Gtid {
                origin: mysql_origin(Uuid::from_bytes(parsed.sid()), tag),
                numbers: parsed.gno()..parsed.gno().checked_add(1)?,
            });
        }
        if parsed.original_commit_timestamp() > 0 {
            opening.committed = parsed.original_commit_timestamp().try_into().ok();
        }
        Some(opening)
    }
}

fn mysql_origin(server: Uuid, tag: &str) -> String {
    match tag {
        "" => server.to_string(),
        _ => format!("{server}:{tag}"),
    }
}

/// MariaDB's numbers only rise, so one stands for all those before it.
fn mariadb_gtid(domain: u64, server_id: u64, number: u64) -> Option<Gtid> {
    Some(Gtid {
        origin: format!("{domain}-{server_id}"),
        numbers: 1..number.checked_add(1)?,
    })
}
