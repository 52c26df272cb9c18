// What surrounds every view: navigation, and the banners that nobody may miss.

import { conditionLabel } from "./conditions.js";
import { button, h, show } from "./dom.js";
import { shape, toneOf } from "./level.js";
import { live, now, unanswered, waiting } from "./live.js";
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
});

const part = (id) => document.getElementById(id);

export function drawFrame() {
  const { ward, status, lost } = live;
  const alerts = waiting();
  const replay = replayState();
  document.body.classList.toggle("lost", lost);
  document.title = `${lost ? "NO CONNECTION · " : alerts.length ? `(${alerts.length}) ` : ""}stream-ee`;
  show(
    part("banners"),
    lost ? lostBanner(status) : status && [banners(status), replay === "ended" && replayEnded()],
  );
  if (!ward) return;
  const here = location.hash || "#/";
  const tone = ["alert", "paged", "fault"].find((each) => alerts.map(toneOf).includes(each));
  show(
    part("header"),
    h("span.brand", h("img", { src: "page/icon.svg", alt: "" }), h("span", "stream-ee")),
    h(
      "nav",
      Object.entries(places()).map(([href, name]) =>
        h("a", { href, "aria-current": href === here && "page" }, name),
      ),
    ),
    h(
      "span.tags",
      alerts.length > 0 &&
        h(
          "a.tag.waiting",
          { href: wardAddress(), class: `is-${tone}` },
          shape(tone),
          `${alerts.length} unacknowledged`,
        ),
      replay === "playing" && h("span.tag", "Replay"),
      ward.simulated && h("span.tag", "Simulated model"),
      ward.shadow.length > 0 &&
        h("span.tag", `Shadow mode: ${ward.shadow.map(conditionLabel).join(", ")}`),
    ),
    h("span.user.note", ward.user),
    button(SOUND[soundState()], () => toggleSound().then(drawFrame), {
      class: ["slight", soundState()],
      "data-key": "sound",
    }),
    h("time.clock", clock(now())),
  );
  show(
    part("footer"),
    h("span", "For research. Not a medical device."),
    h(
      "span",
      `Signed in as ${ward.user} (${[ward.role, ...(ward.units ?? [])].join(", ")}) `,
      button("Sign out", signOut, { class: "slight" }),
    ),
  );
}

export const banner = (title, text, more) =>
  h("div.banner", h("strong", shape("fault"), title), h("span.text", text), more);

const lostBanner = (status) =>
  banner("No connection", [
    status && `Nothing here has changed since ${clock(status.time)}. `,
    live.refusal ? `${live.refusal} ` : !status && "The server does not answer. ",
    "Trying again.",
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

const expiresSoon = () =>
  live.ward.expires && Date.parse(live.ward.expires) - now() < WARN_BEFORE_MS;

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
  expiresSoon() &&
    notice(
      `This sign-in ends at ${clock(live.ward.expires)}, and the page then shows nothing. `,
      button("Sign in again", signOut, { class: "slight" }),
    ),
];
