// Requests, and a plain name for each way in which they fail.
import { plain } from "./view.js";

export const PATIENCE_MS = 4000;
export const STOPPED = "The server cannot be reached. Check that it is still running.";
export const HUNG = "The server is not answering.";
const NO_TOKEN = "The server needs its token. Add #token=… to this page’s address.";

export function address(path) {
  const token = new URLSearchParams(location.hash.slice(1) || location.search).get("token");
  return new URL(token ? `${path}?${new URLSearchParams({ token })}` : path, location).href;
}

/** A failure of the server or the connection, as opposed to a fault in what was sent. */
export class Trouble extends Error {}

export function describe({ problem, remedy }) {
  const sentence = (text) => text && `${text[0].toUpperCase()}${text.slice(1)}.`;
  return [plain(problem) || problem, plain(remedy)].map(sentence).join(" ").trim();
}

/** Return the server's reply. `onHang` is called if, meanwhile, it fails a health check. */
export async function ask(path, { body, signal, onHang }) {
  let waiting = true;
  const watch = setInterval(() => fetch("health", { signal: AbortSignal.timeout(PATIENCE_MS) })
    .catch(() => waiting && onHang()), PATIENCE_MS);
  let response, reply;
  try {
    response = await fetch(address(path), { method: body ? "POST" : "GET", body, signal });
    reply = await response.json();
  } catch {
    signal?.throwIfAborted();
    throw new Trouble(response ? `The server is unavailable (status ${response.status}).` : STOPPED);
  } finally {
    waiting = false;
    clearInterval(watch);
  }
  if (response.status === 401) throw new Trouble(NO_TOKEN);
  if (![200, 400, 413].includes(response.status)) throw new Trouble(describe(reply.faults[0]));
  return reply;
}
