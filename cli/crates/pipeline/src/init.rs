//! Looks at a database and drafts a commented `lalian.toml` that works as it stands.

use std::path::Path;

use lalian_core::engine::table::folded;
use lalian_core::{Code, Result, refuse};
use lalian_io::zone::Zone;
use lalian_source::mysql::catalog::{CatalogColumn, Index, TableName};
use lalian_source::mysql::server::{Server, Session, Tls};
use lalian_source::mysql::split::expand;

use crate::window::TimeColumn;

pub struct ConfigDraft {
    pub text: String,
    pub tables: Vec<String>,
    pub warnings: Vec<String>,
}

/// Text as a TOML string on one line.
fn string(text: &str) -> String {
    serde_json::Value::from(text)
        .to_string()
        .replace('\u{7f}', "\\u007f")
}

pub fn draft(
    server: &Server,
    names: &[String],
    zone: Option<Zone>,
    password_file: Option<&Path>,
) -> Result<ConfigDraft> {
    let Some(database) = &server.database else {
        refuse!(
            Options,
            "the address names no database",
            hints = ["write it as mysql://user@host:3306/database"]
        )
    };
    let mut session = server.connect()?;
    let zone = zone.map_or_else(|| zone_of(&mut session), Ok)?;
    let mut draft = ConfigDraft {
        text: opening(server, zone, password_file),
        tables: Vec::new(),
        warnings: Vec::from_iter(session.hidden_replica_warning()?),
    };
    for name in if names.is_empty() {
        session.table_names()?
    } else {
        names.to_vec()
    } {
        add_table(&mut draft, &mut session, &name, zone)?;
    }
    if draft.tables.is_empty() {
        let why = draft
            .warnings
            .last()
            .map_or("the user sees no table", String::as_str);
        refuse!(
            Source,
            "{database} has no table that lalian can load: {why}",
            database,
            why
        );
    }
    Ok(draft)
}

/// The server's zone by name if it has one that is known, or else its present offset.
fn zone_of(session: &mut Session) -> Result<Zone> {
    let (name, minutes): (String, i32) =
        session.row("select @@time_zone, timestampdiff(minute, utc_timestamp(), now())")?;
    name.parse().or_else(|_| {
        format!(
            "{}{:02}:{:02}",
            if minutes < 0 { '-' } else { '+' },
            minutes.abs() / 60,
            minutes.abs() % 60
        )
        .parse()
    })
}

fn opening(server: &Server, zone: Zone, password_file: Option<&Path>) -> String {
    let path = |key: &str, path: Option<&Path>, example: &str| match path {
        Some(path) => format!("{key} = {}", string(&path.to_string_lossy())),
        None => format!("# {key} = \"{example}\""),
    };
    let tls = serde_json::json!(if server.tls_ca.is_some() && server.tls == Tls::Preferred {
        Tls::VerifyCa
    } else {
        server.tls
    });
    format!(
        "\
# The pipeline of `lalian run`: MySQL -> ODS -> zipper tables. Paths count from this file's folder.

# Days begin and end in this zone. Where clocks change in summer, write its name, such as \"Europe/Berlin\".
time_zone = \"{zone}\"
# A folder or hdfs://... Table t lands in ods/t/dt=DAY/, and its zipper table is dws/t_zip/.
warehouse = \"warehouse\"
# A command that is given the SQL that Hive needs after a run, in a file and on its standard input.
# after_commit = 'beeline -u jdbc:hive2://hive:10000 -f \"$LALIAN_SQL_FILE\"'

[source]
url = {}
# The password comes from MYSQL_PWD, or from this file.
{}
# disabled, preferred, required, verify-ca or verify-identity
tls = {tls}
{}
# connections = 4
# rows_per_second = 200000

[ods]
# format = \"text\"
# keep_days = 90
",
        string(&server.url()),
        path("password_file", password_file, "mysql.password"),
        path("tls_ca", server.tls_ca.as_deref(), "ca.pem"),
    )
}

fn add_table(
    draft: &mut ConfigDraft,
    session: &mut Session,
    pattern: &str,
    zone: Zone,
) -> Result<()> {
    let table = TableName::parse(&expand(pattern)?[0]);
    let columns = session.columns(&table)?;
    let indexes = session.indexes(&table)?;
    if columns.is_empty() {
        refuse!(
            Source,
            "there is no table {table} at {url}, or the user may not read it",
            hints = ["check its name and the grants"],
            table = table.table,
            url = session.server.url()
        );
    }
    let plain = pattern
        .rsplit('.')
        .next()
        .and_then(|name| name.split('[').next())
        .unwrap_or(pattern);
    let plain = if pattern.contains('[') {
        plain.trim_end_matches('_')
    } else {
        plain
    };
    let name = plain.replace(
        |character: char| "/\\".contains(character) || character.is_control(),
        "_",
    );
    let mut lines = vec!["[[table]]".to_owned(), format!("name = {}", string(&name))];
    lines.extend((name != pattern).then(|| format!("source = {}", string(pattern))));

    let key = indexes
        .iter()
        .filter(|index| index.is_key)
        .min_by_key(|index| (!index.is_primary, index.columns.len()));
    let Some(key) = key.map(|index| &index.columns) else {
        draft.warnings.push(format!(
            "{name} has no primary key, so it is left out; name its key in the file to load it"
        ));
        let lines: String = lines.iter().map(|line| format!("# {line}\n")).collect();
        draft.text += &format!(
            "\n# This table has no primary key. To load it, name the columns that identify a \
             row.\n{lines}# key = []\n"
        );
        return Ok(());
    };
    lines.push(format!(
        "key = [{}]",
        key.iter()
            .map(|column| string(column))
            .collect::<Vec<_>>()
            .join(", ")
    ));
    let [created, modified] = time_columns(session, &table, &columns, &key[0], zone)?;
    for (setting, column) in [("created", &created), ("modified", &modified)] {
        lines.extend(
            column
                .iter()
                .map(|column| format!("{setting} = {}", string(column))),
        );
        let is_indexed = |column: &&String| {
            indexes
                .iter()
                .any(|Index { columns, .. }| columns.first() == Some(column))
        };
        draft.warnings.extend(
            column
                .iter()
                .filter(|column| !is_indexed(column))
                .map(|column| {
                    format!(
                        "{name}.{column} has no index, so each day reads the whole table; add one"
                    )
                }),
        );
    }
    match (created, modified) {
        (None, None) => lines.push(
            "# With no `created` or `modified` column, the table is read whole each day."
                .to_owned(),
        ),
        (_, modified) => {
            draft.warnings.extend(modified.is_none().then(|| format!(
                "{name} has no modification time, so only new rows are read; if its rows change, \
                 remove `created` to read it whole each day"
            )));
            lines.push("# key_scan = true    # also finds rows that were deleted".to_owned());
        }
    }
    for (setting, usual, other) in [
        ("start_column", "start_time", "zip_start"),
        ("end_column", "end_time", "zip_end"),
    ] {
        lines.extend(
            columns
                .iter()
                .any(|column| folded(&column.name) == usual)
                .then(|| {
                    format!("{setting} = \"{other}\"    # the table has a {usual} of its own")
                }),
        );
    }
    lines.push("timestamps = \"string\"    # Hive 2 and 3 cannot read native ones".to_owned());
    draft.text += &format!("\n{}\n", lines.join("\n"));
    draft.tables.push(name);
    Ok(())
}

/// The columns that say when a row was created and modified: those with a usual name, whose values
/// are times.
fn time_columns(
    session: &mut Session,
    table: &TableName,
    columns: &[CatalogColumn],
    key: &str,
    zone: Zone,
) -> Result<[Option<String>; 2]> {
    const CREATED: [&str; 12] = [
        "create",
        "created",
        "creation",
        "c",
        "add",
        "added",
        "insert",
        "inserted",
        "reg",
        "register",
        "registered",
        "创建",
    ];
    const MODIFIED: [&str; 11] = [
        "update",
        "updated",
        "modify",
        "modified",
        "modification",
        "m",
        "u",
        "change",
        "changed",
        "更新",
        "修改",
    ];
    const BEFORE: [&str; 6] = ["", "gmt", "last", "date", "time", "最后"];
    const AFTER: [&str; 13] = [
        "",
        "timestamp",
        "datetime",
        "time",
        "date",
        "at",
        "on",
        "ts",
        "dt",
        "ms",
        "atms",
        "时间",
        "日期",
    ];
    let squeezed = |name: &str| folded(name).replace(['_', '-', ' '], "");
    // `gmt_create`, `createTime` and `last_updated_at` are one word among fillers; `order_date`
    // goes with the key `order_id`.
    let is_named = |column: &CatalogColumn, words: &[&str]| {
        let name = squeezed(&column.name);
        let after_word = BEFORE
            .iter()
            .filter_map(|filler| name.strip_prefix(filler))
            .flat_map(|rest| words.iter().filter_map(|word| rest.strip_prefix(word)));
        name.len() > 1
            && after_word
                .collect::<Vec<_>>()
                .iter()
                .any(|rest| AFTER.contains(rest))
    };
    let of_key = squeezed(key).strip_suffix("id").map(str::to_owned);
    let created = columns
        .iter()
        .filter(|column| is_named(column, &CREATED))
        .chain(columns.iter().filter(|column| {
            column.name != key
                && of_key
                    .as_deref()
                    .is_some_and(|word| !word.is_empty() && is_named(column, &[word]))
        }));
    let modified = columns
        .iter()
        .filter(|column| column.is_set_on_update)
        .chain(columns.iter().filter(|column| is_named(column, &MODIFIED)));
    let mut first_time = |candidates: Vec<&CatalogColumn>| {
        for column in candidates {
            match TimeColumn::find(session, &column.name, &table.sql(), zone) {
                Err(error) if error.code() == Code::Options => {}
                found => return found.map(|_| Some(column.name.clone())),
            }
        }
        Ok(None)
    };
    Ok([
        first_time(created.filter(|column| !column.is_set_on_update).collect())?,
        first_time(modified.collect())?,
    ])
}
