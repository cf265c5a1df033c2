//! A load's rows, in batches from any source.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, RecordBatch, StringArray};
use lalian_core::engine::merge::{Layer, Origin};
use lalian_core::engine::table::{Header, folded, is_among};
use lalian_core::{Result, Rows};
use serde::{Deserialize, Serialize};

use super::HIVE_NULL_PARTITION;
use super::file::InputFile;
use super::options::InputOptions;
use crate::context::Context;

/// Takes a source's batches in turn.
pub type Take<'a> = &'a mut dyn FnMut(RecordBatch, Origin) -> Result<()>;
/// A part of the input that one thread reads from its front.
pub type Split = Box<dyn Fn(Take) -> Result<()> + Send + Sync>;

/// A way to read some of a split's columns without paying for the others. Names are folded.
pub struct Skim {
    /// The split's size as it is stored, without compression.
    pub bytes: usize,
    /// The columns of text or bytes whose weight in memory is known without reading them.
    pub weights: HashMap<String, usize>,
    pub read: SkimReader,
}

/// Takes the names of the columns to read.
type SkimReader = Box<dyn Fn(&HashSet<String>, Take) -> Result<()> + Send + Sync>;

/// One of an input's files, and how it was opened.
pub struct Opened {
    pub file: InputFile,
    pub reading: Reading,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Reading {
    pub options: InputOptions,
    pub key: Vec<String>,
    pub splits: Range<usize>,
    pub layer: Layer,
}

/// Rows whose columns are known before any is read.
#[derive(Default)]
pub struct Input {
    pub headers: Vec<Header>,
    pub splits: Vec<Split>,
    pub warnings: Vec<String>,
    /// Those of the splits that have one.
    pub(super) skims: Vec<Skim>,
    /// The files of the splits that come from one.
    pub(super) files: Vec<Opened>,
    /// The folded names of the columns that were left out.
    pub(super) excluded: HashSet<String>,
}

impl Input {
    pub fn new(headers: Vec<Header>, splits: Vec<Split>) -> Self {
        Self {
            headers,
            splits,
            ..Self::default()
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.files.extend(other.files);
        self.headers.extend(other.headers);
        self.splits.extend(other.splits);
        self.skims.extend(other.skims);
        self.warnings.extend(other.warnings);
        self.excluded.extend(other.excluded);
    }

    /// A skim for each split, if all have one.
    pub fn skims(&self) -> Option<&[Skim]> {
        (self.skims.len() == self.splits.len()).then_some(&self.skims)
    }

    /// Hands over every batch, from several threads.
    pub fn read(
        &self,
        context: &Context,
        take: impl Fn(RecordBatch, Origin) -> Result<()> + Sync,
    ) -> Result<()> {
        context.stage("reading", "rows", None);
        let take = |(batch, origin): (RecordBatch, Origin)| {
            context.advance(batch.num_rows())?;
            take(batch, origin)
        };
        if let [only] = &self.splits[..] {
            return context.pipeline(
                |pass| only(&mut |batch, origin| pass((batch, origin))),
                take,
            );
        }
        let read = |split: &Split| split(&mut |batch, origin| take((batch, origin)));
        context.each_large(&self.splits, read).map(drop)
    }

    /// All of it at once.
    pub fn into_rows(self) -> Result<Rows> {
        let mut rows = Rows {
            headers: self.headers,
            batches: Vec::new(),
            warnings: self.warnings,
        };
        for split in &self.splits {
            split(&mut |batch, origin| {
                rows.batches.push((batch, origin));
                Ok(())
            })?;
        }
        Ok(rows)
    }

    /// The same rows as one layer of a load. A list of keys to delete has no say in the table's
    /// columns.
    #[must_use]
    pub fn in_layer(mut self, layer: Layer) -> Self {
        self.files
            .iter_mut()
            .for_each(|file| file.reading.layer = layer);
        let mark = |split: Split| -> Split {
            Box::new(move |take| {
                split(&mut |batch, mut origin| {
                    origin.layer = layer;
                    take(batch, origin)
                })
            })
        };
        Self {
            headers: if layer.deletes {
                Vec::new()
            } else {
                self.headers
            },
            splits: self.splits.into_iter().map(mark).collect(),
            ..self
        }
    }

    /// Leaves these columns out of the headers, and tells whether there were any.
    pub(super) fn hide(&mut self, names: &[String]) -> bool {
        let mut has_any = false;
        for header in &mut self.headers {
            for (name, _) in header
                .columns
                .extract_if(.., |(name, _)| is_among(names, name))
            {
                self.excluded.insert(folded(&name));
                has_any = true;
            }
        }
        has_any
    }

    /// Leaves them out of the rows too.
    pub(super) fn without(mut self, names: &[String]) -> Self {
        if !self.hide(names) {
            return self;
        }
        let narrow = |split: Split| -> Split {
            let names = names.to_vec();
            Box::new(move |take| {
                split(&mut |batch, origin| {
                    let is_kept =
                        |&at: &usize| !is_among(&names, batch.schema_ref().field(at).name());
                    let kept = Vec::from_iter((0..batch.num_columns()).filter(is_kept));
                    take(batch.project(&kept)?, origin)
                })
            })
        };
        self.splits = self.splits.into_iter().map(narrow).collect();
        self
    }

    /// Gives rows that lack a column one that holds `value`.
    pub(super) fn with_constant(mut self, name: &str, value: &str) -> Self {
        let lacks = |header: &Header| {
            !header.columns.is_empty()
                && header
                    .columns
                    .iter()
                    .all(|(other, _)| folded(other) != folded(name))
        };
        let [header] = &mut self.headers[..] else {
            return self;
        };
        if !lacks(header) {
            return self;
        }
        header.columns.push((name.to_owned(), None));
        let value = Some(value.to_owned()).filter(|value| value != HIVE_NULL_PARTITION);
        let extend = |split: Split| -> Split {
            let name = name.to_owned();
            let value = value.clone();
            Box::new(move |take| {
                split(&mut |batch, origin| {
                    let constant: ArrayRef = Arc::new(
                        std::iter::repeat_n(value.as_deref(), batch.num_rows())
                            .collect::<StringArray>(),
                    );
                    let names = batch.schema_ref().fields().iter().map(|field| field.name());
                    take(
                        RecordBatch::try_from_iter(
                            names
                                .zip(batch.columns().to_vec())
                                .chain([(&name, constant)]),
                        )?,
                        origin,
                    )
                })
            })
        };
        Self {
            splits: self.splits.into_iter().map(extend).collect(),
            files: Vec::new(),
            skims: Vec::new(),
            ..self
        }
    }
}
