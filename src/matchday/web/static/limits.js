// A formation's limits, as advice while someone picks. The server has the last word.

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
export const cost = (players) => sum(players.map((player) => player.cost));
export const count = (players, key, value) => players.filter((p) => p[key] === value).length;

// Why this player cannot join the picked ones, or "" if they can.
export function objection({ size, roles, perSide, budget }, picked, player) {
  const team = [...picked, player];
  if (team.length > size) return `You have all ${size}. Remove someone first.`;
  const most = roles[player.role][1];
  if (count(team, "role", player.role) > most) return `You can have ${most} ${player.role} at most.`;
  if (count(team, "side", player.side) > perSide) return `At most ${perSide} from ${player.side}.`;
  const needed = missing(roles, team);
  if (needed.length > size - team.length) return `You still need ${[...new Set(needed)].join(", ")}.`;
  return cost(team) > budget ? "You have too few credits left." : "";
}

// One role for each place that must still be filled.
export function missing(roles, team) {
  return Object.entries(roles).flatMap(([role, [fewest]]) =>
    Array(Math.max(0, fewest - count(team, "role", role))).fill(role),
  );
}

// Adds players at random, and of a few legal teams keeps the dearest. Null if none is found.
export function complete(limits, picked, candidates) {
  const found = [];
  for (let tries = 0; tries < 400 && found.length < 12; tries += 1) {
    // Early tries lean towards dear players, and later ones towards cheap ones.
    const lean = 3 * tries - 200;
    const lots = candidates.map((player) => [Math.random() * 4000 + player.cost * lean, player]);
    const team = [...picked];
    for (const [, player] of lots.sort(([a], [b]) => a - b)) {
      if (team.length === limits.size) break;
      if (!team.includes(player) && !objection(limits, team, player)) team.push(player);
    }
    if (team.length === limits.size) found.push(team);
  }
  return found.sort((a, b) => cost(b) - cost(a))[0] ?? null;
}
