// Times 100,000-row merges through the built page in Chromium, and how long the page is kept from drawing meanwhile.
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { cpus, loadavg, tmpdir } from "node:os";
import { join } from "node:path";
import { startSite } from "../test/browser.js";

const ROWS = 100_000;
const RUNS = 7;
const HEADER = "order_id,order_date,user_id,order_money,order_type,order_status,pay_id,update_time";
const LOADS = [
  { name: "first load", day: "2026-03-01", isPaid: () => false, rowsAfter: 100_000 },
  { name: "next day, 10% changed", day: "2026-03-03", isPaid: (order) => order % 10 === 0, rowsAfter: 110_000 },
  { name: "late day, 5% changed", day: "2026-03-02", isPaid: (order) => order % 20 === 1, rowsAfter: 120_000 },
];

function orders({ day, isPaid }) {
  const lines = Array.from({ length: ROWS }, (_, row) => {
    // A multiplier that shares no factor with ROWS gives every order once, out of key order.
    const order = (row * 7919) % ROWS;
    const payment = isPaid(order) ? `1,${4_000_000 + order},${day} 11:11:11` : "0,,";
    return `${3_000_000 + order},2026-03-01 10:10:10,${10_000 + (order % 977)},${order % 500}.0,1,${payment}`;
  });
  return [HEADER, ...lines, ""].join("\n");
}

/** Runs in the page, from the choice of a file until the table has `rowsAfter` rows. */
function watch(rowsAfter) {
  window.watched = new Promise((resolve) => {
    const start = () => {
      const started = performance.now();
      let [lastFrame, longestFrame] = [started, 0];
      const onFrame = () => {
        const now = performance.now();
        [lastFrame, longestFrame] = [now, Math.max(longestFrame, now - lastFrame)];
        const count = document.querySelector(".result [role=status]").textContent;
        if (count !== `${rowsAfter.toLocaleString("en")} rows`) return requestAnimationFrame(onFrame);
        const merge = parseInt(document.querySelector(".summary .time dd").textContent);
        resolve({ merge, "file to table": now - started, "longest frame": longestFrame });
      };
      requestAnimationFrame(onFrame);
    };
    addEventListener("change", start, { capture: true, once: true });
  });
}

/** The processor time of the page and its worker, which other work on the machine changes far less than clock time. */
async function cpuMilliseconds(devtools) {
  const { processInfo } = await devtools.send("SystemInfo.getProcessInfo");
  return processInfo.filter(({ type }) => type === "renderer").reduce((sum, { cpuTime }) => sum + 1000 * cpuTime, 0);
}

function spread(values) {
  const sorted = values.map(Math.round).sort((one, other) => one - other);
  return `${sorted[Math.floor(sorted.length / 2)]} (${sorted[0]}–${sorted.at(-1)})`;
}

const folder = await mkdtemp(join(tmpdir(), "lalian-bench-"));
const fileOf = ({ day }) => join(folder, `${day}.csv`);
const site = await startSite();
try {
  for (const load of LOADS) await writeFile(fileOf(load), orders(load));
  const devtools = await site.browser.newBrowserCDPSession();
  const samples = LOADS.map(() => []);
  for (let run = 0; run < RUNS; run++) {
    const page = await site.browser.newPage({ locale: "en", reducedMotion: "reduce" });
    await page.goto(`${site.address}#own`);
    await page.getByRole("button", { name: "Start empty" }).click();
    await page.locator(".result .empty").waitFor();
    for (const [position, load] of LOADS.entries()) {
      await page.evaluate(watch, load.rowsAfter);
      const cpuBefore = await cpuMilliseconds(devtools);
      await page.locator("input[type=file]").setInputFiles(fileOf(load));
      const times = await page.evaluate(() => window.watched);
      samples[position].push({ ...times, CPU: (await cpuMilliseconds(devtools)) - cpuBefore });
    }
    await page.close();
  }

  console.log(
    `Chromium ${site.browser.version()}, ${cpus().length} × ${cpus()[0].model}, load average ${loadavg()[0]}`,
  );
  console.log(`${ROWS} rows a load; milliseconds, median (least–most) of ${RUNS} runs, each in a new page`);
  const summarise = (runs) => Object.keys(runs[0]).map((figure) => [figure, spread(runs.map((run) => run[figure]))]);
  console.table(
    Object.fromEntries(LOADS.map(({ name }, load) => [name, Object.fromEntries(summarise(samples[load]))])),
  );
} finally {
  await site.stop();
  await rm(folder, { recursive: true });
}
