// The tile of a bed that sends and is not monitored.

import { acknowledge } from "./actions.js";
import { button, h } from "./dom.js";
import { isLarge } from "./fit.js";
import { canAct, live, now, unanswered } from "./live.js";
import { toneOfTile } from "./rank.js";
import { faultLine, tileTitle, waitingMark } from "./tile.js";
import { criticalValues } from "./values.js";
import { alertState, duration, readable, shortName, unitOf } from "./words.js";

const MOST_VALUES = 6;
const ROOM_FOR_LETTERS = 5;

/** With the fields by which the ward sorts, finds and dates a subject's tile. */
export function asTile(bed) {
  const { time } = live.status;
  const alerts = bed.alert ? [bed.alert] : [];
  const critical = bed.values.filter((value) => value.critical);
  return { ...bed, key: `bed/${bed.id}`, subject: "", alerts, critical, time, as_of: time };
}

export function bedElement(tile, form, place, number) {
  const { alert } = tile;
  const waits = alert && unanswered(alert);
  const criticals = criticalValues(tile);
  return h(
    "section.tile.unmonitored",
    {
      class: [form, `tone-${toneOfTile(tile)}`, waits && "unanswered"],
      "aria-label": `${place}, not monitored`,
    },
    h(
      "div.who",
      tileTitle(place, true, number),
      isLarge(form) ? h("span.flag", alert && alertState(alert)) : waits && waitingMark(),
    ),
    form === "lead" && h("div.headline", criticals || bedHeadline(tile)),
    faultLine(bedHeadline(tile)),
    isLarge(form) ? values(tile) : criticals,
    h("p", explanation(tile)),
    alert &&
      alert.state !== "acknowledged" &&
      canAct() &&
      button("Acknowledge", () => acknowledge(alert), { class: waits && "primary" }),
  );
}

export const bedHeadline = ({ sending }) => (sending ? "Not monitored" : "Not charted");

function explanation({ sending, cause, advice, critical }) {
  if (!sending)
    return [
      "This bed sent a critical value, and nobody knows whose it is. ",
      h("b", "Find who was in the bed then, and check on them."),
    ];
  const first = critical.length ? "Check on the patient now. " : "";
  return [`${readable(cause)}, so nothing is scored. `, h("b", `${first}${advice}.`)];
}

const values = ({ values, critical }) =>
  h(
    "dl.values",
    [...critical, ...values.filter((value) => !value.critical && value.channel !== "dbp")]
      .slice(0, Math.max(MOST_VALUES, critical.length))
      .map(({ channel, text, time, critical }) =>
        h(
          "div",
          {
            class: [critical && "critical", shortName(channel).length > ROOM_FOR_LETTERS && "wide"],
            title: `${text} ${unitOf(channel)}`,
          },
          h("dt", shortName(channel)),
          h("dd.value", text, critical && h("span.spoken", " critical")),
          h("dd.age", duration(now() - Date.parse(time))),
        ),
      ),
  );
