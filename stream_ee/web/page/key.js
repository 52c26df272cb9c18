// The key to the ward's signs and terms.

import { hasAki, showsKdigo } from "./conditions.js";
import { button, h } from "./dom.js";
import { levelWord, shape } from "./level.js";
import { live } from "./live.js";
import { faultLine, waitingMark } from "./tile.js";

const tile = (tone, text) =>
  h("div.tile.small", { class: `tone-${tone}` }, h("div.who", h("b", text)));
const level = (name) => h("span", { class: `is-${name}` }, levelWord(name));
const value = (mark, text) => h("span", { class: mark }, h("b", text));

const signs = () => [
  [h("span.place", "1"), "The three who most need someone, in order."],
  [waitingMark(), "A page that nobody has acknowledged. Its tile has a white frame, and flashes."],
  [tile("danger", "Red"), "Deteriorating now. It stays red once acknowledged."],
  [
    tile("critical", "Dark red"),
    "A critical value or a high NEWS2 that has not paged, or a deterioration that has eased or whose values are old.",
  ],
  [tile("paged", "Orange"), "Another alert has paged someone, and is still open."],
  [level("notice"), "An alert is open, but has woken nobody."],
  [level("watch"), "A raised risk or an early sign. It pages nobody."],
  [
    faultLine("No data"),
    "A fault of the monitoring: no data, a stuck sensor, or a value that could not be charted.",
  ],
  [
    level("unknown"),
    "No level can be given, most often for want of recent values. The subject may be ill.",
  ],
  [level("low"), "No sign of the condition in recent readings."],
  [
    h("div.tile.bare", h("div.who", shape("low"), h("strong", "Bed"))),
    "On a crowded ward: every level is low.",
  ],
  live.ward.hidden.length > 0 && [
    level("hidden"),
    "In shadow mode: recorded, but not shown, and it pages nobody.",
  ],
  [h("b", "118↑"), "Outside the usual range."],
  [h("span.criticals", h("b", "62")), "Critical: beyond a deterioration rule's limit."],
  [
    h("span.criticals", h("b.old", "72", h("small", " (9 h ago)"))),
    "Critical, but old: a vital sign after 2 hours, or a test after 12.",
  ],
  [value("doubted", "22?"), "It looks like a sensor's fault, so no model uses it."],
  [value("expired", "37.0"), "Too old to count."],
];

const terms = () => [
  ["Det.", "Deterioration: a vital sign or test is at a dangerous value, or is changing fast."],
  hasAki() && ["AKI", "Acute kidney injury."],
  [
    "12%",
    "The model's risk of the condition. Its line shows the trend, and the dashes where an alert begins.",
  ],
  showsKdigo() && ["KDIGO", "The stage of kidney injury, from 0 to 3, by creatinine and urine."],
  live.ward.species === "human" && [
    "NEWS2",
    "An early warning score, from 0 to 20. Partial means that some of its signs are not measured.",
  ],
  live.ward.ee_window_minutes && [
    "Entropy",
    "From 0 to 1. It falls when the vital signs move together. It pages nobody.",
  ],
  ["MAP", "Mean arterial pressure."],
  ["Known", "Someone has marked the condition as known, so it does not page."],
  ["Comfort care", "Nobody is paged for this subject."],
  ["Snoozed", "It pages again at the time shown."],
];

const list = (rows) =>
  h(
    "dl",
    rows.filter(Boolean).map(([sign, text]) => [h("dt", sign), h("dd", text)]),
  );

export function showKey() {
  const dialog = h(
    "dialog.ward-key",
    { "aria-label": "Key", closedby: "any", onclose: () => dialog.remove() },
    h(
      "header",
      h("h2", "Key"),
      button("Close", () => dialog.close()),
    ),
    list(signs()),
    list(terms()),
  );
  document.body.append(dialog);
  dialog.showModal();
}
