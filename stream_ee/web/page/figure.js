// Stacks a stay's lanes on one time axis for Plotly, and marks its events across them.

import { conditionLabel } from "./conditions.js";
import { colour, lanesOf, plain } from "./lanes.js";
import { toneOf } from "./level.js";

const SIGNS = { alert: "▲", paged: "▲", notice: "△", fault: "■" };
const [GAP, TOP, BOTTOM] = [30, 60, 38];
const DAY = 86_400_000;
const MOST_DOTS = 80;

// Plotly knows no zones. One offset for the whole stay keeps time from folding over in autumn.
const offsetOf = (course) => -new Date(course.time).getTimezoneOffset();

export function shownPeriod(course, { autorange, range }) {
  if (autorange) return {};
  const [first, last] = range.map((text) => {
    const local = Date.parse(text.includes(" ") ? `${text.replace(" ", "T")}Z` : text);
    return new Date(local - offsetOf(course) * 60_000).toISOString();
  });
  return { first, last };
}

/** @param {Stay} course */
export function figure(course, alerts, width) {
  const offset = offsetOf(course);
  const local = (time) => new Date(Date.parse(time) + offset * 60_000).toISOString().slice(0, -1);
  const lanes = lanesOf(course);
  const inner = lanes.reduce((sum, lane) => sum + lane.height + GAP, -GAP);
  const layout = frame(inner, offset, width);
  const data = [];
  let top = inner;
  lanes.forEach((lane, place) => {
    const y = place ? `y${place + 1}` : "y";
    layout[y.replace("y", "yaxis")] = {
      domain: [Math.max(0, (top - lane.height) / inner), top / inner],
      fixedrange: true,
      hoverformat: ".4~r",
      zeroline: false,
      nticks: lane.height > 50 ? 4 : 3,
      gridcolor: colour("grid"),
      ...lane.axis,
    };
    layout.annotations.push({
      xref: "paper",
      x: 0,
      xanchor: "left",
      yref: `${y} domain`,
      y: 1,
      yanchor: "bottom",
      showarrow: false,
      text: `<b>${plain(lane.title)}</b>  ${plain(lane.note ?? "")}`,
      font: { color: colour("text") },
      bgcolor: colour("panel"),
    });
    for (const [value, tone, dash] of lane.lines.filter(([value]) => value != null)) {
      layout.shapes.push({
        type: "line",
        xref: "paper",
        x0: 0,
        x1: 1,
        yref: y,
        y0: value,
        y1: value,
        layer: "below",
        line: { color: colour(tone), width: 1, dash },
      });
    }
    data.push(
      ...lane.series.map(({ times, values, gaps, look }) => ({
        x: times.map(local),
        y: values,
        yaxis: y,
        name: plain(lane.title),
        mode: times.length > MOST_DOTS && !gaps ? "lines" : "lines+markers",
        line: { color: colour("trace"), width: 1.8 },
        marker: { size: 4, color: colour("trace") },
        ...look,
      })),
    );
    top -= lane.height + GAP;
  });
  data.push({ x: [local(course.time)], y: [null], xaxis: "x2", hoverinfo: "skip" });
  annotate(layout, course, alerts, local, width);
  return { data, layout };
}

function frame(inner, offset, width) {
  const zone = `UTC${offset < 0 ? "−" : "+"}${Math.abs(offset) / 60}`;
  return {
    height: inner + TOP + BOTTOM + GAP,
    margin: { l: 48, r: 12, t: TOP + GAP, b: BOTTOM },
    paper_bgcolor: colour("panel"),
    plot_bgcolor: colour("panel"),
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: colour("muted") },
    hovermode: "x unified",
    hoversubplots: "axis",
    hoverdistance: 12,
    hoverlabel: { bgcolor: colour("raised"), font: { color: colour("text") }, namelength: -1 },
    showlegend: false,
    uirevision: true,
    dragmode: width < 600 ? false : "zoom",
    xaxis: {
      type: "date",
      anchor: "free",
      position: 0,
      gridcolor: colour("grid"),
      spikethickness: 1,
      spikecolor: colour("muted"),
      hoverformat: `%e %b %H:%M:%S (${zone})`,
    },
    // The same axis again at the top, since the bottom may be a screen away.
    xaxis2: {
      type: "date",
      overlaying: "x",
      matches: "x",
      side: "top",
      anchor: "free",
      position: 1,
      showgrid: false,
      tickmode: "auto",
      ticks: "outside",
      ticklen: GAP - 10,
      tickcolor: colour("panel"),
      tickformatstops: [
        { dtickrange: [null, DAY - 1], value: "%H:%M" },
        { dtickrange: [DAY, null], value: "%e %b" },
      ],
    },
    shapes: [],
    annotations: [],
  };
}

/**
 * Markers, alerts and the baseline period cross every lane, and are named above the first.
 * @param {Stay} course
 */
function annotate(layout, course, alerts, local, width) {
  const across = { xref: "x", yref: "paper", y0: 0, y1: 1, layer: "below" };
  if (course.baseline) {
    const [x0, x1] = [local(course.baseline.first), local(course.baseline.last)];
    layout.shapes.push({
      ...across,
      type: "rect",
      x0,
      x1,
      fillcolor: colour("baseline"),
      opacity: 0.1,
      line: { width: 0 },
    });
  }
  const first = Math.min(...course.channels.map(({ times }) => Date.parse(times[0])));
  const last = Date.parse(course.time);
  // A mark far outside the readings would squash them. The tables still list it.
  const margin = Math.max(last - first, DAY / 4);
  const near = ({ time }) =>
    Date.parse(time) >= first - margin && Date.parse(time) <= last + margin;
  const marks = [
    ...course.markers.map(({ time, label }) => ({ time, text: label, tone: "text" })),
    ...alerts
      .filter((alert) => alert.stay === course.stay)
      .map((alert) => ({
        time: alert.onset,
        text: `${SIGNS[toneOf(alert)]} ${conditionLabel(alert.condition)}`,
        tone: toneOf(alert),
      })),
  ]
    .filter(near)
    .sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
  const middle = (first + last) / 2;
  marks.forEach(({ time, text, tone }, place) => {
    const x = local(time);
    const longest = width < 600 ? 18 : 40;
    layout.shapes.push({
      ...across,
      type: "line",
      x0: x,
      x1: x,
      opacity: 0.6,
      line: { color: colour(tone), width: 1 },
    });
    layout.annotations.push({
      xref: "x",
      x,
      xanchor: Date.parse(time) > middle ? "right" : "left",
      yref: "paper",
      y: 1,
      yanchor: "bottom",
      yshift: GAP + 8 + 16 * (place % 3),
      showarrow: false,
      text: plain(text.length > longest ? `${text.slice(0, longest)}…` : text),
      hovertext: plain(text),
      font: { color: colour(tone) },
    });
  });
}
