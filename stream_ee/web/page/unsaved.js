// Holds the page where it is while a form has something typed in it.

import { hasChanged, session } from "./session.js";

let held = null;

/**
 * Until the function that it returns is called, a change of view is undone, and `ask` gets a
 * function that goes there after all. For a reload or another site, the browser asks.
 */
export function guard(ask) {
  const own = { ask, state: history.state, address: location.href };
  held = own;
  return () => {
    if (held === own) held = null;
  };
}

// Nothing may keep a subject on the screen of someone who is signed out, or stop a new sign-in.
export const isHeld = () =>
  held && session.token && !hasChanged() && !location.hash.startsWith("#token=");

addEventListener(
  "hashchange",
  (event) => {
    if (!isHeld()) return;
    event.stopImmediatePropagation();
    history.pushState(held.state, "", held.address);
    held.ask(() => history.back());
  },
  { capture: true },
);
addEventListener("beforeunload", (event) => isHeld() && event.preventDefault());
