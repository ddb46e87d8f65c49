import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { chromium } from "playwright-core";
import { test as base, expect, inject } from "vitest";
import { scriptedModel } from "./stand-ins.js";

export const corrector = "SR01A-PC-HSTR-01:SETI";
export const quadrupole = "SR01A-PC-Q1D-01:SETI";
export const bpm = "SR01C-DI-EBPM-01:SA:X";

const tools = resolve(import.meta.dirname, "../../.tools");
const inherited = Object.entries(process.env).filter(([name]) => !/^(OPENAI|ANTHROPIC|TANDEM|EPICS|TANGO)_/.test(name));
const env = {
  ...Object.fromEntries(inherited),
  TANDEM_OPERATOR: "ada",
  PATH: [`${tools}/venv/bin`, `${tools}/conda/bin`, process.env.PATH].join(delimiter),
};

/** A Lab is `tandem demo --web` on a workspace of its own, and the browsers that use it. */
class Lab {
  root = mkdtempSync(join(tmpdir(), "tandem-console-"));
  dir = join(this.root, "ring");
  contexts = [];
  /** What no test may cause: a request to another host, a breach of the page's policy, an uncaught error. */
  offences = [];
  /** Further variables for Tandem, such as those that lead to an IOC. */
  env = {};

  constructor(browser, model) {
    Object.assign(this, { browser, model });
  }

  async cli(...args) {
    const { stdout } = await promisify(execFile)(inject("binary"), ["--dir", this.dir, ...args], { env: { ...env, ...this.env } });
    return stdout.trim();
  }

  /** start takes lines for tandem.toml. */
  async start(settings = "") {
    await this.cli("init", "--demo");
    const model = `[models.scripted]\nmodel = "scripted"\nbase_url = "${this.model.url}"\ninput_usd = 1\noutput_usd = 10\n`;
    writeFileSync(join(this.dir, "tandem.toml"), `control.catalog = ["channels.csv"]\ntwin.system = "sim"\n${settings}\n${model}`);
    await this.serve("127.0.0.1:0");
    this.admin = await this.token("host", "admin");
  }

  /** startLive serves a workspace whose machine is an IOC. files replace those of the workspace. */
  async startLive(ioc, files = {}) {
    this.env = ioc.env;
    await this.cli("init", "--demo");
    writeFileSync(join(this.dir, "tandem.toml"), `control.system = "epics"`);
    writeFileSync(join(this.dir, "safety_limits.toml"), "");
    for (const [name, text] of Object.entries(files)) writeFileSync(join(this.dir, name), text);
    await this.serve("127.0.0.1:0", ["serve"]);
    this.admin = await this.token("host", "admin");
  }

  async serve(address = new URL(this.url).host, command = ["demo", "--web"]) {
    this.server = spawn(inject("binary"), [...command, "--json", "--dir", this.dir, "--listen", address], {
      env: { ...env, ...this.env },
      stdio: ["ignore", "pipe", "inherit"],
    });
    const [line] = await once(createInterface(this.server.stdout), "line");
    const { url, login, error } = JSON.parse(line);
    expect(error).toBeUndefined();
    Object.assign(this, { url, login });
  }

  async kill() {
    if (this.server?.kill("SIGKILL")) await once(this.server, "exit");
  }

  token(name, role) {
    return this.cli("tokens", "create", name, "--role", role);
  }

  /** api takes "METHOD path", where the path is below /api/v1/. */
  async api(at, body) {
    const [method, path] = at.split(" ");
    const headers = { Authorization: `Bearer ${this.admin}`, "Content-Type": "application/json" };
    const response = await fetch(`${this.url}/api/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    const answer = await response.json();
    expect(response.ok, answer.detail).toBe(true);
    return answer;
  }

  async value(channel) {
    return (await this.api("POST channels/read", { channels: [channel] }))[0].value;
  }

  async reaches(run, state) {
    await expect.poll(async () => (await this.api(`GET runs/${run.id}`)).state).toBe(state);
    return run;
  }

  /** stranger is a new browser that has not logged in. */
  async stranger(options = {}) {
    const context = await this.browser.newContext({ viewport: { width: 1440, height: 900 }, reducedMotion: "reduce", ...options });
    this.contexts.push(context);
    context.setDefaultTimeout(60_000);
    const page = await context.newPage();
    const check = (address) => new URL(address).host === new URL(this.url).host || this.offences.push(address);
    context.on("request", (request) => check(request.url()));
    page.on("websocket", (socket) => check(socket.url()));
    page.on("pageerror", (error) => this.offences.push(error.stack));
    page.on(
      "console",
      (message) => /Content Security Policy|Trusted ?(Type|HTML|Script)/i.test(message.text()) && this.offences.push(message.text()),
    );
    return page;
  }

  /** arrive waits for the first page, and goes on to another without loading the console again. */
  async arrive(page, path) {
    await page.getByText("Connected", { exact: true }).waitFor();
    await page.waitForURL(/\/console\/\w/);
    await page.evaluate((to) => history.replaceState(null, "", to), `/console${path}`);
    return page;
  }

  /** open follows the demo's link, which works once. */
  async open({ path = "/chat", ...options } = {}) {
    const page = await this.stranger(options);
    await page.goto(this.login);
    return this.arrive(page, path);
  }

  async logIn(name, role, { path = "/chat", ...options } = {}) {
    const page = await this.stranger(options);
    await page.goto(this.url);
    await page.getByLabel("Your token").fill(await this.token(name, role));
    await page.keyboard.press("Enter");
    return this.arrive(page, path);
  }

  go(page, path) {
    return page.goto(`${this.url}/console${path}`);
  }

  async close() {
    await Promise.all(this.contexts.map((context) => context.close()));
    await this.kill();
    rmSync(this.root, { recursive: true, maxRetries: 5 });
  }
}

export const test = base.extend({
  browser: [
    // eslint-disable-next-line no-empty-pattern -- Vitest reads a fixture's needs from the pattern
    async ({}, use) => {
      const executablePath = process.env.PATH.split(delimiter)
        .map((dir) => join(dir, "chromium"))
        .find(existsSync);
      expect(executablePath, "chromium must be on PATH: see CONTRIBUTING.md").toBeDefined();
      const args = ["--disable-quic", "--enable-unsafe-swiftshader", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
      // Without these, every window also renders an address bar that nobody sees.
      args.push(
        "--disable-gpu",
        "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,WebUIReloadButton,PreloadTopChromeWebUI",
      );
      const browser = await chromium.launch({ executablePath, args });
      await use(browser);
      await browser.close();
    },
    { scope: "file" },
  ],
  lab: async ({ browser }, use) => {
    const lab = new Lab(browser, await scriptedModel());
    await use(lab);
    await lab.close();
    lab.model.close();
    expect(lab.offences).toEqual([]);
  },
});
