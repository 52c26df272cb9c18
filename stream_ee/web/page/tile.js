// One subject's tile, in each of its forms.

import { verdictButtons } from "./answers.js";
import { conditionLabel, isClinical, showsKdigo } from "./conditions.js";
import { h } from "./dom.js";
import { entropyTrend } from "./entropy.js";
import { isLarge } from "./fit.js";
import { shape } from "./level.js";
import { canAct, live, unanswered } from "./live.js";
import { toneOfTile, wordFor } from "./rank.js";
import { alertOf, riskChips, riskRows } from "./risks.js";
import { criticalValues, latestValues } from "./values.js";
import {
  age,
  alertState,
  olderVitals,
  readable,
  sentence,
  shortName,
  subjectAddress,
} from "./words.js";

const ROOM_FOR_A_TITLE = 11;

/** What each form shows under the bed. */
const PARTS = {
  lead: (tile) => [headline(tile), h("div.details", details(tile))],
  full: details,
  small: (tile) =>
    h(
      "div.signs",
      signs(tile),
      !criticalValues(tile) && h("span.gist", gistOf(leadingAlert(tile))),
    ),
  brief: (tile) => h("div.signs", signs(tile)),
  bare: (tile) => h("span.spoken", wordFor(tile)),
};

/**
 * `number` is its place among the leads.
 * @param {Tile} tile
 */
export function tileElement(tile, form, place, number) {
  const [title, name] = tile.bed ? [place, tile.subject] : [tile.subject, place];
  const waits = tile.alerts.some(unanswered);
  const large = isLarge(form);
  const link = h(
    "a",
    { href: subjectAddress(tile.subject) },
    h(
      "div.who",
      number && h("span.place", number),
      form === "bare" && shape(wordFor(tile)),
      h(
        "strong",
        {
          class: [
            title.length > ROOM_FOR_A_TITLE && "long",
            tile.bed && /^\d/.test(title) && "bed-number",
          ],
        },
        h("bdi", title),
      ),
      large ? h("span.flag", flag(tile)) : waits && waitingMark(),
      name && h("span", { class: large || form === "small" ? "name" : "spoken" }, h("bdi", name)),
    ),
    PARTS[form](tile),
  );
  return h(
    "div.tile",
    {
      class: [form, `tone-${toneOfTile(tile)}`, waits && "unanswered"],
      title: tile.subject,
      tabindex: -1,
    },
    link,
    large && canAct() && answering(tile),
  );
}

export const waitingMark = () =>
  h("span.waits", { role: "img", "aria-label": "unacknowledged" }, "!");

/** @param {Tile} tile */
function details(tile) {
  return [
    tile.comfort_care && h("div.comfort", "Comfort care: nobody is paged"),
    riskRows(tile),
    technical(tile).map(faultLine),
    latestValues(tile),
    baseline(tile),
    scores(tile),
  ];
}

/** @param {Tile} tile */
function signs(tile) {
  // With no data, the cause says more than an "unknown" for each condition.
  const isDark = alertOf(tile, "no_data") || !tile.monitored;
  return [
    tile.comfort_care && h("div.comfort", "Comfort care"),
    riskChips(tile, isDark ? ["low", "hidden", "unknown"] : undefined),
    criticalValues(tile),
    technical(tile).map(faultLine),
  ];
}

export const faultLine = (text) => h("div.fault", shape("fault"), h("span", text));

/**
 * Why it is on top, in a few words. Values that are critical now say more than an alert's reason,
 * which may be hours old.
 * @param {Tile} tile
 */
function headline(tile) {
  const alert = leadingAlert(tile);
  if (hasCriticalNow(tile)) return h("div.headline", criticalValues(tile));
  if (!alert) return h("div.headline", technical(tile)[0]?.split(/[,;:] /)[0]);
  const named = alert.condition !== "deterioration" && conditionLabel(alert.condition);
  const opening = named || (tile.rank.includes("earlier") && "Earlier");
  return h("div.headline", sentence([opening, gistOf(alert)].filter(Boolean).join(": ")));
}

const hasCriticalNow = (tile) => tile.values.some((value) => value.critical && !value.old);

/**
 * The page that gives the tile its rank.
 * @param {Tile} tile
 */
function leadingAlert(tile) {
  if (tile.rank.includes("deterioration")) return alertOf(tile, "deterioration");
  const pages = tile.alerts.filter((alert) => alert.tier === "page" && !alert.known);
  const clinical = pages.filter((alert) => alert.condition !== "no_data");
  return clinical.find(unanswered) ?? clinical[0];
}

/**
 * The first words of an alert's first reason. A fault has a line of its own.
 * @param {Alert} alert
 */
const gistOf = (alert) =>
  alert &&
  isClinical(alert.condition) &&
  (alert.latest ?? alert).reasons[0]?.split(/[,;:] | \(/)[0];

/**
 * For one page at a time, deterioration first, so that a tile's height stays within bounds.
 * @param {Tile} tile
 */
function answering(tile) {
  const alert = tile.alerts.find((each) => isClinical(each.condition) && unanswered(each));
  return (
    alert &&
    h(
      "div.answering",
      h("span", "Acknowledge ", h("b", conditionLabel(alert.condition))),
      verdictButtons(alert),
    )
  );
}

/** @param {Tile} tile */
function technical(tile) {
  const stuck = tile.values.filter((value) => value.stuck_since).map((v) => shortName(v.channel));
  const quiet = alertOf(tile, "no_data");
  const uncharted = alertOf(tile, "uncharted");
  return [
    !tile.monitored && "Not monitored",
    uncharted &&
      `${readable((uncharted.latest ?? uncharted).reasons[0].split(". ")[0])}. Not charted`,
    quiet &&
      (tile.silent
        ? `No data${since(tile)}`
        : readable((quiet.latest ?? quiet).reasons.join("; "))),
    stuck.length && `Stuck? ${stuck.join(", ")}`,
  ].filter(Boolean);
}

const since = (tile) => (tile.time ? `: last reading ${age(tile)} ago` : " yet");

/** @param {Tile} tile */
function flag({ alerts }) {
  const alert = alerts.find(unanswered) ?? alerts.find(({ tier }) => tier === "page") ?? alerts[0];
  return alert && alertState(alert);
}

/** Names the values, since a healthy animal under anaesthesia is often just outside a range. */
const baseline = ({ baseline_note: note }) =>
  note && h("div.baseline", `Out of range at baseline: ${note.replace(/^.*?: /, "")}`);

/** @param {Tile} tile */
function scores(tile) {
  const score = (name, value, more) => h("span", `${name} `, h("b", value ?? "–"), more);
  const partial = tile.news2 != null && tile.news2_missing && " partial";
  return h(
    "div.scores",
    showsKdigo() && score("KDIGO", tile.kdigo_stage),
    live.ward.species === "human" && score("NEWS2", tile.news2, partial),
    tile.windowed_entropy && entropyTrend(tile),
    h("span.last", lastSeen(tile)),
  );
}

const lastSeen = (tile) =>
  tile.time ? (olderVitals(tile) ?? `${age(tile)} ago`) : "no reading yet";
