// The conversation, which scrolls to its end when it changes.

import { mount as mountPanel } from "./panel.js";

export function mount(context) {
  mountPanel(context);
  const scrollToEnd = () => {
    const log = context.element.querySelector(".chat-messages");
    log?.scrollTo({ top: log.scrollHeight });
  };
  new MutationObserver(scrollToEnd).observe(context.element, { subtree: true, childList: true, characterData: true });
  scrollToEnd();
}
