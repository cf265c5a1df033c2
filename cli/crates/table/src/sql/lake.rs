//! How each engine registers a lake table. Its columns are in its logs, so no statement lists them.

use super::Dialect;
use super::ddl::External;

impl External {
    pub(super) fn register(&self, dialect: Dialect) -> String {
        let table = dialect.table(&self.name);
        let address = dialect.text(&self.address);
        match dialect {
            Dialect::Hive => format!(
                "create external table if not exists {table}\nstored by iceberg\nlocation \
                 {address}\ntblproperties ('iceberg.catalog' = 'location_based_table', \
                 'external.table.purge' = 'false')"
            ),
            Dialect::Spark => {
                format!("create table if not exists {table}\nusing delta\nlocation {address}")
            }
            // Through Iceberg's log, Trino would stay at the commit that it first saw.
            Dialect::Trino => format!(
                "call system.register_table({}, {address})",
                self.schema_and_table(dialect)
            ),
            Dialect::Duckdb => self.view_over(&format!("delta_scan({address})"), dialect),
            Dialect::Starrocks | Dialect::Doris => self.through_catalog(dialect),
        }
    }

    /// A Hadoop catalog takes a path for a warehouse, a database and a table. The error says why
    /// this one cannot be taken so.
    pub(super) fn place_in_catalog(&self, dialect: Dialect) -> Result<[&str; 3], String> {
        match Vec::from_iter(self.address.rsplitn(3, '/'))[..] {
            [table, database, warehouse] if !warehouse.ends_with('/') => {
                Ok([warehouse, database, table])
            }
            _ => Err(format!(
                "{dialect} needs a table that lies in a folder named for its database; move it \
                 into one"
            )),
        }
    }

    fn through_catalog(&self, dialect: Dialect) -> String {
        let [warehouse, database, table] = match self.place_in_catalog(dialect) {
            Ok(place) => place,
            Err(reason) => return format!("-- {reason}"),
        };
        let catalog = format!("lalian_{:08x}", crc32fast::hash(warehouse.as_bytes()));
        let (kind, warehouse_key) = match dialect {
            Dialect::Starrocks => ("external catalog", "iceberg.catalog.warehouse"),
            _ => ("catalog", "warehouse"),
        };
        let settings = [
            ("type", "iceberg"),
            ("iceberg.catalog.type", "hadoop"),
            (warehouse_key, warehouse),
        ];
        let source = format!(
            "{catalog}.{}.{}",
            dialect.name(database),
            dialect.name(table)
        );
        format!(
            "create {kind} if not exists {catalog}\nproperties ({});\n{}",
            dialect.settings(&settings),
            self.view_over(&source, dialect)
        )
    }
}
