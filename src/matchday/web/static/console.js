// What every page of the console does: name the reader's time zone, and show where they are.

const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
for (const input of document.querySelectorAll("input[data-zone]")) input.defaultValue = timeZone;

// On a phone the sections are a strip that scrolls sideways.
const current = document.querySelector(".sections [aria-current]");
if (current) current.parentElement.scrollLeft = current.offsetLeft - innerWidth / 3;

// A preview stands for the form as it was. Once that changes, it must not be applied.
document.addEventListener("input", () => document.querySelector("[data-preview]")?.remove());

// A scorer types over a number far more often than into one.
document.addEventListener("focusin", ({ target }) => target.matches(".counts input") && target.select());
if (document.activeElement.matches(".counts input")) document.activeElement.select();
