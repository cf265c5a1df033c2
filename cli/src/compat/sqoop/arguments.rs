//! Sqoop's command line. It may hold a password, so no message repeats a value.

use std::collections::{BTreeMap, HashMap};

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
    &["--query", "-e", "--e"],
    &["--target-dir"],
    &["--warehouse-dir"],
    &["--num-mappers", "-m", "--m"],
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
    &["-fs"],
    // These steer Java's code generation and MapReduce, and change nothing in the files.
    &["--fetch-size"],
    &["--outdir"],
    &["--bindir"],
    &["--class-name"],
    &["--mapreduce-job-name"],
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
    &["--verbose"],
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
                flags
                    .iter()
                    .find(|names| names.contains(&name))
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
        "--direct" | "--boundary-query" => "; leave it out, since the rows are the same without it",
        _ if flag.contains("hive") || flag.contains("hcatalog") => {
            "; import into the table's folder with --target-dir, and add the partition in Hive"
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
