// A form in a modal dialog, which stays open until the server has stored it or it is cancelled.

import { Refused } from "./api.js";
import { button, h, rememberFocus, show, toast } from "./dom.js";
import { guard } from "./unsaved.js";
import { readableProblem } from "./words.js";

const NO_ANSWER =
  "The server did not answer. Look whether this was stored before you send it again.";

export const field = (label, name, attributes = {}) =>
  h("label", h("span", label), h("input", { name, autocomplete: "off", ...attributes }));

export const choice = (label, name, options, chosen) =>
  h(
    "label",
    h("span", label),
    h(
      "select",
      { name },
      options.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
    ),
  );

export const tick = (label, name, attributes = {}) =>
  h("label.tick", h("input", { type: "checkbox", name, ...attributes }), label);

export const timeField = (label, name, attributes = {}) =>
  field(label, name, { type: "datetime-local", ...attributes });

/** A `datetime-local` value as the API wants it. Nothing stays nothing. */
export const instant = (local) => local && new Date(local).toISOString();

/**
 * `send` gets the fields that were filled in, and the server's questions that the person has
 * confirmed. It passes both to `act`. `done` is shown once it is stored. With a `refusal`, the form
 * opens on the server's answer to an earlier try.
 */
export function ask({ title, about = null, fields = null, verb, send, done, refusal = null }) {
  const problems = h("div.problems", { role: "alert" });
  const form = h(
    "form",
    { onsubmit, oninput },
    h("h2", { id: "dialog-title" }, title),
    about && h("p.note", about),
    fields,
    h(
      "div.foot",
      { tabindex: -1 },
      problems,
      h(
        "div.buttons",
        button("Cancel", cancel),
        h("button.primary", { hidden: Boolean(refusal) }, verb),
      ),
    ),
  );
  const refocus = rememberFocus();
  const dialog = h("dialog", { "aria-labelledby": "dialog-title", onclose, onkeydown }, form);
  document.body.append(dialog);
  dialog.showModal();

  /** Ends the guard over what has been typed, once there is one. */
  let release;
  let sending = false;
  let isAsking = false;
  if (refusal) explain(refusal);

  function close() {
    release?.();
    dialog.close();
  }

  function onclose() {
    release?.();
    dialog.remove();
    refocus();
  }

  /** Saying no to a question does not throw away what was typed. */
  function cancel() {
    if (release && isAsking) say([]);
    else close();
  }

  function oninput() {
    // Or else a phone's Back gesture would close it.
    dialog.setAttribute("closedby", "none");
    release ??= guard(askToDiscard);
    // A question was about the form as it stood.
    if (problems.querySelector("button")) say([]);
  }

  function onkeydown(event) {
    if (event.key !== "Escape" || !release) return;
    event.preventDefault();
    askToDiscard();
  }

  function askToDiscard(leave) {
    const discard = () => {
      close();
      leave?.();
    };
    say(
      ["This has not been saved."],
      [button("Keep editing", () => say([])), button("Discard", discard)],
    );
  }

  function onsubmit(event) {
    event.preventDefault();
    submit([]);
  }

  async function submit(confirmed) {
    if (sending) return;
    sending = true;
    const entries = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    try {
      await send(Object.fromEntries(entries.filter(([, value]) => value)), confirmed);
      close();
      toast(done);
    } catch (error) {
      explain(error);
    }
    sending = false;
  }

  function explain(error) {
    const { questions = [] } = error;
    say(
      error instanceof Refused ? error.message.split("\n") : [NO_ANSWER],
      questions.length > 0 && button(`${verb} anyway`, () => submit(questions)),
    );
    isAsking = questions.length > 0;
  }

  function say(lines, more) {
    isAsking = false;
    show(
      problems,
      lines.map((line) => h("p", readableProblem(line))),
      more,
    );
  }
}
