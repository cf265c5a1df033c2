//! Reads other tools' ORC files.

use std::collections::HashMap;
use std::io::{self, Read};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{Field, Schema};
use bytes::Bytes;
use lalian_core::engine::error::quoted;
use lalian_core::engine::terms::Control;
use lalian_core::{Result, refuse};
use orc_rust::ArrowReaderBuilder;
use orc_rust::compression::Decompressor;
use orc_rust::proto::{CalendarKind, Footer, PostScript, StripeFooter};
use orc_rust::reader::metadata::FileMetadata;
use orc_rust::schema::TimestampPrecision;
use orc_rust::statistics::TypeStatistics;
use prost::Message;

use super::clock::Clock;
use super::columnar::{check_unit, guarded, hand_over, without};
use super::{Input, InputFile, InputOptions, Take};
use crate::store::{ByteSource, SourceReader};
use crate::zone::Zone;

#[derive(Clone)]
struct OrcFile {
    source: Arc<dyn ByteSource>,
    /// Stripes' footers that stand in for the file's own, by their offsets.
    footers: HashMap<u64, Bytes>,
}

impl orc_rust::reader::ChunkReader for OrcFile {
    type T = SourceReader;

    fn len(&self) -> u64 {
        self.source.size()
    }

    fn get_read(&self, start: u64) -> io::Result<Self::T> {
        Ok(SourceReader::new(self.source.clone(), start..self.len()))
    }

    fn get_bytes(&self, start: u64, length: u64) -> io::Result<Bytes> {
        match self.footers.get(&start) {
            Some(footer) if length > 0 => Ok(footer.clone()),
            _ => self.source.read(start..start.saturating_add(length)),
        }
    }
}

/// A message as it stands among others that are compressed or not.
pub fn as_stored(message: &impl Message, is_compressed: bool) -> Vec<u8> {
    let mut stored = Vec::new();
    for chunk in message.encode_to_vec().chunks(16 << 10) {
        if is_compressed {
            // The lowest bit of a chunk's header says that it is stored as it is.
            stored.extend(&((chunk.len() as u32) << 1 | 1).to_le_bytes()[..3]);
        }
        stored.extend(chunk);
    }
    stored
}

impl OrcFile {
    fn open(file: &InputFile) -> Result<Self> {
        Ok(Self {
            source: file.open()?,
            footers: HashMap::new(),
        })
    }

    fn builder(&self, file: &InputFile) -> Result<ArrowReaderBuilder<Self>> {
        let builder = guarded(file, || ArrowReaderBuilder::try_new(self.clone()))?;
        Ok(builder.with_timestamp_precision(TimestampPrecision::Microsecond))
    }

    fn message<M: Message + Default>(
        &self,
        at: u64,
        length: u64,
        metadata: &FileMetadata,
    ) -> io::Result<M> {
        let stored = self.source.read(at..at.saturating_add(length))?;
        let mut bytes = Vec::new();
        Decompressor::new(stored, metadata.compression(), Vec::new()).read_to_end(&mut bytes)?;
        Ok(M::decode(&bytes[..])?)
    }

    /// Java's reader takes a file of its own that names no calendar for one of the old.
    fn has_old_calendar(&self, metadata: &FileMetadata) -> io::Result<bool> {
        let last = self.source.size() - 1;
        let end = last - u64::from(self.source.read(last..last + 1)?[0]);
        let length = PostScript::decode(self.source.read(end..last)?)?.footer_length();
        let footer: Footer = self.message(end - length, length, metadata)?;
        Ok(match footer.calendar() {
            CalendarKind::UnknownCalendar => footer.writer() == 0,
            calendar => calendar == CalendarKind::JulianGregorian,
        })
    }

    /// The writer's zone. The decoder knows only those with names, so an offset such as
    /// `GMT+08:00` is given one.
    fn name_zones(&mut self, file: &InputFile, metadata: &FileMetadata) -> Result<Option<Zone>> {
        let mut found = None;
        for stripe in metadata.stripe_metadatas() {
            let (at, length) = (stripe.footer_offset(), stripe.footer_length());
            let mut footer: StripeFooter = guarded(file, || self.message(at, length, metadata))?;
            let Some(said) = &footer.writer_timezone else {
                continue;
            };
            let Ok(zone) = said.parse() else {
                refuse!(
                    Input,
                    "{name} was written in the zone {zone}, which lalian does not know",
                    hints = ["write it again with a zone such as -Duser.timezone=Asia/Shanghai"],
                    name = file.name,
                    zone = quoted(said)
                );
            };
            if let Zone::Fixed(offset) = zone {
                // Any fixed offset gives the same clock, except within hours of 1970's start.
                let hours_west = -offset.local_minus_utc() / 3600;
                footer.writer_timezone = Some(format!("Etc/GMT{:+}", hours_west.clamp(-14, 12)));
                let stored = as_stored(&footer, metadata.compression().is_some());
                self.footers.insert(at, stored.into());
            }
            found = Some(zone);
        }
        Ok(found)
    }
}

/// How many rows take about a megabyte once they are decoded.
fn batch_size(metadata: &FileMetadata) -> usize {
    let rows = metadata.number_of_rows().max(1);
    let bytes =
        metadata
            .column_file_statistics()
            .iter()
            .map(|column| match column.type_statistics() {
                Some(TypeStatistics::String { sum, .. } | TypeStatistics::Binary { sum }) => {
                    4 + sum.unsigned_abs() / rows
                }
                _ => 8,
            });
    ((1 << 20) / bytes.fold(1, u64::saturating_add)).clamp(1, 8192) as usize
}

/// Given columns replace the file's own, which old Hives write as `_col0`, `_col1` and so on.
pub fn open(file: &InputFile, options: &InputOptions) -> Result<Input> {
    let names = &options.columns;
    let builder = OrcFile::open(file)?.builder(file)?;
    for stripe in builder.file_metadata().stripe_metadatas() {
        check_unit(file, "a stripe", stripe.data_length())?;
    }
    let found = builder.schema();
    let mut fields = Vec::from_iter(found.fields().iter().map(|field| Field::clone(field)));
    if !names.is_empty() && names.len() != fields.len() {
        refuse!(
            Columns,
            "{name} has {count} columns, but {columns} names {other_count}",
            name = file.name,
            count = fields.len(),
            other_count = names.len(),
            columns = Control::Columns
        );
    }
    fields
        .iter_mut()
        .zip(names)
        .for_each(|(field, name)| field.set_name(name));
    let schema = Schema::new(fields);
    let (mut input, columns) = without(file, &schema, &options.exclude)?;
    let schema = Arc::new(schema.project(&columns)?);
    let clock = Clock::of(options)?;
    let file = file.clone();
    input.splits.push(Box::new(move |take: Take| {
        let mut orc = OrcFile::open(&file)?;
        let builder = orc.builder(&file)?;
        let metadata = builder.file_metadata();
        let is_old = guarded(&file, || orc.has_old_calendar(metadata))?;
        let clock = Clock {
            read_in: orc.name_zones(&file, metadata)?,
            has_old_days: is_old,
            has_old_times: is_old,
            ..clock
        };
        let root = metadata.root_data_type();
        let ids = columns
            .iter()
            .map(|&column| root.children()[column].data_type().column_index());
        let projection = orc_rust::projection::ProjectionMask::roots(root, ids);
        let batches = orc
            .builder(&file)?
            .with_projection(projection)
            .with_batch_size(batch_size(metadata))
            .build();
        let renamed = |batch: Result<RecordBatch, _>| {
            RecordBatch::try_new(schema.clone(), batch?.columns().to_vec())
        };
        hand_over(&file, batches.map(renamed), &clock, take)
    }));
    Ok(input)
}
