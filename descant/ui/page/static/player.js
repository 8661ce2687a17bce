// Two audio elements that alternate, so that a new source continues from the same position: the
// whole piece after its opening, or another version.

import { prepareFile } from "./http.js";

const SEEK_AHEAD_SECONDS = 0.3; // time for the next source to seek before it takes over
const START_LATENCY_SECONDS = 0.03;

function waitForEvent(audio, eventName) {
  return new Promise((resolve, reject) => {
    audio.addEventListener(eventName, resolve, { once: true });
    audio.onerror = () => reject(Error("The sound could not be loaded."));
  });
}

function waitSeconds(seconds) {
  return new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
}

export class Player {
  shouldPlay = false; // true also while there is nothing to play yet
  isLoading = false;
  isOpening = false;
  #requestId = 0;

  constructor(elements, onChange) {
    [this.audio, this.spareAudio] = elements;
    this.onChange = onChange;
    for (const audio of elements) {
      audio.ontimeupdate = audio.ondurationchange = onChange;
      // Headphones and media keys also cause these events.
      audio.onplay = audio.onpause = () => {
        const isWaiting = this.isLoading || (this.isOpening && audio.ended);
        if (audio === this.audio && !isWaiting) this.shouldPlay = !audio.paused;
        onChange();
      };
    }
    // Safari lets a script play only an element that was loaded during a user gesture.
    const unlockElements = () => elements.forEach((audio) => audio.src || audio.load());
    for (const eventName of ["click", "keydown"]) addEventListener(eventName, unlockElements, { once: true });
  }

  get time() {
    return this.audio.currentTime;
  }

  seek(seconds) {
    this.audio.currentTime = seconds;
    this.onChange();
  }

  setMuted(isMuted) {
    this.audio.muted = this.spareAudio.muted = isMuted;
  }

  setPlaying(shouldPlay) {
    this.shouldPlay = shouldPlay;
    if (!shouldPlay) this.audio.pause();
    else if (this.audio.src && !(this.isOpening && this.audio.ended)) {
      this.audio.play().catch((error) => {
        if (error.name === "NotAllowedError") this.setPlaying(false);
      });
    }
    this.onChange();
  }

  reset() {
    this.#requestId++;
    this.isLoading = this.shouldPlay = false;
    this.audio.removeAttribute("src");
    this.audio.load();
    this.onChange();
  }

  /** Switch to `url` without a gap, at `startSeconds` or else at the current position. */
  async switchSource(url, { isOpening = false, isLoop = false, startSeconds } = {}) {
    const requestId = ++this.#requestId;
    const nextAudio = this.spareAudio;
    const isLatestAfter = async (promise) => {
      await promise;
      return requestId === this.#requestId;
    };
    this.isLoading = true;
    this.onChange();
    try {
      if (!isOpening && !(await isLatestAfter(prepareFile(url)))) return;
      Object.assign(nextAudio, { src: url, loop: isLoop });
      if (!(await isLatestAfter(waitForEvent(nextAudio, "canplay")))) return;
      const isRunning = startSeconds === undefined && !this.audio.paused;
      const leadSeconds = isRunning ? SEEK_AHEAD_SECONDS : 0;
      const position = startSeconds ?? Math.min(this.time + leadSeconds, this.audio.duration || 0);
      if (position) {
        nextAudio.currentTime = position;
        if (!(await isLatestAfter(waitForEvent(nextAudio, "seeked")))) return;
      }
      if (isRunning) {
        const delay = Math.min(position - this.time, SEEK_AHEAD_SECONDS) - START_LATENCY_SECONDS;
        if (!(await isLatestAfter(waitSeconds(delay)))) return;
        if (Math.abs(this.time - position) > SEEK_AHEAD_SECONDS / 2) nextAudio.currentTime = this.time;
      }
      [this.audio, this.spareAudio] = [nextAudio, this.audio];
      this.isOpening = isOpening;
      this.setPlaying(this.shouldPlay);
      waitSeconds(START_LATENCY_SECONDS).then(() => this.spareAudio.pause());
    } finally {
      if (requestId === this.#requestId) this.isLoading = false;
      this.onChange();
    }
  }
}
