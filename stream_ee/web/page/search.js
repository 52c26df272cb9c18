// Finds tiles by their words, in any order and whatever their accents. The server finds the rows of
// its lists by the same rules, in store/search.py.

import { bedElement } from "./bed.js";
import { isLevel } from "./level.js";
import { wordFor } from "./rank.js";
import { tileElement } from "./tile.js";

// Unicode does not count these as a letter with an accent.
const LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i" };
/** So many digits may be part of an id. */
const LONG_NUMBER = 3;

const plain = (text) =>
  text
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .replace(/./gu, (letter) => LETTERS[letter] ?? letter)
    .replace(/[^\p{L}\p{N}\s]/gu, "-");

export const wordsOf = (text) => plain(text).match(/[\p{L}\p{N}]+/gu) ?? [];

/** Letters find a word that begins with them. A short number, or a bed's, finds only itself. */
function pattern(word, before) {
  const isBed = before === "bed" && /\d/.test(word);
  const parts = word.match(/\d+|\D+/g).map((part) => {
    const spelt = [...part].join("-?");
    if (/\D/.test(part)) return `(?<![a-z])${spelt}`;
    return isBed || part.length < LONG_NUMBER ? `(?<!\\d)0*${BigInt(part)}(?!\\d)` : `0*${spelt}`;
  });
  return new RegExp(`${isBed ? "bed.*" : ""}${parts.join("[- ]?")}`);
}

const whoAndWhere = ({ unit, bed, subject }) =>
  plain([unit, bed && `bed ${bed}`, subject].join("\n"));

const textsIn = (node) =>
  node instanceof Text ? node.data : [...node.childNodes].flatMap(textsIn);

/**
 * Every tile names every condition. So a name counts only at one of the `levels` that were
 * searched for or, with none, if it is not low. A button says nothing of the subject.
 */
function whatItSays(tile, levels) {
  const counted = tile.key ? "" : wordFor(tile);
  const element = (tile.key ? bedElement : tileElement)(tile, "full", tile.unit ? "" : "(no unit)");
  for (const part of element.querySelectorAll(".answering, button")) part.remove();
  for (const row of element.querySelectorAll(".risk")) {
    const level = plain(row.querySelector(".level").textContent);
    if (levels.length ? !levels.includes(level) : level === "low")
      row.querySelector(".condition").remove();
  }
  return `${whoAndWhere(tile)}\n${plain([counted, ...textsIn(element)].join("\n"))}`;
}

function holding(words, textOf) {
  const patterns = words.map((word, place) => pattern(word, words[place - 1]));
  return (tile) => {
    const text = textOf(tile);
    return patterns.every((each) => each.test(text));
  };
}

/** Only by name, unit and bed. */
export const findByName = (tiles, words) => tiles.filter(holding(words, whoAndWhere));

/** Names and beds come first, or a patient called Low would be lost among the levels. */
export function findTiles(tiles, words) {
  if (!words.length) return tiles;
  const named = findByName(tiles, words);
  if (named.length) return named;
  const shown = tiles.filter(holding(words, (tile) => whatItSays(tile, words.filter(isLevel))));
  const inName = ({ subject }) => words.every((word) => wordsOf(subject).join("").includes(word));
  return shown.length ? shown : tiles.filter(inName);
}
