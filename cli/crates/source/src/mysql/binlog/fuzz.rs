//! Real logs, damaged at random behind their checksums. `LALIAN_FUZZ_ROUNDS` makes it go on longer.

use std::cell::Cell;
use std::path::Path;
use std::sync::Arc;

use lalian_core::engine::journal::Images;
use mysql::binlog::BinlogVersion;
use mysql::binlog::events::{Event, FormatDescriptionEvent};

use super::charset::Charset;
use super::event::{GTID, MARIADB_GTID, TAGGED_GTID};
use super::json::JsonStyle;
use super::layout::Encoding;
use super::reader::{Reader, Start};
use super::router::Router;
use super::table::Bookmark;
use super::tap::{Direction, ShardReader, Tap};
use super::value::ColumnReader;

const TYPE_AT: usize = 4;
const LENGTH_AT: std::ops::Range<usize> = 9..13;
const HEADER_AND_CHECKSUM: usize = 23;

/// One of those in `tests/binlogs`.
struct Recording {
    bookmark: Bookmark,
    shard: ShardReader,
    description: FormatDescriptionEvent<'static>,
    /// The file's own events, and then each transaction's.
    groups: Vec<Vec<Vec<u8>>>,
}

impl Recording {
    fn open(name: &str) -> Self {
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../tests/binlogs");
        let read = |ending| std::fs::read(folder.join(format!("{name}.{ending}"))).unwrap();
        let bookmark: Bookmark = serde_json::from_slice(&read("json")).unwrap();
        let file = read("binlog");
        let mut rest = &file[4..];
        let unknown = FormatDescriptionEvent::new(BinlogVersion::Version4);
        let first = Event::read(&unknown, rest).unwrap();
        let description = first.read_event::<FormatDescriptionEvent>().unwrap();

        let mut groups = vec![Vec::new()];
        while !rest.is_empty() {
            if matches!(rest[TYPE_AT], GTID | TAGGED_GTID | MARIADB_GTID) {
                groups.push(Vec::new());
            }
            let length = u32::from_le_bytes(rest[LENGTH_AT].try_into().unwrap());
            let event = rest.split_off(..length as usize).unwrap();
            groups.last_mut().unwrap().push(event.to_vec());
        }
        let columns = bookmark.shape.layouts[0].columns.iter();
        let columns = columns.map(|column| ColumnReader {
            column: column.clone(),
            charset: Arc::new(match &column.encoding {
                Encoding::Text(name) => Charset::of_unicode(name).unwrap(),
                _ => Charset::Utf8,
            }),
            zone: "Asia/Shanghai".parse().unwrap(),
            json_style: JsonStyle::default(),
        });
        Self {
            shard: ShardReader {
                number: 0,
                name: bookmark.shape.shards[0].name.clone(),
                columns: columns.collect(),
                key: vec![0],
                ancestors: Vec::new(),
            },
            description: description.into_owned().with_footer(first.footer()),
            bookmark,
            groups,
        }
    }

    /// How many images they have, or none if they make a gap or an error.
    fn read(&self, events: &[Vec<u8>]) -> Option<usize> {
        let count = Cell::new(0);
        let sink = |images: Images| {
            assert_eq!(images.rows.num_rows(), images.numbers.len());
            count.set(count.get() + images.numbers.len());
            Ok(())
        };
        let cut = &self.bookmark.cuts[0];
        let day = cut.day.next();
        let columns = &self.bookmark.shape.columns;
        let mut taps = [Tap::new(
            vec![&self.shard],
            Direction::Back,
            day,
            columns,
            sink,
        )];
        let start = Start {
            position: cut.position.clone(),
            read_elsewhere: None,
            has_gtids: true,
        };
        let zone = self.shard.columns[0].zone;
        let mut reader = Reader::new(Router::new(&mut taps, false), cut, start, zone);
        reader.now = lalian_io::zone::midnight(day.next());
        // The file's last event names the next file, and so lets the reader into this one.
        let rotation = self.groups.last()?.last()?;
        for bytes in [rotation].into_iter().chain(events) {
            reader
                .take(&Event::read(&self.description, &bytes[..]).ok()?)
                .ok()?;
        }
        let outcome = reader.finish(day).unwrap();
        outcome.findings[0].gaps.is_empty().then(|| count.get())
    }
}

fn damage(event: &mut Vec<u8>, draw: &mut fastrand::Rng) {
    // Most of an event's structure is near its start.
    let reach = if draw.bool() { 64 } else { usize::MAX };
    let at = draw.usize(..event.len().min(reach));
    match draw.u8(..6) {
        0 => {
            event[TYPE_AT] = draw
                .choice((1..44).chain(160..173).collect::<Vec<_>>())
                .unwrap()
        }
        1 => event.truncate(at.max(HEADER_AND_CHECKSUM)),
        2 => event[at] ^= 1 << draw.u8(..8),
        3 => event[at] = draw.u8(..),
        4 => event.insert(at, draw.u8(..)),
        _ => {
            let end = event.len().min(at + draw.usize(1..9));
            event[at..end].fill(draw.choice([0, 0x7f, 0x80, 0xfe, 0xff]).unwrap());
        }
    }
    let length = event.len() as u32;
    event[LENGTH_AT].copy_from_slice(&length.to_le_bytes());
}

#[test]
fn no_damage_makes_the_decoder_panic() {
    let rounds = std::env::var("LALIAN_FUZZ_ROUNDS").map_or(4000, |text| text.parse().unwrap());
    for (name, images) in [("mysql", 21), ("mariadb", 17)] {
        let recording = Recording::open(name);
        assert_eq!(recording.read(&recording.groups.concat()), Some(images));

        let mut noticed = 0;
        for seed in 0..rounds {
            let mut draw = fastrand::Rng::with_seed(seed);
            let transaction = draw.choice(&recording.groups[1..]).unwrap();
            let mut events = [&recording.groups[0][..], transaction].concat();
            for _ in 0..draw.u8(1..4) {
                let largest = events.iter().map(Vec::len).max().unwrap();
                let event = match draw.bool() {
                    true => events.iter_mut().find(|event| event.len() == largest),
                    false => draw.choice(&mut events[1..]),
                };
                damage(event.unwrap(), &mut draw);
            }
            let read = std::panic::AssertUnwindSafe(|| recording.read(&events));
            let images = std::panic::catch_unwind(read);
            noticed += u64::from(
                images
                    .unwrap_or_else(|_| panic!("{name}, seed {seed}"))
                    .is_none(),
            );
        }
        assert!(
            noticed > rounds / 4,
            "only {noticed} of the damaged logs made a gap"
        );
    }
}
