// One subject's tile, in each of its forms.

import { verdictButtons } from "./answers.js";
import { conditionLabel, isClinical, showsKdigo } from "./conditions.js";
import { h } from "./dom.js";
import { entropyTrend } from "./entropy.js";
import { isLarge } from "./fit.js";
import { headlineCondition, headlineOf, notCharted, silence, whyPaged } from "./headline.js";
import { shape } from "./level.js";
import { alertOf, canAct, live, unanswered } from "./live.js";
import { toneOfTile, wordFor } from "./rank.js";
import { riskChips, riskRows } from "./risks.js";
import { criticalValues, latestValues } from "./values.js";
import { age, alertState, olderVitals, shortName, subjectAddress } from "./words.js";

const ROOM_FOR_A_TITLE = 11;

/** What each form shows under the bed. */
const PARTS = {
  lead: (tile) => [h("div.headline", headlineOf(tile)), h("div.details", details(tile))],
  full: details,
  small: signs,
  brief: signs,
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
      form === "bare" && shape(wordFor(tile)),
      tileTitle(title, tile.bed, number),
      h(
        "span.about",
        large ? h("span.flag", flag(tile)) : waits && waitingMark(),
        name && h("span", { class: large || form === "small" ? "name" : "spoken" }, h("bdi", name)),
      ),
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
    large && canAct() && verdictRow(tile),
  );
}

export const tileTitle = (title, isBed, number) => [
  number && h("span.place", number),
  h(
    "strong",
    {
      class: [
        title.length > ROOM_FOR_A_TITLE && "long",
        isBed && /^\d/.test(title) && "bed-number",
      ],
    },
    h("bdi", title),
  ),
];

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
  const isGrave = tile.rank.includes("deterioration");
  const unsaid = [
    "hidden",
    tile.rank !== "low" && "low",
    (isDark || isGrave) && "unknown",
    isGrave && "watch",
  ];
  return h(
    "div.signs",
    tile.comfort_care && h("div.comfort", "Comfort care"),
    criticalValues(tile) ||
      ((toneOfTile(tile) === "critical" || isGrave) && h("b.gist", whyPaged(tile))),
    riskChips(tile, unsaid),
    technical(tile).map(faultLine),
  );
}

export const faultLine = (text) => h("div.fault", shape("fault"), h("span", text));

/**
 * For one page at a time, deterioration first, so that a tile's height stays within bounds.
 * @param {Tile} tile
 */
function verdictRow(tile) {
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
  const uncharted = notCharted(tile);
  return [
    !tile.monitored && "Not monitored",
    uncharted && `${uncharted}. Not charted`,
    silence(tile),
    stuck.length && `Stuck? ${stuck.join(", ")}`,
  ].filter(Boolean);
}

/**
 * The state of the alert that most needs someone. It is named, unless the headline is its own.
 * @param {Tile} tile
 */
export function flag(tile) {
  const { alerts } = tile;
  const alert = alerts.find(unanswered) ?? alerts.find(({ tier }) => tier === "page") ?? alerts[0];
  if (!alert || alert.condition === headlineCondition(tile)) return alert && alertState(alert);
  return `${conditionLabel(alert.condition)}: ${alertState(alert)}`;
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
    h("span.last", tile.replay === "ended" ? "replay ended" : lastSeen(tile)),
  );
}

const lastSeen = (tile) =>
  tile.time ? (olderVitals(tile) ?? `${age(tile)} ago`) : "no reading yet";
