// What a stay's chart holds: a lane for each risk, each channel, Eigen-entropy and its signatures.

import { conditionLabel } from "./conditions.js";
import { live } from "./live.js";
import { channelOf, label, unitOf, written } from "./words.js";

const LONGEST_GAP_SLOTS = 6;
const RUNS = 499;
const PRESSURES = ["sbp", "map", "dbp"];

export const colour = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** Plotly reads tags in its text, and a marker's label or a channel's name is a user's. */
export const plain = (text) =>
  text.replace(/&/g, "&amp;").replace(/</g, "&lt;").replace(/>/g, "&gt;");

const drawn = (color, width) => ({
  line: { color, width },
  marker: { size: 2 * width + 1, color },
});

/** A line across a long silence would pass for data. */
function broken({ times, values, thinned }, minutes, course) {
  // Thinning alone may leave two points up to two runs apart.
  const first = Math.min(...course.channels.map((trace) => Date.parse(trace.times[0])));
  const run = thinned ? (Date.parse(course.time) - first) / RUNS : 0;
  const longest = Math.max(minutes * 60_000, 2 * run);
  const points = times.flatMap((time, i) => {
    const gap = i > 0 && Date.parse(time) - Date.parse(times[i - 1]) > longest;
    return [...(gap ? [[time, null]] : []), [time, values[i]]];
  });
  const gaps = points.length > times.length;
  return { times: points.map(([time]) => time), values: points.map(([, value]) => value), gaps };
}

const withGaps = (scores, course) =>
  broken(scores, LONGEST_GAP_SLOTS * live.ward.slot_minutes, course);

/** @param {Stay} course */
function unbridged(course, trace) {
  const { kind, expires_minutes } = channelOf(trace.channel);
  return kind === "vital" ? broken(trace, expires_minutes, course) : trace;
}

/** A weight or another state that was given once has nothing to draw, but one dose has. */
function hasCourse({ channel, times }) {
  const { kind, treatment } = channelOf(channel);
  return times.length > 1 || kind !== "state" || treatment;
}

/** @param {Stay} course */
export function lanesOf(course) {
  const isKey = ({ channel }) => live.ward.key_channels.includes(channel);
  const pressures = PRESSURES.flatMap((name) => course.channels.filter((t) => t.channel === name));
  const key = course.channels.filter(isKey).flatMap((trace) => {
    if (pressures.length < 2 || !pressures.includes(trace)) return channelLane(course, trace, 64);
    return trace === pressures[0] ? pressureLane(course, pressures) : [];
  });
  const others = course.channels.filter((trace) => !isKey(trace) && hasCourse(trace));
  return [
    ...Object.keys(course.risks).map((condition) => riskLane(course, condition)),
    ...key,
    ...entropyLanes(course),
    ...others.map((trace) => channelLane(course, trace, 44)),
  ].filter((lane) => lane.series.some(({ values }) => values.some((value) => value != null)));
}

/** @param {Stay} course */
function riskLane(course, condition) {
  const limits = live.ward.thresholds[condition];
  const isScore = condition === "departure";
  const [tickformat, hoverformat] = isScore ? [".1~f", ".2f"] : [".1~%", ".1%"];
  return {
    title: `${conditionLabel(condition)} ${isScore ? "score" : "risk"}`,
    note: isScore ? "from its own normal" : live.ward.simulated ? "simulated model" : "",
    height: 88,
    series: [
      {
        ...withGaps(course.risks[condition], course),
        look: drawn(colour("text"), 2.2),
      },
    ],
    axis: { tickformat, hoverformat, rangemode: "tozero" },
    lines: [
      [limits?.watch, "watch", "dot"],
      [limits?.alert, "paged", "dash"],
    ],
  };
}

function guides({ channel, baseline }) {
  const { low, high } = channelOf(channel);
  return [
    [low, "muted", "dash"],
    [high, "muted", "dash"],
    [baseline, "baseline", "solid"],
  ];
}

/** @param {Stay} course */
function channelLane(course, trace, height) {
  const { kind, words, treatment } = channelOf(trace.channel);
  const meanings = [...new Set(Object.values(words))];
  // A line from one dose to the next would pass for an infusion.
  const isDose = live.ward.treatments[trace.channel] === "dose";
  const dots = treatment && { marker: { size: 9, symbol: "diamond", color: colour("trace") } };
  const look = {
    // A bar takes its width from its neighbours.
    amount:
      trace.times.length > 1
        ? {
            type: "bar",
            marker: { color: colour("trace"), line: { color: colour("trace"), width: 1 } },
          }
        : dots,
    state: {
      line: { color: colour("trace"), width: 1.8, shape: "hv" },
      ...((isDose || trace.times.length === 1) && { ...dots, mode: "markers" }),
    },
  }[kind];
  const ticks = {
    tickvals: meanings,
    ticktext: meanings.map((m) => plain(written(trace.channel, m))),
  };
  return {
    title: label(trace.channel),
    note: `${trace.latest.text} ${unitOf(trace.channel)}`,
    height,
    series: [{ ...unbridged(course, trace), look }],
    axis: meanings.length ? ticks : {},
    lines: guides(trace),
  };
}

const pressureLane = (course, traces) => ({
  title: traces.map(({ channel }) => label(channel).replace(" pressure", "")).join(" / "),
  note: `${traces.map(({ latest }) => latest.text).join(" / ")} ${unitOf(traces[0].channel)}`,
  height: 110,
  series: traces.map((trace) => ({
    ...unbridged(course, trace),
    look: {
      ...drawn(colour("trace"), trace.channel === "map" ? 2.2 : 1),
      name: plain(label(trace.channel)),
    },
  })),
  axis: {},
  lines: traces.flatMap(guides),
});

/** @param {Stay} course */
function entropyLanes(course) {
  const { eigen_entropy, windowed_entropy, signatures } = course;
  const look = (scale) => drawn(`hsl(${275 - 10 * scale}, 70%, ${86 - 7 * scale}%)`, 1.5);
  const [finest, coarsest] = [signatures[0]?.scale, signatures.at(-1)?.scale];
  return [
    {
      title: "Eigen-entropy",
      note: "windowed",
      series: windowed_entropy ? [{ ...withGaps(windowed_entropy, course), look: look(1) }] : [],
    },
    { title: "Eigen-entropy", note: "cumulative", series: [{ ...eigen_entropy, look: look(1) }] },
    {
      title: "Signatures",
      note:
        finest === coarsest ? `scale ${finest}` : `scale ${finest} (pale) to ${coarsest} (dark)`,
      series: signatures.map((each) => ({
        ...each,
        look: { ...look(each.scale), name: `Scale ${each.scale}` },
      })),
    },
  ].map((lane) => ({ ...lane, height: 80, lines: [], axis: { hoverformat: ".3f" } }));
}
