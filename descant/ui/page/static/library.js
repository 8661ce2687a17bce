// The library's rows: filtered by the search box, with times in the browser's locale.

import { mount as mountPanel } from "./panel.js";

const TIME_FORMAT = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "short" });

function normalizeText(text) {
  return text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
}

export function mount(context) {
  const { element, watch } = context;
  mountPanel(context);

  function updateRows() {
    const query = document.querySelector("#library-search input")?.value ?? "";
    const words = normalizeText(query).split(/\s+/);
    const rows = [...element.querySelectorAll("[data-search-text]")];
    for (const row of rows) {
      const text = normalizeText(row.dataset.searchText);
      row.hidden = !words.every((word) => text.includes(word));
      const time = row.querySelector("time");
      time.textContent = TIME_FORMAT.format(new Date(time.dateTime));
    }
    const noMatches = element.querySelector(".no-matches");
    if (noMatches) noMatches.hidden = !rows.length || rows.some((row) => !row.hidden);
  }

  addEventListener("input", ({ target }) => target.closest("#library-search") && updateRows());
  watch("value", updateRows);
  updateRows();
}
