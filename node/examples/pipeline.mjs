// Runs lalian.toml's pipeline, and prints a line for each table and day.
// usage: MYSQL_PWD=... node pipeline.mjs [DAY]
import { runPipeline } from "lalian";

const reports = await runPipeline("lalian.toml", { date: process.argv[2] }).catch((error) => {
  console.error(`${error.code}: ${error.message}`);
  process.exitCode = 1;
  return error.reports ?? [];
});
for (const report of reports) console.log(JSON.stringify(report));
