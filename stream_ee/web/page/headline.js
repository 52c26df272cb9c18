// Why a subject needs someone, in a few words.

import { conditionLabel, conditionNames, isClinical } from "./conditions.js";
import { h } from "./dom.js";
import { alertOf, live, unanswered } from "./live.js";
import { criticalValues } from "./values.js";
import { age, channelOf, readable, sentence } from "./words.js";

/**
 * What puts a subject among the leads. A value that is critical now says more than any alert,
 * unless it is a known finding.
 * @param {Tile} tile
 */
export function headlineOf(tile) {
  if (leadsWithValues(tile)) return criticalValues(tile);
  if (tile.rank.endsWith("no_data"))
    return tile.monitored ? gistOf(silence(tile)) : "Not monitored";
  return whyPaged(tile);
}

const leadsWithValues = ({ values, known }) =>
  values.some((value) => value.critical && !value.old) && !known.deterioration?.findings.length;

const leadsWithNews2 = (tile) =>
  tile.rank === "critical_value" &&
  tile.reasons.deterioration &&
  leadingPage(tile)?.condition !== "uncharted";

/**
 * The condition whose reason the headline gives.
 * @param {Tile} tile
 */
export function headlineCondition(tile) {
  if (leadsWithValues(tile) || leadsWithNews2(tile)) return "deterioration";
  return tile.rank.endsWith("no_data") ? "no_data" : leadingPage(tile)?.condition;
}

/** A reason's first clause, without its unit. */
function gistOf(reason = "") {
  const [clause] = reason.split(/[,;:] | \(/);
  const units = Object.values(live.ward.channels).map(({ unit }) => ` ${unit}`);
  return clause.slice(
    0,
    clause.length - (units.find((unit) => clause.endsWith(unit))?.length ?? 0),
  );
}

/**
 * The page that gives a tile its rank.
 * @param {Tile} tile
 */
function leadingPage(tile) {
  if (tile.rank.includes("deterioration")) return alertOf(tile, "deterioration");
  const uncharted = alertOf(tile, "uncharted");
  const pages = tile.alerts.filter(
    ({ tier, known, condition }) => tier === "page" && !known && isClinical(condition),
  );
  return pages.find(unanswered) ?? uncharted ?? pages[0];
}

/**
 * The page's reason as it is now or, if it has eased or is old, as it was and how long ago.
 * @param {Tile} tile
 */
export function whyPaged(tile) {
  const alert = leadingPage(tile);
  if (leadsWithNews2(tile)) return `NEWS2 ${tile.news2}: ${gistOf(tile.reasons.deterioration)}`;
  if (!alert) return atAlertLevel(tile);
  if (alert.condition === "uncharted") return notCharted(tile);
  const { reasons, time } = alert.latest ?? alert;
  const isPast = tile.rank.includes("earlier") || hasOnlyOldVitals(tile);
  const present = !isPast && tile.reasons[alert.condition];
  const name = alert.condition !== "deterioration" && conditionLabel(alert.condition);
  return [
    sentence([name, gistOf(present || reasons[0])].filter(Boolean).join(": ")),
    !present && [" ", h("small", `(${age(tile, time)} ago)`)],
  ];
}

function hasOnlyOldVitals({ values }) {
  const vitals = values.filter(({ channel }) => channelOf(channel).kind === "vital");
  return vitals.length > 0 && vitals.every((value) => value.old);
}

/** A void or a new model can raise a level before the next reading raises its alert. */
const atAlertLevel = ({ conditions, known }) =>
  conditionNames()
    .filter((name) => conditions[name].level === "alert" && !known[name])
    .map((name) => `${conditionLabel(name)}: alert level`)
    .join(", ");

/**
 * What could not be charted, if anything.
 * @param {Tile} tile
 */
export function notCharted(tile) {
  const alert = alertOf(tile, "uncharted");
  return alert && readable((alert.latest ?? alert).reasons[0].split(". ")[0]);
}

/**
 * What has stopped coming, if anything.
 * @param {Tile} tile
 */
export function silence(tile) {
  const alert = alertOf(tile, "no_data");
  if (!alert) return null;
  if (!tile.silent) return readable((alert.latest ?? alert).reasons.join("; "));
  return tile.time ? `No data: last reading ${age(tile)} ago` : "No data yet";
}
