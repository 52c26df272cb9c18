// A handover's sheet: a row for each subject, which says no more than there is to say.

import { changeList } from "./alerts.js";
import { conditionLabel, conditionNames, isHidden } from "./conditions.js";
import { h } from "./dom.js";
import { shape, shownLevel, toneOf } from "./level.js";
import { live, unanswered } from "./live.js";
import { comfortOf, eventsOf, treatmentsOf, valuesOf, vitalsOf } from "./shift.js";
import { signed } from "./verdict.js";
import { byUrgency } from "./ward.js";
import { alertState, clock, count, percent, readable, subjectAddress, whyNoPage } from "./words.js";

const MOST_REASONS = 3;
const MOMENT = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "short",
  hourCycle: "h23",
});

/** @param {Answer<"handover">} handover */
export function sheet({ start, end, subjects, discharged, alerts }, unit) {
  const alertsOf = (subject) => alerts.filter((alert) => alert.subject === subject);
  const mixed = new Set(subjects.map(({ tile }) => tile.unit?.toLowerCase())).size > 1;
  const ordered = subjects.toSorted((a, b) => byUrgency(a.tile, b.tile));
  const { user, shard, units, simulated, shadow, hidden } = live.ward;
  const labels = [
    subjects.some((each) => each.simulated) && "Simulated data.",
    subjects.some((each) => each.replayed) && "Replayed readings, at their own times.",
    simulated && "Risks are from a model trained on simulated data.",
    shadow.length > 0 &&
      `In shadow mode, so never paged: ${shadow.map(conditionLabel).join(", ")}.`,
    live.status?.fault && "No readings are coming in.",
  ];
  // A table's head is printed again on each sheet.
  const title = h(
    "td",
    { colspan: 2 },
    h(
      "b",
      `Handover${shard ? ` in ${shard}` : ""}: ${unit || units?.join(", ") || "all units"}, ${count(subjects.length, "subject")}`,
    ),
    ` · since ${MOMENT.format(new Date(start))} · printed by ${user}, ${MOMENT.format(new Date(end))}`,
    h(
      "div",
      `For research. Not a medical device. A level that is not named is low${hidden.length ? " or in shadow" : ""}. `,
      h("b", labels.filter(Boolean).join(" ")),
    ),
  );
  return h(
    "table.sheet",
    h("colgroup", h("col"), h("col")),
    h("thead", h("tr", title)),
    h(
      "tbody",
      otherRow(alertsOf(null), start),
      ordered.map((each) => subjectRow(each, alertsOf(each.tile.subject), mixed, start)),
      discharged.map(({ subject, time }) =>
        row(subject, null, link(subject), [
          h("div", `Discharged ${clock(time)}`),
          alertLines(alertsOf(subject), start),
        ]),
      ),
    ),
  );
}

const link = (subject) => h("a", { href: subjectAddress(subject) }, h("bdi", subject));

const row = (key, classes, heading, content) =>
  h(
    "tr",
    { "data-key": key, class: classes },
    h("th", { scope: "row" }, heading),
    h("td", content),
  );

function line(title, parts, between = " · ") {
  const said = parts.flat().filter(Boolean);
  const joined = said.map((part, place) => [place > 0 && between, part]);
  return said.length > 0 && h("div.part", h("span.title", title), h("div", joined));
}

const otherRow = (alerts, start) =>
  alerts.length > 0 && row("", null, "Beds and system", alertLines(alerts, start));

/** @param {Api["SubjectShift"]} shift */
function subjectRow(shift, alerts, mixed, start) {
  const { tile, age, sex, simulated } = shift;
  const place = [mixed && (tile.unit ?? "(no unit)"), tile.bed].filter(Boolean).join(" ");
  const about = [
    age != null && `${Math.floor(age)} y`,
    sex?.[0].toUpperCase(),
    simulated && "simulated",
  ];
  const lines = [
    comfortOf(shift),
    line("Levels", levelsOf(shift)),
    alertLines(alerts, start),
    line("Values", valuesOf(shift)),
    line("Treatments", treatmentsOf(shift)),
    line("Events", eventsOf(shift)),
  ];
  const paging = tile.alerts.some(
    (alert) => alert.tier === "page" && !alert.known && !alert.shadow,
  );
  return row(
    tile.subject,
    paging && "paging",
    [
      place && h("b", h("bdi", place)),
      " ",
      link(tile.subject),
      " ",
      h("small", about.filter(Boolean).join(" ")),
    ],
    [h("div", vitalsOf(shift), unknownLevels(tile)), lines],
  );
}

const shownConditions = () => conditionNames().filter((name) => !isHidden(name));

/** Silence must not pass for health, so a level that is not known is named. */
function unknownLevels(tile) {
  const unknown = shownConditions().filter((name) => shownLevel(tile, name) === "unknown");
  if (!tile.monitored) return h("b", " · Not monitored");
  if (unknown.length === shownConditions().length) return " · levels unknown";
  return unknown.length > 0 && ` · ${unknown.map(conditionLabel).join(", ")} unknown`;
}

/**
 * Each level that is raised now, or was when the shift began.
 * @param {Api["SubjectShift"]} shift
 */
function levelsOf({ tile, levels_before }) {
  const isRaised = (level) => level === "watch" || level === "alert";
  return shownConditions().map((name) => {
    const [{ level, risk }, was, known] = [
      tile.conditions[name],
      levels_before[name],
      tile.known[name],
    ];
    const stage = name === "aki" && tile.kdigo_stage && `KDIGO ${tile.kdigo_stage}`;
    // At alert, the alert's own line says why.
    const isTold = level === "alert" && tile.alerts.some(({ condition }) => condition === name);
    const reason = !isTold && tile.reasons[name] && readable(tile.reasons[name]);
    const details = [risk != null && percent(risk), stage, reason].filter(Boolean).join("; ");
    return (
      (isRaised(level) || isRaised(was) || known) &&
      h(
        "span",
        `${conditionLabel(name)} `,
        was && was !== level && `${was} → `,
        h(isRaised(level) ? "b" : "span", level),
        isRaised(level) && details && ` (${details})`,
        known && [`, known: ${known.reason}`, signed(known)],
      )
    );
  });
}

/** @param {Api["AnsweredAlert"][]} alerts */
function alertLines(alerts, start) {
  const isOpen = ({ state }) => state !== "resolved";
  const open = alerts.filter(isOpen).sort((a, b) => rank(b) - rank(a));
  const ended = alerts.filter((alert) => !isOpen(alert));
  return [
    line(
      "Open",
      open.map((alert) => alertLine(alert, start)),
      "",
    ),
    line(
      "Ended",
      ended.map((alert) => alertLine(alert, start)),
      "",
    ),
  ];
}

const rank = (alert) => Number(alert.tier === "page") + Number(alert.condition === "deterioration");

/** @param {Api["AnsweredAlert"]} alert */
function alertLine(alert, start) {
  const { changes, condition, tier, raised, bed, subject } = alert;
  const over = alert.state === "resolved";
  const lastAnswer = changes.findLastIndex(({ by, kind }) => by && kind === "acknowledged");
  const isTold = ({ by, at, tier }, place) =>
    place === lastAnswer ||
    (place > 0 && Date.parse(at) >= Date.parse(start) && (by || tier === "page"));
  const { time, reasons } = (!over && alert.latest) || alert;
  const told = changeList(changes).filter((_, place) => isTold(changes[place], place));
  const paged = changes.some(
    ({ kind, tier, withheld }) =>
      tier === "page" && !withheld && (kind === "raised" || kind === "escalated"),
  );
  return h(
    "div",
    !over && h("span.marked", { class: `is-${toneOf(alert)}` }, shape(toneOf(alert))),
    h("b", conditionLabel(condition), !subject && bed && `, ${bed}`),
    ` ${tier === "page" && !paged ? "alert that paged nobody" : tier}, ${clock(raised)}`,
    over
      ? [` to ${clock(changes.at(-1).at)}`, paged && lastAnswer < 0 && ", never acknowledged"]
      : alertState(alert) !== tier &&
          (paged || !alert.comfort_care) && [
            ", ",
            h(unanswered(alert) ? "b.boxed" : "span", alertState(alert)),
          ],
    ". ",
    clock(time) !== clock(raised) && `As of ${clock(time)}: `,
    reasons.slice(0, MOST_REASONS).map((reason) => `${readable(reason)}. `),
    !over && alert.why_notice && `${whyNoPage(alert)}. `,
    told,
  );
}
