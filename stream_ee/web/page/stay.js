// The parts of a subject's page that are drawn from its stay.

import { addMarker, admit, discharge, editDetails, moveBed } from "./actions.js";
import { download, explain, get } from "./api.js";
import { circleFigure } from "./circle.js";
import { startComfortCare } from "./comfort.js";
import { showsKdigo } from "./conditions.js";
import { button, h, toast } from "./dom.js";
import { canAct, live } from "./live.js";
import { treat, treatmentNames } from "./treatments.js";
import { enterReading } from "./typing.js";
import { arrow, marksOf } from "./values.js";
import {
  age,
  channelOf,
  clock,
  comfortChannel,
  duration,
  label,
  olderVitals,
  subjectAddress,
  unitOf,
} from "./words.js";

/** @param {Stay} course */
export function heading(course) {
  const { subject, bed, sex, stay, stays, weight_kg: weight, time } = course;
  const facts = [
    course.discharged && "Discharged",
    course.unit,
    course.age != null && `${+course.age.toFixed(1)} years`,
    sex,
    weight && `${+weight.toFixed(1)} kg`,
    time ? `last reading ${clock(time)}, ${age(course)} ago` : "no reading yet",
    time && olderVitals(course),
  ];
  const step = (to, text) =>
    to >= 1 && to <= stays && h("a", { href: subjectAddress(subject, to) }, text);
  return h(
    "div.title",
    h("h1", bed && h("span.bed", bed), subject),
    h(
      "p.note",
      facts.filter(Boolean).join(" · "),
      stays > 1 && [
        ` · stay ${stay} of ${stays} `,
        step(stay - 1, "earlier"),
        " ",
        step(stay + 1, "later"),
      ],
    ),
    stay < stays &&
      h(
        "p",
        h("b", "This is an earlier stay. "),
        h("a", { href: subjectAddress(subject) }, "Go to the newest"),
      ),
  );
}

/**
 * @param {Stay} course
 * @param {Tile} tile
 */
export function buttons(course, tile) {
  const { subject, stay } = course;
  const save = () =>
    download("stay.csv", { subject, stay }, `${subject}-stay-${stay}.csv`).catch((error) =>
      toast(explain(error)),
    );
  // The stay on the screen may not be the last.
  const admitAgain = () => get("stay", { subject }).then(admit, (error) => toast(explain(error)));
  const open = {
    "Enter reading": enterReading,
    ...(treatmentNames().length > 0 && { Treatment: treat }),
    ...(comfortChannel() &&
      !tile?.comfort_care && { "Comfort care": () => startComfortCare(course, tile) }),
    "Add marker": addMarker,
    "Move bed": moveBed,
    Details: editDetails,
    Discharge: discharge,
  };
  return h(
    "div.buttons",
    canAct() &&
      tile &&
      Object.entries(open).map(([text, action]) => button(text, () => action(course))),
    canAct() && course.discharged && !live.tiles.has(subject) && button("Admit again", admitAgain),
    course.time && button("Download CSV", save),
  );
}

const partName = (name) => (Object.hasOwn(live.ward.channels, name) ? channelOf(name).label : name);

/** @param {Stay} course */
export function latestValues(course) {
  const { channels, kdigo_stage, news2, news2_missing, sofa, sofa_missing } = course;
  const row = (name, value, note, more, classes) =>
    h(
      "div",
      { class: classes },
      h("dt", name),
      h("dd", h("b", value), h("span.note", ` ${note}`)),
      more && h("dd.note", more),
    );
  const partial =
    news2 != null && news2_missing
      ? `missing: ${news2_missing.split(" ").map(partName).join(", ")}`
      : "";
  return h(
    "dl.latest",
    showsKdigo() && row("KDIGO stage", kdigo_stage ?? "–", kdigo_stage == null ? "not staged" : ""),
    live.ward.species === "human" && row("NEWS2", news2 ?? "–", partial),
    sofa != null &&
      row("SOFA", sofa, sofa_missing && `missing: ${sofa_missing.split(" ").join(", ")}`),
    channels.map(({ channel, latest }) =>
      row(
        label(channel),
        [latest.text, arrow(latest)],
        unitOf(channel),
        [age(course, latest.time), ...marksOf(latest)].join(", "),
        !course.final && marksOf(latest),
      ),
    ),
  );
}

/** @param {Stay} course */
export function circlesOf({ circles }) {
  if (!circles.length) return h("p.note", "No channel with a threshold has a recent value.");
  const slot = live.ward.slot_minutes * 60_000;
  return [
    h(
      "p.note",
      `The last ${duration(slot * circles[0].slots.length)}, clockwise, a dot for each ${duration(slot)}. `,
      "A large dot is an event, and a hollow one has no value. Lines are the newest event's branches.",
    ),
    h("div.circles", circles.map(circleFigure)),
  ];
}

/** @param {Stay} course */
export const isThinned = (course) =>
  [...course.channels, course.eigen_entropy].some((series) => series?.thinned);

/** @param {Stay} course */
export function legendOf(course, peaks) {
  if (!course.time) return "The charts begin with the first reading.";
  const key = (name, text) => h("span", h("i.key", { class: name }), text);
  return [
    Object.keys(course.risks).length > 0 && [key("alert", "alert"), key("watch", "watch")],
    key("threshold", "threshold"),
    course.baseline && key("baseline", "own baseline, and its period"),
    h("span", "Drag to zoom, and double-click to go back."),
    isThinned(course) && h("span", "Thinned, with peaks and troughs kept. Zoom for more."),
    !course.hindsight &&
      h("span", peaks ? "Risks are those given at the time." : "Finding the risks' peaks…"),
  ];
}
