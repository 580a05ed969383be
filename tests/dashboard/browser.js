// Drives the dashboard of a real job in Chromium. The suite runs it, with the binary's path in FLOTT.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";

import { launch } from "./chromium.js";

const MARKUP = "<img src=x id=injected>";

const browser = await launch();
const folder = mkdtempSync(join(tmpdir(), "flott-dashboard-"));
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

/** Starts flott on a free port, for as long as `test` runs. */
async function start(test, words, env = {}) {
  const options = { cwd: folder, env: { ...process.env, ...env }, stdio: ["pipe", "ignore", "pipe"] };
  const job = spawn(process.env.FLOTT, [...words, "-p", "2", "--rest", "127.0.0.1:0"], options);
  test.after(() => job.kill("SIGKILL"));
  let log = "";
  const url = await new Promise((resolve, reject) => {
    job.stderr.on("data", (text) => (log += text).replace(/http:\S+(?=\s)/, resolve));
    job.on("close", () => reject(new Error(log)));
  });
  return { job, url };
}

/** A page that fails `test` if a script throws, or if it asks for anything that is not the job's. */
async function open(test, url) {
  const page = await browser.newPage();
  const faults = [];
  page.setDefaultTimeout(120_000);
  page.on("pageerror", (error) => faults.push(error));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(request.url()));
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && faults.push(message.text()));
  test.after(async () => {
    await page.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  const sees = (selector, hasText) => page.locator(selector, { hasText }).first().waitFor();
  return { page, sees };
}

test("a job says what it is waiting for", async (t) => {
  writeFileSync(join(folder, "one.jsonl"), "{}\n");
  const { url } = await start(t, ["match", "--events", "one.jsonl", "--rules", "-"]);
  const { sees } = await open(t, url);
  await sees(".notice", "match is waiting for the table to load");
});

test("the page copes with 100,000 rules, and shows all text as text", async (t) => {
  writeFileSync(join(folder, "events.jsonl"), "");
  const words = [
    "match",
    "--events",
    "events.jsonl",
    "--follow",
    "--rules",
    "rules.jsonl",
    "-D",
    `pipeline.name=${MARKUP}`,
  ];
  const watched = Array.from({ length: 99_999 }, (_, n) => ({ id: `watch-${n}`, predicate: `user = ${n}` }));
  const lines = (rules) => rules.map((rule) => `${JSON.stringify(rule)}\n`).join("");
  writeFileSync(join(folder, "rules.jsonl"), lines([{ id: MARKUP, predicate: `note = '${MARKUP}'` }, ...watched]));
  const { url } = await start(t, words);
  const { page, sees } = await open(t, url);

  await sees("#summary", "100,000 in force");
  await sees("h1", MARKUP);
  await sees(".vertex.source", "events.jsonl");
  assert.equal(await page.locator("#rules tbody tr").count(), 12);
  await page.click("text='Next'");
  await sees(".controls", "13–24 of 100,000");
  await page.fill("#search", "USER = 7777");
  await sees(".controls", "1–11 of 11");
  await page.fill("#search", "");

  appendFileSync(join(folder, "events.jsonl"), lines([{ note: MARKUP, user: 42 }]));
  appendFileSync(join(folder, "rules.jsonl"), lines([{ id: "watch-42", predicate: `user = ${MARKUP}` }]));
  await sees("#rules tr", `note = '${MARKUP}'`);
  await sees("#rules tr:has(.bad)", "user = 42");
  await page.locator("#matches button", { hasText: MARKUP }).first().click();
  await sees("#outcome", "It matches 2 of 100,000 rules.");
  await sees("#trials li", `TRUEnote = '${MARKUP}'`);
  await page.fill("#event", "{");
  await page.click("text='Try'");
  await sees("#outcome", "The event cannot be read");
  assert.equal(await page.locator("#injected").count(), 0);
});

test("the demo asks for its token, draws its charts, and says when it is gone", async (t) => {
  const { job, url } = await start(t, ["demo", "--rate", "500", "--watch-list", "0"], { FLOTT_REST_TOKEN: "sesame" });
  const { page, sees } = await open(t, url);
  await page.fill("#token", "wrong");
  await page.click("text='Open'");
  await sees("#refusal", "not the job's token");
  await page.fill("#token", "sesame");
  await page.click("text='Open'");

  await sees("#state", "RUNNING");
  await sees(".vertex.source", /[1-9]\d*\/s/);
  await sees("#checkpoints td", "KiB");
  for (const mark of ["#lag .dot", "#throughput .curve", "#graph .edge.broadcast", "#matches button"]) {
    await page.locator(mark).first().waitFor({ state: "attached" });
  }
  job.kill("SIGTERM");
  assert.deepEqual(await once(job, "exit"), [0, null]);
  await sees(".notice", "The job does not answer.");
});

test("a page of another origin can neither read rules nor stop the job", async (t) => {
  const { url } = await start(t, ["demo", "--rate", "10", "--watch-list", "0"]);
  await (await open(t, url)).sees("#state", "RUNNING");
  const { id } = await (await fetch(`${url}/status`)).json();
  const other = createServer((_, response) => response.end("another site")).listen(0, "127.0.0.1");
  t.after(() => other.close());
  await once(other, "listening");
  const page = await browser.newPage();
  t.after(() => page.close());
  await page.goto(`http://127.0.0.1:${other.address().port}`);

  const attempts = async ({ url, id, body }) => {
    await fetch(`${url}/jobs/${id}/stop`, { method: "POST", mode: "no-cors", body }).catch(() => {});
    return fetch(`${url}/rules`).then(
      (response) => response.text(),
      () => "refused",
    );
  };
  const body = JSON.stringify({ targetDirectory: join(folder, "savepoints") });
  assert.equal(await page.evaluate(attempts, { url, id, body }), "refused");
  // A job that had taken the first request would answer this one with 409, or not at all.
  assert.equal((await fetch(`${url}/jobs/${id}/stop`, { method: "POST", body })).status, 202);
});
