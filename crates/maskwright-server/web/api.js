// Talks to the server that sent the page, and asks for its API key if it has one.

/** @import { Fault, Syntax } from "./types.js" */
import { byId } from "./dom.js";

export class ServerError extends Error {
  /** @param {Fault} fault */
  constructor(fault) {
    super(fault.message);
    this.fault = fault;
  }
}

const UNREACHABLE =
  "The server does not answer. Start `maskwright serve` again; what you typed is kept.";

/**
 * The JSON of a request. Its `tools` are the text that was typed, so that an error's span points
 * into that text, and so that no long number is rounded on the way.
 * @param {{tools?: string}} request
 * @param {number} [indent]
 */
export function requestText({ tools, ...others }, indent) {
  const text = JSON.stringify(others, null, indent);
  if (!tools) return text;
  try {
    JSON.parse(tools);
  } catch (error) {
    throw new Error(`The tools are not JSON: ${/** @type {Error} */ (error).message}`);
  }
  return `{${indent ? "\n  " : ""}"tools": ${tools},${text.slice(1)}`;
}

/** The key that was entered in this tab, if any was. */
export function apiKey() {
  return sessionStorage.getItem("api-key");
}

/** @type {Promise<boolean> | undefined} */
let asking;

/** Whether a key was entered. Requests that fail together share one dialog. */
function askForKey() {
  const dialog = /** @type {HTMLDialogElement} */ (byId("key-dialog"));
  asking ??= new Promise((resolve) => {
    dialog.returnValue = "";
    byId("key-refused").hidden = !apiKey();
    dialog.onclose = () => {
      asking = undefined;
      const entered = dialog.returnValue === "entered";
      const { value } = /** @type {HTMLInputElement} */ (byId("key"));
      if (entered) sessionStorage.setItem("api-key", value);
      resolve(entered);
    };
    dialog.showModal();
  });
  return asking;
}

/**
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Response>}
 */
async function send(path, body, signal) {
  const headers = new Headers({ "Content-Type": "application/json" });
  if (apiKey()) headers.set("Authorization", `Bearer ${apiKey()}`);
  const options = {
    method: body ? "POST" : "GET",
    body: body && requestText(body),
    headers,
    signal,
  };
  const response = await fetch(path, options).catch(() => {
    throw new Error(UNREACHABLE);
  });
  if (response.status === 401) {
    if (await askForKey()) return send(path, body, signal);
    throw new Error("This server needs its API key. Try again, and enter the key when asked.");
  }
  if (!response.ok) throw new ServerError((await response.json()).error);
  return response;
}

/**
 * @template Reply
 * @param {string} path
 * @param {object} [body]
 * @param {AbortSignal} [signal]
 * @returns {Promise<Reply>}
 */
export async function ask(path, body, signal) {
  return (await send(path, body, signal)).json();
}

/**
 * Hands `receive` each server-sent event, and resolves at the last.
 * @template Event
 * @param {string} path
 * @param {object} body
 * @param {AbortSignal} signal
 * @param {(event: Event) => void} receive
 */
export async function stream(path, body, signal, receive) {
  const response = await send(path, body, signal);
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  const next = () => reader?.read().catch(() => undefined);
  let pending = "";
  for (let read = await next(); read?.value; read = await next()) {
    const lines = (pending + read.value).split("\n");
    pending = lines.pop() ?? "";
    for (const line of lines.filter((line) => line.startsWith("data: "))) {
      if (line === "data: [DONE]") return;
      const event = JSON.parse(line.slice("data: ".length));
      if (event.error) throw new ServerError(event.error);
      receive(event);
    }
  }
  throw new Error(UNREACHABLE);
}

/** The field of `structured_outputs` that takes each syntax. */
const FIELDS = { schema: "json", regex: "regex", gbnf: "gbnf", lark: "lark" };

/**
 * A chat request. A schema goes as text, so that an error's span points into what was typed.
 * @param {string} prompt
 * @param {Syntax} syntax
 * @param {string} source empty for no grammar
 * @param {Record<string, unknown>} [maskwright]
 */
export function chatRequest(prompt, syntax, source, maskwright = {}) {
  const messages = [{ role: "user", content: prompt }];
  return {
    messages,
    structured_outputs: source ? { [FIELDS[syntax]]: source } : undefined,
    maskwright,
  };
}
