// What surrounds every view: navigation, and the banners that nobody may miss.

import { shardInAddress } from "./api.js";
import { conditionLabel } from "./conditions.js";
import { button, h, show } from "./dom.js";
import { shape, toneOf } from "./level.js";
import { ALL_SHARDS, isDenied, live, now, unanswered, waiting } from "./live.js";
import { signOut } from "./session.js";
import { soundState, toggleSound } from "./sound.js";
import { wardAddress } from "./units.js";
import { answering, reasonsOf } from "./verdict.js";
import { alertState, clock, count, readable } from "./words.js";

const WARN_BEFORE_MS = 30 * 60_000;
const SOUND = { on: "Sound on", off: "Sound off", blocked: "Click to allow sound" };

const places = () => ({
  [wardAddress()]: live.unit ?? "Ward",
  "#/handover": "Handover",
  "#/discharged": "Discharged",
  "#/system": "System",
  ...(live.ward.auditor && { "#/audit": "Audit" }),
  ...(live.ward.shard && { [ALL_SHARDS]: "All shards" }),
});

const part = (id) => document.getElementById(id);

export function drawFrame() {
  const { ward, status, lost } = live;
  const alerts = waiting();
  const replay = replayState();
  document.body.classList.toggle("lost", lost);
  drawTitle(lost && !isDenied(), alerts, ward?.shard);
  show(
    part("banners"),
    lost ? lostBanner(status) : status && [banners(status), replay === "ended" && replayEnded()],
  );
  if (!ward) return drawFooter();
  const here = location.hash || "#/";
  show(
    part("header"),
    brand(),
    ward.shard && h("b.shard", ward.shard),
    h(
      "nav",
      Object.entries(places()).map(([href, name]) =>
        h("a", { href, "aria-current": href === here && "page" }, name),
      ),
    ),
    h(
      "span.tags",
      waitingTag(alerts, wardAddress()),
      replay === "playing" && h("span.tag", "Replay"),
      ward.simulated && h("span.tag", "Simulated model"),
      ward.shadow.length > 0 &&
        h("span.tag", `Shadow mode: ${ward.shadow.map(conditionLabel).join(", ")}`),
    ),
    h("span.user.note", ward.user),
    soundButton(drawFrame),
    h("time.clock", clock(now())),
  );
  drawFooter(`${ward.user} (${[ward.role, ...(ward.units ?? [])].join(", ")})`);
}

export function drawTitle(lost, alerts, where) {
  const news = lost ? "NO CONNECTION · " : alerts.length ? `(${alerts.length}) ` : "";
  document.title = `${news}${where ? `${where} · ` : ""}stream-ee`;
}

export const brand = () =>
  h("span.brand", h("img", { src: "page/icon.svg", alt: "" }), h("span", "stream-ee"));

export function waitingTag(alerts, href) {
  const tone = ["alert", "paged", "fault"].find((each) => alerts.map(toneOf).includes(each));
  const text = `${alerts.length} unacknowledged`;
  return tone && h("a.tag.waiting", { href, class: `is-${tone}` }, shape(tone), text);
}

export const soundButton = (redraw) =>
  button(SOUND[soundState()], () => toggleSound().then(redraw), {
    class: ["slight", soundState()],
    "data-key": "sound",
  });

/** A sign-in that cannot be checked has no name, and can still be given up for another. */
export const drawFooter = (who) =>
  show(
    part("footer"),
    h("span", "For research. Not a medical device."),
    h("span", who && `Signed in as ${who} `, button("Sign out", signOut, { class: "slight" })),
  );

export const banner = (title, text, more) =>
  h("div.banner", h("strong", shape("fault"), title), h("span.text", text), more);

const lostBanner = (status) =>
  banner(isDenied() ? "No access" : "No connection", [
    status && `Nothing here has changed since ${clock(status.time)}. `,
    live.refusal ? `${live.refusal.message} ` : !status && "The server does not answer. ",
    !isDenied() && "Trying again. ",
    shardInAddress() && h("a", { href: ALL_SHARDS }, "All shards"),
  ]);

const notice = (...parts) => h("div.banner.lesser", shape("fault"), h("span", parts));

const alertBanner = (alert) =>
  unanswered(alert)
    ? banner(conditionLabel(alert.condition), reasonsOf(alert), answering(alert))
    : notice(`${conditionLabel(alert.condition)}, ${alertState(alert)}. `, reasonsOf(alert));

let hasSeenAReplay = false;

/** A replay may end by discharging its subjects, which leaves no tile to tell by. */
function replayState() {
  const states = new Set([...live.tiles.values()].map((tile) => tile.replay));
  if (states.has("playing")) hasSeenAReplay = true;
  else if (states.has("ended") || (hasSeenAReplay && !states.size)) return "ended";
  return states.has("playing") && "playing";
}

const replayEnded = () =>
  h("div.banner.plain", h("b", "The replay has ended."), "No more of its readings will come.");

const onTheWard = () => ["", "#/"].includes(location.hash.split("?")[0]);

export const expiryNotice = (expires) =>
  expires &&
  Date.parse(expires) - now() < WARN_BEFORE_MS &&
  notice(
    `This sign-in ends at ${clock(expires)}, and the page then shows nothing. `,
    button("Sign in again", signOut, { class: "slight" }),
  );

/** @param {Api["Status"]} status */
const banners = ({ fault, gap, broker_down, system_fault, uncharted, failing, unplaced }) => [
  fault &&
    banner("No readings are coming in", readable(fault), broker_down && answering(broker_down)),
  !fault &&
    gap &&
    banner(
      "Monitoring is interrupted",
      `Check on subjects in person. If this lasts, tell whoever looks after stream-ee: ${gap}.`,
    ),
  uncharted && alertBanner(uncharted),
  system_fault && alertBanner(system_fault),
  failing.length > 0 &&
    notice(
      `Notifications are not reaching ${failing.join(", ")}. `,
      h("a", { href: "#/system" }, "See why"),
    ),
  unplaced > 0 &&
    onTheWard() &&
    notice(
      `Not shown here: ${count(unplaced, "subject")} with no unit. `,
      "If one of yours is missing, ask someone who sees every unit to set their unit.",
    ),
  expiryNotice(live.ward.expires),
];
