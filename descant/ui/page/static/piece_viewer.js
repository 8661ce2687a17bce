// The open piece: its player, piano roll and mixer, and the two versions that can be compared.

import { createElement, formatTime } from "./dom.js";
import { fetchJson } from "./http.js";
import { Mixer } from "./mixer.js";
import { PianoRoll } from "./piano_roll.js";
import { Player } from "./player.js";
import { showNotice } from "./popups.js";
import { RollEditor } from "./roll_editor.js";
import { clearSelection, pruneSelection, screen, updateScreen } from "./screen.js";
import { StemPlayer } from "./stem_player.js";

const TICK_MILLISECONDS = 50;
const RANGE_TOLERANCE_SECONDS = 0.5;
const ZOOM_FACTOR = 2;
const REDUCED_MOTION = matchMedia("(prefers-reduced-motion)");

/** Format bar indices as numbers, like "3, 9–16". */
function formatBarRanges(barIndices, firstBarNumber) {
  const indexSet = new Set(barIndices);
  const starts = barIndices.filter((index) => !indexSet.has(index - 1));
  const ends = barIndices.filter((index) => !indexSet.has(index + 1));
  const formatRange = (start, rank) => [...new Set([start, ends[rank]])].map((index) => index + firstBarNumber).join("–");
  return starts.map(formatRange).join(", ");
}

class PieceViewer {
  #state = {}; // the value that views.py renders
  #requestId = 0;
  #range = null; // the start and end seconds of a chat command, and whether it loops
  #loading = Promise.resolve();
  #frame;
  #timer;

  constructor(element) {
    this.find = (className) => element.querySelector(`.${className}`);
    this.root = this.find("viewer");
    this.player = new Player([...element.querySelectorAll("audio")], () => this.#updateTransport());
    this.stems = new StemPlayer(this.player, (error) => showNotice(this.find("mixer"), error.message));
    this.view = new PianoRoll(element);
    this.editor = new RollEditor(this.root, this.view, this.player);
    this.mixer = new Mixer(this.find("mixer"), (gains) => {
      this.stems.setGains(gains);
      this.view.gains = gains;
      this.view.redraw();
    });
    const { player, view } = this;
    const togglePlayback = () => player.setPlaying(!player.shouldPlay);
    this.find("play-button").onclick = togglePlayback;
    this.find("zoom-in").onclick = () => view.zoomBy(ZOOM_FACTOR, player.time);
    this.find("zoom-out").onclick = () => view.zoomBy(1 / ZOOM_FACTOR, player.time);
    this.find("seek").oninput = ({ target: { valueAsNumber: seconds } }) => {
      this.#range = null;
      view.movePlayhead(seconds, true);
      player.seek(seconds);
    };
    addEventListener("show-current-version", () => {
      if (screen.version !== this.#state.version) this.reportErrors(this.#showVersion(this.#state.version));
    });
    addEventListener("keydown", (event) => {
      if (event.key !== " " || !event.target.matches("body, .scroller, canvas, .seek")) return;
      event.preventDefault();
      togglePlayback();
    });
  }

  async setState(state) {
    const previous = this.#state;
    const isSameVersion = state.piece === previous.piece && state.version === previous.version;
    const isNewRequest = Boolean(state.nonce) && state.nonce !== previous.nonce;
    const shouldPlay = isNewRequest && state.shouldPlay;
    if (!isSameVersion || state.opening !== previous.opening || shouldPlay) {
      this.#state = state;
      this.#loading = this.#loadState(previous, isSameVersion, shouldPlay);
    }
    this.#state.nonce = state.nonce || this.#state.nonce;
    await this.#loading;
    if (isNewRequest) for (const command of state.commands) this.#runCommand(command);
  }

  async #loadState(previous, isSameVersion, shouldPlay) {
    const { piece = "", version = null, otherVersion, isComparing, opening, mixer } = this.#state;
    const keepsPosition = previous.opening ? shouldPlay : isSameVersion && isComparing;
    this.#range = null;
    this.stems.setSource(null);
    if (!keepsPosition) this.player.reset();
    if (piece !== (previous.piece ?? "")) {
      this.mixer.loadSettings(piece, mixer);
      this.#showRoll(null);
      clearSelection();
    }
    if (opening) {
      this.player.setPlaying(true);
      // The opening is gone once the whole piece is ready, and that state then follows.
      return this.player.switchSource(opening, { isOpening: true, startSeconds: 0 }).catch(() => {});
    }
    updateScreen({ piece, version, currentVersion: version });
    history.replaceState(null, "", location.pathname + location.search + (piece ? `#${piece}` : ""));
    if (!piece) return;
    if (shouldPlay && !previous.opening) this.player.setPlaying(true);
    const versions = otherVersion ? [otherVersion, version].sort((a, b) => a - b) : [];
    this.find("version-switch").replaceChildren(...versions.map((number) => this.#createVersionButton(number)));
    // A new version starts at its first changed bar.
    const getStartSeconds = (roll) => (piece === previous.piece && roll.barLines[roll.changedBars[0]]) || 0;
    await this.#showVersion(isComparing ? otherVersion : version, keepsPosition ? undefined : getStartSeconds);
  }

  /** Show and play `version`, from `getStartSeconds(roll)` or else from the current position. */
  async #showVersion(version, getStartSeconds) {
    const { piece, otherVersion } = this.#state;
    const comparedVersion = version === otherVersion ? this.#state.version : otherVersion;
    const requestId = ++this.#requestId;
    const roll = await fetchJson(`/studio/rolls/${piece}/${version}${comparedVersion ? `?against=${comparedVersion}` : ""}`);
    if (requestId !== this.#requestId) return;
    updateScreen({ version });
    this.stems.setSource({ url: `/studio/stems/${piece}/${version}`, partCount: roll.parts.length, ...roll.stems });
    this.#showRoll(roll);
    for (const button of this.find("version-switch").children) button.ariaPressed = Number(button.value) === version;
    const bars = formatBarRanges(roll.changedBars, roll.firstBarNumber);
    const subject = roll.changedBars.length > 1 ? `Bars ${bars} differ` : `Bar ${bars} differs`;
    this.find("difference").textContent = bars ? `${subject} from version ${comparedVersion}.` : "";
    await this.player.switchSource(`/files/${piece}-v${version}.wav`, { startSeconds: getStartSeconds?.(roll), isLoop: roll.isLoop });
  }

  #showRoll(roll) {
    if (!roll) {
      this.#requestId++;
      for (const className of ["version-switch", "difference"]) this.find(className).replaceChildren();
    }
    this.view.setRoll(roll);
    this.mixer.showParts(roll?.parts ?? []);
    if (roll) pruneSelection(roll);
    this.editor.refresh();
    this.#updateTransport();
  }

  #createVersionButton(version) {
    const onclick = () => this.reportErrors(this.#showVersion(version));
    return createElement("button", { className: "chip", value: version, ariaLabel: `Hear version ${version}`, onclick }, `v${version}`);
  }

  #runCommand({ action, parts, start_seconds: start, end_seconds: end }) {
    if (action === "pause") return this.player.setPlaying(false);
    if (action !== "play" && action !== "loop") return this.mixer.applyCommand(action, parts);
    const isLoop = action === "loop";
    this.#range = end || isLoop ? { start: start ?? 0, end: end ?? this.view.seconds, isLoop } : null;
    if (start != null) {
      this.view.movePlayhead(start, true);
      this.player.seek(start);
    }
    this.player.setPlaying(true);
  }

  #enforceRange() {
    const { start, end, isLoop } = this.#range;
    const { time, audio } = this.player;
    if (time < start - RANGE_TOLERANCE_SECONDS || time > end + RANGE_TOLERANCE_SECONDS) this.#range = null; // the user left it
    else if (time < Math.min(end, audio.duration - (2 * TICK_MILLISECONDS) / 1000)) return;
    else if (isLoop) this.player.seek(start);
    else {
      this.#range = null;
      this.player.setPlaying(false);
    }
  }

  #updateTransport() {
    const { player, view, root } = this;
    const duration = view.roll ? view.seconds : player.audio.duration || 0;
    const time = Math.min(player.time, duration);
    const bar = view.roll?.bars[view.getBarIndexAt(time)];
    this.stems.update();
    root.classList.toggle("playing", player.shouldPlay);
    root.classList.toggle("loading", player.isLoading || this.stems.isWaiting);
    root.classList.toggle("opening", !view.roll);
    this.find("play-button").ariaLabel = player.shouldPlay ? "Pause" : "Play";
    this.find("clock").value = `${formatTime(time)} / ${view.roll ? formatTime(Math.round(duration)) : "…"}`;
    this.find("bar-facts").value = bar ? `${bar.key} · ${bar.meter} · ${bar.tempo} bpm` : "";
    const seek = this.find("seek");
    Object.assign(seek, { max: duration, value: time, ariaValueText: formatTime(time) });
    seek.style.setProperty("--fill", `${(100 * time) / duration || 0}%`);
    this.#animatePlayhead();
    clearInterval(this.#timer);
    if (player.shouldPlay && this.#range) this.#timer = setInterval(() => this.#range && this.#enforceRange(), TICK_MILLISECONDS);
  }

  #animatePlayhead() {
    this.view.movePlayhead(this.player.time);
    cancelAnimationFrame(this.#frame);
    if (this.player.shouldPlay && !REDUCED_MOTION.matches) this.#frame = requestAnimationFrame(() => this.#animatePlayhead());
  }

  reportErrors(promise) {
    promise.catch(({ message }) => {
      this.#loading = Promise.resolve();
      showNotice(this.find("play-button"), message);
      this.player.setPlaying(!this.player.audio.paused);
    });
  }
}

export function mount({ element, props, watch }) {
  const viewer = new PieceViewer(element);
  const applyValue = () => viewer.reportErrors(viewer.setState({ ...props.value }));
  watch("value", applyValue);
  applyValue();
}
