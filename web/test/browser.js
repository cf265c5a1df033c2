// Serves web/dist on loopback, and starts the Chromium that PATH or LALIAN_TEST_CHROMIUM names.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import { preview } from "vite";

function findChromium() {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const found = process.env.LALIAN_TEST_CHROMIUM ?? onPath.find(existsSync);
  if (!found) throw new Error("chromium is not on PATH: install it, or set LALIAN_TEST_CHROMIUM to its program");
  return found;
}

export async function startSite() {
  const browser = await chromium.launch({ executablePath: findChromium(), args: ["--disable-gpu", "--disable-quic"] });
  const root = fileURLToPath(new URL("..", import.meta.url));
  const server = await preview({ root, logLevel: "error", preview: { port: 0 } });
  return {
    browser,
    address: `http://127.0.0.1:${server.httpServer.address().port}/`,
    stop: () => Promise.all([browser.close(), server.close()]),
  };
}
