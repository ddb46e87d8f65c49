import { spawn } from "node:child_process";
import { createSocket } from "node:dgram";
import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { onTestFinished } from "vitest";

const programs = resolve(import.meta.dirname, "../../.tools/conda/epics/bin");

async function freePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/** startIoc serves records by Channel Access and pvAccess, on loopback ports of its own, until the test ends. Its env leads a client there. */
export async function startIoc(folder, records) {
  // While the repeater's port is taken, EPICS starts no caRepeater, which would never end.
  const repeater = createSocket("udp4").bind(0, "127.0.0.1");
  await once(repeater, "listening");
  const env = {};
  const set = (value, names) => names.split(" ").forEach((name) => (env[`EPICS_${name}`] = String(value)));
  set("NO", "CA_AUTO_ADDR_LIST CAS_AUTO_BEACON_ADDR_LIST PVA_AUTO_ADDR_LIST PVAS_AUTO_BEACON_ADDR_LIST");
  set("127.0.0.1", "CA_ADDR_LIST CAS_INTF_ADDR_LIST CAS_BEACON_ADDR_LIST PVA_ADDR_LIST PVAS_INTF_ADDR_LIST PVAS_BEACON_ADDR_LIST");
  set(repeater.address().port, "CA_REPEATER_PORT CAS_BEACON_PORT");
  set(await freePort(), "CA_SERVER_PORT CAS_SERVER_PORT");
  set(await freePort(), "PVA_SERVER_PORT PVAS_SERVER_PORT");
  set(await freePort(), "PVA_BROADCAST_PORT PVAS_BROADCAST_PORT");
  writeFileSync(join(folder, "records.db"), records);
  const child = spawn(join(programs, readdirSync(programs)[0], "softIocPVA"), ["-d", "records.db"], { cwd: folder, env });
  onTestFinished(() => {
    child.kill("SIGKILL");
    repeater.close();
  });
  await new Promise((serving, fail) => {
    for (const input of [child.stdout, child.stderr])
      createInterface(input).on("line", (line) => line.includes("All initialization complete") && serving());
    child.on("error", fail).on("exit", () => fail(new Error("the IOC has ended")));
  });
  return { env, signal: (name) => child.kill(name) };
}
