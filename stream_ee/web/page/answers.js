// The buttons that acknowledge a clinical alert with a verdict, in one tap.

import { answer, named } from "./actions.js";
import { explain } from "./api.js";
import { ask } from "./dialog.js";
import { button, h, toast } from "./dom.js";
import { live } from "./live.js";
import { sentence, VERDICTS } from "./words.js";

const SETTLE_MS = 1000;

/** Where each group of buttons is on the page, and since when. */
const places = new WeakMap();

/** By id, the alerts that have just changed, as they were before. */
const overtaken = new Map();

let alerts = new Map();
live.addEventListener("subjects", () => {
  const before = alerts;
  alerts = new Map([...live.tiles.values()].flatMap((tile) => tile.alerts.map((a) => [a.id, a])));
  for (const [id, { version }] of alerts) {
    if (!(before.get(id)?.version < version) || overtaken.has(id)) continue;
    overtaken.set(id, before.get(id));
    setTimeout(() => overtaken.delete(id), SETTLE_MS);
  }
});

/**
 * Nobody has read a page or a snooze that appeared while their finger was on its way.
 * @param {Alert} alert
 */
const lastRead = (alert) => (alert.state !== "acknowledged" && overtaken.get(alert.id)) || alert;

/** @param {Alert} alert */
export const verdictButtons = (alert) =>
  h(
    "div.answers",
    { role: "group", "aria-label": `Acknowledge ${named(alert)}`, "data-key": alert.id },
    Object.entries(VERDICTS).map(([verdict, words]) =>
      button(sentence(words), (event) => tap(alert, verdict, event), {
        "aria-pressed": String(alert.verdict === verdict),
      }),
    ),
  );

/** Call after drawing anything that can move these buttons. */
export function noteMoves() {
  for (const group of document.querySelectorAll(".answers")) {
    const { left, top, width, height } = group.getBoundingClientRect();
    const [x, y, was] = [left + scrollX, top + scrollY, places.get(group)];
    // A tile that widens puts its buttons where its neighbour's were.
    const hasStayed = was && Math.hypot(x - was.x, y - was.y, width - was.width) < height;
    places.set(group, { x, y, width, since: hasStayed ? was.since : performance.now() });
  }
}

/**
 * An answer reorders the ward, so a second tap, or a late one, would silence another subject's
 * page. The keyboard's focus moves with its button, and its clicks have no `detail`.
 */
function mayHaveMissed({ detail, currentTarget }) {
  const place = places.get(currentTarget.parentElement);
  return detail > 0 && place && performance.now() - place.since < SETTLE_MS;
}

async function tap(alert, verdict, event) {
  if (mayHaveMissed(event))
    return toast(`Not acknowledged: these buttons have just moved. Tap again for ${named(alert)}.`);
  const seen = lastRead(alert);
  const send = (_, confirmed) => answer(seen, { verdict, confirmed });
  const done = `${named(alert)} is acknowledged: ${VERDICTS[verdict]}.`;
  try {
    await send({}, []);
    toast(done);
  } catch (error) {
    if (error.questions?.length) {
      const title = `${sentence(VERDICTS[verdict])}: ${named(alert)}`;
      return ask({ title, verb: "Acknowledge", send, done, refusal: error });
    }
    toast(`${named(alert)} may not be acknowledged. ${explain(error)}`);
  }
}
