// An optional alarm tone, while an alert waits for a person or the daemon is lost.

import { isClinical } from "./conditions.js";
import { live, waiting } from "./live.js";

const KEY = "stream-ee-sound";
const EVERY_MS = 10_000;
const [URGENT, TECHNICAL] = [
  [880, 880, 880, 0, 880, 880],
  [520, 415],
];

let audio;
let sounded = -Infinity;

const wanted = () => Boolean(localStorage.getItem(KEY));

/** A browser keeps a page silent until someone touches it, so "on" may not be true yet. */
export const soundState = () => (!wanted() ? "off" : audio?.state === "running" ? "on" : "blocked");

export async function toggleSound() {
  localStorage.setItem(KEY, soundState() === "on" ? "" : "on");
  if (!wanted()) return;
  audio ??= new AudioContext();
  await audio.resume();
  play([660]);
}

export function soundIfNeeded(alerts = waiting(), lost = live.lost) {
  if (wanted()) audio ??= new AudioContext();
  if (!alerts.length && !lost) sounded = -Infinity;
  else if (soundState() === "on" && performance.now() - sounded > EVERY_MS) {
    sounded = performance.now();
    play(alerts.some((alert) => isClinical(alert.condition)) ? URGENT : TECHNICAL);
  }
}

/** A screen that has signed itself out is as deaf to alerts as one that has lost the daemon. */
export function soundUntilTouched() {
  const sound = () => soundState() === "on" && play(TECHNICAL);
  const timer = setInterval(sound, EVERY_MS);
  for (const type of ["pointerdown", "keydown"]) addEventListener(type, () => clearInterval(timer));
  sound();
}

function play(pitches) {
  pitches.forEach((frequency, place) => {
    if (!frequency) return;
    const start = audio.currentTime + 0.22 * place;
    const tone = new OscillatorNode(audio, { frequency, type: "triangle" });
    const volume = new GainNode(audio, { gain: 0 });
    volume.gain.setTargetAtTime(0.4, start, 0.01).setTargetAtTime(0, start + 0.13, 0.015);
    tone.connect(volume).connect(audio.destination);
    tone.start(start);
    tone.stop(start + 0.22);
  });
}
