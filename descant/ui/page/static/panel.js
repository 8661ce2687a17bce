// The behavior of server-rendered panels. A control's data attribute names what it does.

import { navigate, sendAction } from "./actions.js";
import { prepareFile } from "./http.js";
import { openEditor, showNotice } from "./popups.js";
import { uploadFiles } from "./uploads.js";

const BUTTON_HANDLERS = {
  action: (button, action) => sendAction(button, action, { value: button.value }),
  open: (button, piece) => navigate(button, { piece, play: true }),
  compare: (button, version) => navigate(button, { compared_version: Number(version), play: true }),
  sheetPart: (button, partNumber) => navigate(button, { sheet_part: Number(partNumber) }),
  rename: (button, piece) =>
    openEditor(button, {
      label: "Title",
      value: button.value,
      maxLength: Number(button.dataset.maxLength),
      onSubmit: (value, form) => sendAction(form, "rename", { value, fields: { piece } }),
    }),
  describe: (button, artist) =>
    openEditor(button, {
      label: "Genre or similar artist",
      onSubmit: (value, form) => sendAction(form, "describe", { value, fields: { artist } }),
    }),
};

export function mount({ element, watch }) {
  element.addEventListener("click", handleClick);
  element.addEventListener("submit", handleSubmit);
  element.addEventListener("change", ({ target }) => {
    if (target.files?.length) uploadFiles(target, [...target.files]);
  });
  watch("value", () => element.querySelector("form.roles")?.reset());
}

function handleClick(event) {
  const link = event.target.closest("a[href^='/files/']");
  if (link && event.isTrusted) {
    event.preventDefault();
    return downloadFile(link).catch((error) => showNotice(link, error.message));
  }
  const button = event.target.closest("button");
  const isSubmitter = button?.form && button.type === "submit";
  if (!button || isSubmitter || button.ariaDisabled === "true") return;
  const name = Object.keys(BUTTON_HANDLERS).find((key) => key in button.dataset);
  if (!name || (button.dataset.confirm && !confirm(button.dataset.confirm))) return;
  BUTTON_HANDLERS[name](button, button.dataset[name]);
  if ("scrollTop" in button.dataset) scrollTo({ top: 0 });
}

/** A form's text is cleared only if the server accepts it, and the user has not typed on. */
async function handleSubmit(event) {
  const { target: form, submitter } = event;
  event.preventDefault();
  if (!submitter?.dataset.action || form.ariaBusy === "true") return;
  const { value = "", ...fields } = Object.fromEntries(new FormData(form));
  const input = form.elements.value;
  if (input && !value.trim()) return;
  form.ariaBusy = true;
  const isAccepted = await sendAction(form, submitter.dataset.action, { value, fields });
  form.ariaBusy = false;
  if (isAccepted && input?.value === value) input.value = "";
}

async function downloadFile(link) {
  if (link.ariaBusy === "true") return;
  const copy = link.cloneNode();
  link.ariaBusy = true;
  await prepareFile(link.href).finally(() => (link.ariaBusy = false));
  copy.click();
}
