// Comfort care, which stops every page for a subject.

import { conditionLabel } from "./conditions.js";
import { ask, tick } from "./dialog.js";
import { button, h } from "./dom.js";
import { canAct } from "./live.js";
import { chart, timeAfter } from "./treatments.js";
import { clock, comfortChannel } from "./words.js";

/** @param {Stay} course */
function send(course, value, confirmed) {
  const channel = comfortChannel();
  const latest = course.channels.find((trace) => trace.channel === channel)?.latest;
  return chart(course, { values: { [channel]: value }, time: timeAfter(latest), confirmed });
}

/**
 * @param {Stay} course
 * @param {Tile} tile
 */
export function startComfortCare(course, { alerts }) {
  const open = alerts.map(({ condition }) => conditionLabel(condition)).join(", ");
  ask({
    title: `Start comfort care for ${course.subject}`,
    fields: [
      h(
        "p",
        h("b", `Nobody will be paged for ${course.subject}, for any reason, until it is ended. `),
        "That includes critical values and a monitor that stops.",
      ),
      open && h("p", `These open alerts will stop paging: ${open}.`),
      h("p.note", "An order not to resuscitate is not comfort care."),
      tick("The aim of care has changed to comfort", "sure", { required: true }),
    ],
    verb: "Start comfort care",
    done: `Comfort care has begun. Nobody will be paged for ${course.subject}.`,
    send: (_, confirmed) => send(course, 1, confirmed),
  });
}

/** @param {Stay} course */
const endComfortCare = (course) =>
  ask({
    title: `End comfort care for ${course.subject}`,
    about: "Pages begin again. Each open alert pages at once, unless its level is now low.",
    verb: "End comfort care",
    done: `Comfort care has ended. ${course.subject} can page again.`,
    send: (_, confirmed) => send(course, 0, confirmed),
  });

/**
 * @param {Stay} course
 * @param {Tile} tile
 */
export function comfortCard(course, tile) {
  const { on, time, by } = course.comfort ?? {};
  return (
    tile?.comfort_care &&
    h(
      "section.card.comfort-care",
      { "aria-label": "Comfort care", "data-key": "comfort care", tabindex: -1 },
      h("h2", "Comfort care: nobody will be paged"),
      on &&
        h(
          "p",
          `Started at ${clock(time)}, by `,
          by ? h("b", by) : "a device or another system",
          ".",
        ),
      canAct() &&
        h(
          "footer",
          button("End comfort care", () => endComfortCare(course)),
        ),
    )
  );
}
