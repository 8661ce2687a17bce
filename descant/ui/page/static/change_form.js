// The Change tab: the selection as inputs, and a change in words or by a shortcut.

import { sendAction } from "./actions.js";
import { createElement } from "./dom.js";
import { mount as mountPanel } from "./panel.js";
import { screen, subscribeToScreen, updateScreen } from "./screen.js";

export function mount(context) {
  mountPanel(context);
  const form = context.element.querySelector("form");
  const { bars: barsInput, value: textInput, temperature: slider } = form.elements;
  const partList = form.querySelector(".parts-field .chips");
  const amountOutput = form.querySelector("output");
  let temperature = null; // until the slider is moved, the words set the amount

  function setTemperature(value) {
    temperature = value;
    amountOutput.value = value ?? amountOutput.defaultValue;
    slider.value = value ?? slider.defaultValue;
  }

  slider.oninput = () => setTemperature(slider.valueAsNumber);
  barsInput.oninput = () => updateScreen({ bars: barsInput.value });
  partList.onchange = () => updateScreen({ parts: new FormData(form).getAll("parts") });
  form.onsubmit = (event) => {
    event.preventDefault();
    const { value } = textInput;
    const onSuccess = () => {
      if (textInput.value === value) textInput.value = "";
      setTemperature(null);
    };
    sendAction(event.submitter, "amend", { value, fields: { shortcut: event.submitter.value, temperature }, onSuccess });
  };

  let listedNames;
  subscribeToScreen(() => {
    if (barsInput.value !== screen.bars) barsInput.value = screen.bars;
    if (String(listedNames) !== String(screen.partNames)) {
      listedNames = screen.partNames;
      partList.replaceChildren(...listedNames.map(createPartCheckbox));
    }
    for (const checkbox of partList.querySelectorAll("input")) checkbox.checked = screen.parts.includes(checkbox.value);
  });
}

function createPartCheckbox(name) {
  const checkbox = createElement("input", { type: "checkbox", name: "parts", value: name });
  return createElement("label", { className: "part-option" }, checkbox, name);
}
