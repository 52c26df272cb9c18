// Whose page this is. On a shared computer, nothing that one sign-in opened may reach the next.

// Storage is for this origin alone: a cookie would go to every port.
const TOKEN = "stream-ee-token";
const BEGAN = "stream-ee-signed-in";
const ENDED = "stream-ee-signed-out";

const storedToken = () => localStorage.getItem(TOKEN);
const ending = new AbortController();

/** A tab keeps the token that it started with, whoever signs in in another. */
export const session = {
  /** @type {string | null} */
  token: null,
  /** Aborts when the sign-in is over. */
  signal: ending.signal,
};

export function beginSession() {
  session.token = storedToken();
}

export const hasChanged = () => session.token !== storedToken();

/** Why this browser's last sign-in ended, while nobody is signed in. */
export const whyEnded = () => localStorage.getItem(ENDED);

export function keepToken(token) {
  if (token !== storedToken()) localStorage.setItem(BEGAN, String(Date.now()));
  localStorage.removeItem(ENDED);
  localStorage.setItem(TOKEN, token);
}

/** @param {"left" | "lapsed"} why */
export function endSession(why) {
  if (!hasChanged()) {
    localStorage.setItem(ENDED, why);
    localStorage.removeItem(TOKEN);
  }
  session.token = null;
  sessionStorage.clear();
  ending.abort();
}

export function signOut() {
  const headers = { Authorization: `Bearer ${session.token}` };
  fetch("auth/sign-out", { method: "POST", headers, keepalive: true }).catch(() => {});
  endSession("left");
}

// A page cannot erase the browser's history. So each place in it is marked with the sign-in that
// it was shown to, and is wiped when anyone else comes to it. A link that was never shown is kept.

const mark = () => session.token && (localStorage.getItem(BEGAN) ?? "");

export const claimPlace = () => history.replaceState({ ...history.state, shownTo: mark() }, "");

/** The ward's own address names at most a unit, which a wall screen must keep. */
export function wipeOthersPlace() {
  if ([undefined, mark()].includes(history.state?.shownTo)) return;
  history.replaceState(null, "", location.hash.startsWith("#/?") ? location.hash : "#/");
}
