// What the ward says of those whom it does not show.

import { h, show } from "./dom.js";
import { live } from "./live.js";
import { wordsOf } from "./search.js";

/** `text` is what was searched for, and `found` how many of the ward's tiles match it. */
export function showAbsent(parent, text, found) {
  show(parent, !found && nobody(wordsOf(text).length > 0));
}

const nobody = (searched) =>
  h(
    "div.nothing",
    h(
      "h2",
      searched
        ? "Nobody on the ward matches"
        : `Nobody is ${live.unit ? `in ${live.unit}` : "on the ward"}`,
    ),
    !searched && h("p", "A subject appears with its first reading or its admission."),
    h("p", h("a", { href: "#/discharged" }, "Subjects who have left")),
  );
