// What is on screen, which every action is sent with: the piece, its version, and the selection.

const BAR_RANGE = /^\s*(\d+)\s*(?:[-–]\s*(\d+))?\s*$/;
const listeners = new Set();

export const screen = {
  piece: "",
  version: null,
  currentVersion: null,
  partNames: [],
  bars: "", // such as "9-16"
  parts: [], // names
};

export function updateScreen(changes) {
  Object.assign(screen, changes);
  for (const listener of listeners) listener();
}

/** Call `listener` now and after each update. */
export function subscribeToScreen(listener) {
  listeners.add(listener);
  listener();
}

export function clearSelection() {
  updateScreen({ bars: "", parts: [] });
}

export function isViewingOtherVersion() {
  return screen.version !== screen.currentVersion;
}

/** Return the first and last selected bar numbers, or null unless they are one range. */
export function getSelectedBarRange() {
  const match = BAR_RANGE.exec(screen.bars);
  return match && [Number(match[1]), Number(match[2] ?? match[1])];
}

/** Drop the selected bars and parts that the piano roll data `roll` no longer has. */
export function pruneSelection(roll) {
  const partNames = roll.parts.map((part) => part.name);
  const lastBarNumber = roll.firstBarNumber + roll.bars.length - 1;
  const barsExist = (screen.bars.match(/\d+/g) ?? []).every((number) => Number(number) <= lastBarNumber);
  updateScreen({
    partNames,
    bars: barsExist ? screen.bars : "",
    parts: screen.parts.filter((name) => partNames.includes(name)),
  });
}
