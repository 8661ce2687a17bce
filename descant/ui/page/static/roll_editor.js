// Gestures on the piano roll. Each edit is sent as one gesture of hand_edits.py, and is a version.

import { isJobPending, sendAction } from "./actions.js";
import { clamp, createElement } from "./dom.js";
import { openEditor, reopenEditor, showNotice } from "./popups.js";
import { screen, subscribeToScreen, updateScreen } from "./screen.js";

const DRAG_THRESHOLD = 5; // pixels
const MOUSE_HIT_MARGIN = 2;
const TOUCH_HIT_MARGIN = 14;
const STEPS_PER_BEAT = 4;
const HINTS = {
  select: "Drag over bars or press a section to select it. Press a chord to change it.",
  notes: "Press to add a note. Drag one to move it.",
  hit: "Press a beat to place a hit there.",
};
const ARROW_MOVES = { ArrowUp: [0, 1], ArrowDown: [0, -1], ArrowLeft: [-1, 0], ArrowRight: [1, 0] }; // steps, semitones

/** Follow the pointer of `downEvent`. `onEnd` receives the last event, and whether it was dragged. */
function trackPointer(element, downEvent, onDrag, onEnd, onCancel = () => {}) {
  let isDragging = false;
  element.setPointerCapture(downEvent.pointerId);
  element.onpointermove = (event) => {
    isDragging ||= Math.hypot(event.x - downEvent.x, event.y - downEvent.y) >= DRAG_THRESHOLD;
    if (isDragging) onDrag(event);
  };
  element.onpointerup = (event) => onEnd(event, isDragging);
  element.onpointercancel = onCancel;
  element.onlostpointercapture = () => (element.onpointermove = element.onpointerup = null);
}

function selectBars(bars) {
  updateScreen({ bars });
  if (bars) [...document.querySelectorAll("#tabs [role=tab]")].find((tab) => tab.textContent.trim() === "Change")?.click();
}

export class RollEditor {
  #tool = "select";

  constructor(root, view, player) {
    this.root = root;
    this.view = view;
    this.player = player;
    this.find = (className) => root.querySelector(`.${className}`);
    const { canvas, sectionLane, chordLane } = view;
    this.find("tool-buttons").onclick = ({ target }) => target.value && this.setTool(target.value);
    this.find("edited-part").onchange = ({ target }) => this.#editPart(Number(target.value));
    this.find("delete-note").onclick = () => this.#deleteNote();
    this.find("section-length").onchange = ({ target }) => this.#editSection(target, "resize_section", { length: target.valueAsNumber });
    this.find("section-energy").onchange = ({ target }) => this.#editSection(target, "set_energy", { energy: target.valueAsNumber });
    canvas.onpointerdown = (event) => view.roll && !event.button && this.#handlePointerDown(event);
    canvas.onkeydown = (event) => this.#handleKey(event);
    // A finger on a note drags it, and elsewhere scrolls the roll.
    const handleTouch = (event) => this.#findNote(event.touches[0], TOUCH_HIT_MARGIN) >= 0 && event.preventDefault();
    canvas.addEventListener("touchstart", handleTouch, { passive: false });
    sectionLane.onclick = ({ target }) => target.matches("button") && this.#toggleSection(target);
    sectionLane.onpointerdown = (event) => event.target.matches(".section-edge") && this.#dragSectionEdge(event);
    chordLane.onclick = ({ target }) => target.matches("button") && this.#editChord(target);
    subscribeToScreen(() => this.#updateControls());
  }

  /** Call this after the roll's data has changed. */
  refresh() {
    const parts = this.view.roll?.parts ?? [];
    this.find("edited-part").replaceChildren(...parts.map(({ name }, value) => createElement("option", { value }, name)));
    if (!parts.length) this.setTool("select");
    this.#updateControls();
  }

  setTool(tool) {
    this.#tool = this.root.dataset.tool = tool;
    for (const button of this.find("tool-buttons").children) button.ariaPressed = button.value === tool;
    const parts = this.view.roll?.parts ?? [];
    const selectedIndex = parts.findIndex(({ name }) => screen.parts.includes(name));
    const partIndex = selectedIndex >= 0 ? selectedIndex : Math.max(parts.findIndex(({ role }) => role === "melody"), 0);
    this.#editPart(tool === "notes" && parts.length ? partIndex : null);
  }

  #editPart(partIndex) {
    this.view.setEditedPart(partIndex, this.player.time);
    this.#updateControls();
  }

  #findSelectedSection() {
    return this.view.sectionLane.querySelector("[aria-pressed=true]")?.dataset.index;
  }

  #updateControls() {
    const { roll, editedPart, selectedNote } = this.view;
    const section = this.#tool === "select" ? roll?.sections[this.#findSelectedSection()] : undefined;
    this.find("note-controls").hidden = this.#tool !== "notes";
    this.find("edited-part").value = editedPart;
    this.find("delete-note").ariaDisabled = !selectedNote;
    this.find("section-controls").hidden = !section;
    this.find("hint").textContent = section ? "" : HINTS[this.#tool];
    if (section) {
      this.find("section-length").value = section.endBar - section.startBar;
      this.find("section-energy").value = section.energy;
    }
  }

  /** Indices refer to the version on screen, so no gesture is sent while a job may replace it. */
  async #sendGesture(anchor, kind, values, onRefusal) {
    const restore = () => {
      this.#selectNote(null);
      return onRefusal?.();
    };
    if (isJobPending()) showNotice(anchor, "I am still on your last request. Wait for it, or press Stop.");
    else if (await sendAction(anchor, "edit", { fields: { kind, ...values }, isVersionFixed: true, onRefusal: restore })) return true;
    this.#selectNote(null);
    return false;
  }

  #editSection(anchor, kind, values) {
    this.#sendGesture(anchor, kind, { section: Number(this.#findSelectedSection()), ...values });
  }

  #toggleSection(button) {
    if (button.ariaPressed === "true") return selectBars("");
    selectBars(button.value);
    this.player.seek(this.view.roll.barLines[this.view.roll.sections[button.dataset.index].startBar]);
  }

  #dragSectionEdge(downEvent) {
    const { view } = this;
    const edge = downEvent.target;
    const section = Number(edge.dataset.index);
    const { startBar, endBar } = view.roll.sections[section];
    const barSeconds = view.roll.barLines[endBar] - view.roll.barLines[endBar - 1];
    const barWidth = barSeconds * view.pixelsPerSecond;
    const getAddedBarCount = (event) => Math.max(Math.round((event.x - downEvent.x) / barWidth), startBar + 1 - endBar);
    const resetEdge = () => Object.assign(edge, { textContent: "" }).style.removeProperty("translate");
    const onDrag = (event) => {
      edge.style.translate = `${getAddedBarCount(event) * barWidth}px`;
      edge.textContent = endBar - startBar + getAddedBarCount(event);
    };
    const onEnd = (event, isDragging) => {
      resetEdge();
      if (!isDragging) return edge.previousSibling.click();
      const addedBarCount = getAddedBarCount(event);
      if (addedBarCount) this.#sendGesture(edge, "resize_section", { section, length: endBar - startBar + addedBarCount });
    };
    trackPointer(edge, downEvent, onDrag, onEnd, resetEdge);
  }

  #editChord(button) {
    const chord = Number(button.dataset.index);
    const onSubmit = (name, form) => name === button.value || this.#sendGesture(form, "set_chord", { chord, name }, () => reopenEditor(button));
    openEditor(button, { label: "Chord", value: button.value, onSubmit });
  }

  #getClampedSeconds(event) {
    return clamp(this.view.getSecondsAt(event), 0, this.view.seconds);
  }

  #handlePointerDown(downEvent) {
    const { view } = this;
    const noteIndex = this.#findNote(downEvent, downEvent.pointerType === "touch" ? TOUCH_HIT_MARGIN : MOUSE_HIT_MARGIN);
    if (noteIndex >= 0) return this.#dragNote(downEvent, noteIndex);
    const getBarNumber = (event) => view.getBarIndexAt(view.getSecondsAt(event)) + view.roll.firstBarNumber;
    const formatBars = (event) => [...new Set([downEvent, event].map(getBarNumber))].sort((a, b) => a - b).join("-");
    const isSelecting = this.#tool === "select" && downEvent.pointerType !== "touch";
    const onEnd = (event, isDragging) => {
      if (isDragging) return isSelecting && selectBars(formatBars(event));
      const seconds = this.#getClampedSeconds(event);
      if (this.#tool === "hit") this.#sendGesture(view.canvas, "add_hit", { seconds });
      else if (this.#tool === "notes") this.#addNote(seconds, view.getPitchAt(event));
      else this.player.seek(seconds);
    };
    trackPointer(view.canvas, downEvent, (event) => isSelecting && updateScreen({ bars: formatBars(event) }), onEnd);
  }

  /** Return the index of the edited part's note within `margin` pixels of `event`, or -1. */
  #findNote(event, margin) {
    const { view } = this;
    if (view.editedPart === null) return -1;
    const { starts, ends, pitches } = view.roll.parts[view.editedPart];
    const { rowHeight, getPitchTop } = view.geometry;
    const seconds = view.getSecondsAt(event);
    const y = event.clientY - view.canvas.getBoundingClientRect().top;
    let [nearestIndex, nearestDistance] = [-1, margin];
    starts.forEach((start, index) => {
      const top = getPitchTop(pitches[index]);
      const horizontal = (clamp(seconds, start, ends[index]) - seconds) * view.pixelsPerSecond;
      const distance = Math.hypot(horizontal, clamp(y, top, top + rowHeight) - y);
      if (distance <= nearestDistance) [nearestIndex, nearestDistance] = [index, distance];
    });
    return nearestIndex;
  }

  #getNote(index) {
    const { starts, ends, pitches } = this.view.roll.parts[this.view.editedPart];
    return { index, start: starts[index], seconds: ends[index] - starts[index], pitch: pitches[index] };
  }

  #selectNote(note) {
    this.view.selectedNote = note;
    this.view.redraw();
    this.#updateControls();
  }

  #getStepSeconds(seconds) {
    const { beatLines } = this.view.roll;
    const index = clamp(beatLines.findLastIndex((line) => line <= seconds), 0, beatLines.length - 2);
    return (beatLines[index + 1] - beatLines[index]) / STEPS_PER_BEAT;
  }

  #shiftNote(note, steps, semitones) {
    const start = steps ? clamp(note.start + steps * this.#getStepSeconds(note.start), 0, this.view.seconds) : note.start;
    this.#selectNote({ ...note, start, pitch: clamp(note.pitch + semitones, 0, 127) });
  }

  #dragNote(downEvent, index) {
    const { view } = this;
    const note = this.#getNote(index);
    const onDrag = (event) => {
      const steps = Math.round((event.x - downEvent.x) / view.pixelsPerSecond / this.#getStepSeconds(note.start));
      this.#shiftNote(note, steps, Math.round((downEvent.y - event.y) / view.geometry.rowHeight));
    };
    this.#selectNote(note);
    trackPointer(view.canvas, downEvent, onDrag, () => this.#commitMove(), () => this.#selectNote(null));
  }

  #commitMove() {
    const { selectedNote: note, editedPart: part, canvas } = this.view;
    const original = note && this.#getNote(note.index);
    if (!note || (note.start === original.start && note.pitch === original.pitch)) return;
    const seconds = note.start === original.start ? null : note.start;
    this.#sendGesture(canvas, "move_note", { part, note: note.index, pitch: note.pitch, seconds });
  }

  #addNote(seconds, pitch) {
    const { editedPart: part, canvas } = this.view;
    this.#sendGesture(canvas, "add_note", { part, seconds, pitch });
  }

  #deleteNote() {
    const { selectedNote: note, editedPart: part } = this.view;
    if (note) this.#sendGesture(this.find("delete-note"), "delete_note", { part, note: note.index });
  }

  /** The keyboard acts at the playhead, or on the selected note. docs/page.md lists the keys. */
  #handleKey(event) {
    const { view } = this;
    const note = view.selectedNote;
    if (this.#tool === "hit" && event.key === "Enter") this.#sendGesture(view.canvas, "add_hit", { seconds: this.player.time });
    else if (this.#tool !== "notes") return;
    else if (event.key === "," || event.key === ".") this.#selectAdjacentNote(event.key === "." ? 1 : -1);
    else if (event.key === "Enter" && !note) this.#addNote(this.player.time, Math.round((view.geometry.minPitch + view.geometry.maxPitch) / 2));
    else if (event.key === "Enter") this.#commitMove();
    else if (event.key === "Delete" || event.key === "Backspace") this.#deleteNote();
    else if (note && event.key in ARROW_MOVES) this.#shiftNote(note, ...ARROW_MOVES[event.key]);
    else return;
    event.preventDefault();
  }

  #selectAdjacentNote(direction) {
    const { view } = this;
    const { starts } = view.roll.parts[view.editedPart];
    const index = view.selectedNote ? view.selectedNote.index + direction : starts.findIndex((start) => start >= this.player.time);
    this.#selectNote(this.#getNote(clamp(index, 0, starts.length - 1)));
    view.movePlayhead(view.selectedNote.start, true);
    this.player.seek(view.selectedNote.start);
  }
}
