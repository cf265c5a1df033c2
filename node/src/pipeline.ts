import { dayText, erasureJson, optionsJson, optionsOf, pathText } from "./arguments.js";
import { Call } from "./call.js";
import { LalianError } from "./errors.js";
import { addon } from "./native.js";
import type { Erasure, Path, PipelineErased, PipelineEraseOptions, PipelineOptions, PipelineReport } from "./types.js";

/**
 * Runs a pipeline, as `lalian run` does, and gives a report for each table and day.
 * One table's failure does not stop the others. The call then rejects with the first failure's code, and the
 * error's `reports` tell what became of them all. Days that were committed before a failure or an abort stay.
 */
export async function runPipeline(
  config: Path = "lalian.toml",
  options: PipelineOptions = {},
): Promise<PipelineReport[]> {
  const { signal, onProgress, megabytes, ...rest } = optionsOf(options);
  for (const name of ["date", "from", "to"] as const) {
    if (rest[name] !== undefined) dayText(name, rest[name]);
  }
  const [path, json] = [pathText(config), optionsJson(rest)];
  const reports = await Call.during({ signal, onProgress, megabytes }, (call) =>
    call.json<PipelineReport[]>((job) => addon.runPipeline(path, json, job)),
  );
  const failures = reports.filter((report) => report.status === "failed");
  if (!failures[0]) return reports;
  const lines = failures.map(({ table, day, error }) => `${table}${day ? `, ${day}` : ""}: ${error}`);
  throw Object.assign(new LalianError(failures[0].code, lines.join("\n")), { reports });
}

/** Erases from each table of a pipeline that has the column, with its ODS and export, as `lalian erase` does. */
export async function eraseFromPipeline(
  config: Path,
  erasure: Erasure,
  options: PipelineEraseOptions = {},
): Promise<PipelineErased[]> {
  const { signal, onProgress, megabytes, ...rest } = optionsOf(options);
  const given = [pathText(config), erasureJson(erasure), optionsJson(rest)] as const;
  return Call.during({ signal, onProgress, megabytes }, (call) =>
    call.json<PipelineErased[]>((job) => addon.eraseFromPipeline(...given, job)),
  );
}
