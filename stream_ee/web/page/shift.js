// What happened to one subject in a shift, in few words.

import { h } from "./dom.js";
import { live } from "./live.js";
import { signed } from "./verdict.js";
import { channelOf, clock, drugOf, label, quantity, shortName, unitOf, written } from "./words.js";

const MOST_VITALS = 6;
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

/** @param {Api["SubjectShift"]} shift */
export function vitalsOf({ tile, trends }) {
  if (!tile.time) return "No reading yet";
  const current = tile.values.filter(
    ({ channel, expired }) =>
      !expired && live.ward.key_channels.includes(channel) && !channelOf(channel).treatment,
  );
  const of = (name) => current.find(({ channel }) => channel === name);
  const paired = of("sbp") && of("dbp");
  const values = current.filter((value) => value !== paired).slice(0, MOST_VITALS);
  return [
    `${clock(tile.vitals_time ?? tile.time)}: `,
    !values.length && "no recent vital signs",
    values.map((value) => [
      h(
        "span.vital",
        paired && value.channel === "sbp"
          ? ["BP ", marked(value), `/${paired.text}`]
          : [`${shortName(value.channel)} `, marked(value)],
      ),
      " ",
    ]),
    trends.filter(isRoutine).map(({ latest: { channel, value, text }, total }) => {
      const name = channelOf(channel).label;
      if (total != null) return ` · ${name} ${quantity(channel, total)}`;
      return value === channelOf(channel).words.yes ? ` · ${name}` : ` · ${name}: ${text}`;
    }),
  ];
}

/** @param {Api["SubjectShift"]} shift */
export const valuesOf = ({ trends }) =>
  trends
    .filter((trend) => !kindOf(trend) && !isRoutine(trend))
    .sort((a, b) => Number(b.latest.critical) - Number(a.latest.critical))
    .map(({ latest, was, reached, times }) => {
      const { channel, critical, time } = latest;
      const isVital = channelOf(channel).kind === "vital";
      const notes = [
        critical && "critical",
        times.length ? `since ${clock(times[0])}` : !isVital && clock(time),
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
  rate({ latest: { channel, value, time, expired }, was, was_in, reached, times }) {
    const notes = [
      value > 0 && times.length && `started ${clock(times[0])}`,
      value > 0 && expired && `last charted ${clock(time)}`,
      reached.length && `up to ${quantity(channel, reached[0])}`,
    ].filter(Boolean);
    return [
      `${label(drugOf(channel))} `,
      was != null &&
        `${value && was_in === channel ? written(channel, was) : quantity(was_in, was)} → `,
      value > 0 ? h("b", quantity(channel, value)) : `stopped ${clock(times[0] ?? time)}`,
      notes.length > 0 && ` (${notes.join(", ")})`,
    ];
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
