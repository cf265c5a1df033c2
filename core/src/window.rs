//! Work is cut by key. A key whose own rows are too many for one task is cut by time as well.

use std::ops::Range;

use crate::key::{Key, KeyRange};
use crate::moment::Moment;

pub type Window = Range<Moment>;

/// Rows that all have one key, and of which the first starts at a known moment.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct OneKeyPiece<'a> {
    pub key: &'a Key,
    pub start: Moment,
    pub weight: usize,
}

/// Some keys, and the windows in which their rows are taken. Only a lone key has more than one.
pub struct Share {
    pub keys: KeyRange,
    pub windows: Vec<Window>,
}

impl Share {
    fn whole(keys: KeyRange) -> Self {
        Self {
            keys,
            windows: vec![Moment::ALWAYS],
        }
    }

    /// The ranges, with a share of its own for each key whose pieces outweigh `weight`.
    pub fn of(ranges: Vec<KeyRange>, mut pieces: Vec<OneKeyPiece>, weight: usize) -> Vec<Self> {
        pieces.sort();
        let by_key = pieces.chunk_by(|a, b| a.key == b.key);
        let mut heavy = by_key
            .map(|pieces| (pieces[0].key, windows(pieces, weight)))
            .filter(|(_, windows)| windows.len() > 1)
            .peekable();
        let mut shares = Vec::new();
        for range in ranges {
            let mut rest = Some(range);
            while let Some(range) = &rest
                && let Some((key, windows)) = heavy.next_if(|(key, _)| range.meets(key, key))
            {
                let [below, keys, above] = range.around(key);
                shares.extend(below.map(Self::whole));
                shares.extend(keys.map(|keys| Self { keys, windows }));
                rest = above;
            }
            shares.extend(rest.map(Self::whole));
        }
        shares
    }
}

fn windows(pieces: &[OneKeyPiece], weight: usize) -> Vec<Window> {
    let mut windows = Vec::new();
    let mut start = Moment::ALWAYS.start;
    let mut sum = 0;
    for at_once in pieces.chunk_by(|a, b| a.start == b.start) {
        let added: usize = at_once.iter().map(|piece| piece.weight).sum();
        if sum > 0 && sum + added > weight {
            windows.push(start..at_once[0].start);
            start = at_once[0].start;
            sum = 0;
        }
        sum += added;
    }
    windows.push(start..Moment::ALWAYS.end);
    windows
}
