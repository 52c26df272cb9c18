// Why a subject needs someone, in a few words.

import { conditionLabel, isClinical } from "./conditions.js";
import { h } from "./dom.js";
import { unanswered } from "./live.js";
import { alertOf } from "./risks.js";
import { age, sentence } from "./words.js";

export const gistOf = (reason) => reason?.split(/[,;:] | \(/)[0];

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
 * What is true now, if it is deteriorating. Otherwise its page's first reason, and how old that is.
 * @param {Tile} tile
 */
export function whyPaged(tile) {
  if (tile.reason && ["deterioration", "unanswered_deterioration"].includes(tile.rank))
    return sentence(gistOf(tile.reason));
  const alert = leadingPage(tile);
  if (!alert) return null;
  const { reasons, time } = alert.latest ?? alert;
  const name = alert.condition !== "deterioration" && conditionLabel(alert.condition);
  return [
    sentence([name, gistOf(reasons[0])].filter(Boolean).join(": ")),
    " ",
    h("small", `(${age(tile, time)} ago)`),
  ];
}
