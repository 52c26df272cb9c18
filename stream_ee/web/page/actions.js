// What a responder can do about alerts and stays.

import { act } from "./act.js";
import { Refused } from "./api.js";
import { conditionLabel, conditionNames, isClinical } from "./conditions.js";
import { ask, choice, field, instant, tick, timeField } from "./dialog.js";
import { h, show } from "./dom.js";
import { live } from "./live.js";
import { unitField, usualUnit } from "./units.js";
import { clock, duration, rounded, sentence, subjectAddress, VERDICTS } from "./words.js";

const NOW = "Time (empty means now)";
const SNOOZES = [15, 30, 60, 120, 240];

export const named = ({ condition, subject, bed }) =>
  [conditionLabel(condition), subject ?? bed].filter(Boolean).join(", ");
const note = () => field("Note (optional)", "note", { maxlength: 1000 });

/** @param {Alert} alert */
export const answer = (alert, body) => act(`alerts/${alert.id}/acknowledge`, alert, body);

/** @param {Alert} alert */
export const acknowledge = (alert) =>
  ask({
    title: `Acknowledge ${named(alert)}`,
    about: `${alert.state === "snoozed" ? "This cancels the snooze. " : ""}It stays open until it resolves, and ${alert.tier === "page" ? "pages again" : "pages"} only if it gets clearly worse.`,
    fields: [
      note(),
      isClinical(alert.condition) &&
        choice("Verdict (optional)", "verdict", [
          ["", "Not given"],
          ...Object.entries(VERDICTS).map(([verdict, words]) => [verdict, sentence(words)]),
        ]),
    ],
    verb: "Acknowledge",
    done: `${named(alert)} is acknowledged.`,
    send: (form, confirmed) => answer(alert, { ...form, confirmed }),
  });

/** @param {Alert} alert */
export const snooze = (alert) =>
  ask({
    title: `Snooze ${named(alert)}`,
    about: "It pages again when the time is up, or sooner if it gets clearly worse.",
    fields: [
      choice(
        "For",
        "minutes",
        SNOOZES.filter((minutes) => minutes <= live.ward.longest_snooze_minutes).map((minutes) => [
          minutes,
          duration(minutes * 60_000),
        ]),
        30,
      ),
      note(),
    ],
    verb: "Snooze",
    done: `${named(alert)} is snoozed.`,
    send: ({ minutes, note }, confirmed) =>
      answer(alert, { note, snooze_minutes: +minutes, confirmed }),
  });

/** @param {Tile} tile */
function effectOfMark({ subject, has_findings }, condition) {
  if (condition !== "deterioration")
    return h("p.note", "For the rest of this stay it stays visible and pages nobody.");
  if (has_findings)
    return h(
      "p",
      "This covers only the present findings. A new finding ends the mark, and can page.",
    );
  return h(
    "p",
    h("b", `Nobody will be paged for any deterioration of ${subject} for the rest of this stay. `),
    "That includes critical values, since there is no confirmed finding now for the mark to cover.",
  );
}

export const markKnown = ({ subject, stay, version }, tile, condition, known) =>
  ask({
    title: `${known ? "Mark" : "Unmark"} ${conditionLabel(condition)} as known for ${subject}`,
    about: !known && "It will page again.",
    fields: [
      known && effectOfMark(tile, condition),
      field("Reason", "reason", { required: true, maxlength: 1000 }),
    ],
    verb: known ? "Mark as known" : "Page again",
    done: `${conditionLabel(condition)} ${known ? "is marked as known" : "will page again"}.`,
    send: ({ reason }, confirmed) =>
      act("known", { version }, { subject, stay, condition, known, reason, confirmed }),
  });

const DETAIL_NAMES = ["age", "sex", "weight_kg", "baseline_creatinine"];

/** A detail as its field shows it. */
const inField = (value) => (typeof value === "number" ? String(rounded(value)) : (value ?? ""));

const details = (course = {}) =>
  h(
    "div.columns",
    field("Age (years)", "age", { inputmode: "decimal", value: inField(course.age) }),
    choice(
      "Sex",
      "sex",
      [
        ["", "Not given"],
        ["female", "Female"],
        ["male", "Male"],
      ],
      course.sex,
    ),
    field("Weight (kg)", "weight_kg", { inputmode: "decimal", value: inField(course.weight_kg) }),
    field("Baseline creatinine (mg/dL)", "baseline_creatinine", {
      value: inField(course.baseline_creatinine),
    }),
  );

/** What tells a subject from another of the same name. It is shown once the name is found taken. */
const namesakeFields = () =>
  h(
    "div.namesake",
    { hidden: true },
    field("Record number, if this is another person", "record"),
    h("p.note", { "aria-live": "polite" }),
    tick("This is the same person, who has come back", "same"),
  );

const idOf = (subject, record) => (record ? `${subject} (${record})` : subject);

/** @param {Stay} [left] The last stay of a subject who has come back. */
export function admit(left) {
  const namesake = namesakeFields();
  function showId({ currentTarget, target }) {
    const [subject, record] = ["subject", "record"].map((name) =>
      currentTarget.querySelector(`[name=${name}]`).value.trim(),
    );
    // "The same person" was said of the id as it stood.
    if (target.name !== "same") namesake.querySelector("[name=same]").checked = false;
    show(
      namesake.querySelector("p"),
      record &&
        `The id will be “${idOf(subject, record)}”. Devices must send all of it, as what they send for “${subject}” goes to the other chart.`,
    );
  }
  ask({
    title: left ? `Admit ${left.subject} again` : "Admit a subject",
    about:
      left &&
      "Check the bed, unit and details, which are from the last stay. Admit another person of this name from the ward.",
    fields: [
      h(
        "div.identity",
        { oninput: showId },
        field("Subject", "subject", {
          required: true,
          value: left?.subject,
          readonly: Boolean(left),
        }),
        namesake,
      ),
      h(
        "div.columns",
        field("Bed", "bed", { value: left?.bed }),
        unitField(left ? left.unit : usualUnit()),
      ),
      details(left),
      h(
        "fieldset",
        h("legend.note", "Already known, so it must not page"),
        conditionNames().map((name) => tick(conditionLabel(name), `known:${name}`)),
        h(
          "p.note",
          "A tick on Deterioration stops every deterioration page for the whole stay, critical values included.",
        ),
      ),
      timeField(NOW, "time"),
    ],
    verb: "Admit",
    done: "The subject is admitted.",
    async send(form, confirmed) {
      const subject = idOf(form.subject, form.record);
      const given = Object.fromEntries(
        [...DETAIL_NAMES, "bed", "unit"].map((name) => [name, form[name]]),
      );
      const known = conditionNames().filter((name) => form[`known:${name}`]);
      const returning = Boolean(left || form.same);
      try {
        await act("admissions", left ?? {}, {
          ...given,
          subject,
          known,
          returning,
          time: instant(form.time),
          confirmed,
        });
      } catch (error) {
        if (!left && error.status === 409 && !error.questions.length) {
          namesake.hidden = false;
          namesake.querySelector(".tick").hidden = !error.mayReturn;
          namesake.querySelector("[name=same]").checked = false;
          namesake.querySelector("input").focus();
        }
        throw error;
      }
      location.hash = subjectAddress(subject);
    },
  });
}

/**
 * Sends only the fields that were changed, so that a colleague's change to another one stands.
 * @param {Stay} course
 */
function change(course, names, form, confirmed) {
  const changed = names.filter((name) => (form[name] ?? "") !== inField(course[name]));
  if (!changed.length) throw new Refused("Nothing has been changed.");
  const given = Object.fromEntries(changed.map((name) => [name, form[name] ?? null]));
  const { subject, stay } = course;
  return act("details", course, { ...given, subject, stay, confirmed });
}

/** @param {Stay} course */
export const editDetails = (course) =>
  ask({
    title: `Details of ${course.subject}`,
    about: "Empty a field to clear it.",
    fields: details(course),
    verb: "Save",
    done: "The details are saved.",
    send: (form, confirmed) => change(course, DETAIL_NAMES, form, confirmed),
  });

/** @param {Stay} course */
export const moveBed = (course) =>
  ask({
    title: `Move ${course.subject}`,
    about: "Change the bed, the unit or both. Empty a field to clear it.",
    fields: h(
      "div.columns",
      field("New bed", "bed", { value: course.bed, onfocus: ({ target }) => target.select() }),
      unitField(course.unit),
    ),
    verb: "Move",
    done: `${course.subject} is moved.`,
    send: (form, confirmed) => change(course, ["bed", "unit"], form, confirmed),
  });

export const addMarker = ({ subject, stay, version }) =>
  ask({
    title: `Add a marker for ${subject}`,
    fields: [
      field("What happened", "label", { required: true, list: "markers" }),
      h(
        "datalist",
        { id: "markers" },
        [
          "infusion started",
          "fluids given",
          "antibiotics given",
          "baseline start",
          "baseline end",
        ].map((value) => h("option", { value })),
      ),
      timeField(NOW, "time"),
    ],
    verb: "Add marker",
    done: "The marker is added.",
    send: ({ label, time }, confirmed) =>
      act("markers", { version }, { subject, stay, label, time: instant(time), confirmed }),
  });

export const removeMarker = ({ subject, version }, { label, time }) =>
  ask({
    title: `Remove the marker of ${clock(time)}`,
    about: `${subject}: ${label}. The record of who added it is kept.`,
    verb: "Remove",
    done: "The marker is removed.",
    send: (_, confirmed) => act("markers/remove", { version }, { subject, label, time, confirmed }),
  });

export const discharge = ({ subject, stay, version }) =>
  ask({
    title: `Discharge ${subject}`,
    about: "This ends the stay and its alerts. A later reading opens a new stay.",
    fields: timeField(NOW, "time"),
    verb: "Discharge",
    done: `${subject} is discharged.`,
    send: ({ time }, confirmed) =>
      act("discharges", { version }, { subject, stay, time: instant(time), confirmed }),
  });
