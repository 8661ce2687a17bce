// The chat box, with a chip that shows what the next message will apply to.

import { mount as mountPanel } from "./panel.js";
import { clearSelection, isViewingOtherVersion, screen, subscribeToScreen } from "./screen.js";
import { acceptDroppedFiles } from "./uploads.js";

export function mount(context) {
  const { element } = context;
  mountPanel(context);
  acceptDroppedFiles(element.querySelector("input[type=file]"));

  const textarea = element.querySelector("textarea");
  textarea.onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    textarea.form.requestSubmit(element.querySelector(".submit-button"));
  };

  const chip = element.querySelector(".selection-chip");
  chip.onclick = () => {
    clearSelection();
    dispatchEvent(new Event("show-current-version"));
  };
  subscribeToScreen(() => {
    const names = [
      isViewingOtherVersion() && `version ${screen.version}`,
      screen.bars.trim() && `bars ${screen.bars.trim()}`,
      ...screen.parts,
    ].filter(Boolean);
    chip.hidden = !names.length;
    chip.firstChild.textContent = `Changes apply to ${names.join(", ")}`;
    textarea.placeholder = screen.piece ? "Say what to change…" : "Describe a piece…";
  });
}
