// One subject: why the risks are what they are, the stay's course, and what can be done.

import { alertListing } from "./alerts.js";
import { explain, get } from "./api.js";
import { chart } from "./chart.js";
import { comfortCard } from "./comfort.js";
import { conditionNames } from "./conditions.js";
import { button, h, loading, section, show, toast } from "./dom.js";
import { actionTable, markerTable, readingListing } from "./history.js";
import { findAlert, focusLinked, withLinked } from "./linked.js";
import { listing, repeat } from "./listing.js";
import { canAct, live } from "./live.js";
import { refusalListing } from "./refusals.js";
import { buttons, circlesOf, heading, isThinned, latestValues, legendOf } from "./stay.js";
import { treatmentCard } from "./treatments.js";
import { voidSpan } from "./typing.js";
import { faultCards, unchartedCard, verdictCard } from "./verdict.js";
import { alertAddress } from "./words.js";

const EVERY_MS = 1500;

/** The newest hundred, and any older one that is still open. */
async function alertsOf(subject) {
  const { items, next } = await get("alerts", { subject, limit: 100 });
  const older = next ? (await get("alerts", { subject, open: true, cursor: next })).items : [];
  return [...items, ...older];
}

export function subjectView(main, parameters, signal) {
  const subject = parameters.get("name") ?? "";
  const query = { subject, stay: parameters.get("stay") };
  const link = parameters.get("alert");
  const [head, cards, latest, circles, legend, tools, markers] = [
    "div.head",
    "div.verdicts",
    "div",
    "div",
    "p.note.legend",
    "div.buttons",
    "div",
  ].map((name) => h(name));
  const plot = chart(signal, zoomed);
  const body = h(
    "div.subject",
    { hidden: true },
    h("div.side", cards, section("Latest values", latest)),
    h("div.course", section("Course", plot.element, legend), section("BLS time circles", circles)),
    h(
      "div.records",
      section("Readings", tools, readingListing(query, signal)),
      section("Alerts", alertListing(subject, signal)),
      section("Markers", markers),
      section("Refused messages and values", refusalListing(subject, signal)),
      section(
        "Actions",
        listing(
          {
            path: "actions",
            query: { subject },
            draw: actionTable,
            none: "Nobody has entered anything.",
          },
          signal,
        ),
      ),
    ),
  );
  main.append(head, body);
  show(head, h("h1", subject), loading());

  /** @type {Stay} */
  let course;
  /** @type {Map<string, Api["AlertHistory"]>} */
  let histories;
  let stale = true;
  let arriving = Boolean(link);
  let period = {};
  let peaks = false;

  function zoomed(shown) {
    if (shown.first === period.first && shown.last === period.last) return;
    period = shown;
    if (!course || !isThinned(course)) return;
    stale = true;
    refresh();
  }

  function draw() {
    if (!course) return;
    const own = (course.stay ?? 0) === course.stays ? live.tiles.get(subject) : undefined;
    const tile = own && {
      ...own,
      alerts: own.alerts.map((a) => ({ ...histories.get(a.id), ...a })),
    };
    show(head, heading(course), buttons(course, tile));
    const all = [
      comfortCard(course, tile),
      unchartedCard(tile),
      conditionNames().map((c) => verdictCard(course, tile, c)),
      faultCards(course, tile),
      treatmentCard(course, tile),
    ]
      .flat(2)
      .filter(Boolean);
    show(cards, link ? withLinked(all, histories.get(link)) : all);
    show(latest, latestValues(course));
    show(markers, markerTable(course));
    // An open alert has its own card only once the subject's tile has come.
    if (arriving && live.ready) {
      arriving = false;
      focusLinked(cards);
    }
  }

  const refresh = repeat(
    async () => {
      if (!stale) return draw();
      stale = false;
      try {
        const linked = link && (await findAlert(link));
        if (signal.aborted) return;
        // Two ids may have been merged, or two stays joined, since the link was sent.
        if (
          linked?.subject &&
          (linked.subject !== subject || String(linked.stay ?? "") !== (query.stay ?? ""))
        )
          return location.replace(alertAddress(linked));
        const [fetched, alerts] = await Promise.all([
          get("stay", { ...query, ...period, peaks }),
          alertsOf(subject),
        ]);
        course = fetched;
        histories = new Map([...alerts, linked].filter(Boolean).map((each) => [each.id, each]));
        body.hidden = false;
        draw();
        show(circles, circlesOf(course));
        show(legend, legendOf(course, peaks));
        show(
          tools,
          canAct() &&
            course.time &&
            button("Void a span", () => voidSpan(course), { class: "slight" }),
        );
        await plot.draw(course, alerts);
        // A very long stay's peaks are slow to find the first time, so they follow the first draw.
        if (!course.hindsight && !peaks) {
          peaks = stale = true;
          refresh();
        }
      } catch (error) {
        stale = true;
        // A subject who has moved to another unit is no longer this user's to see.
        if (error.status === 404) [course, body.hidden] = [null, true];
        if (course) toast(`This page is not up to date. ${explain(error)}`);
        else show(head, h("h1", subject), h("p", explain(error)));
      }
    },
    signal,
    EVERY_MS,
  );
  live.addEventListener("trust", draw, { signal });
  addEventListener("acted", () => (stale = true), { signal, capture: true });
  live.addEventListener(
    "subjects",
    (/** @type {CustomEvent} */ { detail }) => {
      if (!detail.has(subject)) return arriving && draw();
      stale = true;
      draw();
      if (!live.tiles.has(subject)) refresh();
    },
    { signal },
  );
}
