// Sending actions and view requests to the server. protocol.py defines the messages.

import { fetchJson } from "./http.js";
import { hideNotice, showNotice } from "./popups.js";
import { clearSelection, isViewingOtherVersion, screen } from "./screen.js";

const channel = Promise.withResolvers(); // resolves to Gradio's trigger function
let pendingJob = null;

export function mount({ props, trigger, watch }) {
  channel.resolve(trigger);
  let lastNonce;
  watch("value", () => {
    const result = props.value;
    if (!result?.nonce || result.nonce === lastNonce) return;
    lastNonce = result.nonce;
    handleResult(result);
  });
  requestView({ piece: location.hash.slice(1), is_initial: true });
}

function handleResult({ error, isJob, isSelectionUsed }) {
  if (isSelectionUsed) clearSelection();
  const job = isJob ? pendingJob : null;
  if (isJob) pendingJob = null;
  if (!error) return job?.onSuccess?.();
  // The chat shows the refusal of a typed message, and of a job that was stopped.
  if (isJob && (!job || job.isStopped || job.anchor.closest("#conversation"))) return;
  showNotice(job?.onRefusal?.() ?? job?.anchor, error);
}

export function isJobPending() {
  return Boolean(document.querySelector(".working"));
}

/** Ask Gradio to render the panels. `view` has the fields of a ViewRequest. */
export async function requestView(view) {
  (await channel.promise)("submit", { piece: screen.piece, ...view });
}

/**
 * Post `action`, and show any refusal beside `anchor`. Resolves to whether it was fully accepted.
 * For an action that starts a job, `onSuccess` or `onRefusal` runs when that ends; `onRefusal` may
 * return another anchor. `isVersionFixed` pins the action to the version on screen.
 */
export async function sendAction(anchor, action, { value = "", fields = {}, isVersionFixed, ...callbacks } = {}) {
  hideNotice();
  if (pendingJob && ["stop", "erase"].includes(action)) pendingJob.isStopped = true;
  const { piece, bars, parts } = screen;
  const version = isVersionFixed || isViewingOtherVersion() ? screen.version : null;
  try {
    const response = await postAction({ action, value, fields, screen: { piece, version, bars: bars.trim(), parts } });
    if (response.view?.job) pendingJob = { anchor, ...callbacks };
    if (response.view) requestView(response.view);
    if (response.notice) showNotice(anchor, response.notice);
    return !response.keeps_input;
  } catch (error) {
    showNotice(anchor, error.message);
    return false;
  }
}

export function postAction(request) {
  const headers = { "Content-Type": "application/json" };
  return fetchJson("/studio/actions", { method: "POST", headers, body: JSON.stringify(request) });
}

/** Request `view` once the server is known to be reachable, since Gradio fails silently. */
export async function navigate(anchor, view) {
  if (await sendAction(anchor, "ping")) requestView(view);
}
