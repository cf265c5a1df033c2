//! Foreign keys that cascade. The log has only the change that sets one off, in another table.

use lalian_core::Result;
use serde::{Deserialize, Serialize};

use super::layout::FullName;
use crate::mysql::catalog::IS_TABLE;
use crate::mysql::session::{Session, if_answered};

/// A table whose changes may cascade, directly or through others, to the one that is read.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Ancestor {
    pub name: FullName,
    pub by_delete: bool,
    /// The positions of the columns whose updates do. One that the user may not see has none.
    pub by_update_of: Vec<Option<usize>>,
}

/// The changes of one table that matter.
#[derive(PartialEq)]
struct Concern {
    table: FullName,
    deletes: bool,
    /// None for all of them.
    columns: Option<Vec<String>>,
}

struct ForeignKey {
    columns: Vec<String>,
    parent: FullName,
    parent_columns: Vec<String>,
    deletes_on_delete: bool,
    updates_on_delete: bool,
    updates_on_update: bool,
}

impl Session {
    pub(super) fn ancestors(&mut self, table: &FullName) -> Result<Vec<Ancestor>> {
        let mut concerns = vec![Concern {
            table: table.clone(),
            deletes: true,
            columns: None,
        }];
        let mut next = 0;
        while let Some(concern) = concerns.get(next) {
            let keys = self.foreign_keys(&concern.table)?.into_iter();
            for cause in Vec::from_iter(keys.filter_map(|key| key.cause_of(concern))) {
                if !concerns.contains(&cause) {
                    concerns.push(cause);
                }
            }
            next += 1;
        }

        let mut ancestors = Vec::new();
        for Concern {
            table,
            deletes,
            columns,
        } in concerns.into_iter().skip(1)
        {
            let sql = format!(
                "select lower(column_name), ordinal_position from information_schema.columns \
                 where {IS_TABLE}"
            );
            let visible: Vec<(String, usize)> = self.rows(&sql, table.table_name().parameters())?;
            let position = |name: &String| {
                visible
                    .iter()
                    .find(|column| column.0 == *name)?
                    .1
                    .checked_sub(1)
            };
            ancestors.push(Ancestor {
                name: table,
                by_delete: deletes,
                by_update_of: columns.iter().flatten().map(position).collect(),
            });
        }
        Ok(ancestors)
    }

    fn foreign_keys(&mut self, table: &FullName) -> Result<Vec<ForeignKey>> {
        let table = table.table_name();
        let sql = format!(
            "select constraint_name, lower(column_name), referenced_table_schema, \
             referenced_table_name, lower(referenced_column_name) from \
             information_schema.key_column_usage where {IS_TABLE} and referenced_table_name is \
             not null order by constraint_name, ordinal_position"
        );
        let parts: Vec<(String, String, String, String, String)> =
            self.rows(&sql, table.parameters())?;
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        // MariaDB's catalog shows a key's rules only to users who may write.
        let shown = if_answered(
            self.row::<(String, Vec<u8>)>(&format!("show create table {}", table.sql())),
        )?;
        let definition = String::from_utf8_lossy(shown.as_ref().map_or(&[], |shown| &shown.1));
        let key = |parts: &[(String, String, String, String, String)]| {
            let (name, _, database, parent, _) = parts[0].clone();
            let is_its = |line: &&str| {
                let opening = line.split_once(" FOREIGN KEY (").unwrap_or_default().0;
                let quoted = opening.trim_start().strip_prefix("CONSTRAINT ");
                quoted.is_some_and(|quoted| quoted.trim_matches(['`', '"']) == name)
            };
            // A key whose rules cannot be seen may have any.
            let line = definition.lines().find(is_its);
            let has = |rule: &str| line.is_none_or(|line| line.contains(rule));
            ForeignKey {
                columns: parts.iter().map(|part| part.1.clone()).collect(),
                parent: FullName {
                    database,
                    table: parent,
                },
                parent_columns: parts.iter().map(|part| part.4.clone()).collect(),
                deletes_on_delete: has("ON DELETE CASCADE"),
                updates_on_delete: has("ON DELETE SET"),
                updates_on_update: has("ON UPDATE CASCADE") || has("ON UPDATE SET"),
            }
        };
        Ok(parts.chunk_by(|a, b| a.0 == b.0).map(key).collect())
    }
}

impl ForeignKey {
    /// The parent's changes that make those of the child's that matter.
    fn cause_of(self, child: &Concern) -> Option<Concern> {
        let updates_matter = child
            .columns
            .as_ref()
            .is_none_or(|columns| columns.iter().any(|name| self.columns.contains(name)));
        let deletes =
            (child.deletes && self.deletes_on_delete) || (updates_matter && self.updates_on_delete);
        let mut columns = self.parent_columns;
        if !(updates_matter && self.updates_on_update) {
            columns.clear();
        }
        (deletes || !columns.is_empty()).then_some(Concern {
            table: self.parent,
            deletes,
            columns: Some(columns),
        })
    }
}
