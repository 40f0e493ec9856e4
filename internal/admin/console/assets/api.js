// Calls the API, and spells its addresses and the console's.

/** Who is logged in. It is filled in before any page is drawn. */
export const me = { name: "", role: "", node: "", queues: {}, workflows: {} };

export const isAdminEverywhere = () => me.role === "admin";

export const isQueueAdmin = (name) => isAdminEverywhere() || me.queues[name] === "admin";

export const isWorkflowAdmin = (name) => isAdminEverywhere() || me.workflows[name] === "admin";

/** @param {"queues"|"workflows"} kind */
export const seesAny = (kind) => Boolean(me.role) || Object.keys(me[kind]).length > 0;

/** A template whose values are parts of a path. */
export const path = (texts, ...values) => String.raw({ raw: texts }, ...values.map(encodeURIComponent));

/**
 * Leaves out the empty values, and repeats a name for each item of an array.
 * @param {string} address
 * @param {Object<string, any>} values
 */
export function withQuery(address, values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => (Array.isArray(value) ? value.map((item) => [name, item]) : value ? [[name, value]] : []));
  return pairs.length ? `${address}?${new URLSearchParams(pairs)}` : address;
}

/**
 * Reads JSON. A number that JavaScript would round or respell, as it would a long id, stays as written.
 * @param {string} text
 */
export const parse = (text) =>
  JSON.parse(text, (_, value, { source } = {}) => (typeof value === "number" && source && source !== String(value) ? JSON.rawJSON(source) : value));

/**
 * Returns the response to a call that succeeds, and throws the reason for one that does not.
 * @param {string} request a method and a path, such as "GET /queues"
 * @param {object|string} [body] text goes as it is
 * @param {{signal?: AbortSignal, headers?: object}} [options]
 */
export async function open(request, body, options) {
  const [method, address] = request.split(" ");
  const response = await fetch(`/api/v1${address}`, { method, ...options, body: typeof body === "string" ? body : JSON.stringify(body) }).catch(() => {
    throw new Error("This node does not answer.");
  });
  if (response.status === 401) location.reload();
  if (!response.ok) throw new Error((await response.json().catch(() => ({}))).error ?? `The server answered ${response.status}.`);
  return response;
}

export const call = async (request, body, options) => parse(await (await open(request, body, options)).text());

/** Names one act, so that it counts once however often it is sent. Only pages on TLS or loopback have randomUUID. */
export const newKey = () => Array.from(crypto.getRandomValues(new Uint8Array(16)), (n) => n.toString(16).padStart(2, "0")).join("");

export const get = (address, query = {}) => call(`GET ${withQuery(address, query)}`);

/**
 * Gets a page of 50. A search may look at many rows and find none, so it goes on for a while by itself.
 * @param {string} items the name of the page's array
 */
export async function getPage(address, query, items) {
  let page = await get(address, { limit: 50, ...query });
  for (const began = Date.now(); !page[items].length && page.next && !page.missing && Date.now() - began < 3000; ) {
    page = await get(address, { limit: 50, ...query, from: page.next });
  }
  return page;
}
