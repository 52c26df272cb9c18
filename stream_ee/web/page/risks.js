// A tile's line for each condition: a row on a full tile, and a chip on a smaller one.

import { conditionLabel, conditionNames } from "./conditions.js";
import { h } from "./dom.js";
import { levelWord, shape, shownLevel, toneFor, trendLine } from "./level.js";
import { alertOf, doubt, live } from "./live.js";
import { clock, percent, readable, whyNoPage } from "./words.js";

const ROOM_FOR_A_LABEL = 6;
const SOUNDS_HIGH = 0.1;

const isQuiet = (tile, condition) => tile.comfort_care || tile.known[condition];

const classesOf = (tile, condition, level) => [
  `is-${toneFor(level, condition)}`,
  isQuiet(tile, condition) && "known",
];

/** What stands in for a condition's risk or reason, if anything does. */
function excuse(tile, condition, level) {
  const { note, level: own } = tile.conditions[condition];
  const known = tile.known[condition];
  if (known) return `known: ${known.reason}`;
  return { hidden: "shadow mode", unknown: own === "unknown" ? note : doubt() }[level];
}

/** @param {Tile} tile */
export function riskRows(tile) {
  let above;
  return h(
    "div.risks",
    conditionNames().map((condition) => {
      const level = shownLevel(tile, condition);
      const words = excuse(tile, condition, level);
      const why = words && h("span.why", words === above && !doubt() ? "as above" : words);
      above = level === "unknown" && words;
      return (condition === "deterioration" ? rule : risk)(tile, condition, level, why);
    }),
  );
}

/** @param {Tile} tile */
function risk(tile, condition, level, why) {
  const verdict = tile.conditions[condition];
  const [label, alert] = [conditionLabel(condition), alertOf(tile, condition)];
  const fallen = verdict.level !== "alert" && alert && h("small", "now ");
  const shown = verdict.risk == null ? verdict.score?.toFixed(1) : percent(verdict.risk);
  const number = shown ? [fallen, shown] : "?";
  const reason =
    level === "notice"
      ? whyNoPage(alert)
      : condition === "departure"
        ? reasonOf(alert)
        : tile.reasons[condition];
  return h(
    "div.risk",
    { class: classesOf(tile, condition, level) },
    h("span.condition", { class: label.length > ROOM_FOR_A_LABEL && "long" }, label),
    levelWord(level),
    why || [
      trendLine(tile, condition),
      h("span.number", number, watchFrom(condition, level, verdict.risk)),
    ],
    reason && !isQuiet(tile, condition) && h("span.reason", reason),
  );
}

/** "Low 44%" looks like an error, unless it says where watch begins. */
function watchFrom(condition, level, risk) {
  const watch = live.ward.thresholds[condition]?.watch;
  const puzzling = level === "low" && risk >= SOUNDS_HIGH && watch != null;
  return puzzling && h("small.limit", `watch at ${percent(watch)}`);
}

/** @param {Alert} alert */
function reasonOf(alert) {
  const told = alert?.latest ?? alert;
  return told && `${clock(told.time)}: ${told.reasons[0]}`;
}

/**
 * Deterioration has no risk to draw. An alert gives its first reason instead.
 * @param {Tile} tile
 */
function rule(tile, condition, level, why) {
  const found = reasonOf(alertOf(tile, condition)) ?? tile.reasons[condition];
  const says = (text) => text?.includes("vasopressor");
  const unsaid = says(tile.conditions[condition].note) && !says(found);
  const reason = [found, unsaid && "on vasopressors"].filter(Boolean).join("; ");
  return h(
    "div.risk.rule",
    { class: classesOf(tile, condition, level) },
    h("span.condition", conditionLabel(condition)),
    levelWord(level),
    why || (reason && h("span.reason", reason)),
  );
}

/** A condition whose level is among `unsaid` has no chip. */
export function riskChips(tile, unsaid) {
  const chips = conditionNames()
    .map((condition) => [condition, shownLevel(tile, condition)])
    .filter(([, level]) => !unsaid.includes(level))
    .map(([condition, level]) => chip(tile, condition, level));
  return chips.length > 0 && h("div.risks", chips);
}

/** @param {Tile} tile */
function chip(tile, condition, level) {
  const label = conditionLabel(condition);
  const why = excuse(tile, condition, level) || whyNoPage(alertOf(tile, condition));
  return h(
    "span.risk",
    { class: classesOf(tile, condition, level), title: why ? `${label}. ${readable(why)}` : label },
    shape(level),
    h("span", { "aria-hidden": "true" }, condition === "deterioration" ? "Det." : label),
    h("span.spoken", `${label} ${level}`),
    tile.known[condition] && ", known",
  );
}
