//! Which days a run is for.

use std::collections::BTreeSet;

use lalian_core::engine::terms::Control;
use lalian_core::{Day, Gap, Result, refuse};

use crate::TableJob;
use crate::standing::Standing;

/// More missing days in a row than this come of a mistyped year, and are not filled in unasked.
const LONGEST_GAP: i32 = 366;

/// The days that were asked for.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunDays {
    pub from: Option<Day>,
    pub to: Option<Day>,
    /// Today may be read although it is not over.
    pub partial: bool,
}

pub(crate) fn between(from: Day, to: Day) -> impl Iterator<Item = Day> {
    std::iter::successors(Some(from), |day| Some(day.next())).take_while(move |day| *day <= to)
}

pub(crate) fn is_too_long(gap: Gap) -> bool {
    gap.to.epoch() - gap.from.epoch() >= LONGEST_GAP
}

impl RunDays {
    /// The run's last day. One that is not over is refused.
    pub fn last(self, today: Day) -> Result<Day> {
        let last = self.to.unwrap_or(if self.partial {
            today
        } else {
            today.previous()
        });
        let first = self.from.unwrap_or(last);
        let greatest = first.max(last);
        if first > last && self.to.is_some() {
            refuse!(
                Day,
                "{from} {first} is after {to} {last}",
                first,
                last,
                from = Control::From,
                to = Control::To
            );
        }
        if first.epoch() < 0 {
            refuse!(
                Day,
                "{first} is before 1970",
                hints = ["check the year"],
                first
            );
        }
        if greatest > today {
            refuse!(
                Day,
                "{greatest} has not begun in the pipeline's time zone, where today is {today}",
                greatest,
                today
            );
        }
        if greatest == today && !self.partial {
            refuse!(
                Day,
                "{today} is not over",
                hints = [
                    "run tomorrow, or pass {partial} to take it as it is and read it again next \
                     time"
                ],
                today,
                partial = Control::Partial
            );
        }
        Ok(last)
    }

    /// The days to run, and the gaps that are too long to fill. With no first day, they are those
    /// that wait in ODS, and those that the table lacks or has only in part.
    pub(crate) fn list(
        self,
        last: Day,
        standing: &Standing,
        job: &TableJob,
    ) -> (BTreeSet<Day>, Vec<Gap>) {
        let fills_gaps = !job.table.is_daily_snapshot();
        if let Some(from) = self.from {
            return (between(from, last).collect(), Vec::new());
        }
        let known = standing.known_days();
        if known.is_empty() {
            return (BTreeSet::from([last]), Vec::new());
        }
        let partial = standing
            .loads()
            .filter(|(day, load)| load.partial && (fills_gaps || job.is_logged() || *day == last));
        let mut days = BTreeSet::from_iter(
            partial
                .map(|(day, _)| day)
                .chain(standing.waiting.keys().copied()),
        );
        days.retain(|&day| day <= last);

        let mut left = Vec::new();
        let followers = known.iter().skip(1).map(Some).chain([None]);
        for (before, after) in known.range(..last).zip(followers) {
            let gap = Gap {
                from: before.next(),
                to: after.map_or(last, |after| after.previous().min(last)),
            };
            if !fills_gaps && after.is_some() {
                continue;
            }
            if !is_too_long(gap) {
                days.extend(between(gap.from, gap.to));
            } else if after.is_some() {
                left.push(gap);
            } else {
                days.insert(last);
                left.push(Gap {
                    to: last.previous(),
                    ..gap
                });
            }
        }
        days.retain(|&day| !standing.is_fixed(day));
        left.retain(|gap| !standing.is_fixed(gap.to));
        (days, left)
    }
}
