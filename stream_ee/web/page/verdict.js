// A condition's card: its level, why, and what can be done about it.

import { acknowledge, markKnown, snooze } from "./actions.js";
import { changeList } from "./alerts.js";
import { verdictButtons } from "./answers.js";
import { conditionLabel, isClinical, isHidden } from "./conditions.js";
import { button, h } from "./dom.js";
import { levelWord, shape, shownLevel, toneFor } from "./level.js";
import { alertOf, canAct, doubt, live, unanswered } from "./live.js";
import { alertState, clock, label, percent, readable, sentence, whyNoPage } from "./words.js";

const MOST_CHANGES = 3;

/**
 * `tile` is there while the stay is open, and is newer than `course`.
 * @param {Stay} course
 * @param {Tile} tile
 */
export function verdictCard(course, tile, condition) {
  if (course.final && !tile && !isHidden(condition)) return pastCard(course, condition);
  const { level, risk, score, note } = (tile ?? course).conditions[condition];
  const shown = shownLevel(tile ?? course, condition);
  const alert = alertOf(tile, condition);
  const known = tile?.known[condition];
  const { low, source } = wordsFor(condition);
  const number = risk == null ? score?.toFixed(1) : percent(risk);
  return h(
    "section.card.verdict",
    {
      class: [
        `is-${toneFor(shown, condition)}`,
        (known || tile?.comfort_care) && "known",
        alert && unanswered(alert) && "unanswered",
      ],
      "aria-label": conditionLabel(condition),
      "data-key": condition,
      "data-alert": alert?.id,
      tabindex: -1,
    },
    h(
      "header",
      h("h2", conditionLabel(condition)),
      h("div", levelWord(shown), number && shown !== "unknown" && h("b.number", number)),
    ),
    shown === "hidden" &&
      h("p", "In shadow mode. It is recorded, pages nobody, and only a researcher sees it."),
    shown === "unknown" &&
      level === "low" &&
      h("p", `${sentence(doubt())}. It was low at ${clock((tile ?? course).time)}.`),
    alert &&
      level !== "alert" &&
      h(
        "p",
        `The level is now ${level}. The alert ends once it has stayed low and its causes have been measured again.`,
      ),
    alert?.tier === "notice" &&
      !alert.known &&
      h(
        "p",
        h("b", `${whyNoPage(alert)}.`),
        alert.state !== "snoozed" && " Once acknowledged, it pages only if it gets clearly worse.",
      ),
    explanation(course, condition, alert),
    shown === "low" && h("p", low),
    note && h("p", readable(note)),
    tile?.comfort_care && h("p", h("b", "Comfort care: nobody is paged.")),
    known && h("p", h("b", "Known, and not paging: "), known.reason, signed(known)),
    shown !== "hidden" && h("p.note.source", source),
    h(
      "footer",
      alert && answering(alert),
      tile?.stay &&
        canAct() &&
        button(
          known ? "Page again" : "Mark as known",
          () => markKnown(course, tile, condition, !known),
          {
            class: "slight",
            "data-key": "known",
          },
        ),
    ),
  );
}

/**
 * Nobody need hurry to a stay that is over, so it has no colour, and is told in the past.
 * @param {Stay} course
 */
function pastCard(course, condition) {
  const { level = "unknown", risk = null } = course.final[condition] ?? {};
  const reasons = course.reasons[condition] ?? [];
  return h(
    "section.card.verdict.is-past",
    { "aria-label": conditionLabel(condition), "data-key": condition, tabindex: -1 },
    h("header", h("h2", conditionLabel(condition))),
    h(
      "p",
      "The stay is over. ",
      course.time && [
        `At its last reading, ${clock(course.time)}, the level was `,
        h("b", level),
        risk == null ? "." : ` (risk ${percent(risk)}).`,
      ],
    ),
    reasons.length > 0 && h("p.note", readable(reasons.join("; "))),
  );
}

/** Who decided something, and when, as far as that is known. */
export function signed({ by, at }) {
  const parts = [by, at && clock(at)].filter(Boolean);
  return parts.length > 0 && ` (${parts.join(", ")})`;
}

/** What a low level means, and where the level comes from. */
function wordsFor(condition) {
  const { model, simulated, thresholds } = live.ward;
  const limits = thresholds[condition];
  const from = (shown) =>
    limits ? `Watch from ${shown(limits.watch)}, alert from ${shown(limits.alert)}. ` : "";
  if (condition === "deterioration")
    return {
      low: "No rule is met.",
      source: "By the profile's rules. It does not replace a monitor's alarms.",
    };
  if (condition === "departure")
    return {
      low: "It is within its own normal.",
      source: `${from(String)}The score is the distance from its own baseline, and no diagnosis.`,
    };
  return {
    low: "The risk is under the watch threshold.",
    source: `${from(percent)}Model ${model}${simulated ? ", trained on simulated data" : ""}.`,
  };
}

/**
 * An alert keeps the reasons for which it was raised. Later ones follow, with their time.
 * @param {Stay} course
 * @param {Alert} alert
 */
function explanation(course, condition, alert) {
  const list = (title, { reasons }) =>
    reasons.length > 0 && [
      h("h3", title),
      h(
        "ul",
        reasons.map((reason) => h("li", readable(reason))),
      ),
    ];
  const present = { time: course.time, reasons: course.reasons[condition] ?? [] };
  if (!alert) return list("Why", present);
  const later = present.reasons.length ? present : alert.latest;
  return [
    list(`Why it was raised, at ${clock(alert.time)}`, alert),
    later &&
      String(later.reasons) !== String(alert.reasons) &&
      list(`Later, at ${clock(later.time)}`, later),
  ];
}

const timesOf = ({ onset, began = onset, raised }) =>
  clock(began) === clock(raised)
    ? `Raised ${clock(raised)}`
    : `Began ${clock(began)}, raised ${clock(raised)}`;

/** The last few changes since it was raised, and always the last one that a person made. */
function answersTo({ changes = [] }) {
  const last = changes.findLastIndex(({ by }) => by);
  const first = Math.min(changes.length - MOST_CHANGES, last < 0 ? Infinity : last);
  return changeList(changes, Math.max(first, 1));
}

/** @param {Alert & Partial<Api["AlertHistory"]>} alert */
export const answering = (alert) => [
  h("div.state", `${timesOf(alert)}, `, h("b", alertState(alert)), answersTo(alert)),
  canAct() &&
    !alert.known && [
      isClinical(alert.condition) && verdictButtons(alert),
      alert.state !== "acknowledged" &&
        button("Acknowledge", () => acknowledge(alert), {
          class: unanswered(alert) && !isClinical(alert.condition) && "primary",
        }),
      // A snooze ends in a page.
      alert.tier === "page" && button("Snooze", () => snooze(alert)),
    ],
];

const card = (title, text, alert) =>
  h(
    "section.card.technical.is-fault",
    { "aria-label": title, "data-key": title, "data-alert": alert?.id, tabindex: -1 },
    h("h2", shape("fault"), title),
    h("p", text),
    alert && h("footer", answering(alert)),
  );

/** @param {Alert} alert */
export const reasonsOf = (alert) =>
  (alert.latest ?? alert).reasons.map((reason) => `${readable(reason)}. `);

/** @param {Tile} tile */
export function unchartedCard(tile) {
  const alert = alertOf(tile, "uncharted");
  const advice = "No level or score uses it. Look it up at its source.";
  return alert && card(conditionLabel("uncharted"), [reasonsOf(alert), advice], alert);
}

/**
 * @param {Stay} course
 * @param {Tile} tile
 */
export function faultCards(course, tile) {
  const quiet = alertOf(tile, "no_data");
  const stuck = course.channels.map((trace) => trace.latest).filter((value) => value.stuck_since);
  return [
    tile?.monitored === false &&
      card(
        "Not monitored",
        "This subject's readings may not be scored just now, and no alert raised. Check in person.",
      ),
    quiet &&
      card(
        conditionLabel("no_data"),
        `At ${clock(quiet.raised)}: ${readable(quiet.reasons.join("; "))}.${quiet.latest ? ` Later: ${readable(quiet.latest.reasons.join("; "))}.` : ""}`,
        quiet,
      ),
    tile &&
      stuck.map(({ channel, text, stuck_since }) =>
        card(
          "Stuck sensor?",
          `${label(channel)} has been exactly ${text} since ${clock(stuck_since)}. The risks still use it.`,
        ),
      ),
    course.baseline_note && card("Baseline", sentence(course.baseline_note)),
  ];
}
