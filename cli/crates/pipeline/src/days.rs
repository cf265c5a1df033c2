//! Which days a run is for.

use std::collections::BTreeSet;

use lalian_core::engine::table::Ledger;
use lalian_core::engine::terms::Control;
use lalian_core::{Day, Result, refuse};

/// The days that were asked for.
#[derive(Debug, Clone, Copy, Default)]
pub struct RunDays {
    pub from: Option<Day>,
    pub to: Option<Day>,
    /// Today may be read although it is not over.
    pub partial: bool,
}

fn between(from: Day, to: Day) -> impl Iterator<Item = Day> {
    std::iter::successors(Some(from), |day| Some(day.next())).take_while(move |day| *day <= to)
}

impl RunDays {
    /// The run's last day. One that is not over is refused.
    pub fn last(self, today: Day) -> Result<Day> {
        let last = self.to.unwrap_or(if self.partial {
            today
        } else {
            today.previous()
        });
        match self.from {
            Some(from) if from > last && self.to.is_some() => refuse!(
                Day,
                "{from_option} {from} is after {to} {last}",
                from,
                last,
                from_option = Control::From,
                to = Control::To
            ),
            from if last.max(from.unwrap_or(last)) > today => refuse!(
                Day,
                "{max} has not begun in the pipeline's time zone, where today is {today}",
                max = last.max(from.unwrap_or(last)),
                today
            ),
            from if !self.partial && (last == today || from == Some(today)) => {
                refuse!(
                    Day,
                    "{today} is not over",
                    hints = [
                        "run tomorrow, or pass {partial} to take it as it is and read it again \
                         next time"
                    ],
                    today,
                    partial = Control::Partial
                )
            }
            _ => Ok(last),
        }
    }

    /// The days to run, in order. With no first day: those that the table lacks or has only in
    /// part, and those that were `dropped` from it.
    pub fn list(
        self,
        last: Day,
        ledger: Option<&Ledger>,
        dropped: &BTreeSet<Day>,
        fills_gaps: bool,
    ) -> Vec<Day> {
        if let Some(from) = self.from {
            return between(from, last).collect();
        }
        let mut known = dropped.clone();
        known.extend(ledger.iter().flat_map(|ledger| ledger.loads.keys()));
        let (Some(&first), Some(&latest)) = (known.first(), known.last()) else {
            return vec![last];
        };
        let is_wanted = |day: &Day| match ledger.and_then(|ledger| ledger.loads.get(day)) {
            _ if dropped.contains(day) => true,
            Some(load) => load.partial && (fills_gaps || *day == last),
            None => fills_gaps || *day > latest,
        };
        between(first, last).filter(is_wanted).collect()
    }
}
