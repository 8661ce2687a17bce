// Drawing the piano roll's canvas, which is as wide as the viewport and is redrawn on scrolling.

const COLORS = {
  label: "#9096a6", marker: "#ffd98a", barLine: "#ffffff14", beatLine: "#ffffff08", band: "#ffffff07",
  blackKey: "#00000030", changed: "#4fd1a5", changedFill: "#4fd1a51c", selectedNote: "#ffffff",
};
const TEXT_ROW_HEIGHT = 15; // pixels
const LABEL_PADDING = 4;
const MIN_BAR_LABEL_SPACING = 26;
const NOTE_GAP = 0.8;
const MIN_NOTE_HEIGHT = 2;
const MIN_TEMPO_CHANGE = 0.02;
const DIMMED_ALPHA = 0.14;
const BLACK_KEYS = new Set([1, 3, 6, 8, 10]);

/** Return the tempo, key and meter changes of `roll`, as a label for each bar that has any. */
export function listChangeMarkers(roll) {
  const markers = [];
  let shown = roll.bars[0];
  roll.bars.forEach((bar, barIndex) => {
    const hasNewTempo = Math.abs(bar.tempo / shown.tempo - 1) >= MIN_TEMPO_CHANGE;
    const labels = [bar.key !== shown.key && bar.key, bar.meter !== shown.meter && bar.meter, hasNewTempo && `${bar.tempo} bpm`];
    if (!labels.some(Boolean)) return;
    markers.push({ barIndex, text: labels.filter(Boolean).join(" · "), isTempoOnly: !labels[0] && !labels[1] });
    shown = { ...bar, tempo: hasNewTempo ? bar.tempo : shown.tempo };
  });
  return markers;
}

export const MARKER_ROW_HEIGHT = TEXT_ROW_HEIGHT;
export const BAR_NUMBER_ROW_HEIGHT = TEXT_ROW_HEIGHT;

/** Draw `view`, a PianoRoll. */
export function drawRoll(view) {
  const { canvas, roll } = view;
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  if (!roll) return;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `11px ${getComputedStyle(canvas).fontFamily}`;
  const { scrollLeft } = view.scroller;
  const scale = view.pixelsPerSecond;
  const getX = (seconds) => seconds * scale - scrollLeft;
  const painter = {
    context,
    height,
    getX,
    isVisible: (start, end) => getX(end) >= 0 && getX(start) <= width,
    fillSpan(color, start, end, top, spanHeight) {
      context.fillStyle = color;
      context.fillRect(getX(start), top, Math.max((end - start) * scale - NOTE_GAP, 1), spanHeight);
    },
    fillText(color, text, x, baseline) {
      context.fillStyle = color;
      context.fillText(text, x + LABEL_PADDING, baseline);
    },
  };
  drawGrid(view, painter);
  drawMarkers(view, painter);
  drawNotes(view, painter);
}

function drawGrid({ roll, geometry, editedPart, barWidth, seconds }, { fillSpan, fillText, isVisible, getX, height }) {
  const { barLines } = roll;
  const { lanesBottom, notesTop } = geometry;
  roll.sections.forEach(({ startBar, endBar }, index) => {
    if (index % 2) fillSpan(COLORS.band, barLines[startBar], barLines[endBar], 0, height);
  });
  for (const barIndex of roll.changedBars) {
    fillSpan(COLORS.changedFill, barLines[barIndex], barLines[barIndex + 1], lanesBottom, height);
    fillSpan(COLORS.changed, barLines[barIndex], barLines[barIndex + 1], lanesBottom, 2);
  }
  if (editedPart !== null) {
    for (let pitch = geometry.minPitch; pitch <= geometry.maxPitch; pitch++) {
      const top = geometry.getPitchTop(pitch);
      if (BLACK_KEYS.has(pitch % 12)) fillSpan(COLORS.blackKey, 0, seconds, top, geometry.rowHeight);
      if (pitch % 12 === 0) fillText(COLORS.label, `C${pitch / 12 - 1}`, 0, top + geometry.rowHeight);
    }
    for (const beat of roll.beatLines) if (isVisible(beat, beat)) fillSpan(COLORS.beatLine, beat, beat, notesTop, height);
  }
  const stride = 2 ** Math.max(Math.ceil(Math.log2(MIN_BAR_LABEL_SPACING / barWidth)), 0);
  roll.bars.forEach((_, barIndex) => {
    const number = barIndex + roll.firstBarNumber;
    const start = barLines[barIndex];
    if (!isVisible(start, barLines[barIndex + 1]) || (number - 1) % stride) return;
    fillSpan(COLORS.barLine, start, start, lanesBottom, height);
    fillText(COLORS.label, number, getX(start), lanesBottom + TEXT_ROW_HEIGHT - 1);
  });
}

/** A tempo marker is left out where it would overlap another marker, as within a ramp. */
function drawMarkers({ roll, markers, geometry }, { context, fillText, getX }) {
  const occupied = [];
  for (const { barIndex, text } of markers.toSorted((a, b) => a.isTempoOnly - b.isTempoOnly)) {
    const left = getX(roll.barLines[barIndex]);
    const right = left + context.measureText(text).width + 2 * LABEL_PADDING;
    if (occupied.some((span) => left < span.right && right > span.left)) continue;
    occupied.push({ left, right });
    fillText(COLORS.marker, text, left, geometry.notesTop - LABEL_PADDING);
  }
}

function drawNotes({ roll, geometry, gains, editedPart, selectedNote }, { context, fillSpan, isVisible }) {
  const getLayer = (index) => (index === editedPart ? 2 : Number(roll.parts[index].role === "melody"));
  const noteHeight = Math.max(geometry.rowHeight - NOTE_GAP, MIN_NOTE_HEIGHT);
  for (const partIndex of [...roll.parts.keys()].sort((a, b) => getLayer(a) - getLayer(b))) {
    const { starts, ends, pitches, color, role } = roll.parts[partIndex];
    const isEdited = partIndex === editedPart;
    const isInDrumLane = role === "drums" && !isEdited;
    if (isInDrumLane && editedPart !== null) continue;
    const isDimmed = editedPart === null ? gains[partIndex] === 0 : !isEdited;
    context.globalAlpha = isDimmed ? DIMMED_ALPHA : 1;
    starts.forEach((start, noteIndex) => {
      const pitch = pitches[noteIndex];
      if (!isVisible(start, ends[noteIndex]) || (isEdited && noteIndex === selectedNote?.index)) return;
      if (isInDrumLane) fillSpan(color, start, start, geometry.getDrumTop(pitch), geometry.drumRowHeight);
      else if (pitch <= geometry.maxPitch) fillSpan(color, start, ends[noteIndex], geometry.getPitchTop(pitch), noteHeight);
    });
  }
  context.globalAlpha = 1;
  if (selectedNote) {
    const { start, seconds, pitch } = selectedNote;
    fillSpan(COLORS.selectedNote, start, start + seconds, geometry.getPitchTop(pitch), noteHeight);
  }
}
