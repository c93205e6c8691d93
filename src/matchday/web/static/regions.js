// An element with an id and `data-refresh` is kept up to date from a fresh copy of its page.
// The attribute's value is the seconds between refreshes. Left empty, a script calls `refresh`.

import { localise } from "./times.js";

const PATIENCE_MILLISECONDS = 15_000;
let isRefreshing = false;
let isWanted = false;

export function parse(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html");
  localise(fresh);
  return fresh;
}

// Changes only what differs, so that focus, scrolling and what is being typed all survive.
function morph(old, fresh) {
  if (old.nodeName !== fresh.nodeName || old.id !== fresh.id) return old.replaceWith(fresh);
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("form[method=post]")) {
    // A form must not change under someone's hand, nor lose the key that a retry needs.
    if (old.matches(":focus-within, [aria-busy=true], :has(.refusal)")) return;
    if (old.getAttribute("action") !== fresh.getAttribute("action")) return old.replaceWith(fresh);
  }
  if (old.matches("details")) fresh.toggleAttribute("open", old.open);
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const [olds, freshes] = [[...old.childNodes], [...fresh.childNodes]];
  freshes.forEach((node, at) => (olds[at] ? morph(olds[at], node) : old.append(node)));
  olds.slice(freshes.length).forEach((node) => node.remove());
}

async function load() {
  const signal = AbortSignal.timeout(PATIENCE_MILLISECONDS);
  const response = await fetch(location.href, { headers: { "x-scripted": "1" }, signal });
  if (response.status === 204) return location.assign(response.headers.get("location"));
  if ([403, 404].includes(response.status)) return location.reload(); // It says why.
  if (!response.ok) throw new Error(response.statusText);
  const fresh = parse(await response.text());
  for (const region of document.querySelectorAll("[data-refresh]")) {
    const replacement = fresh.getElementById(region.id);
    if (replacement) morph(region, replacement);
  }
}

// One at a time. Calls that pile up meanwhile become one more.
export async function refresh() {
  isWanted = true;
  if (isRefreshing || document.hidden) return;
  isRefreshing = true;
  const warning = document.getElementById("connection");
  while (isWanted) {
    isWanted = false;
    warning.hidden = await load().then(() => true, () => false);
    if (!warning.hidden) {
      isWanted = true;
      await new Promise((resume) => setTimeout(resume, 2000 + 3000 * Math.random()));
    }
  }
  isRefreshing = false;
}

export function keepFresh() {
  let seconds = 0;
  setInterval(() => {
    seconds += 1;
    const regions = [...document.querySelectorAll("[data-refresh]")];
    if (regions.some(({ dataset }) => seconds % Number(dataset.refresh) === 0)) refresh();
  }, 1000);
  document.addEventListener("visibilitychange", () => isWanted && refresh());
}
