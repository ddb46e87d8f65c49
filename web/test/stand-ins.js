import { once } from "node:events";
import { createServer } from "node:http";
import { connect, createServer as createRelay } from "node:net";
import { json } from "node:stream/consumers";

async function listen(handle) {
  const server = createServer(handle).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/**
 * scriptedModel speaks OpenAI's protocol, and gives the replies that are pushed on its script, in order.
 * A reply has text, or a call of [name, arguments], and may have tokens. Text may be a list of pieces, and promises of them.
 */
export async function scriptedModel() {
  const [script, requests] = [[], []];
  const server = await listen(async (request, response) => {
    requests.push(await json(request));
    const { text = [], call, tokens = 1000 } = script.shift() ?? { text: "The script has ended." };
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    response.setHeader("Content-Type", "text/event-stream");
    for (const piece of [text].flat()) send({ choices: [{ delta: { content: await piece } }] });
    if (call)
      send({
        choices: [
          {
            delta: {
              tool_calls: [{ index: 0, id: `call_${requests.length}`, function: { name: call[0], arguments: JSON.stringify(call[1]) } }],
            },
          },
        ],
      });
    send({
      choices: [{ delta: {}, finish_reason: call ? "tool_calls" : "stop" }],
      usage: { prompt_tokens: tokens - 100, completion_tokens: 100 },
    });
    response.end("data: [DONE]\n\n");
  });
  return { ...server, script, requests };
}

/** archiver answers as an Archiver Appliance does, with a sample a minute over the last hour for any channel. */
export function archiver() {
  return listen((request, response) => {
    const now = Math.floor(Date.now() / 1000);
    const data = Array.from({ length: 60 }, (_, i) => ({
      secs: now - 60 * (60 - i),
      nanos: 0,
      val: 300 - (i % 10) / 4,
      severity: 0,
      status: 0,
    }));
    response.setHeader("Content-Type", "application/json");
    response.end(JSON.stringify([{ meta: { name: new URL(request.url, "http://archiver").searchParams.get("pv"), EGU: "mA" }, data }]));
  });
}

/** stallingProxy passes bytes to a server, but leaves unanswered the requests that match its stall. stalled holds their connections. */
export async function stallingProxy(url) {
  const proxy = { stall: undefined, stalled: new Set() };
  const relay = createRelay((browser) => {
    const server = connect(Number(new URL(url).port), "127.0.0.1");
    browser.on("data", (bytes) => {
      if (!proxy.stall?.test(bytes.toString())) return server.write(bytes);
      server.unpipe(browser).destroy(); // or its own time-out would free the connection
      proxy.stalled.add(browser);
    });
    browser.on("error", () => {}).on("close", () => server.destroy() && proxy.stalled.delete(browser));
    server.on("error", () => browser.destroy()).pipe(browser);
  }).listen(0, "127.0.0.1");
  await once(relay, "listening");
  return Object.assign(proxy, { url: `http://127.0.0.1:${relay.address().port}`, close: () => void relay.close() });
}
