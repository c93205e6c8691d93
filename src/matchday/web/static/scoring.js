// The scorer's keys. `j` and `k` move between the elements marked `data-stop`, and any other key
// presses the control whose `data-key` it is: within the current stop, or else outside them all.

const SETTING = "matchday-shortcuts";
const toggle = document.querySelector("[name=shortcuts]");
toggle.checked = localStorage.getItem(SETTING) !== "off";
toggle.addEventListener("change", () => localStorage.setItem(SETTING, toggle.checked ? "on" : "off"));

function move(step, from) {
  const stops = [...document.querySelectorAll("[data-stop]")];
  stops[from ? stops.indexOf(from) + step : 0]?.focus();
}

function press(key, stop) {
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const control =
    stop?.querySelector(selector) ?? document.querySelector(`${selector}:not([data-stop] *)`);
  control?.focus();
  control?.click();
}

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  const isTyping = target.closest("input:not([type=checkbox]), select, textarea, dialog");
  if (!toggle.checked || isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const stop = target.closest("[data-stop]");
  if (key === "j" || key === "k") move(key === "j" ? 1 : -1, stop);
  else if (!event.repeat) press(key, stop);
});

// A new ball redraws the rows beneath it. The scorer keeps their place, if it is still there.
let place = "";
document.addEventListener("focusin", ({ target }) => (place = target.closest("[data-stop]")?.id));
new MutationObserver(() => {
  if (place && document.activeElement === document.body) {
    document.getElementById(place)?.focus({ preventScroll: true });
  }
}).observe(document.querySelector("main"), { childList: true, subtree: true });
