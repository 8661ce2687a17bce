// A notice and a one-line editor, each shown beside the control that it concerns.

import { createElement, positionNear } from "./dom.js";

const anchors = new Map();

function showPopup(popup, anchor) {
  if (!popup.isConnected) document.querySelector("#studio").append(popup);
  popup.hidden = false;
  anchors.set(popup, anchor);
  positionNear(popup, anchor);
}

function hidePopup(popup) {
  popup.hidden = true;
  anchors.delete(popup);
}

for (const eventName of ["scroll", "resize"]) {
  addEventListener(eventName, () => anchors.forEach((anchor, popup) => positionNear(popup, anchor)));
}

const noticeText = createElement("span", { role: "alert" });
const dismissButton = createElement("button", { className: "chip", onclick: hideNotice }, "OK");
const notice = createElement("div", { className: "popup notice" }, noticeText, dismissButton);

export function showNotice(anchor, text) {
  showPopup(notice, anchor);
  noticeText.textContent = text;
  positionNear(notice, anchor);
}

export function hideNotice() {
  hidePopup(notice);
}

const editorInput = createElement("input", { required: true, autocomplete: "off" });
const saveButton = createElement("button", { className: "chip primary" }, "Save");
const editor = createElement("form", { className: "popup editor" }, editorInput, saveButton);

/** Edit `value` beside `anchor`. The editor stays open unless `onSubmit(text, form)` gives true. */
export function openEditor(anchor, { label, value = "", maxLength = 500, onSubmit }) {
  Object.assign(editorInput, { ariaLabel: label, placeholder: label, value, maxLength });
  editor.onsubmit = async (event) => {
    event.preventDefault();
    if (await onSubmit(editorInput.value, editor)) closeEditor();
  };
  showPopup(editor, anchor);
  editorInput.focus({ preventScroll: true });
  editorInput.select();
}

/** Show the editor again with its last text, after the job that it started was refused. */
export function reopenEditor(anchor) {
  showPopup(editor, anchor);
  return editor;
}

function closeEditor() {
  if (editor.contains(document.activeElement)) anchors.get(editor)?.focus({ preventScroll: true });
  hidePopup(editor);
}

addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  hideNotice();
  closeEditor();
});
addEventListener("pointerdown", ({ target }) => {
  if (target.closest?.(".popup")) return;
  hideNotice();
  hidePopup(editor);
});
