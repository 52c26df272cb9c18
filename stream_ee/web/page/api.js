// Calls the JSON API.

import { endSession, session } from "./session.js";

const PATIENCE_MS = 60_000;

export class Refused extends Error {
  /** With `questions`, the action goes through once a person has confirmed them. */
  constructor(text, { questions = [], may_return = false } = {}, status = null) {
    super(text);
    this.questions = questions;
    this.mayReturn = may_return;
    this.status = status;
  }
}

/** An answer or a failure that comes after a sign-in has ended is for nobody, so it never settles. */
const whileSignedIn = () => session.signal.aborted && new Promise(() => {});

/** The shard that this tab shows. It is in the address, so that a link or a reload keeps it. */
export const shardInAddress = () => new URLSearchParams(location.search).get("shard");

export async function request(path, query = {}, options = {}) {
  const given = Object.entries({ shard: shardInAddress(), ...query }).filter(
    ([, value]) => value != null && value !== "",
  );
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
    signal: AbortSignal.timeout(PATIENCE_MS),
    headers: { Authorization: `Bearer ${session.token}`, "Content-Type": "application/json" },
    ...options,
  }).finally(whileSignedIn);
  if (response.status === 401) endSession("lapsed");
  await whileSignedIn();
  if (response.ok) return response;
  const { detail, ...more } = await response.json().catch(() => ({}));
  throw new Refused(
    detail ?? `The server failed (error ${response.status}).`,
    more,
    response.status,
  );
}

/** @type {<Path extends string>(path: Path, query?: object) => Promise<Answer<Path>>} */
export const get = async (path, query) => (await request(path, query)).json();

export async function post(path, body = {}) {
  await request(path, {}, { method: "POST", body: JSON.stringify(body) });
  dispatchEvent(new Event("acted"));
}

export async function download(path, query, name) {
  const response = await request(path, query, { signal: null });
  const link = document.createElement("a");
  link.href = URL.createObjectURL(await response.blob().finally(whileSignedIn));
  link.download = [shardInAddress(), name].filter(Boolean).join("-");
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), PATIENCE_MS);
}

export const explain = (error) =>
  error instanceof Refused ? error.message : "The server did not answer.";
