// What the ward says of those whom it does not show: who is in another unit, and who has left.

import { noteMoves } from "./answers.js";
import { get } from "./api.js";
import { h, show } from "./dom.js";
import { live, wardTiles } from "./live.js";
import { findByName, wordsOf } from "./search.js";
import { clock, subjectAddress } from "./words.js";

const MOST_NAMED = 5;
const TYPING_MS = 300;

/** For each parent: its search, what else it was told, and who has left and matches. */
const searches = new WeakMap();

/** `text` is what was searched for, and `found` how many of the ward's tiles match it. */
export function showAbsent(parent, text, found) {
  if (!wordsOf(text).length) {
    searches.delete(parent);
    return show(parent, !found && emptyWard());
  }
  const [before, now] = [searches.get(parent), { text, found, subjects: live.tiles.size }];
  // A discharge changes who has left.
  if (before?.text !== text || before.subjects !== now.subjects || before.found !== found) {
    searches.set(parent, { ...now, left: before?.text === text ? before.left : [] });
    askWhoLeft(parent, searches.get(parent));
  }
  show(parent, matches(searches.get(parent)));
}

/** It waits for the typing to end, since each name that the server gives is audited as seen. */
async function askWhoLeft(parent, search) {
  await new Promise((resolve) => setTimeout(resolve, TYPING_MS));
  if (searches.get(parent) !== search || !parent.isConnected) return;
  const query = { search: search.text, limit: MOST_NAMED };
  // Without an answer, the link to Discharged is still there.
  search.left = (await get("subjects/discharged", query).catch(() => null))?.items ?? [];
  if (searches.get(parent) !== search) return;
  show(parent, matches(search));
  noteMoves(); // The tiles are below.
}

function ward() {
  const units = live.unit ?? live.ward.units?.join(" or ");
  return units ? `in ${units}` : "on the ward";
}

const emptyWard = () =>
  h(
    "div.nothing",
    h("h2", `Nobody is ${ward()}`),
    h("p", "A subject appears with its first reading or its admission."),
    h("p", h("a", { href: "#/discharged" }, "Subjects who have left")),
  );

/** A limited user's page holds no other unit's tiles, and the server gives it no other's names. */
function matches({ text, found, left }) {
  const shown = new Set(wardTiles());
  const others = [...live.tiles.values()].filter((tile) => !shown.has(tile));
  const elsewhere = findByName(others, wordsOf(text));
  const more = elsewhere.length - MOST_NAMED;
  const line = (subject, where) =>
    h("p", h("a", { href: subjectAddress(subject) }, h("bdi", subject)), ` ${where}.`);
  const discharged = `#/discharged?${new URLSearchParams({ search: text })}`;
  return h(
    "div",
    !found && h("p", h("b", `Nobody ${ward()} matches.`)),
    elsewhere.slice(0, MOST_NAMED).map((tile) => line(tile.subject, `is in ${whereIs(tile)}`)),
    more > 0 && h("p", `And ${more} more in other units.`),
    left.map(({ subject, last_event }) =>
      line(subject, `has been discharged (last event ${clock(last_event)})`),
    ),
    live.ward.units && h("p", `The search covers only your units: ${live.ward.units.join(", ")}.`),
    (!found || left.length === MOST_NAMED) &&
      h("p", h("a", { href: discharged }, "Search the subjects who have left")),
  );
}

const whereIs = ({ unit, bed }) =>
  bed ? `${unit}, ${/\bbed/i.test(bed) ? "" : "bed "}${bed}` : unit;
