// Streams a whole MySQL table into a zipper table as one day's snapshot, however large it is.
// usage: MYSQL_PWD=... node mysql-snapshot.mjs mysql://USER@HOST:PORT/DATABASE SOURCE_TABLE FOLDER DAY
// MYSQL_CA names the certificate authority's file, for TLS, without which mysql2 may refuse to log in to MySQL 8.
import { readFileSync } from "node:fs";
import { mysql2Options, Table } from "lalian";
import mysql from "mysql2";

const [uri, source, folder, date] = process.argv.slice(2);
if (!date) {
  console.error("usage: node mysql-snapshot.mjs mysql://USER@HOST:PORT/DATABASE SOURCE_TABLE FOLDER DAY");
  process.exit(2);
}

/** The column types that JavaScript's values do not tell: a decimal comes as a string, and 200.0 as 200. */
function hiveType({ type, digits, scale }) {
  const named = { date: "date", datetime: "timestamp", timestamp: "timestamp", float: "double", double: "double" };
  return type === "decimal" ? `decimal(${digits},${scale})` : named[type];
}

const stop = new AbortController();
process.once("SIGINT", () => stop.abort());

const ssl = process.env.MYSQL_CA ? { ca: readFileSync(process.env.MYSQL_CA) } : undefined;
const connection = mysql.createConnection({ uri, password: process.env.MYSQL_PWD, ssl, ...mysql2Options });
try {
  // TIMESTAMP values are printed in the session's zone.
  await connection.promise().query("set time_zone = '+00:00'");
  const [columns] = await connection.promise().query(
    `select column_name as name, column_key as role, data_type as type,
            numeric_precision as digits, numeric_scale as scale
     from information_schema.columns where table_schema = database() and table_name = ? order by ordinal_position`,
    [source],
  );
  if (columns.length === 0) throw new Error(`the database has no table ${source}`);
  const table = await Table.open(folder, {
    key: columns.filter(({ role }) => role === "PRI").map(({ name }) => name),
    types: Object.fromEntries(columns.filter(hiveType).map((column) => [column.name, hiveType(column)])),
  });

  const rows = connection.query("select * from ??", [source]).stream();
  // mysql2 tells only the connection when it is lost, so the stream would never end.
  connection.on("error", (error) => rows.destroy(error));
  console.log(JSON.stringify(await table.merge(rows, { date, snapshot: true, signal: stop.signal })));
  connection.end();
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
  connection.destroy();
}
