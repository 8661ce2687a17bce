// The piano roll's layout: its time and pitch axes, and its lanes of sections and chords.

import { clamp, createElement } from "./dom.js";
import { BAR_NUMBER_ROW_HEIGHT, drawRoll, listChangeMarkers, MARKER_ROW_HEIGHT } from "./roll_painter.js";
import { getSelectedBarRange, subscribeToScreen } from "./screen.js";

const MIN_FITTED_BAR_WIDTH = 18; // pixels
const DEFAULT_BAR_WIDTH = 34;
const TOUCH_BAR_WIDTH = 52;
const EDITING_BAR_WIDTH = 150;
const MAX_BAR_WIDTH = 400;
const DRUM_LANE_HEIGHT = 34;
const MIN_DRUM_ROW_COUNT = 6;
const BOTTOM_MARGIN = 8;
const SCROLL_MARGIN = 20;
const CHORD_PADDING = 8;
const TOUCH_TARGET_SIZE = 44;
const DEFAULT_PITCH_RANGE = [55, 79];
const EDITING_PITCH_MARGIN = 5; // semitones
const TOUCH_LAYOUT = matchMedia("(max-width: 900px), (pointer: coarse)");

function listPitches(parts) {
  return [...new Set(parts.flatMap((part) => part.pitches))].sort((a, b) => a - b);
}

export class PianoRoll {
  roll = null; // the data of build_piano_roll_data
  markers = [];
  gains = [];
  editedPart = null; // a part index, in note editing
  selectedNote = null; // its index, start, seconds and pitch
  geometry = null;
  #zoom = 1;
  #playheadX = 0;
  #chordSlots = [];
  #chordButtons = new Map();

  constructor(root) {
    this.scroller = root.querySelector(".scroller");
    this.track = root.querySelector(".track");
    this.canvas = root.querySelector("canvas");
    this.sectionLane = root.querySelector(".section-lane");
    this.chordLane = root.querySelector(".chord-lane");
    this.selectedBars = root.querySelector(".selected-bars");
    this.playhead = root.querySelector(".playhead");
    this.scroller.onscroll = () => this.redraw();
    new ResizeObserver(() => this.#layOut()).observe(this.scroller);
    document.fonts.ready.then(() => this.#layOut());
    subscribeToScreen(() => this.#markSelection());
  }

  get seconds() {
    return this.roll.barLines.at(-1);
  }

  get pixelsPerSecond() {
    return this.track.offsetWidth / this.seconds;
  }

  get barWidth() {
    return this.track.offsetWidth / this.roll.bars.length;
  }

  setRoll(roll) {
    const editedName = this.roll?.parts[this.editedPart]?.name;
    this.roll = roll;
    this.selectedNote = null;
    this.markers = roll ? listChangeMarkers(roll) : [];
    if (!roll) [this.#zoom, this.editedPart] = [1, null];
    else if (editedName) this.editedPart = Math.max(roll.parts.findIndex((part) => part.name === editedName), 0);
    this.sectionLane.replaceChildren(...(roll?.sections ?? []).flatMap((section, index) => this.#createSection(section, index)));
    this.#layOut();
  }

  setEditedPart(partIndex, focusSeconds) {
    this.editedPart = partIndex;
    this.selectedNote = null;
    this.#layOut();
    if (this.roll) this.#centerOn(focusSeconds);
  }

  zoomBy(factor, focusSeconds) {
    const isAtLimit = factor > 1 ? this.barWidth > MAX_BAR_WIDTH : this.track.offsetWidth <= this.scroller.clientWidth;
    if (isAtLimit) return;
    this.#zoom *= factor;
    this.#layOut();
    this.#centerOn(focusSeconds);
  }

  /** Move the playhead. The view follows it if it was visible, or if `mustFollow`. */
  movePlayhead(seconds, mustFollow = false) {
    if (!this.roll) return;
    const x = Math.min(seconds, this.seconds) * this.pixelsPerSecond;
    const { scrollLeft, clientWidth } = this.scroller;
    const isVisible = (position) => position >= scrollLeft && position <= scrollLeft + clientWidth;
    const shouldFollow = mustFollow || (isVisible(this.#playheadX) && this.editedPart === null);
    if (!isVisible(x) && shouldFollow && x !== this.#playheadX) this.scroller.scrollLeft = x - SCROLL_MARGIN;
    this.#playheadX = x;
    this.playhead.style.translate = `${x}px`;
  }

  /** Return the time under a pointer event, which may lie outside the piece. */
  getSecondsAt({ clientX }) {
    return (clientX - this.track.getBoundingClientRect().left) / this.pixelsPerSecond;
  }

  getPitchAt({ clientY }) {
    const { notesTop, rowHeight, minPitch, maxPitch } = this.geometry;
    const y = clientY - this.canvas.getBoundingClientRect().top;
    return clamp(maxPitch - Math.floor((y - notesTop) / rowHeight), minPitch, maxPitch);
  }

  getBarIndexAt(seconds) {
    return clamp(this.roll.barLines.findLastIndex((line) => line <= seconds), 0, this.roll.bars.length - 1);
  }

  redraw() {
    drawRoll(this);
    this.#showVisibleChords();
  }

  /** Stretch `element` over the bars with indices from `startBar` up to `endBar`. */
  positionOverBars(element, startBar, endBar) {
    const [left, right] = [startBar, endBar].map((index) => (100 * this.roll.barLines[index]) / this.seconds);
    Object.assign(element.style, { left: `${left}%`, width: `${right - left}%` });
  }

  #centerOn(seconds) {
    this.scroller.scrollLeft = seconds * this.pixelsPerSecond - this.scroller.clientWidth / 3;
  }

  #createSection({ name, startBar, endBar }, index) {
    const first = startBar + this.roll.firstBarNumber;
    const last = endBar - 1 + this.roll.firstBarNumber;
    const button = createElement("button", { value: `${first}-${last}`, title: name, ariaLabel: `${name}, bars ${first} to ${last}` }, name);
    const edge = createElement("div", { className: "section-edge", title: `Drag to resize the ${name}` });
    button.dataset.index = edge.dataset.index = index;
    this.positionOverBars(button, startBar, endBar);
    edge.style.left = `${(100 * this.roll.barLines[endBar]) / this.seconds}%`;
    return [button, edge];
  }

  #markSelection() {
    const range = getSelectedBarRange();
    const [startBar, lastBar] = (range ?? []).map((number) => number - this.roll?.firstBarNumber);
    this.selectedBars.hidden = !(startBar >= 0 && startBar <= lastBar && lastBar < this.roll.bars.length);
    if (!this.selectedBars.hidden) this.positionOverBars(this.selectedBars, startBar, lastBar + 1);
    for (const button of this.sectionLane.querySelectorAll("button")) button.ariaPressed = button.value === range?.join("-");
  }

  #layOut() {
    const viewWidth = this.scroller.clientWidth;
    const barCount = this.roll?.bars.length ?? 0;
    let width = barCount * MIN_FITTED_BAR_WIDTH <= viewWidth ? viewWidth : barCount * DEFAULT_BAR_WIDTH;
    if (TOUCH_LAYOUT.matches) width = Math.max(barCount * TOUCH_BAR_WIDTH, viewWidth);
    if (this.editedPart !== null) width = Math.max(barCount * EDITING_BAR_WIDTH, viewWidth);
    this.track.style.width = `${Math.max(width * this.#zoom, viewWidth)}px`;
    this.canvas.style.width = `${viewWidth}px`;
    this.geometry = this.roll && this.#computeGeometry();
    this.#chordSlots = this.roll ? this.#assignChordSlots() : [];
    this.#chordButtons.clear();
    this.chordLane.replaceChildren();
    this.#markSelection();
    this.redraw();
  }

  #computeGeometry() {
    const { parts } = this.roll;
    const height = this.canvas.clientHeight;
    const isEditing = this.editedPart !== null;
    const drumPitches = isEditing ? [] : listPitches(parts.filter((part) => part.role === "drums"));
    const pitches = listPitches(isEditing ? [parts[this.editedPart]] : parts.filter((part) => part.role !== "drums"));
    const [minPitch, maxPitch] = isEditing && pitches.length
      ? [Math.max(pitches[0] - EDITING_PITCH_MARGIN, 0), Math.min(pitches.at(-1) + EDITING_PITCH_MARGIN, 127)]
      : [Math.min(DEFAULT_PITCH_RANGE[0], ...pitches), Math.max(DEFAULT_PITCH_RANGE[1], ...pitches)];
    const lanesBottom = this.chordLane.offsetTop + this.chordLane.offsetHeight;
    const notesTop = lanesBottom + BAR_NUMBER_ROW_HEIGHT + (this.markers.length ? MARKER_ROW_HEIGHT : 0) + 2;
    const notesBottom = height - BOTTOM_MARGIN - (drumPitches.length ? DRUM_LANE_HEIGHT : 0);
    const rowHeight = (notesBottom - notesTop) / (maxPitch - minPitch + 1);
    const drumRowSpacing = (DRUM_LANE_HEIGHT - BOTTOM_MARGIN / 2) / Math.max(drumPitches.length, MIN_DRUM_ROW_COUNT);
    return {
      lanesBottom, notesTop, minPitch, maxPitch, rowHeight,
      drumRowHeight: Math.max(drumRowSpacing - 1, 1),
      getPitchTop: (pitch) => notesTop + (maxPitch - pitch) * rowHeight,
      getDrumTop: (pitch) => height - BOTTOM_MARGIN - (drumPitches.indexOf(pitch) + 1) * drumRowSpacing,
    };
  }

  /** Give each chord the first row in which it overlaps no other. Zooming in shows the rest. */
  #assignChordSlots() {
    const context = this.canvas.getContext("2d");
    context.font = getComputedStyle(this.chordLane).font;
    const rowEnds = TOUCH_LAYOUT.matches ? [0] : [0, 0];
    const minWidth = TOUCH_LAYOUT.matches ? TOUCH_TARGET_SIZE : 0;
    const scale = this.pixelsPerSecond;
    const trackWidth = this.track.offsetWidth;
    return this.roll.chords.flatMap(({ name, start }, index) => {
      const width = Math.max(Math.ceil(context.measureText(name).width) + CHORD_PADDING, minWidth);
      const left = Math.min(start * scale, trackWidth - width);
      const row = rowEnds.findIndex((end) => end <= left);
      if (row < 0) return [];
      rowEnds[row] = left + width;
      return [{ index, name, left, width, row, barIndex: this.getBarIndexAt(start) }];
    });
  }

  #showVisibleChords() {
    const { scrollLeft, clientWidth } = this.scroller;
    for (const slot of this.#chordSlots) {
      const isVisible = slot.left + slot.width >= scrollLeft && slot.left <= scrollLeft + clientWidth;
      if (isVisible && !this.#chordButtons.has(slot)) {
        const button = this.#createChordButton(slot);
        const next = [...this.chordLane.children].find((other) => Number(other.dataset.index) > slot.index);
        this.#chordButtons.set(slot, this.chordLane.insertBefore(button, next ?? null));
      } else if (!isVisible && this.#chordButtons.has(slot)) {
        this.#chordButtons.get(slot).remove();
        this.#chordButtons.delete(slot);
      }
    }
  }

  #createChordButton({ index, name, left, width, row, barIndex }) {
    const ariaLabel = `Chord ${name} in bar ${barIndex + this.roll.firstBarNumber}`;
    const button = createElement("button", { value: name, ariaLabel, title: "Change this chord" }, name);
    button.dataset.index = index;
    Object.assign(button.style, { left: `${left}px`, width: `${width}px`, top: `${50 * row}%` });
    return button;
  }
}
