// The history of alerts: why each was raised, and what happened to it.

import { alertLabels, conditionLabel, isHidden } from "./conditions.js";
import { h, table } from "./dom.js";
import { shape, toneOf } from "./level.js";
import { filter, listing } from "./listing.js";
import {
  alertAddress,
  alertState,
  clock,
  percent,
  readable,
  VERDICTS,
  when,
  whyNoPage,
} from "./words.js";

const WITHHELD = {
  shadow: "not sent: shadow mode",
  known: "not sent: known",
  comfort_care: "not sent: comfort care",
};

/** One subject's alerts or, with no subject, everyone's. */
export function alertListing(subject, signal) {
  const kinds = alertLabels().filter(([name]) => !isHidden(name));
  return listing(
    {
      path: "alerts",
      query: { subject },
      filters: [
        filter.search(),
        filter.choice("Kind", "condition", kinds),
        filter.choice("Tier", "tier", [
          ["page", "Pages"],
          ["notice", "Notices"],
        ]),
        filter.until(),
        filter.tick("Open only", "open"),
      ],
      draw: (alerts) =>
        table(
          ["Raised", "Alert", "Why", "What happened"],
          alerts.map((alert) => row(alert, !subject)),
        ),
      none: "No alert.",
    },
    signal,
  );
}

/** @param {Api["AlertHistory"]} alert */
function row(alert, withSubject) {
  const tone = toneOf(alert);
  const began = clock(alert.began) !== clock(alert.raised);
  return [
    alert.id,
    [when(alert.raised), began && h("div.note", "began ", when(alert.began))],
    [
      h(
        "b.alert-name",
        { class: alert.state !== "resolved" && `is-${tone}` },
        shape(tone),
        conditionLabel(alert.condition),
      ),
      withSubject &&
        (alert.subject || alert.bed) &&
        h(
          "div",
          alert.subject ? h("a", { href: alertAddress(alert) }, alert.subject) : "No subject",
          alert.unit && ` · ${alert.unit}`,
          alert.bed && ` · ${alert.bed}`,
        ),
      h("div.note", alertState(alert)),
    ],
    [
      h("div", why(alert)),
      alert.latest &&
        h("div", h("span.note", "Later, at ", when(alert.latest.time), ": "), why(alert.latest)),
      alert.why_notice && h("div.note", whyNoPage(alert)),
      alert.model && h("div.note", alert.model),
    ],
    changeList(alert.changes),
  ];
}

/**
 * Who did what to an alert, when and why, from the change at `first`.
 * @param {Api["ChangeView"][]} changes
 */
export const changeList = (changes, first = 0) =>
  changes
    .map((change) =>
      h(
        "div.change",
        when(change.at),
        ` ${change.happened}`,
        change.by && [" by ", h("b", change.by)],
        h(
          "span.note",
          [
            change.until && `until ${clock(change.until)}`,
            VERDICTS[change.verdict],
            change.detail,
            WITHHELD[change.withheld],
          ]
            .filter(Boolean)
            .map((text) => ` · ${text}`),
        ),
      ),
    )
    .slice(first);

const why = ({ reasons, risk }) =>
  `${readable(reasons.join("; "))}${risk == null ? "" : ` (risk ${percent(risk)})`}`;
