//! Views over a folder's files, for the engines that read them with a function.

use super::Dialect;
use super::ddl::{External, StorageFormat};

impl External {
    pub(super) fn view_over(&self, source: &str, dialect: Dialect) -> String {
        format!(
            "create or replace view {} as\nselect * from {source}",
            dialect.table(&self.name)
        )
    }

    pub(super) fn view_of_files(&self, dialect: Dialect) -> String {
        let format = match self.stored {
            _ if dialect == Dialect::Duckdb => {
                return self.view_over(&self.duckdb_source(), dialect);
            }
            StorageFormat::Parquet | StorageFormat::HiveParquet => "parquet",
            StorageFormat::Orc => "orc",
            StorageFormat::Text { .. } => {
                return format!("-- a folder of text gets no view in {dialect}");
            }
        };
        let (function, path_key, partition_key) = match (dialect, self.address.split_once("://")) {
            (Dialect::Starrocks, _) => ("files", "path", "columns_from_path"),
            (_, Some(("s3" | "s3a" | "oss", _))) => ("s3", "uri", "path_partition_keys"),
            _ => ("hdfs", "uri", "path_partition_keys"),
        };
        let folders = self
            .partitioned_by
            .as_ref()
            .map(|name| format!("/{name}=*"));
        let path = format!("{}{}/*.{format}", self.address, folders.unwrap_or_default());
        let mut settings = vec![(path_key, path.as_str()), ("format", format)];
        settings.extend(
            self.partitioned_by
                .as_deref()
                .map(|name| (partition_key, name)),
        );
        self.view_over(
            &format!("{function}({})", dialect.settings(&settings)),
            dialect,
        )
    }

    fn duckdb_source(&self) -> String {
        let text = |text: &str| Dialect::Duckdb.text(text);
        let folder: String = self
            .address
            .trim_start_matches("file://")
            .chars()
            .map(|c| {
                if "*?[".contains(c) {
                    format!("[{c}]")
                } else {
                    c.into()
                }
            })
            .collect();
        let (folders, partitions) = match &self.partitioned_by {
            Some(name) => (
                format!("/{name}=*"),
                "hive_partitioning = true, hive_types_autocast = false",
            ),
            None => (String::new(), "hive_partitioning = false"),
        };
        let StorageFormat::Text { delimiter, .. } = self.stored else {
            return format!(
                "read_parquet({}, union_by_name = true, {partitions})",
                text(&format!("{folder}{folders}/*.parquet"))
            );
        };
        let columns = self.columns.iter().map(|column| {
            format!(
                "{}: {}",
                text(&column.name),
                text(&self.column_type(column, Dialect::Duckdb))
            )
        });
        format!(
            "read_csv({}, delim = {}, header = false, quote = '', escape = '', nullstr = '\\N', \
             auto_detect = false, null_padding = true, {partitions},\n  columns = {{{}}})",
            text(&format!("{folder}{folders}/part-*")),
            text(&delimiter.to_string()),
            columns.collect::<Vec<_>>().join(", ")
        )
    }
}
