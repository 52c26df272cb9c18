// Care units: which ones there are, and the one that this tab shows.

import { field } from "./dialog.js";
import { h } from "./dom.js";
import { live, unitKey } from "./live.js";

const NO_UNIT = "none";

export const wardAddress = (unit = live.unit) =>
  unit ? `#/?${new URLSearchParams({ unit })}` : "#/";

const ownUnits = () => (live.ward.units ?? []).filter((unit) => unitKey(unit) !== NO_UNIT);

function knownUnits() {
  const tiles = [...live.tiles.values(), ...(live.status?.unmonitored ?? [])];
  const names = [live.unit, ...tiles.map((tile) => tile.unit), ...ownUnits()];
  const byKey = new Map(names.filter(Boolean).map((name) => [unitKey(name), name]));
  return [...byKey.values()].sort();
}

/** Nothing where there is no choice to make. */
export function unitChooser(addressOf = wardAddress) {
  const units = knownUnits();
  if (units.length < 2 && !live.unit) return null;
  const chosen = (unit) => Boolean(live.unit) && unitKey(unit) === unitKey(live.unit);
  return h(
    "select",
    {
      "aria-label": "Unit",
      onchange: ({ target }) => (location.hash = addressOf(target.value)),
    },
    h("option", { value: "" }, live.ward.units ? "All my units" : "All units"),
    units.map((unit) => h("option", { value: unit, selected: chosen(unit) }, unit)),
  );
}

export const usualUnit = () => live.unit ?? (ownUnits().length === 1 ? ownUnits()[0] : null);

export const unitField = (value) => [
  field("Unit", "unit", { list: "units", value }),
  h(
    "datalist",
    { id: "units" },
    knownUnits().map((unit) => h("option", { value: unit })),
  ),
];

/** Where a tile's subject is. `mixed` says that the ward shows several units. */
export function placeOf({ unit, bed }, mixed) {
  if (!unit) return [bed, (live.unit || mixed) && "(no unit)"].filter(Boolean).join(" ");
  const named = bed?.toLowerCase().includes(unit.toLowerCase());
  return [mixed && !named && unit, bed].filter(Boolean).join(" ");
}
