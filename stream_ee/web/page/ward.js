// The ward: a tile for each subject and for each bed that is not monitored, the most urgent first.

import { showAbsent } from "./absent.js";
import { admit } from "./actions.js";
import { noteMoves } from "./answers.js";
import { asTile, bedElement } from "./bed.js";
import { button, h, loading, patch, rememberFocus, show } from "./dom.js";
import { FORMS, fit, formsOf, isLarge } from "./fit.js";
import { showKey } from "./key.js";
import { shape } from "./level.js";
import {
  canAct,
  doubt,
  isDenied,
  live,
  showUnit,
  unanswered,
  unitKey,
  wardBeds,
  wardTiles,
} from "./live.js";
import { recall, remember } from "./place.js";
import { COUNTED, wordFor } from "./rank.js";
import { findTiles, wordsOf } from "./search.js";
import { tileElement } from "./tile.js";
import { placeOf, unitChooser } from "./units.js";
import { count } from "./words.js";

const MOST_SHOWN = 500;
const AGES_EVERY_MS = 15_000;
const ALL_IN_FULL = "stream-ee-all-in-full";

const natural = new Intl.Collator(undefined, { numeric: true }).compare;
export const byUrgency = (a, b) =>
  b.urgency - a.urgency ||
  natural(unitKey(a.unit ?? ""), unitKey(b.unit ?? "")) ||
  natural(a.bed ?? a.subject, b.bed ?? b.subject) ||
  natural(a.subject, b.subject);

export function wardView(main, parameters, signal) {
  showUnit(parameters.get("unit"));
  let mixed = false;
  const elements = new Map();
  const [summary, tools, after] = [h("p.summary"), h("span.tools"), h("div")];
  const wall = h(
    "div.wall",
    FORMS.map((form) => h("div", { class: `band ${form}-band` })),
  );
  const [filtered, absent] = [h("p.filtered"), h("div")];
  const search = h("input", {
    type: "search",
    placeholder: "Find a bed or subject",
    "aria-label": "Find a bed or subject",
    value: recall("search"),
    oninput: () => find(search.value),
  });
  const bar = h("div.bar", summary, search, tools);
  main.append(h("h1.spoken", "Ward"), bar, filtered, absent, wall, after);

  function find(text) {
    search.value = text;
    remember("search", text);
    draw();
  }

  function draw(changed) {
    const words = wordsOf(search.value);
    const [subjects, beds] = [wardTiles(), wardBeds().map(asTile)];
    const all = [...subjects, ...beds].sort(byUrgency);
    const units = new Set(all.flatMap(({ unit }) => (unit ? unitKey(unit) : [])));
    const severalUnits = units.size > 1;
    if (mixed !== severalUnits) changed = null;
    mixed = severalUnits;
    const found = new Set(findTiles(all, words));
    // Text left in the search must never hide an alert that waits for a person.
    const wanted = all.filter((tile) => found.has(tile) || tile.alerts.some(unanswered));
    const tiles = wanted.slice(0, MOST_SHOWN);
    const allInFull = Boolean(localStorage.getItem(ALL_IN_FULL));
    const forms = formsOf(
      wall,
      tiles.filter((tile) => found.has(tile)),
      { allInFull, searching: words.length > 0 },
    );
    const refocus = rememberFocus();
    place(
      tiles.map((tile, index) => {
        const [key, element] = tile.key ? [tile.key, bedElement] : [tile.subject, tileElement];
        const [old, form] = [elements.get(key), forms.get(tile) ?? "small"];
        const same = form !== "lead" && old?.classList.contains(form);
        if (same && changed && !changed.has(key) && !tile.key) return [key, old];
        const fresh = element(tile, form, placeOf(tile, mixed), form === "lead" ? index + 1 : null);
        if (old) patch(old, fresh);
        return [key, old ?? fresh];
      }),
    );
    refocus();
    show(summary, live.ready && tally(subjects, beds));
    show(
      tools,
      unitChooser(),
      (allInFull || [...forms.values()].some((form) => !isLarge(form))) &&
        button("All in full", toggleFull, { "aria-pressed": String(allInFull) }),
      button("Key", showKey),
      canAct() && button("Admit", () => admit()),
    );
    const others = wanted.length - found.size;
    show(
      filtered,
      words.length > 0 && [
        `The search matches ${found.size} of ${all.length}.`,
        others > 0 && ` Also shown: ${others} with an unacknowledged alert.`,
        button("Show everyone", () => find(""), { class: "slight" }),
      ],
    );
    fit(wall);
    if (live.ready) showAbsent(absent, search.value, found.size);
    show(
      after,
      !live.ready && (doubt() ? unavailable() : loading()),
      wanted.length > MOST_SHOWN &&
        h("p", `And ${wanted.length - MOST_SHOWN} more, none more urgent. Search to find them.`),
    );
    noteMoves();
  }

  function place(wanted) {
    const kept = new Map(wanted);
    for (const [name, element] of elements) if (!kept.has(name)) element.remove();
    elements.clear();
    for (const [name, element] of wanted) elements.set(name, element);
    FORMS.forEach((form, index) => {
      const band = wall.children[index];
      const own = [...elements.values()].filter((element) => element.classList.contains(form));
      own.forEach((element, place) => {
        if (band.children[place] !== element)
          band.insertBefore(element, band.children[place] ?? null);
      });
    });
  }

  function toggleFull() {
    localStorage.setItem(ALL_IN_FULL, localStorage.getItem(ALL_IN_FULL) ? "" : "yes");
    draw();
  }

  live.addEventListener("trust", () => draw(), { signal });
  live.addEventListener("subjects", (/** @type {CustomEvent} */ { detail }) => draw(detail), {
    signal,
  });
  live.addEventListener("beds", () => draw(new Set()), { signal });
  // A banner moves the whole ward.
  const banners = new ResizeObserver(() => draw(new Set()));
  banners.observe(document.getElementById("top"));
  signal.addEventListener("abort", () => banners.disconnect());
  addEventListener("resize", () => draw(new Set()), { signal });
  const timer = setInterval(draw, AGES_EVERY_MS);
  signal.addEventListener("abort", () => clearInterval(timer));
  draw();
}

/** Each subject is counted once, by its tile's rank. */
function tally(tiles, beds) {
  const words = tiles.map((tile) => (tile.monitored ? wordFor(tile) : "not monitored"));
  return [
    h("b", count(tiles.length, "subject")),
    Object.entries(COUNTED).map(([word, tone]) => {
      const number = words.filter((each) => each === word).length;
      return number > 0 && h("span", { class: `is-${tone}` }, shape(tone), `${number} ${word}`);
    }),
    beds.length > 0 &&
      h("span.is-fault", shape("fault"), `${count(beds.length, "bed")} not monitored`),
  ];
}

export const unavailable = () =>
  h(
    "div.nothing",
    h("h2", "The ward cannot be shown"),
    h(
      "p",
      isDenied()
        ? "If you came here for a page, pass it on to someone who can see this ward."
        : "Check on subjects in person. In a cluster, try another worker's page.",
    ),
  );
