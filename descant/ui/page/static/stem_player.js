// Plays each part through a gain of its own, so that the mixer acts without a server round trip.
//
// The player's audio element stays the clock. While any gain differs from 1, that element is muted
// and the parts are scheduled beside it, from chunks that are fetched just ahead of the playhead.

import { fetchOrThrow } from "./http.js";

const SAMPLE_RATE = 48000;
const LOOKAHEAD_SECONDS = 3;
const START_DELAY_SECONDS = 0.02;
const MAX_DRIFT_SECONDS = 0.25;
const GAIN_TIME_CONSTANT_SECONDS = 0.008;
const MAX_PREFETCHED_PART_COUNT = 16;
const RETRY_MILLISECONDS = 3000;
const LIMITER = { threshold: -2, knee: 0, ratio: 20, attack: 0.001, release: 0.1 };
const LIMITER_MAKEUP_GAIN = 1.14; // which DynamicsCompressorNode applies by itself

export class StemPlayer {
  isWaiting = false;
  #source = null;
  #gains = [];
  #gainNodes = [];
  #chunks = new Map(); // by index: an AudioBuffer with each part in turn, or null while it loads
  #segments = []; // scheduled spans, each with a context time and a position in the piece
  #context = null;
  #output = null;

  constructor(player, onError) {
    this.player = player;
    this.onError = onError;
  }

  get isActive() {
    return Boolean(this.#source) && this.#gains.some((gain) => gain !== 1);
  }

  /** `source` is null, or has the chunks' `url`, `partCount`, `chunkSeconds` and `gain`. */
  setSource(source) {
    this.#stopSegments();
    this.#source = source;
    this.#chunks = new Map();
    this.update();
  }

  setGains(gains) {
    this.#gains = gains;
    this.#gainNodes.forEach((node, index) => {
      node.gain.setTargetAtTime(gains[index] ?? 1, this.#context.currentTime, GAIN_TIME_CONSTANT_SECONDS);
    });
    this.update();
  }

  /** Fetch and schedule what the playhead needs. Call this several times a second. */
  update() {
    const { audio } = this.player;
    this.player.setMuted(this.isActive);
    this.isWaiting = false;
    const isPlaying = this.#source && !audio.paused && !audio.seeking && audio.duration > 0;
    if (isPlaying && (this.isActive || this.#source.partCount <= MAX_PREFETCHED_PART_COUNT)) this.#prefetchChunks();
    if (!isPlaying || !this.isActive) return this.#stopSegments();
    if (this.#getContext().state !== "running") return void this.#context.resume();
    if (this.#measureDrift() > MAX_DRIFT_SECONDS) this.#stopSegments();
    this.#scheduleSegments();
    this.isWaiting = !this.#segments.length;
  }

  #getContext() {
    if (!this.#context) {
      this.#context = new AudioContext({ sampleRate: SAMPLE_RATE });
      this.#output = new GainNode(this.#context);
      this.#output.connect(new DynamicsCompressorNode(this.#context, LIMITER)).connect(this.#context.destination);
    }
    return this.#context;
  }

  #getChunkIndex(position) {
    return Math.floor(position / this.#source.chunkSeconds);
  }

  #prefetchChunks() {
    const { currentTime, duration, loop } = this.player.audio;
    const chunkCount = Math.ceil(duration / this.#source.chunkSeconds);
    const index = Math.min(this.#getChunkIndex(currentTime), chunkCount - 1);
    const nextIndex = index + 1 < chunkCount ? index + 1 : loop ? 0 : index;
    for (const cachedIndex of this.#chunks.keys()) {
      if (Math.abs(cachedIndex - index) > 1 && cachedIndex !== nextIndex) this.#chunks.delete(cachedIndex);
    }
    // One at a time, so that the audible chunk is rendered first.
    const missingIndex = this.#chunks.get(index) ? nextIndex : index;
    if (!this.#chunks.has(missingIndex)) this.#fetchChunk(missingIndex);
  }

  async #fetchChunk(index) {
    const chunks = this.#chunks;
    chunks.set(index, null);
    try {
      const data = await (await fetchOrThrow(`${this.#source.url}/${index}`)).arrayBuffer();
      chunks.set(index, await new OfflineAudioContext(2, 1, SAMPLE_RATE).decodeAudioData(data));
      this.update();
    } catch (error) {
      if (chunks === this.#chunks && this.isActive) this.onError(error);
      setTimeout(() => chunks.delete(index), RETRY_MILLISECONDS);
    }
  }

  #measureDrift() {
    const now = this.#context.currentTime;
    this.#segments = this.#segments.filter((segment) => segment.startTime + segment.seconds > now);
    if (!this.#segments.length) return 0;
    const [{ position, startTime }] = this.#segments;
    const { currentTime, duration, loop } = this.player.audio;
    const drift = Math.abs(position + now - startTime - currentTime);
    return loop ? Math.min(drift, Math.abs(duration - drift)) : drift;
  }

  #scheduleSegments() {
    const { partCount, chunkSeconds } = this.#source;
    const { currentTime, duration, loop } = this.player.audio;
    const now = this.#context.currentTime;
    for (;;) {
      const last = this.#segments.at(-1);
      const startTime = last ? last.startTime + last.seconds : now + START_DELAY_SECONDS;
      let position = last ? (last.chunkIndex + 1) * chunkSeconds : currentTime + START_DELAY_SECONDS;
      if (position >= duration && loop) position = 0;
      const chunkIndex = this.#getChunkIndex(position);
      const buffer = this.#chunks.get(chunkIndex);
      if (!buffer || startTime > now + LOOKAHEAD_SECONDS) return;
      const partSeconds = buffer.duration / partCount;
      const offset = position - chunkIndex * chunkSeconds;
      const seconds = partSeconds - offset;
      if (seconds <= 0) return;
      const nodes = Array.from({ length: partCount }, (_, partIndex) => {
        const node = new AudioBufferSourceNode(this.#context, { buffer });
        node.connect(this.#getGainNode(partIndex));
        node.start(startTime, partIndex * partSeconds + offset, seconds);
        return node;
      });
      this.#output.gain.value = 1 / this.#source.gain / LIMITER_MAKEUP_GAIN;
      this.#segments.push({ startTime, position, seconds, chunkIndex, nodes });
    }
  }

  #getGainNode(partIndex) {
    if (!this.#gainNodes[partIndex]) {
      this.#gainNodes[partIndex] = new GainNode(this.#context, { gain: this.#gains[partIndex] ?? 1 });
      this.#gainNodes[partIndex].connect(this.#output);
    }
    return this.#gainNodes[partIndex];
  }

  #stopSegments() {
    for (const { nodes } of this.#segments.splice(0)) nodes.forEach((node) => node.stop());
  }
}
