export { detect } from "./detect.js";
export { LalianError } from "./errors.js";
export { mysql2Options } from "./mysql2.js";
export { eraseFromPipeline, runPipeline } from "./pipeline.js";
export { Table } from "./table.js";
export type * from "./types.js";
