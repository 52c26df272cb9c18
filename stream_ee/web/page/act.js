// Every action goes through here, so that it says what the person saw.

import { post } from "./api.js";

/**
 * The server asks before it acts if what was `shown` has changed since, in a way that matters.
 * @param {{version?: string | number}} shown A stay, a reading or an alert, as it was when the form was opened.
 */
export const act = (path, { version }, body) => post(path, { ...body, seen: version });
