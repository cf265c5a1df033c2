// The package as users get it. The installs reuse the library that is already built.
import assert from "node:assert/strict";
import { copyFileSync, existsSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { test } from "node:test";
import { pathToFileURL } from "node:url";
import * as imported from "lalian";
import { CHECKOUT, cli, newFolder, PACKAGE, run } from "./support.mjs";

const require = createRequire(import.meta.url);
const NAMES = ["LalianError", "Table", "detect", "eraseFromPipeline", "mysql2Options", "runPipeline"];

function npm(cwd, ...words) {
  // `npm test` describes its own package in variables, which are not for another npm to see.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^npm_(package|lifecycle|config_.*prefix)/.test(name),
  );
  const env = { ...Object.fromEntries(inherited), LALIAN_NODE_LIBRARY: join(PACKAGE, "dist/lalian.node") };
  return run("npm", [...words, "--prefer-offline", "--no-audit", "--no-fund"], { cwd, env });
}

function install(specifier) {
  const folder = newFolder();
  writeFileSync(join(folder, "package.json"), "{}");
  npm(folder, "install", specifier);
  return folder;
}

function assertWorksIn(folder) {
  const node = (...words) => run(process.execPath, words, { cwd: folder });
  copyFileSync(join(PACKAGE, "examples/tutorial.mjs"), join(folder, "tutorial.mjs"));
  node("tutorial.mjs");
  const expected = readFileSync(new URL("tutorial.csv", import.meta.url), "utf8");
  assert.equal(cli("show", join(folder, "orders_zip"), "--all", "--format", "csv"), expected);
  assert.equal(node("--print", 'Object.keys(require("lalian")).sort().join()'), `${NAMES}\n`);
  assert.ok(!existsSync(join(folder, "node_modules/apache-arrow")), "apache-arrow is optional");
}

test("import and require give the same few things", () => {
  assert.deepEqual(Object.keys(imported), NAMES);
  assert.deepEqual({ ...imported }, { ...require("lalian") });
});

test("the types serve a strict project, with import and with require", () => {
  run(process.execPath, [require.resolve("typescript/bin/tsc"), "--project", "test/types"]);
});

test("the root's manifest, which a git URL installs, is in step with the package's and the crates'", () => {
  const [root, own] = [require("../../package.json"), require("../package.json")];
  const moved = JSON.parse(JSON.stringify(own).replace(/"(\.\/)?dist/g, '"$1node/dist'));
  const { typescript, "@types/node": nodeTypes } = own.devDependencies;
  assert.deepEqual(root, {
    ...moved,
    scripts: { prepare: "node node/build.mjs" },
    devDependencies: { typescript, "@types/node": nodeTypes },
  });
  assert.equal(cli("--version"), `lalian ${own.version}\n`);
});

test("installed from npm pack, it builds the tutorial's table", () => {
  const folder = newFolder();
  const tarball = npm(PACKAGE, "pack", "--silent", "--pack-destination", folder).trim();
  assertWorksIn(install(join(folder, tarball)));
});

const skip = !existsSync(join(CHECKOUT, ".git")) && "this is no git checkout";
test("installed from a git URL of the last commit, it builds the tutorial's table", { skip }, () => {
  assertWorksIn(install(`git+${pathToFileURL(CHECKOUT)}#${run("git", ["rev-parse", "HEAD"]).trim()}`));
});
