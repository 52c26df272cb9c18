// A level is a word and a shape, as well as a colour.

import { isClinical } from "./conditions.js";
import { h } from "./dom.js";
import { alertOf, doubt, live } from "./live.js";
import { sparkline } from "./sparkline.js";

const WORDS = {
  alert: "Alert",
  notice: "Notice",
  watch: "Watch",
  low: "Low",
  unknown: "Unknown",
  hidden: "Hidden",
};

export const isLevel = (word) => Object.hasOwn(WORDS, word);
export const shape = (level) => h("span.shape", { class: `is-${level}`, "aria-hidden": "true" });
export const levelWord = (level) => h("span.level", shape(level), WORDS[level]);

/** Red is kept for deterioration, so that no other page is as loud. */
export const toneFor = (level, condition) =>
  level === "alert" && condition !== "deterioration" ? "paged" : level;

const levelOf = (tier) => (tier === "notice" ? "notice" : "alert");

/** @param {Alert} alert */
export const toneOf = ({ condition, tier }) =>
  isClinical(condition) ? toneFor(levelOf(tier), condition) : "fault";

/**
 * An open alert shows until it resolves, whatever the level does meanwhile. And a low level
 * is no reassurance while readings cannot reach the page.
 */
export function shownLevel(tile, condition) {
  const { level } = tile.conditions[condition];
  const alert = alertOf(tile, condition);
  if (alert) return levelOf(alert.tier);
  return level === "low" && doubt() ? "unknown" : level;
}

/**
 * Risks that matter are small, so the height goes with the square root.
 * @param {Tile} tile
 */
export function trendLine(tile, condition) {
  const risks = tile.trend.risks[condition] ?? [];
  const threshold = live.ward.thresholds[condition]?.alert;
  if (!risks.some((risk) => risk != null)) return h("span.trend");
  const top = Math.max(Math.min(1, 1.5 * (threshold ?? 1)), ...risks) || 1;
  const y = (risk) => Math.sqrt(risk / top);
  return sparkline(
    { times: tile.trend.times, values: risks },
    { now: tile.time, stepMinutes: live.ward.slot_minutes, y, threshold },
  );
}
