// What a subject's rank means for its tile: its colour, its share of the screen, and how it is counted.

import { conditionNames, isHidden } from "./conditions.js";
import { doubt } from "./live.js";

/**
 * Each rank's tone, its group on the wall, and its word in the ward's summary.
 * @type {Record<Tile["rank"], string[]>}
 */
const RANKS = {
  unanswered_deterioration: ["danger", "urgent", "deteriorating"],
  deterioration: ["danger", "urgent", "deteriorating"],
  unanswered_earlier_deterioration: ["critical", "urgent", "alert"],
  unanswered_page: ["paged", "urgent", "alert"],
  critical_value: ["critical", "urgent", "critical"],
  earlier_deterioration: ["critical", "urgent", "alert"],
  unanswered_no_data: ["fault", "urgent", "no data"],
  page: ["paged", "urgent", "alert"],
  no_data: ["fault", "urgent", "no data"],
  notice: ["notice", "notice", "notice"],
  watch: ["watch", "lesser", "watch"],
  known: ["calm", "lesser", "not paging"],
  stuck_sensor: ["calm", "lesser", "stuck"],
  unknown: ["calm", "lesser", "unknown"],
  low: ["calm", "calm", "low"],
};

/** The words that the summary counts, each with its sign. */
export const COUNTED = {
  deteriorating: "alert",
  critical: "alert",
  alert: "paged",
  "no data": "fault",
  "not monitored": "fault",
  notice: "notice",
  watch: "watch",
  unknown: "unknown",
};

export const toneOfTile = (tile) => RANKS[tile.rank][0];
export const groupOf = (tile) => RANKS[tile.rank][1];

/** The lowest rank says that nothing is raised. That is "low" only if a level can be seen and trusted. */
export function wordFor({ rank }) {
  if (rank === "low" && doubt()) return "unknown";
  return rank === "low" && conditionNames().every(isHidden) ? "hidden" : RANKS[rank][2];
}
