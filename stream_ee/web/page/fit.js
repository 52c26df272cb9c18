// Shares the screen among the tiles: the more a subject needs someone, the more of it they get.

import { groupOf } from "./rank.js";

/** The forms of a tile, from the largest. Each has a band of the screen. */
export const FORMS = ["lead", "full", "small", "brief", "bare"];
export const isLarge = (form) => form === "lead" || form === "full";

const LEADS = 3;
/** The steps by which a crowded ward gives up room: a group, and its new form. */
const SAVINGS = [
  ["calm", "bare"],
  ["lesser", "small"],
  ["notice", "small"],
  ["lesser", "brief"],
  ["urgent", "small"],
  ["notice", "brief"],
];
/** How many of each form take the room of one full tile. */
const PER_FULL = { full: 1, small: 5, brief: 10, bare: 25 };
const ALWAYS_IN_FULL = 12;
const FULL_PX = { width: 282, height: 320 };
const LEAD_PX = 400;
const FOOTER_PX = 44;
const SIZES_PX = [12, 13, 14, 15, 16, 17, 18, 20, 22, 24, 28, 32];

const heightFor = (wall) => innerHeight - wall.getBoundingClientRect().top - scrollY - FOOTER_PX;

/** Each tile's form. `tiles` come most urgent first. Those that a search found keep their names. */
export function formsOf(wall, tiles, { allInFull, searching }) {
  const leads = tiles.slice(0, searching ? 0 : LEADS).filter((tile) => groupOf(tile) === "urgent");
  const columns = Math.max(Math.floor(wall.clientWidth / FULL_PX.width), 1);
  const rows = (heightFor(wall) - (leads.length && LEAD_PX)) / FULL_PX.height;
  const saved = {};
  const formOf = (tile) => (leads.includes(tile) ? "lead" : (saved[groupOf(tile)] ?? "full"));
  const rowsOf = (form) => {
    const needed = tiles.filter((tile) => formOf(tile) === form).length / PER_FULL[form] / columns;
    return form === "full" ? Math.ceil(needed) : needed;
  };
  for (const [group, form] of allInFull || tiles.length <= ALWAYS_IN_FULL ? [] : SAVINGS) {
    if (Object.keys(PER_FULL).reduce((sum, each) => sum + rowsOf(each), 0) <= rows) break;
    saved[group] = searching ? "small" : form;
  }
  return new Map(tiles.map((tile) => [tile, formOf(tile)]));
}

/** Makes the tiles as large as they can be. What does not fit at the smallest size scrolls. */
export function fit(wall) {
  const height = heightFor(wall);
  const fits = (step) => {
    wall.dataset.step = step;
    wall.style.setProperty("--em", `${SIZES_PX[step]}px`);
    return wall.offsetHeight <= height;
  };
  let step = Number(wall.dataset.step ?? 0);
  while (step + 1 < SIZES_PX.length && fits(step + 1)) step++;
  while (!fits(step) && step > 0) step--;
}
