//! Which days a run is for.

use lalian_core::engine::terms::Control;
use lalian_core::engine::table::Ledger;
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
        let last = self.to.unwrap_or(if self.partial { today } else { today.previous() });
        match self.from {
            Some(from) if from > last && self.to.is_some() => refuse!(Day, "{from_option} {from} is after {to} {last}", from, last, from_option = Control::From, to = Control::To),
            from if last.max(from.unwrap_or(last)) > today => refuse!(Day, "{max} has not begun in the pipeline's time zone, where today is {today}", max = last.max(from.unwrap_or(last)), today),
            from if !self.partial && (last == today || from == Some(today)) => {
                refuse!(Day, "{today} is not over", hints = ["run tomorrow, or pass {partial} to take it as it is and read it again next time"], today, partial = Control::Partial)
            }
            _ => Ok(last),
        }
    }

    /// The days to run, in order. With no first day: those that the table lacks or has only in part.
    pub fn list(self, last: Day, ledger: Option<&Ledger>, fills_gaps: bool) -> Vec<Day> {
        if let Some(from) = self.from {
            return between(from, last).collect();
        }
        let Some((ledger, (first, latest))) =
            ledger.and_then(|ledger| Some((ledger, ledger.first_day().zip(ledger.last_day())?)))
        else {
            return vec![last];
        };
        between(first, last)
            .filter(|day| {
                ledger
                    .loads
                    .get(day)
                    .map_or(fills_gaps || *day > latest, |load| load.partial && (fills_gaps || *day == last))
            })
            .collect()
    }
}
