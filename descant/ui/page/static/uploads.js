// Uploading MIDI files and listening histories, one after another.

import { requestView } from "./actions.js";
import { fetchJson } from "./http.js";
import { showNotice } from "./popups.js";

export async function uploadFiles(input, files) {
  const label = input.parentElement;
  const errors = [];
  let view = {};
  label.ariaBusy = true;
  for (const file of files) {
    try {
      if (file.size > Number(input.dataset.maxBytes)) throw Error(`${file.name} ${input.dataset.sizeError}`);
      const url = `/studio/uploads?name=${encodeURIComponent(file.name)}`;
      const { piece } = await fetchJson(url, { method: "POST", body: file });
      view = piece ? { piece, play: true, tab: "change" } : { tab: "taste", ...view };
    } catch (error) {
      errors.push(error.message);
    }
  }
  label.ariaBusy = false;
  input.value = "";
  const refusal = [...new Set(errors)].join("\n");
  if (refusal) showNotice(label, refusal);
  requestView({ ...view, refusal });
}

/** Upload the files that are dropped anywhere on the page, through `defaultInput`. */
export function acceptDroppedFiles(defaultInput) {
  addEventListener("dragover", (event) => event.preventDefault());
  addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    const input = event.target.closest?.(".drop-zone")?.querySelector("input") ?? defaultInput;
    uploadFiles(input, [...event.dataTransfer.files]);
  });
}
