//! Random histories, in which a table is held to the plain one after each step. The core's tests
//! and the disk's share this.

mod loads;
mod plain;
mod spelling;

use fastrand::Rng;
use lalian_core::engine::alter::{Alteration, Erasure};
use lalian_core::engine::merge::Layer;
use lalian_core::{Code, Day, Error, Log, Merge, Options};

use self::plain::*;
use self::spelling::Spelling;

/// A table under test. Rows go in and come out as CSV.
pub trait Subject {
    fn merge(
        &mut self,
        layers: &[(Layer, String)],
        merge: &Merge,
        options: &Options,
    ) -> Result<(), Error>;
    fn rollback(&mut self, to: Day) -> Result<(), Error>;
    fn rollback_only(&mut self, day: Day) -> Result<(), Error>;
    fn undo(&mut self) -> Result<(), Error>;
    fn alter(&mut self, alteration: &Alteration) -> Result<(), Error>;
    fn expire(&mut self, before: Day, notes_only: bool) -> Result<(), Error>;
    fn erase(&mut self, erasure: &Erasure) -> Result<(), Error>;
    fn all(&self) -> String;
    fn log(&self) -> Log;
}

/// All that an undo brings back.
#[derive(Clone, Default)]
struct State {
    table: PlainTable,
    spelling: Spelling,
    exists: bool,
    is_extra_retired: bool,
    /// The log goes on counting keys that were erased.
    has_erased: bool,
}

/// What the table under test said, and the code with which it should have refused.
type Step = (Result<(), Error>, Option<Code>);

pub struct Model {
    random: Rng,
    options: Options,
    keys: usize,
    /// Whether the history has `alter`, `expire` and `erase`.
    rewrites: bool,
    state: State,
    undo_to: Option<State>,
    story: String,
}

impl Model {
    pub fn new(seed: u64, most_keys: usize) -> Self {
        let mut random = Rng::with_seed(seed);
        let mut options = Options::default();
        let mut one_of = |choices: &[&str]| Some(choices[random.usize(..choices.len())].to_owned());
        options.interval = one_of(&["closed", "half-open"]);
        options.day_format = one_of(&["yyyy-MM-dd", "yyyyMMdd", "date"]);
        let open_ends = ["9999-12-31", "29991231", "null", "9999-99-99"];
        let is_date = options.day_format.as_deref() == Some("date");
        options.open_end = one_of(&open_ends[..if is_date { 3 } else { 4 }]);
        options.deleted_when = Some("op=D".into());
        options.order_by = vec!["amount".into()];

        let mut state = State::default();
        state.table.key = if random.bool() {
            vec![ID]
        } else {
            vec![ID, SHOP]
        };
        if random.bool() {
            state.table.ignored = [SEEN, BORN].into();
        }
        if random.u8(..4) == 0 {
            state.table.starts_when_born = true;
            options.start_from = vec!["born".into()];
        }
        if random.bool() {
            state.table.has_times = true;
            state.table.ignored.insert(AT);
            options.changed_at = Some("at".into());
            options.interval = None;
            options.day_format = None;
            let open_ends = [None, Some("29991231"), Some("null")];
            options.open_end = open_ends[random.usize(..3)].map(Into::into);
            options.timestamps = random.bool().then(|| "string".into());
        }
        Self {
            keys: random.usize(1..=most_keys),
            rewrites: !seed.is_multiple_of(3),
            story: format!(
                "seed {seed}, {options:?}, ignored {:?}\n",
                state.table.ignored
            ),
            random,
            options,
            state,
            undo_to: None,
        }
    }

    /// Takes random steps, and compares the rows and the log with the model's after each.
    pub fn run(&mut self, subject: &mut impl Subject, steps: usize) {
        for _ in 0..steps {
            let before = self.state.clone();
            let (outcome, refusal) = self.step(subject);
            assert_eq!(
                outcome.as_ref().err().map(Error::code),
                refusal,
                "{}{outcome:?}",
                self.story
            );
            if refusal.is_some() {
                self.state = before;
                if !self.state.exists {
                    continue;
                }
            } else {
                // A step that changed no row may or may not count as the last command, so none is
                // undone.
                let has_changed = before.exists && self.csv(&before) != self.csv(&self.state);
                let is_final = self.story.ends_with("for good\n");
                self.undo_to = (has_changed && !is_final).then_some(before);
            }
            assert_eq!(subject.all(), self.csv(&self.state), "{}", self.story);
            self.compare_log(subject.log());
        }
    }

    fn csv(&self, state: &State) -> String {
        state.spelling.output(&state.table, &self.options)
    }

    fn compare_log(&self, log: Log) {
        let table = &self.state.table;
        assert!(
            log.loads
                .iter()
                .map(|load| &load.day)
                .eq(table.loads.keys()),
            "{}",
            self.story
        );
        if !self.state.has_erased {
            let loads = log.loads.iter().filter(|load| !table.is_fixed(load.day));
            let counts = loads
                .map(|load| (load.day, load.counts))
                .map(|(day, c)| (day, [c.new, c.changed, c.unchanged, c.deleted]));
            assert_eq!(Vec::from_iter(counts), table.build().1, "{}", self.story);
        }
    }

    fn step(&mut self, subject: &mut impl Subject) -> Step {
        let day = march(self.random.u32(2..10));
        let table = &mut self.state.table;
        let first = table
            .loads
            .keys()
            .next()
            .copied()
            .filter(|_| table.starts_when_born);
        let is_too_early = first.is_some_and(|first| day < first);
        let refused_if = |is_refused: bool| is_refused.then_some(Code::Day);
        match self.random.u8(..if self.rewrites { 18 } else { 12 }) {
            _ if !self.state.exists => self.merge(subject, day),
            0 => {
                self.story += &format!("rollback to {day}\n");
                table.loads.retain(|&other, _| other <= day);
                (
                    subject.rollback(day),
                    refused_if(is_too_early || table.is_fixed(day.next())),
                )
            }
            1 | 2 => {
                self.story += &format!("rollback only {day}\n");
                let is_refused =
                    first == Some(day) || table.is_fixed(day) || table.loads.remove(&day).is_none();
                (subject.rollback_only(day), refused_if(is_refused))
            }
            3 | 4 if let Some(earlier) = self.undo_to.take() => {
                self.story += "undo\n";
                self.state = earlier;
                (subject.undo(), None)
            }
            12..=15 => self.alter(subject),
            16 => {
                let before = march(self.random.u32(2..7));
                let notes_only = self.random.bool();
                self.story += &format!("expire before {before}, notes only {notes_only}\n");
                let is_ahead = table
                    .loads
                    .keys()
                    .last()
                    .is_none_or(|last| before > last.next());
                table.expire(before, notes_only);
                (subject.expire(before, notes_only), refused_if(is_ahead))
            }
            17 if self.random.bool() => (self.erase(subject), None),
            _ => self.merge(subject, day),
        }
    }

    /// One of these columns that the table still has.
    fn pick(&mut self, among: &[usize]) -> Option<usize> {
        let mut columns = self.state.spelling.columns(&self.state.table);
        columns.retain(|column| among.contains(column));
        self.random.choice(columns)
    }

    fn alter(&mut self, subject: &mut impl Subject) -> Step {
        let mut alteration = Alteration::default();
        let mut refusal = None;
        let value = self.pick(&[STATUS, AMOUNT, SEEN, EXTRA]).unwrap();
        let State {
            table,
            spelling,
            is_extra_retired,
            ..
        } = &mut self.state;
        match self.random.u8(..16) {
            0 | 1 => {
                let column = [ID, value, COLUMNS, COLUMNS + 1][self.random.usize(..4)];
                let name = spelling.name(column) + "2";
                alteration
                    .rename
                    .insert(spelling.name(column), name.clone());
                spelling.names[column].push(name);
            }
            2 if value != AMOUNT => {
                alteration.drop.push(spelling.name(value));
                table.dropped.insert(value);
                table.ignored.remove(&value);
            }
            3 if value == EXTRA => {
                alteration.retire.push(spelling.name(EXTRA));
                *is_extra_retired = true;
            }
            4 | 5 => {
                let (column, ty) = [
                    (ID, "string"),
                    (AMOUNT, "string"),
                    (BORN, "date"),
                    (value, "string"),
                ][self.random.usize(..4)];
                alteration.retype.insert(spelling.name(column), ty.into());
                spelling.is_text[column] = ty == "string";
                refusal = table.masked.contains(&column).then_some(Code::Options);
            }
            6 | 7 => {
                let key = [&[ID][..], &[ID, SHOP], &[SHOP, ID]][self.random.usize(..3)];
                alteration.key = key.iter().map(|&column| spelling.name(column)).collect();
                refusal = (!table.rekey(key.to_vec())).then_some(Code::DuplicateKey);
            }
            8 if value != AMOUNT => {
                alteration
                    .mask
                    .insert(spelling.name(value), "keep(0,0)".into());
                table.masked.insert(value);
            }
            _ => {
                for column in [value]
                    .into_iter()
                    .chain(self.random.bool().then_some(BORN))
                {
                    let was_ignored =
                        !table.ignored.insert(column) && table.ignored.remove(&column);
                    if was_ignored {
                        &mut alteration.track
                    } else {
                        &mut alteration.ignore
                    }
                    .push(spelling.name(column));
                }
            }
        }
        table.join_fixed();
        self.story += &format!(
            "{alteration:?}{}\n",
            if alteration.mask.is_empty() {
                ""
            } else {
                " for good"
            }
        );
        (subject.alter(&alteration), refusal)
    }

    fn erase(&mut self, subject: &mut impl Subject) -> Result<(), Error> {
        let only = self.pick(&[STATUS, SEEN]).filter(|_| self.random.bool());
        let State {
            table, spelling, ..
        } = &mut self.state;
        let erasure = Erasure {
            column: spelling.name(BORN),
            value: march(1).to_string(),
            columns: Vec::from_iter(only.map(|column| spelling.name(column))),
            ..Erasure::default()
        };
        table.erase(BORN, 1, only);
        self.state.has_erased |= only.is_none();
        self.story += &format!("{erasure:?} for good\n");
        subject.erase(&erasure)
    }
}
