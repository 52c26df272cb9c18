// The alert that a notification's link names: marked and in view, or said to be over.

import { changeList } from "./alerts.js";
import { explain, get } from "./api.js";
import { conditionLabel } from "./conditions.js";
import { h, loading, show } from "./dom.js";
import { shape, toneOf } from "./level.js";
import { repeat } from "./listing.js";
import { live, unanswered } from "./live.js";
import { wardAddress } from "./units.js";
import { answering, reasonsOf } from "./verdict.js";
import { alertAddress, clock } from "./words.js";

const NOT_FOUND =
  "The alert in this link cannot be shown. It may be another unit's, or its record may have been erased.";

/** Nothing if this user cannot see such an alert. */
export const findAlert = async (id) => (await get("alerts", { id })).items[0];

/**
 * The cards, with the linked alert's first and marked. An alert that has no card is given one.
 * @param {HTMLElement[]} cards
 * @param {Api["AlertHistory"]} alert
 */
export function withLinked(cards, alert) {
  if (!alert) return [h("section.card.linked", { tabindex: -1 }, h("p", NOT_FOUND)), ...cards];
  const card = cards.find((each) => each.dataset.alert === alert.id) ?? alertCard(alert);
  const whose = [alert.subject, alert.unit, alert.bed].filter(Boolean).join(", ");
  card.classList.add("linked");
  card.prepend(h("p.link-mark", "The alert in your link", whose && `: ${whose}`));
  return [card, ...cards.filter((each) => each !== card)];
}

/** Scrolls no further than it must, and never puts the card's title under the banners. */
export function focusLinked(within) {
  const card = within.querySelector(".linked");
  card.focus({ preventScroll: true });
  const { top, bottom } = card.getBoundingClientRect();
  const covered = document.getElementById("top").offsetHeight;
  scrollBy(0, Math.min(top - covered, Math.max(bottom - innerHeight, 0)));
}

/** @param {Api["AlertHistory"]} alert */
function alertCard(alert) {
  const [title, over] = [conditionLabel(alert.condition), alert.state === "resolved"];
  const { stay, alerts: open = [] } = live.tiles.get(alert.subject) ?? {};
  return h(
    "section.card.verdict",
    {
      class: [over ? "is-past" : `is-${toneOf(alert)}`, unanswered(alert) && "unanswered"],
      "aria-label": `${title} alert of ${clock(alert.raised)}`,
      "data-key": alert.id,
      tabindex: -1,
    },
    h("header", h("h2", !over && shape(toneOf(alert)), title)),
    over && h("p", h("b", `This alert was resolved at ${clock(alert.changes.at(-1).at)}.`)),
    alert.stay && alert.stay < stay && h("p", "It belongs to an earlier stay."),
    // Whoever reads "resolved" must not take it that all is well.
    over &&
      open.map((other) =>
        h(
          "p.marked",
          { class: `is-${toneOf(other)}` },
          shape(toneOf(other)),
          h(
            "a",
            { href: alertAddress(other) },
            `Open now: ${conditionLabel(other.condition)}, raised ${clock(other.raised)}`,
          ),
        ),
      ),
    h("p", over && "It said: ", reasonsOf(alert)),
    over ? changeList(alert.changes) : h("footer", answering(alert)),
  );
}

/** For an alert about a bed or the daemon, which has no subject's page. */
export function alertView(main, parameters, signal) {
  const place = h("div.verdicts.alone", loading());
  const ward = h("p", h("a", { href: wardAddress() }, "Go to the ward"));
  main.append(h("h1.spoken", "Alert"), place, ward);
  let shown = false;
  repeat(async () => {
    try {
      show(place, withLinked([], await findAlert(parameters.get("alert") || "none")));
      if (!shown) focusLinked(place);
      shown = true;
    } catch (error) {
      show(place, h("p", explain(error)));
    }
  }, signal);
}
