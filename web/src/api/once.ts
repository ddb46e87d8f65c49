/** A second click comes within this time of the first one's answer. */
const doubleClick = 1000;
/** A request that got no answer may have been carried out, so for this long a new try stands for the same one. */
const unanswered = 600_000;

const recent = new Map<string, { key: string; timer?: ReturnType<typeof setTimeout> }>();

/** sendOnce gives a post the idempotency key of an equal one that was just sent, so that the two start one run. */
export async function sendOnce(request: Request): Promise<Response> {
  const what = `${request.url} ${await request.clone().text()}`;
  const entry = recent.get(what) ?? { key: crypto.getRandomValues(new Uint32Array(4)).join("-") }; // randomUUID needs HTTPS
  recent.set(what, entry);
  clearTimeout(entry.timer);
  request.headers.set("Idempotency-Key", entry.key);
  let keep = unanswered;
  try {
    const response = await fetch(request);
    if (response.status < 500) keep = doubleClick;
    return response;
  } finally {
    clearTimeout(entry.timer);
    entry.timer = setTimeout(() => recent.delete(what), keep);
  }
}
