// Helpers for building and positioning elements.

const VIEWPORT_MARGIN = 8; // pixels
const ANCHOR_GAP = 6;

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function clamp(value, min, max) {
  return Math.min(Math.max(value, min), max);
}

export function formatTime(seconds) {
  const wholeSeconds = Math.floor(seconds);
  return `${Math.floor(wholeSeconds / 60)}:${String(wholeSeconds % 60).padStart(2, "0")}`;
}

/** Position the fixed `element` below `anchor`, or above it, and always within the viewport. */
export function positionNear(element, anchor) {
  const { offsetLeft, offsetTop, width, height } = visualViewport;
  const [minTop, maxTop] = [offsetTop + VIEWPORT_MARGIN, offsetTop + height - element.offsetHeight - VIEWPORT_MARGIN];
  const maxLeft = offsetLeft + width - element.offsetWidth - VIEWPORT_MARGIN;
  const box = anchor?.checkVisibility() ? anchor.getBoundingClientRect() : new DOMRect(maxLeft / 2, maxTop, 0, 0);
  const fitsBelow = box.bottom + ANCHOR_GAP <= maxTop;
  const top = fitsBelow ? box.bottom + ANCHOR_GAP : box.top - ANCHOR_GAP - element.offsetHeight;
  element.style.top = `${clamp(top, minTop, maxTop)}px`;
  element.style.left = `${clamp(box.left, offsetLeft + VIEWPORT_MARGIN, maxLeft)}px`;
}
