//! Hadoop's configuration, read as Hadoop reads it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use lalian_core::{Result, error, refuse};
use roxmltree::{Document, Node, ParsingOptions};

const DEFAULT_FS: &str = "fs.defaultFS";
const DEEPEST_INCLUDE: usize = 8;
/// As in Hadoop.
const MOST_SUBSTITUTIONS: usize = 20;

/// What a job adds to the Hadoop configuration of the machine.
#[derive(Debug, Clone, Default)]
pub struct HdfsSettings {
    pub config: BTreeMap<String, String>,
    /// A principal and the path of its keytab. Without them the ticket cache is used.
    pub kerberos: Option<(String, String)>,
}

pub struct Config {
    pub values: BTreeMap<String, String>,
    /// The folder that `HADOOP_CONF_DIR` names, if it has no `core-site.xml`.
    missing: Option<PathBuf>,
}

impl Config {
    pub fn read(settings: &HdfsSettings) -> Result<Self> {
        let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let named = variable("HADOOP_CONF_DIR").map(PathBuf::from);
        let usual = variable("HADOOP_HOME")
            .map(|home| Path::new(&home).join("etc/hadoop"))
            .filter(|folder| folder.exists());
        let folder = named.clone().or(usual);
        let folder = folder.unwrap_or_else(|| "/etc/hadoop/conf".into());
        let mut config = Self {
            values: BTreeMap::new(),
            missing: named.filter(|folder| !folder.join("core-site.xml").exists()),
        };
        for file in ["core-site.xml", "hdfs-site.xml"].map(|name| folder.join(name)) {
            if file.exists() {
                config.read_file(&file, 0)?;
            }
        }
        for (name, value) in &settings.config {
            config.set(name, value);
        }
        let expand = |(name, value): (&String, &String)| (name.clone(), config.expand(value));
        config.values = config.values.iter().map(expand).collect();
        Ok(config)
    }

    fn read_file(&mut self, file: &Path, depth: usize) -> Result<()> {
        let unusable = |why: &dyn std::fmt::Display| {
            error!(
                Options,
                "cannot use Hadoop's configuration {file}: {why}",
                file = file.display(),
                why
            )
        };
        if depth > DEEPEST_INCLUDE {
            return Err(unusable(&"its files include each other"));
        }
        let beside = |name: &str| {
            file.with_file_name("")
                .join(name.trim_start_matches("file://"))
        };
        let text = std::fs::read_to_string(file).map_err(|why| unusable(&why))?;
        let entity = |_: Option<&str>, name: &str| match std::fs::read_to_string(beside(name)) {
            Ok(text) => Ok(Some(&*text.leak())),
            Err(why) => Err(why.to_string()),
        };
        let options = ParsingOptions {
            allow_dtd: true,
            entity_resolver: Some(&entity),
            ..ParsingOptions::default()
        };
        let document =
            Document::parse_with_options(&text, options).map_err(|why| unusable(&why))?;
        for node in document.descendants() {
            if node.has_tag_name("property") {
                if let Some((name, value)) = part(node, "name").zip(part(node, "value")) {
                    self.set(name, value);
                }
            } else if node.has_tag_name("include") {
                let included = beside(node.attribute("href").unwrap_or_default());
                let has_fallback = node.children().any(|it| it.has_tag_name("fallback"));
                if included.exists() || !has_fallback {
                    self.read_file(&included, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str) {
        let name = match name.trim() {
            "fs.default.name" => DEFAULT_FS,
            other => other,
        };
        let value = if name.starts_with("dfs.ha.namenodes.") {
            value.split_whitespace().collect()
        } else {
            value.trim().to_owned()
        };
        self.values.insert(name.to_owned(), value);
    }

    /// Fills in `${name}` and `${env.NAME}`.
    fn expand(&self, value: &str) -> String {
        let once = |value: &String| {
            let (before, rest) = value.split_once("${")?;
            let (name, after) = rest.split_once('}')?;
            let found = match name.strip_prefix("env.") {
                Some(name) => std::env::var(name).ok()?,
                None => self.get(name)?.to_owned(),
            };
            Some(format!("{before}{found}{after}"))
        };
        let steps = std::iter::successors(Some(value.to_owned()), once);
        steps.take(MOST_SUBSTITUTIONS).last().unwrap_or_default()
    }

    fn get(&self, name: &str) -> Option<&str> {
        self.values.get(name).map(String::as_str)
    }

    /// None if no configuration names one.
    pub fn default_file_system(&self) -> Result<Option<&str>> {
        match (self.get(DEFAULT_FS), &self.missing) {
            (None, Some(folder)) => refuse!(
                Options,
                "HADOOP_CONF_DIR is {folder}, which has no core-site.xml",
                hints = [
                    "point it at Hadoop's configuration",
                    "begin the path with file://"
                ],
                folder = folder.display()
            ),
            (found, _) => Ok(found),
        }
    }

    /// The name node's host and port, unless the authority is a name service of several.
    pub fn lone_name_node(&self, authority: &str) -> Option<String> {
        if self.get(&format!("dfs.ha.namenodes.{authority}")).is_some() {
            return None;
        }
        Some(
            match self.get(&format!("dfs.namenode.rpc-address.{authority}")) {
                Some(address) => address.to_owned(),
                None if authority.contains(':') => authority.to_owned(),
                None => format!("{authority}:8020"),
            },
        )
    }

    /// How long one call may take. It outlasts a failover, and a few data nodes that do not answer.
    pub fn deadline(&self) -> Duration {
        let millis = self
            .get("dfs.client.socket-timeout")
            .and_then(|it| it.parse().ok());
        Duration::from_millis(millis.filter(|&it| it > 0).unwrap_or(60_000)).saturating_mul(3)
    }

    /// Written as `027` or as `u=rwx,g=rx,o=`.
    pub fn umask(&self) -> Result<u32> {
        let text = self.get("fs.permissions.umask-mode").unwrap_or("022");
        let symbolic = || {
            text.split(',').try_fold(0o777, |umask, clause| {
                let (who, rights) = clause.trim().split_once(['=', '+'])?;
                let bits = |text: &str, letters: &str, bits: [u32; 3]| {
                    let found = text.chars().map(|it| Some(bits[letters.find(it)?]));
                    found.sum::<Option<u32>>()
                };
                let who = bits(&who.replace('a', "ugo"), "ugo", [0o100, 0o10, 1])?;
                Some(umask & !(who * bits(rights, "rwx", [4, 2, 1])?))
            })
        };
        u32::from_str_radix(text, 8)
            .ok()
            .or_else(symbolic)
            .ok_or_else(|| {
                error!(
                    Options,
                    "fs.permissions.umask-mode is {text}, which lalian cannot read",
                    hints = ["write it in octal, as in 027"],
                    text
                )
            })
    }
}

fn part<'a>(property: Node<'a, '_>, name: &str) -> Option<&'a str> {
    let child = || property.children().find(|it| it.has_tag_name(name))?.text();
    property.attribute(name).or_else(child)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn config(values: &[(&str, &str)]) -> Config {
        let mut config = Config {
            values: BTreeMap::new(),
            missing: None,
        };
        values
            .iter()
            .for_each(|(name, value)| config.set(name, value));
        config
    }

    #[test]
    fn a_host_alone_has_hadoops_port_and_a_pair_has_none() {
        let config = config(&[
            ("dfs.ha.namenodes.pair", "a, b"),
            ("dfs.namenode.rpc-address.lone", "host:9000"),
        ]);
        let found = ["pair", "lone", "host", "host:1"].map(|it| config.lone_name_node(it));
        assert_eq!(
            found.each_ref().map(Option::as_deref),
            [None, Some("host:9000"), Some("host:8020"), Some("host:1")]
        );
    }

    #[test]
    fn a_umask_is_octal_or_symbolic() {
        let umask = |text| config(&[("fs.permissions.umask-mode", text)]).umask().ok();
        assert_eq!(
            ["077", "u=rwx,g=rx,o=", "a=rwx", "u=all"].map(umask),
            [Some(0o077), Some(0o027), Some(0), None]
        );
    }
}
