// Entering, correcting and voiding readings by hand.

import { act } from "./act.js";
import { Refused } from "./api.js";
import { ask, choice, field, instant, timeField } from "./dialog.js";
import { h } from "./dom.js";
import { live, now } from "./live.js";
import { channelOf, clock, comfortChannel, label, quantity, written } from "./words.js";

const OFTEN_TYPED = ["urine", "creatinine", "lactate"];
const MOST_AT_FIRST = 10;

/** The fields' names have prefixes, since a site may call a channel anything. */
export function valueField(name, value, bound) {
  const { unit, units, words, kind, other_units_in } = channelOf(name);
  const meanings = [...new Set(Object.values(words))].map((meaning) => written(name, meaning));
  const shown = value == null ? "" : written(name, value, bound);
  if (meanings.length) {
    return choice(label(name), `value:${name}`, [["", "–"], ...meanings.map((w) => [w, w])], shown);
  }
  const id = `value:${name}`;
  // A dose that is not by weight is kept in another channel, so a correction cannot change to it.
  const twin = value == null && live.ward.channels[other_units_in];
  const choices = [
    ...new Set([
      unit,
      ...(twin ? [twin.unit] : []),
      ...Object.keys(units),
      ...Object.keys(twin?.units ?? {}),
    ]),
  ];
  return h(
    "div.quantity",
    h("label", { for: id }, label(name), kind === "amount" && " since the last entry"),
    h("input", { id, name: id, value: shown, inputmode: "decimal", autocomplete: "off" }),
    choices.length > 1
      ? h(
          "select",
          { name: `unit:${name}`, "aria-label": `Unit of ${label(name)}` },
          choices.map((each) => h("option", { value: each }, each || "no unit")),
        )
      : h("span.unit", unit),
  );
}

/** The unit on the screen is always sent, so a value is never read in another. */
export function typed(form) {
  const names = Object.keys(live.ward.channels).filter((name) => form[`value:${name}`]);
  if (!names.length) throw new Refused("Enter at least one value.");
  return Object.fromEntries(
    names.map((name) => [
      name,
      { value: form[`value:${name}`], unit: form[`unit:${name}`] ?? channelOf(name).unit },
    ]),
  );
}

/** @param {Stay} course */
export function enterReading(course) {
  const { subject, stay } = course;
  // Comfort care stops every page, so it is set only by its own form.
  const all = Object.keys(live.ward.channels).filter((name) => name !== comfortChannel());
  const measured = course.channels.map(({ channel }) => channel).filter((n) => all.includes(n));
  const own = live.ward.key_channels.filter((name) => channelOf(name).kind !== "vital");
  const usual = new Set([
    ...own,
    ...OFTEN_TYPED,
    ...(measured.length ? measured : live.ward.key_channels),
  ]);
  const first = [...usual].slice(0, Math.max(own.length, MOST_AT_FIRST));
  const rest = [...new Set([...usual, ...all])].slice(first.length);
  const fields = (names) =>
    h(
      "div.columns",
      names.map((name) => valueField(name)),
    );
  ask({
    title: `Enter a reading for ${subject}`,
    fields: [
      fields(first),
      timeField("When it was measured or sampled (empty means now)", "time"),
      h("details", h("summary", "Other channels"), fields(rest)),
    ],
    verb: "Save reading",
    done: "The reading is saved.",
    send: (form, confirmed) =>
      act("readings", course, {
        subject,
        stay,
        time: instant(form.time),
        values: typed(form),
        add: true,
        confirmed,
      }),
  });
}

export const correct = (subject, { time, values, bounds, version }) =>
  ask({
    title: `Correct the reading of ${clock(time)}`,
    about: `${subject}. The old values stay on record.`,
    fields: h(
      "div.columns",
      Object.entries(values).map(([name, value]) => valueField(name, value, bounds[name])),
    ),
    verb: "Save correction",
    done: "The correction is saved.",
    send(form, confirmed) {
      if (Object.keys(values).some((name) => !form[`value:${name}`])) {
        throw new Refused("A value is empty. To take a value away, void it.");
      }
      const changed = Object.entries(typed(form)).filter(
        ([name, { value, unit }]) =>
          value !== written(name, values[name], bounds[name]) || unit !== channelOf(name).unit,
      );
      if (!changed.length) throw new Refused("No value has been changed.");
      return act(
        "readings",
        { version },
        {
          subject,
          time,
          values: Object.fromEntries(changed),
          was: values,
          confirmed,
        },
      );
    },
  });

const reason = () => field("Reason", "reason", { required: true, maxlength: 1000 });

export const voidReading = (subject, { time, values, bounds, version }) =>
  ask({
    title: `Void the reading of ${clock(time)}`,
    about: `${subject}. The risks are worked out again without it. It stays on record.`,
    fields: [
      choice("What", "channel", [
        ["", "Every value"],
        ...Object.entries(values).map(([name, value]) => [
          name,
          `${label(name)} ${quantity(name, value, bounds[name])}`,
        ]),
      ]),
      reason(),
    ],
    verb: "Void",
    done: "The values are voided.",
    send: (form, confirmed) =>
      act("voids", { version }, { ...form, subject, first: time, last: time, confirmed }),
  });

/** @param {Stay} course */
export function voidSpan({ subject, channels, version }) {
  let last;
  ask({
    title: `Void a span of readings for ${subject}`,
    about:
      "Both minutes are included. The risks are worked out again, and the values stay on record.",
    fields: [
      h(
        "div.columns",
        timeField("From", "first", { required: true }),
        timeField("To", "last", { required: true }),
      ),
      choice("What", "channel", [
        ["", "Every channel"],
        ...channels.map(({ channel }) => [channel, label(channel)]),
      ]),
      reason(),
    ],
    verb: "Void",
    done: "The values are voided.",
    send(form, confirmed) {
      const end = Date.parse(form.last) + 59_999;
      // A span that ends in this minute must not grow between a question and its answer.
      if (!confirmed.length) last = end - now() < 60_000 ? Math.min(end, now()) : end;
      const span = { first: instant(form.first), last: instant(last) };
      return act("voids", { version }, { ...form, ...span, subject, confirmed });
    },
  });
}
