// One copy of the code serves `import` and `require`, so `instanceof` holds across them.
export { detect, eraseFromPipeline, LalianError, mysql2Options, runPipeline, Table } from "./index.js";
export type * from "./types.js";
