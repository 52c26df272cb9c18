// The ward as the daemon last told it, kept current by the event stream.

import { get, Refused, request, shardInAddress } from "./api.js";
import { session } from "./session.js";
import { isHeld } from "./unsaved.js";

const SILENCE_MS = 8000;
const RETRY_MS = 1000;
const unitStore = () => `stream-ee-unit${live.ward.shard ?? ""}`;

export const live = Object.assign(new EventTarget(), {
  /** @type {Answer<"ward">} */
  ward: null,
  /** @type {Answer<"status">} */
  status: null,
  /** @type {Map<string, Tile>} */
  tiles: new Map(),
  /** The one unit that this tab shows and sounds for, if any. */
  unit: null,
  /** False until the first list of subjects, so that an empty ward is never a guess. */
  ready: false,
  lost: false,
  /** @type {Refused} What the server said, if it was lost because it refused. */
  refusal: null,
  /** The daemon's clock less the browser's. */
  skew: 0,
});

export const ALL_SHARDS = "?shards";
export const shardAddress = (shard, place = "#/") => `?${new URLSearchParams({ shard })}${place}`;

export const now = () => Date.now() + live.skew;
export const hasExpired = () => Boolean(live.status) && Date.parse(live.ward.expires) <= now();
/** The server will not show this person this ward. A ward that was shown is lost, whatever the cause. */
export const isDenied = () => !live.ward && [400, 403].includes(live.refusal?.status);
export const canAct = () => live.ward.role === "responder";

export const unitKey = (unit) => unit.trim().replace(/\s+/g, " ").toLowerCase();

/** The last person's unit may not be this one's, who would then see and hear nothing. */
export function showUnit(unit) {
  const isOwn = unit && (live.ward.units?.map(unitKey).includes(unitKey(unit)) ?? true);
  live.unit = isOwn ? unit : null;
  sessionStorage.setItem(unitStore(), live.unit ?? "");
}

/** What has no unit may be anyone's, so every unit's wall shows it. */
const isShown = ({ unit }) => !live.unit || !unit || unitKey(unit) === unitKey(live.unit);

export const wardTiles = () => [...live.tiles.values()].filter(isShown);

/** The beds that send and are not monitored. A "beds" event tells of a change. */
export const wardBeds = () => (live.status?.unmonitored ?? []).filter(isShown);

/** Why no level can be called low just now, if none can. A "trust" event tells of a change. */
export const doubt = () =>
  live.lost ? "no connection" : live.status?.fault && "readings have stopped";

let doubted;
live.addEventListener("status", () => {
  if (doubted === doubt()) return;
  doubted = doubt();
  tell("trust");
});

const tell = (type, detail) =>
  session.signal.aborted || live.dispatchEvent(new CustomEvent(type, { detail }));

/** A user may have no unit in the shard that answers. But a proxy can refuse a request too. */
const hasShards = () =>
  get("shards").then(
    ({ shards }) => shards.length > 0,
    () => false,
  );

export async function follow() {
  while (!session.signal.aborted) {
    const error = await listen().catch((error) => error);
    if (error?.status === 403 && !shardInAddress() && (await hasShards()))
      return location.replace(ALL_SHARDS);
    live.refusal = error instanceof Refused ? error : null;
    live.lost = true;
    tell("status");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

async function listen() {
  // A pulled cable or a frozen daemon closes nothing, so silence counts as loss too.
  const hangUp = new AbortController();
  const wait = () => setTimeout(() => hangUp.abort(), SILENCE_MS);
  let timer = wait();
  // An open stream would go on being audited as the person's looking at the ward.
  session.signal.onabort = () => hangUp.abort();
  const ward = await (await request("ward", {}, { signal: hangUp.signal })).json();
  if (live.ward && JSON.stringify(ward) !== JSON.stringify(live.ward))
    return isHeld() || location.reload();
  if (!live.ward) {
    live.ward = ward;
    if (ward.shard)
      history.replaceState(history.state, "", shardAddress(ward.shard, location.hash));
    showUnit(sessionStorage.getItem(unitStore()));
    tell("ward");
  }
  const response = await request("stream", {}, { signal: hangUp.signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  let first = true;
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    clearTimeout(timer);
    timer = wait();
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const [, type, data] = block.match(/^event: (\w+)\ndata: (.*)$/s);
      if (type === "status") hearStatus(JSON.parse(data));
      if (type === "subjects") {
        hearSubjects(JSON.parse(data), first);
        first = false;
      }
    }
  }
}

function hearStatus(status) {
  const beds = JSON.stringify(live.status?.unmonitored ?? []);
  Object.assign(live, { status, skew: Date.parse(status.time) - Date.now() });
  if (beds !== JSON.stringify(status.unmonitored)) tell("beds");
  tell("status");
}

function hearSubjects({ changed, removed }, complete) {
  const names = new Set([...(complete ? live.tiles.keys() : removed)]);
  for (const name of names) live.tiles.delete(name);
  for (const tile of changed) {
    live.tiles.set(tile.subject, tile);
    names.add(tile.subject);
  }
  Object.assign(live, { ready: true, lost: false });
  tell("subjects", names);
  tell("status");
}

/**
 * A page that waits for a person. A notice asks for no answer.
 * @param {Alert} alert
 */
export const unanswered = (alert) =>
  alert.tier === "page" &&
  ["raised", "escalated"].includes(alert.state) &&
  !alert.known &&
  !alert.shadow;

/** A stay that is over has no `alerts`. */
export const alertOf = (tile, condition) =>
  tile?.alerts?.find((alert) => alert.condition === condition);

/** Every open page that waits for a person. */
export const waiting = () =>
  [
    live.status?.broker_down,
    live.status?.system_fault,
    live.status?.uncharted,
    ...wardBeds().map((bed) => bed.alert),
    ...wardTiles().flatMap((tile) => tile.alerts),
  ].filter((alert) => alert && unanswered(alert));
