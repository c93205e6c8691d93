// What every page does: local times, forms, regions that refresh themselves, and copying.

import "./forms.js";
import { keepFresh } from "./regions.js";
import { keepTime } from "./times.js";

keepTime();
keepFresh();

document.addEventListener("click", async ({ target }) => {
  const button = target.closest("[data-copy]");
  if (!button) return;
  button.previousElementSibling.select();
  // Browsers offer the clipboard only over HTTPS, and an office network often has none.
  if (navigator.clipboard) await navigator.clipboard.writeText(button.dataset.copy);
  else document.execCommand("copy");
  button.textContent = "Copied";
});
