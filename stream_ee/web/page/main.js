// Signs in, then shows the view that the address names.

import { forgetToken, keepToken, token } from "./api.js";
import { auditView } from "./audit.js";
import { dischargedView } from "./discharged.js";
import { loading } from "./dom.js";
import { drawFrame } from "./frame.js";
import { alertView } from "./linked.js";
import { follow, live } from "./live.js";
import { restoreScroll } from "./place.js";
import { finishSignIn, signInView, tokenIn } from "./signin.js";
import { soundIfNeeded } from "./sound.js";
import { subjectView } from "./subject.js";
import { systemView } from "./system.js";
import { unavailable, wardView } from "./ward.js";

const VIEWS = {
  "#/subject": subjectView,
  "#/alert": alertView,
  "#/system": systemView,
  "#/discharged": dischargedView,
  "#/audit": auditView,
};
const REFUSED = "stream-ee-refused";

const main = document.getElementById("main");
let view = new AbortController();

/** Takes the token out of the address bar, where anyone could read it. */
function takeLink() {
  if (!location.hash.startsWith("#token=")) return false;
  keepToken(tokenIn(location.hash));
  history.replaceState(null, "", "#/");
  return true;
}

function route() {
  const [place, query] = location.hash.split(/\?(.*)/);
  view.abort();
  view = new AbortController();
  document.querySelector("dialog")?.close();
  main.replaceChildren();
  (VIEWS[place] ?? wardView)(main, new URLSearchParams(query), view.signal);
  drawFrame();
  restoreScroll(view.signal);
}

addEventListener("hashchange", () => {
  if (takeLink()) return location.reload();
  if (!live.ward) return;
  route();
  main.focus({ preventScroll: true });
});
// Reloading leaves nothing about a subject behind in the page.
addEventListener("refused-token", () => {
  sessionStorage.setItem(REFUSED, "token");
  forgetToken();
});
addEventListener("storage", ({ key }) => key?.endsWith("token") && location.reload());

takeLink();
const refusal = await finishSignIn();
if (token()) {
  live.addEventListener("ward", route);
  live.addEventListener("status", () => {
    if (!live.ward) main.replaceChildren(unavailable());
    drawFrame();
    soundIfNeeded();
  });
  main.replaceChildren(loading());
  follow();
} else {
  signInView(main, refusal ?? sessionStorage.getItem(REFUSED));
  sessionStorage.removeItem(REFUSED);
}
