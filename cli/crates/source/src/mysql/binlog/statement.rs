//! What a logged statement may have done. No SQL is parsed: its first words give its kind, and it
//! may have touched any table that it names.

use super::layout::FullName;

#[derive(Debug, PartialEq)]
pub enum Statement<'a> {
    Begin,
    Commit,
    Rollback,
    Savepoint(&'a str),
    RollbackTo(&'a str),
    /// These three have the transaction's id.
    XaEnd(&'a str),
    XaCommit(&'a str),
    XaRollback(&'a str),
    Harmless,
    Change(Change),
}

#[derive(Debug, PartialEq)]
pub struct Change {
    pub effect: Effect,
    /// In lower case.
    text: String,
    /// The one that its session was using, in lower case.
    database: String,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Effect {
    /// It may have changed the columns, or put another table in this one's place.
    Redefines,
    DropsDatabase,
    Truncates,
    /// Its rows are not in the log. Through views, triggers and functions it reaches tables that it
    /// does not name.
    Writes,
}

/// What can be created, altered and dropped with no effect on any row.
const OTHER_OBJECTS: [&str; 9] = [
    "event",
    "function",
    "procedure",
    "role",
    "server",
    "temporary",
    "trigger",
    "user",
    "view",
];

impl<'a> Statement<'a> {
    pub fn of(text: &'a str, database: &str) -> Self {
        // The server words these itself.
        let after = |prefix| text.strip_prefix(prefix);
        match text {
            "BEGIN" => Self::Begin,
            "COMMIT" => Self::Commit,
            "ROLLBACK" => Self::Rollback,
            _ if after("XA START ").is_some() => Self::Begin,
            _ if let Some(name) = after("SAVEPOINT ") => Self::Savepoint(name),
            _ if let Some(name) = after("ROLLBACK TO ") => Self::RollbackTo(name),
            _ if let Some(id) = after("XA END ") => Self::XaEnd(id),
            _ if let Some(id) = after("XA COMMIT ") => Self::XaCommit(id),
            _ if let Some(id) = after("XA ROLLBACK ") => Self::XaRollback(id),
            _ => {
                let text = text.to_lowercase();
                effect_of(&text).map_or(Self::Harmless, |effect| {
                    Self::Change(Change {
                        effect,
                        text,
                        database: database.to_lowercase(),
                    })
                })
            }
        }
    }
}

fn effect_of(text: &str) -> Option<Effect> {
    let mut words = words(text);
    let verb = words.next()?;
    match verb {
        "analyze" | "flush" | "grant" | "optimize" | "revoke" => return None,
        "set" if matches!(words.next(), Some("password" | "default")) => return None,
        "truncate" => return Some(Effect::Truncates),
        "repair" => return Some(Effect::Redefines),
        "alter" | "create" | "drop" | "rename" => {}
        _ => return Some(Effect::Writes),
    }
    // Clauses such as DEFINER may come before the kind of object.
    let mut replaces = false;
    for word in words {
        replaces |= word == "replace";
        let only_adds = verb == "create" && !replaces;
        match word {
            "table" if only_adds && !names(text, "select") => return None,
            "table" | "tables" => break,
            "index" if only_adds => return None,
            "index" => break,
            "database" | "schema" if only_adds || verb == "alter" => return None,
            "database" | "schema" => return Some(Effect::DropsDatabase),
            _ if OTHER_OBJECTS.contains(&word) => return None,
            _ => {}
        }
    }
    Some(Effect::Redefines)
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$'
}

/// The words outside comments and quotes. A comment that begins with `/*!` is code.
fn words(mut text: &str) -> impl Iterator<Item = &str> {
    const PASSED_OVER: [(&str, &str); 7] = [
        ("/*!", ""),
        ("/*m!", ""),
        ("/*", "*/"),
        ("--", "\n"),
        ("#", "\n"),
        ("`", "`"),
        ("'", "'"),
    ];
    std::iter::from_fn(move || {
        loop {
            let mut marks = PASSED_OVER.iter();
            if let Some((opening, closing)) = marks.find(|(opening, _)| text.starts_with(opening)) {
                text = text[opening.len()..].split_once(closing)?.1;
                continue;
            }
            let first = text.chars().next()?;
            if first.is_ascii_alphabetic() {
                let end = text.find(|c| !is_in_word(c)).unwrap_or(text.len());
                let word;
                (word, text) = text.split_at(end);
                return Some(word);
            }
            text = &text[first.len_utf8()..];
        }
    })
}

/// Whether the text, which is in lower case, may hold the name.
fn names(text: &str, name: &str) -> bool {
    // A statement is in its client's character set, and quotes in a name are doubled.
    if !name.is_ascii() {
        return !text.is_ascii();
    }
    let name = name.split(['`', '"']).next().unwrap_or_default();
    text.match_indices(&name.to_lowercase()).any(|(at, name)| {
        !text[..at].ends_with(is_in_word) && !text[at + name.len()..].starts_with(is_in_word)
    })
}

impl Change {
    pub fn may_touch(&self, table: &FullName) -> bool {
        let names_database = names(&self.text, &table.database);
        let is_in_database = names_database || self.database == table.database.to_lowercase();
        match self.effect {
            Effect::DropsDatabase => names_database,
            Effect::Writes => is_in_database,
            Effect::Redefines | Effect::Truncates => {
                is_in_database && names(&self.text, &table.table)
            }
        }
    }

    /// For a message. The text itself may hold values.
    pub fn describe(&self) -> String {
        match self.effect {
            Effect::Writes => "a write that was logged as a statement".to_owned(),
            _ => {
                let verb = words(&self.text).next().unwrap_or_default();
                format!("a statement that begins with {}", verb.to_uppercase())
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_statement_touches_what_it_may_have_changed() {
        use Effect::*;
        let orders = FullName {
            database: "shop".to_owned(),
            table: "Orders".to_owned(),
        };
        for (database, text, effect) in [
            ("shop", "ALTER TABLE `orders` ADD user int", Some(Redefines)),
            (
                "",
                "/* gh-ost */ rename table shop.orders to a",
                Some(Redefines),
            ),
            (
                "shop",
                "/*!40000 ALTER TABLE orders ENABLE KEYS */",
                Some(Redefines),
            ),
            (
                "shop",
                "-- grant\n# flush\nDROP TABLE a,orders",
                Some(Redefines),
            ),
            (
                "shop",
                "alter table a exchange partition p with table orders",
                Some(Redefines),
            ),
            (
                "shop",
                "create or replace table orders (a int)",
                Some(Redefines),
            ),
            ("shop", "create table orders select 1", Some(Redefines)),
            ("shop", "drop index one on orders", Some(Redefines)),
            ("shop", "truncate orders", Some(Truncates)),
            ("", "drop schema if exists `SHOP`", Some(DropsDatabase)),
            ("shop", "update a_view set a = 1", Some(Writes)),
            ("", "SELECT `shop`.`refund`(1)", Some(Writes)),
            (
                "shop",
                "set statement a = 1 for delete from b",
                Some(Writes),
            ),
            ("", "insert into mysql.heartbeat values (1)", None),
            ("crm", "alter table orders add a int", None),
            ("shop", "alter table orders_2 add orders$ int", None),
            ("shop", "drop database shop2", None),
            ("shop", "create table copy like orders", None),
            ("shop", "create unique index one on orders (a)", None),
            (
                "shop",
                "CREATE DEFINER=`table`@`%` TRIGGER t after insert on orders",
                None,
            ),
            (
                "shop",
                "DROP /*!40005 TEMPORARY */ TABLE IF EXISTS `orders`",
                None,
            ),
            ("shop", "ANALYZE TABLE orders", None),
            ("shop", "GRANT SELECT ON shop.orders TO a", None),
        ] {
            let found = match Statement::of(text, database) {
                Statement::Change(change) if change.may_touch(&orders) => Some(change.effect),
                _ => None,
            };
            assert_eq!(found, effect, "{text}");
        }
    }
}
