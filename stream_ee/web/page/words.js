// How times, risks and names are written.

import { h } from "./dom.js";
import { live, now } from "./live.js";

const SHORT = {
  hr: "HR",
  spo2: "SpO₂",
  temp: "Temp",
  sbp: "Sys",
  map: "MAP",
  dbp: "Dia",
  resp: "Resp",
  etco2: "EtCO₂",
};

export const channelOf = (name) => live.ward.channels[name];
export const shortName = (name) => (Object.hasOwn(SHORT, name) ? SHORT[name] : label(name));

/** With a capital, unless its letters have a case of their own, as in pH. */
export const label = (name) => sentence(channelOf(name).label);
export const sentence = (text) => text.replace(/^[a-z](?![A-Z])/, (first) => first.toUpperCase());

/** A dose that is not by weight has a channel of its own, but is the same drug. */
export const drugOf = (name) =>
  Object.keys(live.ward.treatments).find((each) => channelOf(each).other_units_in === name) ?? name;

/** Nothing if the profile has no channel for comfort care. */
export const comfortChannel = () =>
  Object.keys(live.ward.treatments).find((name) => live.ward.treatments[name] === "comfort_care");

/** A value as the ward writes it. `bound` is "<" or ">" if the value is a limit. */
export function written(name, value, bound = "") {
  const { words, decimals } = channelOf(name);
  const word = Object.entries(words).find(([, meaning]) => meaning === value);
  return (
    word?.[0] ?? (bound || decimals == null ? `${bound}${rounded(value)}` : value.toFixed(decimals))
  );
}

export const rounded = (value) =>
  Math.abs(value) < 100 ? +value.toPrecision(3) : Math.round(value);

export const unitOf = (name) => channelOf(name).unit.replace(/^10/, "×10");
export const quantity = (name, value, bound) =>
  `${written(name, value, bound)} ${unitOf(name)}`.trim();

export function percent(risk) {
  if (risk < 0.001) return "<0.1%";
  if (risk > 0.99 && risk < 1) return ">99%";
  return `${(100 * risk).toFixed(risk < 0.0995 ? 1 : 0)}%`;
}

export function duration(ms) {
  const minutes = ms / 60_000;
  if (minutes < 1) return "<1 min";
  if (minutes < 120) return `${Math.floor(minutes)} min`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h` : `${Math.floor(minutes / 1440)} d`;
}

/** How old a stay's reading is. In a replay, the newest reading is as old as its arrival. */
export const age = (stay, time = stay.time) =>
  duration(now() - Date.parse(stay.as_of) + Date.parse(stay.time) - Date.parse(time));

/**
 * A newer test or treatment must not make old vital signs look fresh.
 * @param {Stay | Tile} stay
 */
export function olderVitals(stay) {
  const vitals = age(stay, stay.vitals_time ?? stay.time);
  return vitals === age(stay) ? null : `vitals ${vitals} ago`;
}

const HALF_A_YEAR_MS = 182 * 86_400_000;
const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "short", hourCycle: "h23" });
const DAY = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });
const FULL = new Intl.DateTimeFormat(undefined, {
  dateStyle: "medium",
  timeStyle: "medium",
  hourCycle: "h23",
});

/** In the browser's zone, with the day unless it is today. */
export function clock(time) {
  const moment = new Date(time);
  const today = moment.toDateString() === new Date(now()).toDateString();
  const farOff = Math.abs(now() - moment.getTime()) > HALF_A_YEAR_MS;
  const day = farOff
    ? moment.toLocaleDateString(undefined, { dateStyle: "medium" })
    : DAY.format(moment);
  return `${today ? "" : `${day} `}${CLOCK.format(moment)}`;
}

export const when = (time) =>
  h("time", { datetime: time, title: FULL.format(new Date(time)) }, clock(time));

export const DETAILS = {
  bed: "Bed",
  unit: "Unit",
  age: "Age",
  sex: "Sex",
  weight_kg: "Weight",
  baseline_creatinine: "Baseline creatinine",
};

const QUOTED = /(?<!\w)'.*?'(?!\w)|".*?"/.source;
const LONE_TIME = /(?<![^\s(])\d{4}-\d\d-\d\dT[\d:.]+Z(?=[.,;:)]*(?:\s|$))/.source;
const QUOTED_OR_TIME = new RegExp(`${QUOTED}|(${LONE_TIME})`, "g");

/**
 * A message from the server, with its own times made local and no error numbers. What it quotes,
 * such as an example or a sender's text, stays as it is. So does a file's name at its start.
 */
export const readable = (text) =>
  text
    .replace(/\[Errno -?\d+\] /g, "")
    .replace(QUOTED_OR_TIME, (found, time) => (Date.parse(time) ? clock(time) : found))
    .replace(/^[a-z]+(?=[,:]?(?: |$))/, sentence);

/** The same for a line that may begin with a field's name, such as "hr 900 is not plausible". */
export const readableProblem = (line) =>
  readable(
    line.replace(/^\w+(?= )/, (name) => {
      if (Object.hasOwn(live.ward.channels, name)) return label(name);
      return Object.hasOwn(DETAILS, name) ? DETAILS[name] : name;
    }),
  );

export const count = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;

export const subjectAddress = (subject, stay) =>
  `#/subject?${new URLSearchParams({ name: subject, ...(stay && { stay }) })}`;

/** @param {Alert} alert */
export const alertAddress = ({ id, subject, stay }) =>
  `${subjectAddress(subject, stay)}&alert=${id}`;

/** @type {Record<Alert["verdict"], string>} */
export const VERDICTS = {
  acting: "acting on it",
  treating: "already treating",
  not_real: "not real",
};

/** @param {Alert} alert */
export const whyNoPage = (alert) => alert?.why_notice && `No page: ${alert.why_notice}`;

/** @param {Alert} alert */
export function alertState(alert) {
  if (alert.state === "resolved") return "resolved";
  if (alert.comfort_care) return "not paging";
  if (alert.known) return "known";
  if (alert.shadow) return "in shadow";
  if (alert.state === "snoozed") return `snoozed to ${clock(alert.due)}`;
  if (alert.state !== "raised") return VERDICTS[alert.verdict] ?? alert.state;
  return alert.tier === "notice" ? "notice" : "unacknowledged";
}
