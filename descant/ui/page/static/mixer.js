// The mixer's strips. Settings are keyed by part name, so they survive an edit, and are stored.

import { postAction } from "./actions.js";
import { createElement } from "./dom.js";
import { showNotice } from "./popups.js";

const DEFAULT_CHANNEL = { muted: false, soloed: false, volume: 1 };
const MAX_VOLUME = 1.5;
const VOLUME_STEP = 0.05;

export class Mixer {
  #piece = "";
  #parts = [];
  #channels = new Map();
  #saving = Promise.resolve();

  /** `onChange` receives the gain of each part. */
  constructor(element, onChange) {
    this.element = element;
    this.onChange = onChange;
  }

  loadSettings(piece, channels = {}) {
    this.#piece = piece;
    this.#channels = new Map(Object.entries(channels));
  }

  showParts(parts) {
    const getKey = (list) => JSON.stringify(list.map(({ name, color }) => [name, color]));
    const isSame = getKey(parts) === getKey(this.#parts); // keep the strips, and so the focus
    this.#parts = parts;
    if (!isSame) this.element.replaceChildren(...parts.map((part) => this.#createStrip(part)));
    this.#applySettings();
  }

  /** Apply a chat command: "mute", "unmute" or "solo", of `names` or else of every part. */
  applyCommand(action, names) {
    for (const { name } of this.#parts) {
      const isNamed = !names?.length || names.includes(name);
      const channel = this.#getChannel(name);
      if (action === "solo") channel.soloed = isNamed;
      else if (isNamed && action === "mute") Object.assign(channel, { muted: true, soloed: false });
      else if (isNamed) Object.assign(channel, { muted: false, soloed: Boolean(names?.length) && this.#hasSolo() });
    }
    this.#applySettings();
    this.#saveSettings();
  }

  #getChannel(name) {
    if (!this.#channels.has(name)) this.#channels.set(name, { ...DEFAULT_CHANNEL });
    return this.#channels.get(name);
  }

  #hasSolo() {
    return this.#parts.some(({ name }) => this.#getChannel(name).soloed);
  }

  #applySettings() {
    const hasSolo = this.#hasSolo();
    const gains = this.#parts.map(({ name }, index) => {
      const { muted, soloed, volume } = this.#getChannel(name);
      const [, slider, muteButton, soloButton] = this.element.children[index].children;
      slider.value = volume;
      slider.style.setProperty("--fill", `${(100 * volume) / MAX_VOLUME}%`);
      muteButton.ariaPressed = muted;
      soloButton.ariaPressed = soloed;
      const isAudible = hasSolo ? soloed : !muted;
      return isAudible ? volume ** 2 : 0; // the same taper as MIDI volume
    });
    this.onChange(gains);
  }

  #saveSettings() {
    const request = { action: "save_mixer", value: this.#piece, fields: Object.fromEntries(this.#channels) };
    this.#saving = this.#saving.then(() => postAction(request)).catch((error) => showNotice(this.element, error.message));
  }

  #createStrip({ name, role, color }) {
    const createToggle = (label, key) => {
      const onclick = () => {
        this.#getChannel(name)[key] = !this.#getChannel(name)[key];
        this.#applySettings();
        this.#saveSettings();
      };
      return createElement("button", { title: label, ariaLabel: `${label} ${name}`, onclick }, label[0]);
    };
    const slider = createElement("input", { type: "range", max: MAX_VOLUME, step: VOLUME_STEP, ariaLabel: `Volume of ${name}` });
    slider.oninput = () => {
      this.#getChannel(name).volume = slider.valueAsNumber;
      this.#applySettings();
    };
    slider.onchange = () => this.#saveSettings();
    const label = createElement("span", { title: role }, name);
    const strip = createElement("div", {}, label, slider, createToggle("Mute", "muted"), createToggle("Solo", "soloed"));
    strip.style.setProperty("--part-color", color);
    return strip;
  }
}
