// Which part of a graph to draw, and in which order. Nodes are numbers here.

const MOST_NODES = 36;
const MOST_EDGES = 60;
const MOST_SIDE_EDGES = 12; // beside the path through a large model
const STEPS_AT_EACH_END = 8;

// For each graph, made once: its edges as objects, those at each node, and the nodes' numbers by name.
const indexes = new WeakMap();

function indexOf(graph) {
  if (!indexes.has(graph)) {
    const edges = graph.edges.map(([source, target, labels, mark, hasArrow]) => ({
      source,
      target,
      labels,
      mark,
      hasArrow,
    }));
    const touching = graph.nodes.map(() => []);
    for (const edge of edges) for (const end of new Set([edge.source, edge.target])) touching[end].push(edge);
    indexes.set(graph, { edges, touching, numbers: new Map(graph.nodes.map((node, at) => [node.name, at])) });
  }
  return indexes.get(graph);
}

const isLoop = (edge) => edge.source === edge.target;

// The middle of a long path becomes a single edge.
function pathThrough(graph, { states, labels }) {
  const numbers = states.map((name) => indexOf(graph).numbers.get(name));
  const step = (from, to, label, mark) => ({
    source: numbers[from],
    target: numbers[to],
    labels: [label],
    mark,
    hasArrow: true,
  });
  const edges = labels.map((label, at) => step(at, at + 1, label ?? "", "path"));
  const [kept, skipped] = [STEPS_AT_EACH_END, edges.length - 2 * STEPS_AT_EACH_END];
  if (skipped > kept)
    edges.splice(kept, skipped, step(kept, kept + skipped, `${number(skipped)} more steps`, "path skip"));
  return { nodes: [...numbers.slice(0, 1), ...edges.map((edge) => edge.target)], edges };
}

// The whole graph if it can be read. Else the path with some ways off it, or what is nearest to the starts and marks.
function partOf(graph, route) {
  const path = pathThrough(graph, route);
  const starts = path.nodes.length ? path.nodes.slice(0, 1) : (graph.starts ?? []).slice(0, MOST_NODES / 3);
  const { edges: all, touching } = indexOf(graph);
  const isSmall = graph.nodes.length <= MOST_NODES && all.filter((edge) => !isLoop(edge)).length <= MOST_EDGES;
  const marked = path.nodes.length ? [] : [...graph.nodes.keys()].filter((at) => graph.nodes[at].mark);
  const seeds = isSmall ? [...graph.nodes.keys()] : [...path.nodes, ...starts, ...marked.slice(0, MOST_NODES / 3)];
  const others = isSmall
    ? all
    : path.nodes.length
      ? waysOff(path, touching)
      : nearest(seeds.length ? seeds : [0], touching);
  const edges = [...path.edges, ...others.map((edge) => apartFrom(path, edge)).filter((edge) => edge.labels.length)];
  const nodes = ordered([...starts, ...seeds, ...edges.map((edge) => edge.source)], edges);
  return { nodes, edges, starts, path: path.nodes };
}

// Each state of the path gets one before any gets a second.
function waysOff(path, touching) {
  const leaving = path.nodes.map((node) =>
    touching[node].filter((edge) => edge.source === node && apartFrom(path, edge).labels.length),
  );
  const rounds = Array.from({ length: MOST_SIDE_EDGES }, (_, round) => leaving.map((edges) => edges[round]));
  return rounds.flat().filter(Boolean).slice(0, MOST_SIDE_EDGES);
}

function nearest(seeds, touching) {
  const [nodes, edges] = [new Set(seeds), new Set()];
  for (const node of nodes) {
    for (const edge of touching[node]) {
      const other = edge.source === node ? edge.target : edge.source;
      if (edges.size < MOST_EDGES / 2 && (nodes.has(other) || nodes.size < MOST_NODES)) {
        nodes.add(other);
        edges.add(edge);
      }
    }
  }
  return [...edges];
}

function apartFrom(path, edge) {
  const taken = path.edges.find((step) => step.source === edge.source && step.target === edge.target);
  return { ...edge, labels: edge.labels.filter((label) => label !== taken?.labels[0]) };
}

// In reverse postorder, where only an edge that closes a cycle runs backwards. The path's edges are tried first.
function ordered(roots, edges) {
  const [seen, finished] = [new Set(), []];
  function visit(node) {
    if (seen.has(node)) return;
    seen.add(node);
    edges.filter((edge) => edge.source === node).forEach((edge) => visit(edge.target));
    finished.push(node);
  }
  roots.forEach(visit);
  return finished.reverse();
}
