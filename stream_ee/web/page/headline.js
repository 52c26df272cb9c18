// Why a subject needs someone, in a few words.

import { conditionLabel, isClinical } from "./conditions.js";
import { h } from "./dom.js";
import { live, unanswered } from "./live.js";
import { alertOf } from "./risks.js";
import { age, sentence } from "./words.js";

/** A reason's first clause, without its unit. */
export function gistOf(reason = "") {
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
  const pages = tile.alerts.filter(
    ({ tier, known, condition }) => tier === "page" && !known && isClinical(condition),
  );
  return pages.find(unanswered) ?? pages[0];
}

/**
 * The page's reason as it is now or, if it has eased, as it was and how long ago.
 * @param {Tile} tile
 */
export function whyPaged(tile) {
  const alert = leadingPage(tile);
  if (!alert) return null;
  const { reasons, time } = alert.latest ?? alert;
  const present = !tile.rank.includes("earlier") && tile.reasons[alert.condition];
  const name = alert.condition !== "deterioration" && conditionLabel(alert.condition);
  return [
    sentence([name, gistOf(present || reasons[0])].filter(Boolean).join(": ")),
    !present && [" ", h("small", `(${age(tile, time)} ago)`)],
  ];
}
