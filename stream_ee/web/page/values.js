// A tile's latest values.

import { h } from "./dom.js";
import { live } from "./live.js";
import { age, channelOf, shortName } from "./words.js";

const VITALS = ["hr", "spo2", "temp", "sbp", "map", "resp"];
const FEWEST_VITALS = 2;
const ROOM_FOR_LETTERS = 5;

/**
 * What is special about a value. Each word is also its class.
 * @param {Api["LatestValue"]} value
 */
export const marksOf = ({ critical, doubted, expired }) =>
  [critical && "critical", doubted && "doubted", expired && "expired"].filter(Boolean);

export const arrow = ({ beyond, critical }) =>
  beyond &&
  h(
    "span.beyond",
    { role: "img", "aria-label": critical ? `critically ${beyond}` : beyond },
    beyond === "high" ? "↑" : "↓",
  );

const latest = (tile, name) => tile.values.find((value) => value.channel === name);

/** The diastolic pressure, if it was measured with the systolic. */
function diastolic(tile) {
  const value = latest(tile, "dbp");
  return value && latest(tile, "sbp")?.time === value.time && value;
}

/**
 * A person or a pig with vital signs shows all six, so that each is always in the same place.
 * @param {Tile} tile
 */
export function latestValues(tile) {
  const [of, paired] = [(name) => latest(tile, name), diastolic(tile)];
  const hasMonitor = ["human", "swine"].includes(live.ward.species);
  const vital = hasMonitor && VITALS.filter(of).length >= FEWEST_VITALS ? VITALS : [];
  const others = tile.values
    .map(({ channel }) => channel)
    .filter((name) => !vital.includes(name) && !(paired && name === "dbp"))
    .filter((name) => !vital.length || live.ward.key_channels.includes(name) || of(name).critical);
  return h(
    "dl.values",
    [...vital, ...others].map((name) => {
      const [value, pressure] = [of(name), paired && name === "sbp"];
      if (!value)
        return h(
          "div.absent",
          h("dt", name === "sbp" ? "BP" : shortName(name)),
          h("dd.value", "–"),
        );
      const long = Math.max(shortName(name).length, value.text.length) > ROOM_FOR_LETTERS;
      const since = age(tile, value.time);
      return h(
        "div",
        {
          class: [
            ...marksOf(value),
            value.stuck_since && "stuck",
            value.old && "old",
            long && "long",
          ],
        },
        h("dt", pressure ? "BP" : shortName(name)),
        h(
          "dd.value",
          value.text,
          value.doubted ? "?" : arrow(value),
          pressure && h("small", `/${paired.text}`),
        ),
        (value.old || since !== age(tile)) && h("dd.age", since),
      );
    }),
  );
}

/** The critical values, the recent ones first. A test or an old one gives its age. */
export function criticalValues(tile) {
  const critical = tile.values.filter((value) => value.critical).sort((a, b) => a.old - b.old);
  const paired = diastolic(tile);
  const words = ({ channel, text }) =>
    paired && channel === "sbp" ? `BP ${text}/${paired.text}` : `${shortName(channel)} ${text}`;
  return (
    critical.length > 0 &&
    h(
      "div.criticals",
      critical.map((value) =>
        h(
          "b",
          { class: value.old && "old" },
          words(value),
          h("span.spoken", " critical"),
          (value.old || channelOf(value.channel).kind !== "vital") &&
            h("small", ` (${age(tile, value.time)} ago)`),
        ),
      ),
    )
  );
}
