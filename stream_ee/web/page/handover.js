// The handover: a sheet to print, for one unit and one shift.

import { explain, get } from "./api.js";
import { button, h, loading, show, toast } from "./dom.js";
import { repeat } from "./listing.js";
import { live, showUnit } from "./live.js";
import { sheet } from "./sheet.js";
import { unitChooser } from "./units.js";
import { clock } from "./words.js";

const LENGTHS = [4, 8, 12, 24];
const USUAL_LENGTH = 12;
const EVERY_MS = 60_000;

export function handoverView(main, parameters, signal) {
  if (parameters.has("unit")) showUnit(parameters.get("unit"));
  const hours = Number(parameters.get("hours") ?? USUAL_LENGTH);
  const query = { unit: live.unit ?? "", hours: String(hours) };
  const address = (change) => `#/handover?${new URLSearchParams({ ...query, ...change })}`;
  const [units, problem, paper] = [
    h("span"),
    h("div.problems", { role: "alert" }),
    h("div", loading()),
  ];
  const length = h(
    "select",
    {
      "aria-label": "Shift",
      onchange: ({ target }) => (location.hash = address({ hours: target.value })),
    },
    [...new Set([...LENGTHS, hours])].map((each) =>
      h("option", { value: each, selected: each === hours }, `Last ${each} hours`),
    ),
  );
  const tools = h("div.buttons", units, length, button("Print", print, { class: "primary" }));
  main.append(h("div.handover", h("div.head", h("h1", "Handover"), tools), problem, paper));

  /** @type {Answer<"handover">} */
  let shown;
  let audited = false;

  async function load(printed) {
    shown = await get("handover", { ...query, printed });
    show(paper, sheet(shown, query.unit));
    show(problem);
  }

  async function print() {
    try {
      await load(true);
    } catch (error) {
      return toast(`Not printed. ${explain(error)}`);
    }
    audited = true;
    if (!signal.aborted) window.print();
  }

  // The browser's own Print waits for nobody, but the audit must still hear of it.
  function onbeforeprint() {
    if (!audited) get("handover", { ...query, printed: true }).catch(() => {});
    audited = false;
  }

  const drawUnits = () =>
    units.firstChild ||
    show(
      units,
      unitChooser((unit) => address({ unit })),
    );
  drawUnits();
  live.addEventListener("subjects", drawUnits, { signal });
  addEventListener("beforeprint", onbeforeprint, { signal });
  repeat(
    () =>
      load(false).catch((error) => {
        if (!shown) show(paper);
        show(problem, shown && `Not updated since ${clock(shown.end)}. `, explain(error));
      }),
    signal,
    EVERY_MS,
  );
}
