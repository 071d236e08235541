// A layered layout (Sugiyama, Tagawa and Toda, 1981). Layers follow each other "along"; a layer spreads "across".
// Each edge has a slot in every layer that it crosses, and one of these holds its label, so nothing overlaps.

const GAP = { across: 14, along: 22 };
const SWEEPS = 12;

const mean = (values, otherwise) => (values.length ? values.reduce((a, b) => a + b) / values.length : otherwise);

// Nodes and edges have a `size` of [across, along]. An edge that runs against the order of the nodes
// is laid out backwards. Gives the slots of the nodes, and for each edge its slots from the source.
function layOut(nodes, edges) {
  const ranks = nodes.map(() => 0);
  const ends = edges.map(({ source, target }) => [Math.min(source, target), Math.max(source, target)]);
  for (const [upper, lower] of [...ends].sort((a, b) => a[0] - b[0])) {
    ranks[lower] = Math.max(ranks[lower], ranks[upper] + 2);
  }
  const layers = Array.from({ length: Math.max(...ranks) + 1 }, () => []);
  function slot(rank, size) {
    const made = { size, before: [], after: [], across: layers[rank].length };
    layers[rank].push(made);
    return made;
  }
  const slots = nodes.map((node, at) => slot(ranks[at], node.size));
  const routes = edges.map((edge, at) => {
    const [upper, lower] = ends[at];
    const chain = [slots[upper]];
    const labelled = edge.source === upper ? ranks[upper] + 1 : ranks[lower] - 1;
    for (let rank = ranks[upper] + 1; rank < ranks[lower]; rank++) {
      chain.push(slot(rank, rank === labelled ? edge.size : [0, 0]));
    }
    chain.push(slots[lower]);
    chain.slice(1).forEach((next, step) => {
      next.before.push(chain[step]);
      chain[step].after.push(next);
    });
    return edge.source === upper ? chain : chain.reverse();
  });
  untangle(layers);
  return { slots, routes, size: [spread(layers), stack(layers)] };
}

function untangle(layers) {
  let best = { crossings: Infinity };
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const layer of sweep % 2 ? [...layers].reverse() : layers) {
      const others = (slot) => (sweep % 2 ? slot.after : slot.before).map((other) => other.across);
      const wishes = new Map(layer.map((slot) => [slot, mean(others(slot), slot.across)]));
      layer.sort((a, b) => wishes.get(a) - wishes.get(b)).forEach((slot, at) => (slot.across = at));
    }
    const crossings = layers.reduce((sum, layer) => sum + crossingsAfter(layer), 0);
    if (crossings < best.crossings) best = { crossings, layers: layers.map((layer) => [...layer]) };
  }
  layers.splice(0, layers.length, ...best.layers);
}

function crossingsAfter(layer) {
  const lines = layer.flatMap((slot) => slot.after.map((next) => [slot.across, next.across]));
  return lines.reduce((sum, [a, b]) => sum + lines.filter(([c, d]) => a < c && b > d).length, 0);
}

// Moves each slot towards its neighbours, and gives the extent across.
function spread(layers) {
  layers.forEach((layer) => place(layer, () => 0));
  for (let sweep = 0; sweep < 4 * SWEEPS; sweep++) {
    for (const layer of sweep % 2 ? [...layers].reverse() : layers) {
      place(layer, (slot) =>
        mean(
          [...slot.before, ...slot.after].map((other) => other.across),
          slot.across,
        ),
      );
    }
  }
  const all = layers.flat();
  const least = Math.min(...all.map((slot) => slot.across - slot.size[0] / 2));
  all.forEach((slot) => (slot.across -= least));
  return Math.max(...all.map((slot) => slot.across + slot.size[0] / 2));
}

// As near to their wishes as their order and sizes allow: slots that would overlap move as one group.
function place(layer, wish) {
  const groups = [];
  let used = 0;
  for (const slot of layer) {
    const offset = used + slot.size[0] / 2;
    used += slot.size[0] + GAP.across;
    let group = [{ slot, offset, shift: wish(slot) - offset }];
    while (groups.length && shiftOf(groups.at(-1)) > shiftOf(group)) group = [...groups.pop(), ...group];
    groups.push(group);
  }
  for (const group of groups) {
    const shift = shiftOf(group);
    group.forEach(({ slot, offset }) => (slot.across = offset + shift));
  }
}

const shiftOf = (group) => mean(group.map((member) => member.shift));

// Gives each layer its place and depth, and the extent along. Edges that run far across get more room to turn.
function stack(layers) {
  let used = 0;
  for (const layer of layers) {
    const depth = Math.max(...layer.map((slot) => slot.size[1]));
    const runs = layer.flatMap((slot) => slot.before.map((other) => Math.abs(other.across - slot.across)));
    used += runs.length && GAP.along + Math.min(Math.max(...runs) / 8, 3 * GAP.along);
    layer.forEach((slot) => Object.assign(slot, { along: used + depth / 2, depth }));
    used += depth;
  }
  return used;
}
