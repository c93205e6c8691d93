// Substitutions: choosing two players swaps them, if that leaves a legal eleven.

import { count } from "./limits.js";

const nameOf = (token) => token.querySelector(".name").textContent;

class SquadSheet extends HTMLElement {
  connectedCallback() {
    this.roles = JSON.parse(this.dataset.roles);
    this.bench = this.querySelector(".bench");
    this.advice = this.querySelector("[role=status]");
    this.armbands = [...this.querySelectorAll("select")];
    this.addEventListener("click", ({ target }) => this.choose(target.closest(".token")));
    this.addEventListener("change", ({ target }) => {
      const other = this.armbands.find((each) => each !== target);
      if (other.value === target.value) other.value = target.dataset.was;
      this.draw();
    });
    this.draw();
  }

  get starters() {
    return [...this.querySelectorAll(".pitch .token")];
  }

  choose(token) {
    if (!token) return;
    const first = this.chosen;
    this.chosen = first ? null : token;
    if (!first) this.advice.textContent = `Swap ${nameOf(token)} with whom?`;
    else if (first === token) this.advice.textContent = "Choose two players to swap them.";
    else this.advice.textContent = this.swap(first, token);
    this.draw();
    token.focus();
  }

  // Returns what to tell the manager.
  swap(one, other) {
    const [leaving, coming] = this.bench.contains(one) ? [other, one] : [one, other];
    if (!this.bench.contains(coming)) return "Both of them start already.";
    const isSubstitution = !this.bench.contains(leaving);
    const eleven = this.starters.map((token) => (token === leaving ? coming : token).dataset);
    for (const [role, [fewest, most]] of Object.entries(this.roles)) {
      const playing = count(eleven, "role", role);
      if (playing < fewest) return `Your eleven needs at least ${fewest} ${role}.`;
      if (playing > most) return `Your eleven can have ${most} ${role} at most.`;
    }
    const mark = document.createComment("");
    leaving.replaceWith(mark);
    coming.replaceWith(leaving);
    mark.replaceWith(coming);
    if (isSubstitution) {
      const line = this.querySelector(`[data-line="${CSS.escape(coming.dataset.role)}"]`);
      if (!line.contains(coming)) line.append(coming);
      const armband = this.armbands.find(({ value }) => value === leaving.dataset.id);
      if (armband) armband.value = coming.dataset.id;
    }
    return `${nameOf(coming)} takes ${nameOf(leaving)}'s place. Save to keep it.`;
  }

  draw() {
    const fields = this.querySelectorAll("[name=players]");
    this.querySelectorAll(".token").forEach((token, place) => {
      const armband = this.armbands.findIndex(({ value }) => value === token.dataset.id);
      fields[place].value = token.dataset.id;
      token.ariaPressed = token === this.chosen;
      token.querySelector(".armband").textContent = ["C", "VC"][armband] ?? "";
    });
    const starting = this.starters.map(({ dataset }) => dataset.id);
    for (const select of this.armbands) {
      select.dataset.was = select.value;
      for (const option of select.options) {
        option.hidden = option.disabled = !starting.includes(option.value);
      }
    }
  }
}

customElements.define("squad-sheet", SquadSheet);
