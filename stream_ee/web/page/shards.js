// Every shard's health and urgent subjects. Each shard is asked on its own, so none waits for another.

import { explain, request } from "./api.js";
import { asTile, bedHeadline } from "./bed.js";
import { conditionLabel } from "./conditions.js";
import { h, loading, show } from "./dom.js";
import {
  banner,
  brand,
  drawFooter,
  drawTitle,
  expiryNotice,
  soundButton,
  waitingTag,
} from "./frame.js";
import { headlineOf } from "./headline.js";
import { shape } from "./level.js";
import { live, now, shardAddress, unanswered } from "./live.js";
import { COUNTED, toneOfTile, wordFor } from "./rank.js";
import { session } from "./session.js";
import { soundIfNeeded } from "./sound.js";
import { flag } from "./tile.js";
import { placeOf } from "./units.js";
import { criticalValues } from "./values.js";
import { byUrgency } from "./ward.js";
import { alertState, clock, count, readable, subjectAddress } from "./words.js";

const EVERY_MS = 2000;
const SILENCE_MS = 8000;
const NO_SHARD = "There is no shard here that you may see.";
const NO_SUBJECT = "You can see no subject, so this page cannot say whether any is urgent.";
const IN_PERSON =
  "Someone there may be urgent and not be listed. Check on them in person, and tell whoever looks after stream-ee.";

/** @typedef {{name: string, answer?: Answer<"urgent">, fault?: string}} Shard */

export async function shardsView(main) {
  /** @type {Answer<"shards">} */
  let caller;
  let refusal;
  /** @type {Map<string, Shard>} */
  const shards = new Map();

  function draw() {
    if (session.signal.aborted) return;
    const all = [...shards.values()];
    const silent = all.filter((shard) => shard.fault);
    const lost = Boolean(refusal) || silent.length > 0;
    const rows = all.flatMap(rowsOf).sort((a, b) => byUrgency(a.tile, b.tile));
    const waiting = [
      ...rows.flatMap((row) => row.tile.alerts),
      ...all.flatMap(({ answer }) => (answer ? ownAlerts(answer) : [])),
    ].filter(unanswered);
    drawTitle(lost, waiting, "All shards");
    show(
      document.getElementById("header"),
      brand(),
      h("h1.shard", "All shards"),
      h("span.tags", waitingTag(waiting, null)),
      caller && h("span.user.note", caller.user),
      soundButton(draw),
      h("time.clock", clock(now())),
    );
    show(
      document.getElementById("banners"),
      refusal ? banner("No connection", `${refusal} Trying again.`) : silenceBanner(silent),
      stoppedBanner(all.filter((shard) => !shard.fault && hasStopped(shard))),
      expiryNotice(caller?.expires),
    );
    show(
      main,
      h("ul.shards", { "aria-label": "Shards" }, all.map(healthCard)),
      rows.length > 0
        ? h(
            "ol.urgent",
            { "aria-label": "Urgent subjects" },
            rows.map((row) => row.element),
          )
        : !lost && nobody(all),
    );
    drawFooter(caller?.user);
    soundIfNeeded(waiting, lost);
  }

  function follow(name) {
    /** @type {Shard} */
    const shard = { name };
    shards.set(name, shard);
    keepAsking("urgent", { shard: name }, (answer, fault) => {
      Object.assign(shard, { answer: answer ?? shard.answer, fault });
      if (answer) live.skew = Date.parse(answer.status.time) - Date.now();
      draw();
    });
  }

  keepAsking("shards", {}, (answer, fault) => {
    if (answer && caller && String(answer.shards) !== String(caller.shards)) location.reload();
    else if (answer && !caller) answer.shards.forEach(follow);
    [caller, refusal] = [answer ?? caller, answer?.shards.length === 0 ? NO_SHARD : fault];
    draw();
  });
}

/** It goes on in a hidden tab, which may be left open for its sound. */
async function keepAsking(path, query, hear) {
  while (!session.signal.aborted) {
    await request(path, query, { signal: AbortSignal.timeout(SILENCE_MS) })
      .then((response) => response.json())
      .then(hear, (error) => hear(null, explain(error)));
    await new Promise((resolve) => setTimeout(resolve, EVERY_MS));
  }
}

/** A tile's words come from `live`, and each shard has its own profile. */
function speakOf({ ward, status }) {
  Object.assign(live, { ward, status });
}

/** @param {Answer<"urgent">} answer */
const ownAlerts = ({ status }) =>
  [status.broker_down, status.system_fault, status.uncharted].filter(Boolean);

const namesOf = (shards) => shards.map(({ name }) => name).join(", ");

/** @param {Shard[]} silent */
const silenceBanner = (silent) =>
  silent.length > 0 && banner(`No answer from ${namesOf(silent)}`, IN_PERSON);

/** @param {Shard} shard */
const hasStopped = ({ answer }) => answer?.status.fault || answer?.status.gap;

/** @param {Shard[]} stopped */
const stoppedBanner = (stopped) =>
  stopped.length > 0 && banner(`Monitoring is interrupted in ${namesOf(stopped)}`, IN_PERSON);

/** @param {Shard[]} all */
function nobody(all) {
  if (!all.length || all.some(({ answer }) => !answer)) return loading();
  if (all.some(hasStopped)) return null;
  const seen = all.reduce((sum, { answer }) => sum + answer.subjects, 0);
  const text = seen ? `No subject is urgent, of the ${seen} that you can see.` : NO_SUBJECT;
  return h("p.nothing", text);
}

/** @param {Shard} shard */
function healthCard({ name, answer, fault }) {
  const card = (isDown, ...parts) =>
    h(
      "li.card",
      { class: isDown && "down", "data-key": name },
      h("h2", h("a", { href: shardAddress(name) }, name)),
      parts,
    );
  if (fault) {
    const since = answer ? ` since ${clock(answer.status.time)}` : "";
    return card(true, h("b", shape("fault"), `No answer${since}`), h("p.note", fault));
  }
  if (!answer) return card(false, loading());
  speakOf(answer);
  const { ward, status, subjects, items, more, warnings, empty_units } = answer;
  const stopped = status.fault
    ? `No readings are coming in. ${readable(status.fault)}`
    : status.gap && `Monitoring is interrupted: ${status.gap}`;
  const faults = [
    ...ownAlerts(answer).map((each) => `${conditionLabel(each.condition)}, ${alertState(each)}`),
    status.failing.length > 0 && `Notifications are not reaching ${status.failing.join(", ")}`,
    ...empty_units.map((unit) => `No subject is in ${unit}. If some should be, check that name.`),
    more > 0 && `${more} more are urgent than are listed here`,
  ];
  const notes = [
    status.unplaced > 0 && `Not shown here: ${count(status.unplaced, "subject")} with no unit.`,
    ward.shadow.length > 0 && `Shadow mode: ${ward.shadow.map(conditionLabel).join(", ")}.`,
    ward.simulated && "Simulated model.",
    ...warnings,
  ];
  const urgent = items.length + more;
  return card(
    stopped,
    stopped && h("b", shape("fault"), stopped),
    h(
      "p",
      !stopped && "Monitoring ",
      count(subjects, "subject"),
      ward.units && ` in ${ward.units.join(", ")}`,
      (urgent > 0 || (subjects > 0 && !stopped)) && [": ", h("b", `${urgent || "none"} urgent`)],
    ),
    faults.filter(Boolean).map((text) => h("p.marked.is-fault", shape("fault"), text)),
    notes.filter(Boolean).map((text) => h("p.note", text)),
  );
}

/**
 * A silent shard's rows stay, marked as old: the last that was known is that they were urgent.
 * @param {Shard} shard
 */
function rowsOf({ name, answer, fault }) {
  if (!answer) return [];
  speakOf(answer);
  const isOld = Boolean(fault);
  return [...answer.items, ...answer.status.unmonitored.map(asTile)].map((tile) => {
    const address = shardAddress(name, tile.key ? "#/" : subjectAddress(tile.subject));
    const why = tile.key ? [bedHeadline(tile), criticalValues(tile)] : headlineOf(tile);
    const state = tile.key ? tile.alerts.map(alertState) : flag(tile);
    const word = tile.key || !tile.monitored ? "not monitored" : wordFor(tile);
    const element = h(
      "li",
      {
        class: [
          `tone-${toneOfTile(tile)}`,
          isOld ? "old" : tile.alerts.some(unanswered) && "unanswered",
        ],
        "data-key": JSON.stringify([name, tile.key, tile.subject]),
      },
      h(
        "a",
        { href: address },
        h("b.shard", name),
        h("span.where", h("b", h("bdi", placeOf(tile, true))), " ", h("bdi", tile.subject)),
        h("span.word", shape(COUNTED[word]), word),
        h("div.why", why),
        h("span.flag", isOld ? `as of ${clock(answer.status.time)}` : state),
      ),
    );
    return { tile, element };
  });
}
