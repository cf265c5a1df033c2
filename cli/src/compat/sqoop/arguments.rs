//! Sqoop's command line. It may hold a password, so no message repeats a value.

use std::collections::{BTreeMap, HashMap};

use lalian_core::engine::table::folded;
use lalian_core::{Result, error, refuse};
use lalian_io::settings::read_settings;

/// Flags that take a value, under their first name.
const VALUED: &[&[&str]] = &[
    &["--connect"],
    &["--username"],
    &["--password"],
    &["--password-file"],
    &["--driver"],
    &["--table"],
    &["--columns"],
    &["--where"],
    &["--query", "-e"],
    &["--target-dir"],
    &["--warehouse-dir"],
    &["--num-mappers", "-m"],
    &["--split-by"],
    &["--fields-terminated-by"],
    &["--lines-terminated-by"],
    &["--escaped-by"],
    &["--enclosed-by"],
    &["--optionally-enclosed-by"],
    &["--null-string"],
    &["--null-non-string"],
    &["--hive-delims-replacement"],
    &["--replace-delimiters"],
    &["--compression-codec"],
    &["--incremental"],
    &["--check-column"],
    &["--last-value"],
    &["--boundary-query"],
    &["--map-column-java"],
    &["--map-column-hive"],
    &["--hive-database"],
    &["--hive-table"],
    &["--hive-partition-key"],
    &["--hive-partition-value"],
    &["--hive-home"],
    &["--hs2-url"],
    &["--hs2-user"],
    &["-fs"],
    // These steer JDBC, Java's code generation and MapReduce, and change nothing in the files.
    &[
        "--fetch-size",
        "--inline-lob-limit",
        "--split-limit",
        "--direct-split-size",
        "--connection-manager",
        "--metadata-transaction-isolation-level",
    ],
    &[
        "--outdir",
        "--bindir",
        "--class-name",
        "--package-name",
        "--escape-mapping-column-names",
    ],
    &[
        "--input-fields-terminated-by",
        "--input-lines-terminated-by",
        "--input-escaped-by",
        "--input-enclosed-by",
        "--input-optionally-enclosed-by",
        "--input-null-string",
        "--input-null-non-string",
    ],
    &[
        "--mapreduce-job-name",
        "--hadoop-home",
        "--hadoop-mapred-home",
        "--temporary-rootdir",
        "-libjars",
        "-files",
        "-archives",
        "-jt",
    ],
];

const SWITCHES: &[&[&str]] = &[
    &["-P"],
    &["--delete-target-dir"],
    &["--append"],
    &["--autoreset-to-one-mapper"],
    &["--hive-drop-import-delims"],
    &["--compress", "-z"],
    &["--as-parquetfile"],
    &["--as-textfile"],
    &["--mysql-delimiters"],
    &["--hive-import"],
    &["--hive-overwrite"],
    &["--create-hive-table"],
    &[
        "--verbose",
        "--direct",
        "--relaxed-isolation",
        "--skip-dist-cache",
        "--throw-on-error",
    ],
    &["--legacy"],
    &["--json"],
];

#[derive(Default)]
pub struct Arguments {
    flags: HashMap<&'static str, String>,
    /// Hadoop's settings, from `-D`.
    pub properties: BTreeMap<String, String>,
}

impl Arguments {
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut words = with_options_files(words)?.into_iter();
        match words.next().as_deref() {
            Some("import") => {}
            Some(tool) if !tool.starts_with('-') => {
                refuse!(
                    Options,
                    "sqoop {tool} is not supported",
                    hints = ["lalian has sqoop import"],
                    tool
                )
            }
            _ => refuse!(
                Options,
                "name the tool first, as in: lalian sqoop import --connect ..."
            ),
        }
        let mut arguments = Self::default();
        let mut last = "import";
        while let Some(word) = words.next() {
            // What follows is for `mysqldump`, and lalian reads any character set as it is.
            if word == "--"
                && words
                    .clone()
                    .all(|it| it.starts_with("--default-character-set="))
            {
                break;
            }
            if let Some(attached) = word.strip_prefix("-D") {
                let definition = if attached.is_empty() {
                    words.next().unwrap_or_default()
                } else {
                    attached.to_owned()
                };
                let (name, value) = definition
                    .split_once('=')
                    .ok_or_else(|| error!(Options, "-D takes name=value"))?;
                arguments
                    .properties
                    .insert(name.to_owned(), value.to_owned());
                continue;
            }
            let (name, attached) = match word.split_once('=') {
                Some((name, value)) if name.starts_with("--") => (name, Some(value)),
                _ => word
                    .strip_prefix("-m")
                    .filter(|count| count.parse::<u32>().is_ok())
                    .map_or((word.as_str(), None), |count| ("-m", Some(count))),
            };
            let find = |flags: &[&[&'static str]]| {
                // Sqoop takes one dash or two for any flag.
                let bare = name.strip_prefix('-')?.trim_start_matches('-');
                flags
                    .iter()
                    .find(|names| names.iter().any(|it| it.trim_start_matches('-') == bare))
                    .map(|names| names[0])
            };
            let (flag, value) = match (find(VALUED), find(SWITCHES)) {
                (Some(flag), _) => (
                    flag,
                    attached
                        .map(str::to_owned)
                        .or_else(|| words.next())
                        .ok_or_else(|| error!(Options, "{flag} needs a value", flag))?,
                ),
                (_, Some(flag)) => (flag, String::new()),
                _ if name.starts_with('-') => {
                    refuse!(
                        Options,
                        "{name} is not supported{way_out}",
                        name,
                        way_out = way_out(name)
                    )
                }
                _ => refuse!(
                    Options,
                    "there is a stray word after {last} and its value",
                    hints = ["put a value that has spaces in quotes"],
                    last
                ),
            };
            let unquoted = value
                .strip_prefix('"')
                .and_then(|value| value.strip_suffix('"'))
                .unwrap_or(&value);
            arguments.flags.insert(flag, unquoted.to_owned());
            last = flag;
        }
        Ok(arguments)
    }

    pub fn get(&self, flag: &str) -> Option<&str> {
        debug_assert!(
            VALUED.iter().chain(SWITCHES).any(|names| names[0] == flag),
            "{flag}"
        );
        self.flags.get(flag).map(String::as_str)
    }

    pub fn has(&self, flag: &str) -> bool {
        self.get(flag).is_some()
    }

    /// A flag's `column=type` pairs, by folded name. A comma may stand in brackets, or as `%2C`.
    pub fn types(&self, flag: &str) -> Result<HashMap<String, String>> {
        let mut depth = 0;
        let parts_pairs = |character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            character == ',' && depth == 0
        };
        let pairs = self.get(flag).unwrap_or_default().split(parts_pairs);
        let pairs = pairs.filter(|pair| !pair.trim().is_empty()).map(|pair| {
            let (name, ty) = pair
                .split_once('=')
                .ok_or_else(|| error!(Options, "{flag} takes column=type,column=type", flag))?;
            Ok((folded(name), ty.trim().replace("%2C", ",")))
        });
        pairs.collect()
    }

    /// Refuses flags that exclude each other.
    pub fn at_most_one(&self, flags: [&str; 2]) -> Result<()> {
        if flags.iter().all(|flag| self.has(flag)) {
            refuse!(
                Options,
                "{flags} and {other_flags} exclude each other",
                hints = ["keep one"],
                flags = flags[0],
                other_flags = flags[1]
            );
        }
        Ok(())
    }
}

fn way_out(flag: &str) -> &'static str {
    match flag {
        "--merge-key" => "; import into a new folder, and keep the history with `lalian merge`",
        _ if flag.contains("hcatalog") => {
            "; use --hive-import, or the table's folder as --target-dir"
        }
        _ => "; `lalian sqoop --help` lists the flags that are",
    }
}

/// An options file has one word on a line. `#` starts a comment, and a backslash at the end
/// continues the line.
fn with_options_files(words: &[String]) -> Result<Vec<String>> {
    let mut expanded = Vec::new();
    let mut words = words.iter();
    while let Some(word) = words.next() {
        if word != "--options-file" {
            expanded.push(word.clone());
            continue;
        }
        let path = words
            .next()
            .ok_or_else(|| error!(Options, "--options-file needs a file"))?;
        let text = read_settings(path.as_ref(), |why| {
            error!(
                NotFound,
                "cannot read the options file {path}: {why}", path, why
            )
        })?;
        let mut pending = String::new();
        for line in text
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'))
        {
            pending.push_str(line.strip_suffix('\\').unwrap_or(line));
            if !line.ends_with('\\') {
                let word = std::mem::take(&mut pending);
                let unquoted = ['\'', '"']
                    .into_iter()
                    .find_map(|quote| word.strip_prefix(quote)?.strip_suffix(quote));
                expanded.push(unquoted.unwrap_or(&word).to_owned());
            }
        }
    }
    Ok(expanded)
}
