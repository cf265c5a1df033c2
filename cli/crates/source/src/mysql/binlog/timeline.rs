//! When each row image was committed.
//!
//! An image gets its number as it is read, and its day when its transaction ends. So no transaction
//! is held in memory, and one that is rolled back needs no undoing: its numbers get no day.
//!
//! The day is kept as its midnight, so that a day's transactions make one run. Only those whose
//! images could not be given their exact moment have it here.

use std::collections::BTreeMap;
use std::ops::Range;

use lalian_core::engine::day::Moment;

/// By its first number, the end and the moment of each run of images. Runs that touch are joined.
#[derive(Default)]
pub struct Timeline(BTreeMap<i64, (i64, Moment)>);

impl Timeline {
    pub fn commit(&mut self, mut images: Range<i64>, moment: Moment) {
        if images.is_empty() {
            return;
        }
        if let Some(&(end, later)) = self.0.get(&images.end)
            && later == moment
        {
            self.0.remove(&images.end);
            images.end = end;
        }
        match self.0.range_mut(..images.start).next_back() {
            Some((_, run)) if *run == (images.start, moment) => run.0 = images.end,
            _ => drop(self.0.insert(images.start, (images.end, moment))),
        }
    }

    pub fn moment_of(&self, image: i64) -> Option<Moment> {
        let (_, &(end, moment)) = self.0.range(..=image).next_back()?;
        (image < end).then_some(moment)
    }
}
