// Stays that are over.

import { h, section, table } from "./dom.js";
import { filter, listing } from "./listing.js";
import { subjectAddress, when } from "./words.js";

/** @param {Api["Discharged"][]} items */
const draw = (items) =>
  table(
    ["Subject", "Last event"],
    items.map(({ subject, stay, last_event }) => [
      `${stay} ${subject}`,
      [
        h("a", { href: subjectAddress(subject, stay) }, subject),
        stay && h("span.note", ` stay ${stay}, since admitted again`),
      ],
      when(last_event),
    ]),
  );

export function dischargedView(main, parameters, signal) {
  const list = listing(
    {
      path: "subjects/discharged",
      query: { readmitted: true },
      filters: [filter.search("Find a subject")],
      given: { search: parameters.get("search") },
      limit: 25,
      none: "Nobody.",
      draw,
    },
    signal,
  );
  main.append(h("h1.spoken", "Discharged"), h("div.system", section("Discharged subjects", list)));
}
