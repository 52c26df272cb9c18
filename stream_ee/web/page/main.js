// Signs in, then shows the view that the address names.

import { auditView } from "./audit.js";
import { dischargedView } from "./discharged.js";
import { loading } from "./dom.js";
import { drawFrame } from "./frame.js";
import { handoverView } from "./handover.js";
import { alertView } from "./linked.js";
import { ALL_SHARDS, follow, hasExpired, live } from "./live.js";
import { restoreScroll } from "./place.js";
import {
  beginSession,
  claimPlace,
  endSession,
  hasChanged,
  keepToken,
  session,
  whyEnded,
  wipeOthersPlace,
} from "./session.js";
import { shardsView } from "./shards.js";
import { finishSignIn, signInView, tokenIn } from "./signin.js";
import { soundIfNeeded, soundUntilTouched } from "./sound.js";
import { subjectView } from "./subject.js";
import { systemView } from "./system.js";
import { unavailable, wardView } from "./ward.js";

const VIEWS = {
  "#/subject": subjectView,
  "#/alert": alertView,
  "#/handover": handoverView,
  "#/system": systemView,
  "#/discharged": dischargedView,
  "#/audit": auditView,
};
const WATCH_EVERY_MS = 1000;

const blank = document.body.cloneNode(true);
const main = document.getElementById("main");
let view = new AbortController();

const isAllShards = () => location.search === ALL_SHARDS;

/** Takes the token out of the address bar, where anyone could read it. */
function takeLink() {
  if (!location.hash.startsWith("#token=")) return false;
  keepToken(tokenIn(location.hash));
  history.replaceState(null, "", "#/");
  return true;
}

function route() {
  claimPlace();
  const [place, query] = location.hash.split(/\?(.*)/);
  view.abort();
  view = new AbortController();
  document.querySelector("dialog")?.close();
  main.replaceChildren();
  (VIEWS[place] ?? wardView)(main, new URLSearchParams(query), view.signal);
  drawFrame();
  restoreScroll(view.signal);
}

/** A reload would need the daemon, which may be down. */
function clear() {
  view.abort();
  document.body.replaceWith(blank);
  wipeOthersPlace();
  signInView();
  if (live.ward && whyEnded() === "lapsed") soundUntilTouched();
}

/** It goes by the clock, as a timer does not count the time that the computer sleeps. */
function watchSession() {
  if (session.token && (hasChanged() || hasExpired())) endSession("lapsed");
  // Someone has signed in in another tab. They are not audited for this one until they look.
  if (hasChanged() && !document.hidden) {
    clearInterval(watch);
    location.reload();
  }
}

takeLink();
const refusal = await finishSignIn();
beginSession();
wipeOthersPlace();

addEventListener("popstate", () => {
  watchSession();
  wipeOthersPlace();
  if (session.token && live.ward) claimPlace();
});
addEventListener("hashchange", () => {
  if (takeLink()) return location.reload();
  if (!session.token || !live.ward || isAllShards()) return;
  route();
  main.focus({ preventScroll: true });
});
session.signal.addEventListener("abort", clear);
for (const type of ["storage", "pageshow", "visibilitychange"]) {
  addEventListener(type, watchSession);
}
const watch = setInterval(watchSession, WATCH_EVERY_MS);

if (session.token && isAllShards()) {
  shardsView(main);
} else if (session.token) {
  live.addEventListener("ward", route);
  live.addEventListener("status", () => {
    if (!live.ward) main.replaceChildren(unavailable());
    drawFrame();
    soundIfNeeded();
  });
  main.replaceChildren(loading());
  follow();
} else {
  signInView(refusal);
}
