//! The day on which each row image was committed.
//!
//! An image gets its number as it is read, and its day when its transaction ends. So no transaction
//! is held in memory, and one that is rolled back needs no undoing: its numbers get no day.

use std::collections::BTreeMap;
use std::ops::Range;

use lalian_core::Day;

/// By its first number, the end and the day of each run of images. Runs that touch are joined.
#[derive(Default)]
pub struct Timeline(BTreeMap<i64, (i64, Day)>);

impl Timeline {
    pub fn commit(&mut self, mut images: Range<i64>, day: Day) {
        if images.is_empty() {
            return;
        }
        if let Some(&(end, later)) = self.0.get(&images.end)
            && later == day
        {
            self.0.remove(&images.end);
            images.end = end;
        }
        match self.0.range_mut(..images.start).next_back() {
            Some((_, run)) if *run == (images.start, day) => run.0 = images.end,
            _ => drop(self.0.insert(images.start, (images.end, day))),
        }
    }

    pub fn day_of(&self, image: i64) -> Option<Day> {
        let (_, &(end, day)) = self.0.range(..=image).next_back()?;
        (image < end).then_some(day)
    }
}
