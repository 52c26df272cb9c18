// What a subject is being given, and the forms that start, change and stop it.

import { act } from "./act.js";
import { Refused } from "./api.js";
import { ask, choice, instant, timeField } from "./dialog.js";
import { button, h, section } from "./dom.js";
import { canAct, live, now } from "./live.js";
import { typed, valueField } from "./typing.js";
import { channelOf, clock, drugOf, duration, label, quantity } from "./words.js";

const kindOf = (name) => live.ward.treatments[name];

/** Those that a person can choose from. Comfort care has a form of its own. */
export const treatmentNames = () =>
  Object.keys(live.ward.treatments).filter(
    (name) => kindOf(name) !== "comfort_care" && drugOf(name) === name,
  );

/**
 * Each treatment's latest value, whichever of its channels that came in.
 * @param {Stay} course
 */
function latestOf({ channels }) {
  const values = channels.map(({ latest }) => latest);
  return treatmentNames().flatMap((name) =>
    values
      .filter(({ channel }) => drugOf(channel) === name)
      .sort((a, b) => Date.parse(b.time) - Date.parse(a.time))
      .slice(0, 1),
  );
}

const isRunning = ({ channel, value }) => kindOf(channel) === "rate" && value > 0;

/** @param {Api["LatestValue"]} latest */
function stateOf(latest) {
  const { channel, value, time, text, expired } = latest;
  const [size, at] = [quantity(channel, value), clock(time)];
  if (kindOf(channel) === "dose") return value ? `last at ${at}` : `${text}, at ${at}`;
  if (kindOf(channel) === "amount") return `last ${size}, at ${at}`;
  if (!isRunning(latest)) return `stopped at ${at}`;
  return expired ? `${size} at ${at}, too long ago to count` : `running at ${size}, charted ${at}`;
}

/**
 * @param {Stay} course
 * @param {Tile} tile
 */
export function treatmentCard(course, tile) {
  const given = latestOf(course).sort((a, b) => Number(isRunning(b)) - Number(isRunning(a)));
  const row = (latest) => {
    const name = label(drugOf(latest.channel));
    const verb = (text, action) =>
      button(text, () => action(course, latest), {
        class: "slight",
        "aria-label": `${text} ${name}`,
      });
    return h(
      "div.treatment",
      { "data-key": name },
      h("p", h("b", name), ` ${stateOf(latest)}`),
      canAct() && isRunning(latest) && [verb("Change", treat), verb("Stop", stop)],
    );
  };
  return tile && given.length > 0 && section("Treatments", given.map(row));
}

/** A single dose needs no more than its time, so its answer is filled in. */
function fieldOf(name) {
  const words = Object.values(channelOf(name).words);
  return valueField(name, words.length ? Math.max(...words) : null);
}

const hintFor = (name) =>
  ({
    rate: `Unless it is charted again, it counts for ${duration(channelOf(name).expires_minutes * 60_000)}.`,
    amount: "This is added to what is already charted.",
    dose: "This records one dose or sample.",
  })[kindOf(name)];

/**
 * @param {Stay} course
 * @param {Api["LatestValue"]} [running] The rate to change.
 */
export function treat(course, running) {
  const [value, given] = [h("div.given"), latestOf(course)];
  function choose(name) {
    const latest = given.find(({ channel }) => drugOf(channel) === name);
    // A drug that is running is changed in the kind of unit that it runs in.
    const field = name && fieldOf(latest && isRunning(latest) ? latest.channel : name);
    const state = latest && `Now: ${stateOf(latest)}. `;
    value.replaceChildren(...(name ? [field, h("p.note", state, hintFor(name))] : []));
  }
  const drug = running ? drugOf(running.channel) : "";
  const options = treatmentNames().map((name) => [name, label(name)]);
  const chooser = choice("Treatment", "treatment", [["", "Choose…"], ...options], drug);
  chooser.onchange = () => choose(chooser.querySelector("select").value);
  choose(drug);
  const infusions = given
    .filter(isRunning)
    .map((e) => `${label(drugOf(e.channel))} ${stateOf(e)}.`);
  ask({
    title: running
      ? `Change ${label(drug)} for ${course.subject}`
      : `Treatment for ${course.subject}`,
    about: !running && (infusions.join(" ") || "No infusion is charted as running."),
    fields: [!running && chooser, value, timeField("When (empty means now)", "time")],
    verb: "Save treatment",
    done: "The treatment is saved.",
    send(form, confirmed) {
      if (!(running || form.treatment)) throw new Refused("Choose a treatment.");
      const time = running ? timeAfter(running, form.time) : instant(form.time);
      return chart(course, { values: typed(form), time, confirmed });
    },
  });
}

/**
 * @param {Stay} course
 * @param {Api["LatestValue"]} running
 */
function stop(course, running) {
  const [{ channel }, name] = [running, label(drugOf(running.channel))];
  ask({
    title: `Stop ${name} for ${course.subject}`,
    about: `Now: ${stateOf(running)}.`,
    fields: timeField("When it stopped (empty means now)", "time"),
    verb: "Stop",
    done: `${name} is charted as stopped.`,
    send: ({ time }, confirmed) =>
      chart(course, {
        values: { [channel]: { value: 0, unit: channelOf(channel).unit } },
        time: timeAfter(running, time),
        confirmed,
      }),
  });
}

/** @param {Stay} course */
export const chart = (course, reading) =>
  act("readings", course, { subject: course.subject, stay: course.stay, add: true, ...reading });

/**
 * An entry timed before the latest would change nothing. That could happen unawares, since a form
 * has no seconds and a device's clock may run ahead.
 * @param {Api["LatestValue"]} latest
 */
export function timeAfter(latest, local = undefined) {
  const last = latest ? Date.parse(latest.time) : -Infinity;
  if (local && Date.parse(local) + 59_999 < last)
    throw new Refused(
      `It was last charted at ${clock(latest.time)}. Give that time or a later one.`,
    );
  return (local ? Date.parse(local) : now()) <= last ? instant(last + 1) : instant(local);
}
