// What happened to one subject in a shift, in few words.

import { h } from "./dom.js";
import { live } from "./live.js";
import { signed } from "./verdict.js";
import {
  channelOf,
  clock,
  count,
  drugOf,
  label,
  quantity,
  shortName,
  unitOf,
  written,
} from "./words.js";

const MOST_VITALS = 7;
const MOST_DOSES = 6;

const kindOf = ({ latest }) => live.ward.treatments[latest.channel];

/** A total, such as of urine, or a state that has not changed, such as ventilation. */
const isRoutine = (trend) =>
  !kindOf(trend) &&
  (trend.total != null ||
    (Object.keys(channelOf(trend.latest.channel).words).length > 0 &&
      !trend.times.length &&
      !trend.latest.critical));

const marked = ({ text, critical, doubted }) =>
  critical ? h("b.boxed", text) : `${text}${doubted ? "?" : ""}`;

/**
 * Each value follows the minute in which it was measured, the newest first.
 * @param {Api["SubjectShift"]} shift
 */
export function vitalsOf({ tile, trends }) {
  if (!tile.time) return "No reading yet";
  const current = tile.values.filter(
    ({ channel, expired }) =>
      !expired && live.ward.key_channels.includes(channel) && !channelOf(channel).treatment,
  );
  const of = (name) => current.find(({ channel }) => channel === name);
  const [sbp, dbp] = [of("sbp"), of("dbp")];
  const paired = sbp && dbp && clock(sbp.time) === clock(dbp.time) && dbp;
  const values = current.slice(0, MOST_VITALS).filter((value) => value !== paired);
  const newestFirst = values.map(({ time }) => Date.parse(time)).sort((a, b) => b - a);
  const vital = (value) =>
    paired && value === sbp
      ? ["BP ", marked(value), "/", marked(paired)]
      : [`${shortName(value.channel)} `, marked(value)];
  const [states, totals] = [[], []];
  for (const { latest, total } of trends.filter(isRoutine)) {
    const { label: name, words } = channelOf(latest.channel);
    if (total != null) totals.push(`${name} ${quantity(latest.channel, total)}`);
    else states.push(latest.value === words.yes ? name : `${name} ${latest.text}`);
  }
  return [
    !values.length && "No recent vital signs",
    [...new Set(newestFirst.map((time) => clock(time)))].map((minute, place) => [
      place > 0 && "· ",
      values
        .filter(({ time }) => clock(time) === minute)
        .map((value, later) => [h("span.vital", !later && `${minute}: `, vital(value)), " "]),
    ]),
    states.length > 0 && ` · now: ${states.join(", ")}`,
    totals.length > 0 && ` · this shift: ${totals.join(", ")}`,
  ];
}

/** @param {Api["SubjectShift"]} shift */
export const valuesOf = ({ trends }) =>
  trends
    .filter((trend) => !kindOf(trend) && !isRoutine(trend))
    .sort((a, b) => Number(b.latest.critical) - Number(a.latest.critical))
    .map(({ latest, was, reached, times }) => {
      const { channel, critical, expired, time } = latest;
      const isVital = channelOf(channel).kind === "vital";
      const notes = [
        critical && "critical",
        times.length ? `since ${clock(times[0])}` : (!isVital || expired) && clock(time),
        reached.length && `reached ${reached.map((each) => written(channel, each)).join(" and ")}`,
      ].filter(Boolean);
      return h(
        "span",
        `${shortName(channel)} `,
        was != null && `${written(channel, was)} → `,
        marked(latest),
        !isVital && unitOf(channel) && ` ${unitOf(channel)}`,
        notes.length > 0 && ` (${notes.join(", ")})`,
      );
    });

/** @type {Record<string, (trend: Api["Trend"]) => unknown[]>} */
const TREATED = {
  amount: ({ latest: { channel }, total }) => [`${label(channel)} ${quantity(channel, total)}`],
  dose: ({ latest: { channel }, times }) => [
    `${label(channel)} `,
    times.length > MOST_DOSES && `${times.length} times, lately `,
    times
      .slice(-MOST_DOSES)
      .map((time) => clock(time))
      .join(", "),
  ],
  rate({ latest, steps, steps_left_out }) {
    const notes = [
      steps_left_out > 0 && `and ${count(steps_left_out, "other change")}`,
      latest.value > 0 && latest.expired && `last charted ${clock(latest.time)}`,
    ].filter(Boolean);
    const step = ({ channel, value, time }, place) => {
      const next = steps.slice(place + 1).find((each) => each.value > 0);
      const rate = (next?.channel === channel ? written : quantity)(channel, value);
      return [
        place > 0 ? " → " : time && "started ",
        value > 0 ? h(place === steps.length - 1 ? "b" : "span", rate) : "stopped",
        time && ` (${clock(time)})`,
      ];
    };
    return [`${label(drugOf(latest.channel))} `, steps.map(step), notes.map((note) => `, ${note}`)];
  },
};

/** @param {Api["SubjectShift"]} shift */
export const treatmentsOf = ({ trends }) =>
  trends.filter(kindOf).map((trend) => h("span", TREATED[kindOf(trend)](trend)));

/** @param {Api["SubjectShift"]} shift */
export const comfortOf = ({ comfort_care: care }) =>
  care &&
  h(
    "div",
    care.on ? h("b.boxed", "Comfort care: nobody is paged") : h("b", "Comfort care ended"),
    signed({ by: care.by, at: care.time }),
  );

/** @param {Api["SubjectShift"]} shift */
export const eventsOf = ({ admitted, moves, markers }) =>
  [
    ...(admitted ? [{ time: admitted, label: "admitted" }] : []),
    ...moves.map(({ time, from_unit, from_bed }) => ({
      time,
      label: `moved from ${[from_unit, from_bed].filter(Boolean).join(" ")}`,
    })),
    ...markers,
  ]
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time))
    .map(({ time, label }) => `${clock(time)} ${label}`);
