//! Looks at a database and drafts a commented `lalian.toml` that works as it stands, and sees every
//! change.

mod entry;
mod findings;
mod names;
mod times;

use std::collections::HashSet;
use std::path::Path;

use lalian_core::{Result, refuse};
use lalian_io::context::Context;
use lalian_io::zone::Zone;
use lalian_source::mysql::server::Server;
use lalian_source::mysql::survey::Survey;

use self::entry::{Entry, string};
use self::findings::{Findings, reach_advice, retention_warning};
use crate::config::{Capture, Config, read_text, refuse_address};

#[derive(Default)]
pub struct ConfigDraft {
    /// The whole file, or what to append to it.
    pub text: String,
    pub tables: Vec<String>,
    /// What may need a change, a line for each cause.
    pub warnings: Vec<String>,
    /// What is worth deciding before the first run.
    pub advice: Vec<String>,
}

/// A new file for the named tables, or for all.
pub fn draft(
    server: &Server,
    patterns: &[String],
    zone: Option<Zone>,
    password_file: Option<&Path>,
    capture: Capture,
    context: &Context,
) -> Result<ConfigDraft> {
    let Some(database) = &server.database else {
        refuse!(
            Options,
            "the address names no database",
            hints = ["write it as mysql://user@host:3306/database"]
        )
    };
    patterns
        .iter()
        .try_for_each(|pattern| refuse_address(pattern))?;
    let mut survey = Survey::begin(server)?;
    let zone = zone.map_or_else(|| survey.zone(), Ok)?;
    let reach = match capture {
        Capture::Binlog => Some(survey.binlog(zone, None, context)?),
        Capture::Poll => None,
    };
    let all = if patterns.is_empty() {
        survey.table_names()?
    } else {
        patterns.to_vec()
    };
    let mut draft = entries(
        &mut survey,
        &all,
        !patterns.is_empty(),
        zone,
        capture,
        HashSet::new(),
    )?;
    if all.is_empty() {
        refuse!(
            Source,
            "the user sees no table in {database}",
            hints = ["check the name, and grant the user SELECT"],
            database
        );
    }
    draft
        .text
        .insert_str(0, &opening(server, zone, password_file, capture));
    draft.warnings.splice(..0, survey.warnings(None)?);
    if let Some(reach) = reach {
        draft.warnings.extend(retention_warning(&reach));
        draft.advice.push(reach_advice(&reach, zone.today()?));
    }
    Ok(draft)
}

/// What to append to a file for the tables that it lacks. One that it has commented out stays so.
pub fn addition(
    path: &Path,
    expected: Option<&Server>,
    patterns: &[String],
) -> Result<ConfigDraft> {
    patterns
        .iter()
        .try_for_each(|pattern| refuse_address(pattern))?;
    let text = read_text(path)?;
    let config = Config::of_text(&text, path)?;
    let server = config.server(&config.source.url)?;
    if let Some(expected) = expected.filter(|expected| expected.url() != server.url()) {
        refuse!(
            Options,
            "{path} is for {own}, and not {other}",
            hints = ["leave the address out", "write another file with --config"],
            path = path.display(),
            own = server.url(),
            other = expected.url()
        );
    }
    let mut survey = Survey::begin(&server)?;
    let mut present = HashSet::new();
    for table in &config.tables {
        if config.servers_of(table).contains(&config.source.url) {
            present.insert(table.source_name().to_owned());
            present.extend(survey.tables_meant(table.source_name())?);
        }
    }
    let is_commented_out = |name: &str| {
        let settings = ["name", "source"].map(|key| format!("{key} = {}", string(name)));
        text.lines()
            .filter_map(|line| line.trim().strip_prefix('#'))
            .any(|line| settings.iter().any(|setting| line.trim() == setting))
    };
    let mut lacking = if patterns.is_empty() {
        survey.table_names()?
    } else {
        patterns.to_vec()
    };
    lacking.retain(|name| !present.contains(name) && !is_commented_out(name));

    let taken = config
        .tables
        .iter()
        .map(|table| table.name.to_lowercase())
        .collect();
    let mut draft = entries(
        &mut survey,
        &lacking,
        !patterns.is_empty(),
        config.time_zone,
        config.source.capture,
        taken,
    )?;
    if !draft.text.is_empty() && !text.ends_with('\n') {
        draft.text.insert(0, '\n');
    }
    // A file that lists its tables in one inline array cannot be added to.
    Config::of_text(&(text + &draft.text), path)?;
    draft
        .warnings
        .splice(..0, survey.warnings(config.source.replica)?);
    Ok(draft)
}

/// `taken` are the names in use, in lower case.
fn entries(
    survey: &mut Survey,
    patterns: &[String],
    are_named: bool,
    zone: Zone,
    capture: Capture,
    mut taken: HashSet<String>,
) -> Result<ConfigDraft> {
    let mut draft = ConfigDraft::default();
    let mut findings = Findings::default();
    for pattern in patterns {
        let mut facts = survey.facts(pattern)?;
        let name = names::free_name(pattern, facts.is_called_so, &mut taken);
        let in_binlog = match capture {
            Capture::Poll => None,
            Capture::Binlog if facts.key.is_none() => {
                Some(Err("no unique index covers its key".to_owned()))
            }
            Capture::Binlog => Some(survey.in_binlog(&facts)?),
        };
        // Whoever names a view, or a table with no key, wants it loaded. A wrong guess is refused
        // at its first duplicate.
        if facts.key.is_none() && are_named {
            let column = facts
                .columns
                .iter()
                .find(|column| column.name.eq_ignore_ascii_case("id"))
                .unwrap_or(&facts.columns[0]);
            if survey.is_unique(&facts, &column.name)? {
                findings
                    .guessed_keys
                    .push(format!("{name}.{}", column.name));
                facts.key = Some(vec![column.name.clone()]);
            }
        }
        let entry = Entry {
            times: times::guess(survey, &facts, zone)?,
            is_large: survey.has_more_rows_than(&facts, entry::LARGE_ROWS)?,
            in_binlog,
            name: &name,
            pattern,
            facts: &facts,
        };
        findings.note(&entry);
        draft.text += &entry.text();
        if facts.key.is_some() {
            draft.tables.push(name);
        }
    }
    draft.warnings = findings.warnings();
    draft.advice = findings.advice();
    Ok(draft)
}

fn opening(server: &Server, zone: Zone, password_file: Option<&Path>, capture: Capture) -> String {
    let path = |key: &str, path: Option<&Path>, example: &str| match path {
        Some(path) => format!("{key} = {}", string(&path.to_string_lossy())),
        None => format!("# {key} = \"{example}\""),
    };
    format!(
        include_str!("opening.template"),
        zone = zone,
        url = string(&server.url()),
        capture = if capture == Capture::Binlog {
            "binlog"
        } else {
            "poll"
        },
        password_file = path("password_file", password_file, "mysql.password"),
        tls = server.tls_mode(),
        tls_ca = path("tls_ca", server.tls_ca.as_deref(), "ca.pem"),
    )
}
