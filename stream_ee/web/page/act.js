// Every action goes through here, so that it says what the person saw.

import { post } from "./api.js";

/** What the last action was based on. The page takes a moment to show its result. */
let spent;

/**
 * The server asks before it acts if what was `shown` has changed since, in a way that matters.
 * @param {{version?: string | number}} shown A stay, a reading or an alert, as the person saw it.
 */
export async function act(path, shown, body) {
  const basis = `${body.subject ?? path} ${shown.version}`;
  await post(path, { ...body, seen: shown.version, acted: basis === spent });
  spent = basis;
}
