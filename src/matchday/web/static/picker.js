// Draws a list of tick boxes as a team on a pitch, with its credits and limits.

import { complete, cost, count, missing, objection } from "./limits.js";

const tenths = (value) => (value / 10).toFixed(1);
const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

class TeamPicker extends HTMLElement {
  connectedCallback() {
    const { size, roles, perSide = Infinity, budget = Infinity } = this.dataset;
    this.limits = { size: +size, roles: JSON.parse(roles), perSide: +perSide, budget: +budget };
    this.players = this.all("[name=players]").map((box) => ({
      ...box.dataset,
      cost: +box.dataset.cost,
      box,
    }));
    this.armbands = this.all("[data-among=picked]");
    this.search = this.one("[type=search]");
    this.advice = this.one("[data-advice]");
    this.addEventListener("click", (event) => this.onClick(event));
    this.addEventListener("change", ({ target }) => this.onChange(target));
    this.search.addEventListener("input", () => this.filter());
    this.search.addEventListener("keydown", (event) => event.key === "Enter" && event.preventDefault());
    this.filter(this.one("[data-show]").dataset.show);
    this.draw();
  }

  one(selector) {
    return this.querySelector(selector);
  }

  all(selector) {
    return [...this.querySelectorAll(selector)];
  }

  get picked() {
    return this.players.filter(({ box }) => box.checked);
  }

  onClick(event) {
    const { target } = event;
    const button = target.closest("button");
    const player = this.players.find(({ box }) => box === target);
    if (player?.objection) {
      event.preventDefault();
      this.warn(player.objection);
    } else if (button?.matches("[data-show]")) {
      this.search.value = "";
      this.filter(button.dataset.show);
    } else if (button?.matches(".token")) {
      this.onToken(button);
    } else if (button?.matches("[data-complete]")) {
      this.fillUp();
    } else if (button?.matches("[data-save]") && this.picked.length < this.limits.size) {
      event.preventDefault();
      this.warn(this.progress());
    }
  }

  onChange(target) {
    if (target === this.search) return;
    if (this.armbands.includes(target)) {
      const other = this.armbands.find((each) => each !== target);
      if (other.value === target.value) other.value = "";
    }
    this.draw();
  }

  onToken(token) {
    const line = token.parentElement;
    this.search.value = "";
    this.filter(line.dataset.line);
    if (!token.player) return this.one(".player:not([hidden]) input")?.focus();
    token.player.box.checked = false;
    this.draw();
    (line.lastElementChild ?? this.search).focus({ preventScroll: true });
  }

  fillUp() {
    const playing = this.players.filter((player) => player.out === undefined);
    const team = complete(this.limits, this.picked, playing);
    if (!team) return this.warn("No team fits around these picks. Remove someone first.");
    team.forEach(({ box }) => (box.checked = true));
    const taken = this.armbands.map(({ value }) => value);
    const dearest = team.filter(({ box }) => !taken.includes(box.value)).sort((a, b) => b.cost - a.cost);
    this.armbands.forEach((select) => (select.value ||= dearest.shift().box.value));
    this.draw();
  }

  filter(role = this.shownRole) {
    this.shownRole = role;
    const wanted = folded(this.search.value.trim());
    for (const { box, name, side, role: own } of this.players) {
      box.parentElement.hidden = wanted ? !folded(`${name} ${side}`).includes(wanted) : own !== role;
    }
    for (const button of this.all("[data-show]")) {
      button.ariaPressed = !wanted && button.dataset.show === role;
    }
  }

  warn(text) {
    this.advice.textContent = text;
    this.advice.className = "down";
  }

  progress() {
    const short = this.limits.size - this.picked.length;
    if (short) return `Pick ${short} more.`;
    if (this.armbands.some(({ value }) => !value)) return "Choose a captain and a vice-captain.";
    if (!("hit" in this.dataset)) return "Ready to save.";
    const made = this.picked.filter(({ box }) => !box.defaultChecked).length;
    const hit = Math.max(0, made - (this.dataset.free ?? made)) * this.dataset.hit;
    const summary = `${made} transfer${made === 1 ? "" : "s"}, ${hit ? `costing ${hit} points` : "free"}.`;
    this.one("[data-save]").dataset.confirm = `${summary} Transfers cannot be undone.`;
    return made ? summary : "Remove a player to replace them.";
  }

  draw() {
    const { picked, limits } = this;
    for (const player of this.players) {
      player.objection = player.box.checked ? "" : objection(limits, picked, player);
      player.box.ariaDisabled = Boolean(player.objection);
    }
    const values = picked.map(({ box }) => box.value);
    for (const select of this.all("[data-among]")) {
      for (const option of [...select.options].slice(1)) {
        const isOffered = values.includes(option.value) === (select.dataset.among === "picked");
        option.hidden = option.disabled = !isOffered;
        if (option.selected && !isOffered) select.value = "";
      }
    }
    for (const button of this.all("[data-show]")) {
      button.lastElementChild.textContent = count(picked, "role", button.dataset.show);
    }
    this.one("[data-count]").textContent = this.one("progress").value = picked.length;
    this.one("[data-left]")?.replaceChildren(tenths(limits.budget - cost(picked)));
    this.advice.textContent = this.progress();
    this.advice.className = "";
    const gaps = missing(limits.roles, picked);
    for (const line of this.all("[data-line]")) {
      const role = line.dataset.line;
      line.replaceChildren(
        ...picked.filter((player) => player.role === role).map((player) => this.token(role, player)),
        ...gaps.filter((gap) => gap === role).map(() => this.token(role)),
      );
    }
  }

  token(role, player) {
    const token = this.one("template").content.firstElementChild.cloneNode(true);
    const armband = this.armbands.findIndex(({ value }) => value === player?.box.value);
    token.player = player;
    token.className = player ? `token side-${player.kit}` : "token vacant";
    token.ariaLabel = player ? `Remove ${player.name}` : `Add a ${role}`;
    token.querySelector(".name").textContent = player?.name ?? role;
    token.querySelector(".note").textContent = player ? tenths(player.cost) : "Add";
    token.querySelector(".armband").textContent = ["C", "VC"][armband] ?? "";
    return token;
  }
}

customElements.define("team-picker", TeamPicker);
