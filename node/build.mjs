// Builds dist/: the TypeScript, and the native library from cargo or, ready made, from LALIAN_NODE_LIBRARY.
import { spawnSync } from "node:child_process";
import { copyFileSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

const folder = dirname(fileURLToPath(import.meta.url));
const dist = join(folder, "dist");

function fail(message) {
  console.error(`cannot build lalian: ${message}`);
  process.exit(1);
}

/** npm runs scripts in the package's folder, but a relative path means the one where the user typed it. */
function pathFromEnvironment(name) {
  return process.env[name] ? resolve(process.env.INIT_CWD ?? "", process.env[name]) : undefined;
}

function findCompiler() {
  try {
    return createRequire(import.meta.url).resolve("typescript/bin/tsc");
  } catch {
    fail(`TypeScript is not installed; run "npm ci" in ${folder}`);
  }
}

function buildLibrary() {
  const cargo = spawnSync(
    "cargo",
    ["build", "--release", "-p", "lalian-node", "--message-format", "json-render-diagnostics"],
    {
      cwd: folder,
      env: { ...process.env, CARGO_TARGET_DIR: pathFromEnvironment("CARGO_TARGET_DIR") },
      stdio: ["ignore", "pipe", "inherit"],
      encoding: "utf8",
      maxBuffer: Infinity,
    },
  );
  if (cargo.error) fail(`cargo does not start (${cargo.error.code}); install Rust from https://rustup.rs`);
  if (cargo.status !== 0) fail("cargo failed");
  const library = cargo.stdout
    .split("\n")
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line))
    .filter(({ reason, target }) => reason === "compiler-artifact" && /^lalian[-_]node$/.test(target.name))
    .flatMap(({ filenames }) => filenames)
    .find((name) => /\.(so|dylib|dll)$/.test(name));
  return library ?? fail("cargo named no library");
}

const compiler = findCompiler();
// Read first, since the ready library may be the one in dist/.
const library = readFileSync(pathFromEnvironment("LALIAN_NODE_LIBRARY") ?? buildLibrary());
rmSync(dist, { recursive: true, force: true });
// Standard output belongs to `npm pack`, which prints the tarball's name there.
const tsc = spawnSync(process.execPath, [compiler, "--project", folder], { stdio: ["ignore", 2, 2] });
if (tsc.status !== 0) fail("tsc failed");
writeFileSync(join(dist, "lalian.node"), library);
for (const licence of ["LICENSE-APACHE", "LICENSE-MIT"]) copyFileSync(join(folder, "..", licence), join(dist, licence));
