// A table that keeps itself current, with filters and buttons to page through it.

import { explain, get } from "./api.js";
import { choice, field, instant, tick, timeField } from "./dialog.js";
import { button, h, loading, show } from "./dom.js";
import { recall, remember } from "./place.js";

const EVERY_MS = 3000;
const REST = 4;

/** Runs `task` now, after each action, and again and again, never for over a fifth of the time. */
export function repeat(task, signal, every = EVERY_MS) {
  let wake;
  let again;
  function poke() {
    again = true;
    wake?.();
  }
  addEventListener("acted", poke, { signal });
  (async () => {
    while (!signal.aborted) {
      const started = performance.now();
      again = false;
      if (!document.hidden) await task();
      const pause = Math.max(every, REST * (performance.now() - started));
      if (again) continue;
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, pause);
      });
    }
  })();
  return poke;
}

/** Each filter's field is named after the API's parameter. */
export const filter = {
  search: (label = "Search") => field(label, "search", { type: "search" }),
  choice: (label, name, options) => choice(label, name, [["", "All"], ...options]),
  until: () => timeField("Go back to", "until"),
  tick: (label, name) => tick(label, name, { value: "true" }),
};

/**
 * `query` is always sent, and the filters begin with the values in `given`.
 * `draw` gets a page's items, and `none` is said if there are none. `whyNone` gets the answer
 * when the filters leave none, and may know better than "Nothing matches".
 */
export function listing(options, signal) {
  const { path, query = {}, filters = [], given = {}, draw, none, whyNone, limit = 10 } = options;
  let { chosen, cursors } = recall(path) ?? { chosen: given, cursors: [] };
  const form = h("form.filters", { oninput, onsubmit: (event) => event.preventDefault() }, filters);
  for (const input of form.elements) {
    if (input.type === "checkbox") input.checked = Boolean(chosen[input.name]);
    else input.value = chosen[input.name] ?? "";
  }
  const [held, rows] = [h("p.note.held"), h("div", loading())];
  let asked = true;
  addEventListener("acted", () => (asked = true), { signal, capture: true });

  function oninput() {
    chosen = Object.fromEntries(new FormData(form));
    turn([]);
  }

  function turn(to) {
    cursors = to;
    asked = true;
    remember(path, { chosen, cursors });
    rows.setAttribute("aria-busy", "true");
    poke();
  }

  // The whole of the chosen minute is included.
  const wantedBy = () => ({
    ...chosen,
    until: chosen.until && instant(Date.parse(chosen.until) + 59_999),
  });

  const poke = repeat(async () => {
    const [wanted, page] = [asked, cursors];
    asked = false;
    try {
      const found = await get(path, { ...query, ...wantedBy(), limit, cursor: page.at(-1) });
      if (page === cursors) present(found, wanted);
    } catch (error) {
      show(rows, h("p.note", explain(error)));
    }
    if (page === cursors) rows.removeAttribute("aria-busy");
  }, signal);

  function present(found, wanted) {
    const { items, next } = found;
    const filtered = Object.values(chosen).some(Boolean);
    const fresh = items.length
      ? draw(items)
      : whyNone?.(found) || h("p.note", filtered ? "Nothing matches." : none);
    // New rows must not push away the one that has the keyboard's focus.
    const key = rows.querySelector("tr:focus-within")?.dataset.key;
    const hold = !wanted && key && !fresh.querySelector(`tr[data-key="${CSS.escape(key)}"]`);
    show(
      held,
      hold && [
        "This list has changed. ",
        button("Update", () => turn(cursors), { class: "slight" }),
      ],
    );
    if (hold) return;
    const page = cursors;
    const step = (text, to) => button(text, () => to && turn(to), { "aria-disabled": String(!to) });
    show(
      rows,
      fresh,
      (next || page.length > 0) &&
        h(
          "div.buttons.pages",
          { "data-key": "pages" },
          step("Newer", page.length > 0 && page.slice(0, -1)),
          step("Older", next && [...page, next]),
        ),
    );
  }

  return Object.assign(h("div", filters.length > 0 && form, rows, held), { filters: wantedBy });
}
