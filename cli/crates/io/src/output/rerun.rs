//! Tells whether appended files hold the rows of earlier ones, in any order, as they do when a job
//! is run twice.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};

use lalian_core::Result;
use lalian_core::engine::text::CsvWriter;

use super::FileFormat;
use crate::formats::{InputFile, InputOptions, Opener};

/// The number of rows, and the sum of their 128-bit hashes.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Digest(u64, u128);

impl Digest {
    fn add(&mut self, row: &[u8]) {
        let half = |salt: u8| {
            let mut hasher = DefaultHasher::new();
            (salt, row).hash(&mut hasher);
            u128::from(hasher.finish())
        };
        *self = self.plus(Self(1, half(0) << 64 | half(1)));
    }

    fn plus(self, other: Self) -> Self {
        Self(self.0 + other.0, self.1.wrapping_add(other.1))
    }

    fn of(file: &InputFile, format: &FileFormat) -> Result<Self> {
        let mut digest = Self::default();
        if let FileFormat::Text(text) = format {
            let lines = BufReader::new(file.stream()?)
                .split(b'\n')
                .skip(usize::from(!text.header.is_empty()));
            lines
                .into_iter()
                .try_for_each(|line| line.map(|line| digest.add(&line)))
                .map_err(|why| file.unreadable(why))?;
            return Ok(digest);
        }
        for split in (Opener {
            options: &InputOptions::default(),
            key: &[],
            partition_column: None,
        })
        .open_file(file)?
        .splits
        {
            split(&mut |rows, _| {
                let mut text = String::new();
                CsvWriter::default()
                    .rows(&rows, &mut text)
                    .map(|()| text.lines().for_each(|line| digest.add(line.as_bytes())))
            })?;
        }
        Ok(digest)
    }
}

/// Whether the new files hold just the rows of all the earlier ones, or each those of an earlier
/// one.
///
/// Only files of a size that could hold the same rows are read, so a folder that grows daily costs
/// no more each day.
pub fn repeats(new: &[InputFile], earlier: &[InputFile], format: &FileFormat) -> Result<bool> {
    let sizes = |files: &[InputFile]| {
        files
            .iter()
            .map(|file| Ok(file.open()?.size()))
            .collect::<Result<Vec<u64>>>()
    };
    let new_sizes = sizes(new)?;
    let earlier_sizes = sizes(earlier)?;
    let slack = if matches!(format, FileFormat::Text(text) if text.codec.is_none() && text.header.is_empty())
    {
        0
    } else {
        1
    };
    let is_near = |a: u64, b: u64, files: usize| {
        a.abs_diff(b) <= slack * (a.max(b) / 2 + 4096 * files as u64)
    };
    let may_be_all = is_near(
        new_sizes.iter().sum(),
        earlier_sizes.iter().sum(),
        new.len() + earlier.len(),
    );
    let alike = earlier
        .iter()
        .zip(earlier_sizes)
        .filter(|(_, size)| may_be_all || new_sizes.iter().any(|&new| is_near(new, *size, 1)));
    // An earlier file that cannot be read in this format does not hold these rows.
    let earlier: Vec<Digest> = alike
        .filter_map(|(file, _)| Digest::of(file, format).ok())
        .collect();
    if earlier.is_empty() {
        return Ok(false);
    }
    let new = new
        .iter()
        .map(|file| Digest::of(file, format))
        .collect::<Result<Vec<_>>>()?;
    let sum = |digests: &[Digest]| {
        digests
            .iter()
            .copied()
            .fold(Digest::default(), Digest::plus)
    };
    Ok(sum(&new) == sum(&earlier)
        || earlier.contains(&sum(&new))
        || new
            .iter()
            .all(|digest| digest.0 == 0 || earlier.contains(digest)))
}
