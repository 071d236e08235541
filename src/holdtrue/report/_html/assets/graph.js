// The one drawing of graphs: models, paths through them, state diagrams and conflicts.

const MOST = { nodes: 36, edges: 90, lines: 4, letters: 26, stepsAtEachEnd: 8 };
const LETTER = 7.3; // the size of .graph's font
const LINE = 16;
const MARGIN = 6;
const SIGNS = { bad: "✗ ", violated: "✗ ", unknown: "? " };

const indexes = new WeakMap();

function indexOf(graph) {
  if (!indexes.has(graph)) {
    const touching = graph.nodes.map(() => []);
    for (const edge of graph.edges) for (const end of new Set(edge.slice(0, 2))) touching[end].push(edge);
    indexes.set(graph, { touching, numbers: new Map(graph.nodes.map((node, at) => [node.name, at])) });
  }
  return indexes.get(graph);
}

// A path's states and edges. The middle of a long one becomes a single edge.
function pathThrough(graph, { states, labels }) {
  const numbers = states.map((name) => indexOf(graph).numbers.get(name));
  const edges = labels.map((label, at) => [numbers[at], numbers[at + 1], label ?? "", "path", true]);
  const kept = MOST.stepsAtEachEnd;
  if (edges.length > 3 * kept) {
    const skipped = `${number(edges.length - 2 * kept)} more steps`;
    edges.splice(kept, edges.length - 2 * kept, [numbers[kept], numbers.at(-kept - 1), skipped, "path skip", true]);
  }
  return { nodes: [...numbers.slice(0, 1), ...edges.map((edge) => edge[1])], edges };
}

// As much as can be read: what matters most, and then what is nearest to that.
function partOf(graph, path) {
  const { touching } = indexOf(graph);
  const marked = [...graph.nodes.keys()].filter((at) => graph.nodes[at].mark).slice(0, MOST.nodes / 3);
  const chosen = new Set(path.nodes.length ? path.nodes : [...(graph.starts ?? []).slice(0, MOST.nodes / 3), ...marked]);
  const isSmall = graph.nodes.length <= MOST.nodes;
  const room = isSmall || !path.nodes.length ? MOST.nodes : Math.min(MOST.nodes, chosen.size + 12);
  const add = (node) => chosen.size < room && chosen.add(node);
  for (const node of chosen) touching[node].forEach(([source, target]) => add(source === node ? target : source));
  if (isSmall || !path.nodes.length) graph.nodes.forEach((_, node) => add(node));

  const onPath = new Set(path.edges.map((edge) => String(edge.slice(0, 3))));
  const isShown = (edge) => chosen.has(edge[1]) && !onPath.has(String(edge.slice(0, 3)));
  const others = [...chosen].flatMap((node) => touching[node].filter((edge) => edge[0] === node && isShown(edge)));
  const bundles = new Map(); // edges between the same two nodes share a line
  for (const [source, target, label, mark = "", hasArrow = true] of [...path.edges, ...others]) {
    const key = String([source, target, mark, hasArrow]);
    if (!bundles.has(key) && bundles.size < MOST.edges) bundles.set(key, { source, target, mark, hasArrow, labels: [] });
    bundles.get(key)?.labels.push(label);
  }
  return { nodes: chosen, edges: [...bundles.values()] };
}

// In reverse postorder, where only an edge that closes a cycle runs backwards. The path's edges are tried first.
function ordered(part, starts) {
  const [seen, finished] = [new Set(), []];
  function visit(node) {
    if (seen.has(node) || !part.nodes.has(node)) return;
    seen.add(node);
    part.edges.filter((edge) => edge.source === node).forEach((edge) => visit(edge.target));
    finished.push(node);
  }
  [...starts, ...part.nodes].forEach(visit);
  return finished.reverse();
}

const clipped = (lines, rest) => (lines.length > MOST.lines ? [...lines.slice(0, MOST.lines - 1), rest] : lines);
const wrapped = (text) => text.match(new RegExp(`\\S.{0,${MOST.letters - 1}}(?=\\s|$)|\\S{${MOST.letters}}`, "gu")) ?? [];
const linesOf = (labels) => clipped([...new Set(labels)].flatMap(wrapped), "…");
const widthOf = (line) => LETTER * (line.length + (line.match(/[\u2e80-\ud7ff\uf900-\uff60]/g)?.length ?? 0));
const boxOf = (lines, padding) => [Math.max(0, ...lines.map(widthOf)) + 2 * padding, lines.length * LINE + padding];

function drawGraph(graph, route = { states: [], labels: [] }) {
  const path = pathThrough(graph, route);
  const part = partOf(graph, path);
  const starts = path.nodes.length ? path.nodes.slice(0, 1) : (graph.starts ?? []);
  const order = ordered(part, starts);
  const nodes = order.map((at) => {
    const { name, mark, subject } = graph.nodes[at];
    const names = linesOf([`${starts.includes(at) ? "▶ " : ""}${SIGNS[mark] ?? ""}${name}`]);
    const labels = part.edges.filter((edge) => edge.source === at && edge.target === at).flatMap((edge) => edge.labels);
    const loops = linesOf(labels.map((label) => `↻ ${label}`));
    const className = ["node", mark, path.nodes.includes(at) && "path"].filter(Boolean).join(" ");
    return { name, subject, className, names, loops, box: boxOf([...names, ...loops], 12) };
  });
  const edges = part.edges
    .filter((edge) => edge.source !== edge.target)
    .map((edge) => {
      const lines = linesOf(edge.labels);
      const box = lines.length ? boxOf(lines, 2) : [0, 0];
      return { ...edge, source: order.indexOf(edge.source), target: order.indexOf(edge.target), lines, box };
    });
  return [scrolling(picture(nodes, edges)), caption(graph, part, path, starts), edgeList(graph, part)];
}

// From left to right if that fits the window, and else from top to bottom.
function picture(nodes, edges) {
  const [sideways, upright] = [([a, b]) => [b, a], (pair) => pair].map((turn) => {
    const sized = (each) => ({ ...each, size: turn(each.box) });
    const layout = layOut(nodes.map(sized), edges.map(sized));
    return { ...layout, turn, box: turn(layout.size).map((length) => length + 2 * MARGIN) };
  });
  const room = document.querySelector("main").clientWidth - 2 * LINE;
  const fits = (layout) => layout.box[0] * 0.85 <= room;
  const isSideways = fits(sideways) ? !fits(upright) || sideways.box[1] < upright.box[1] : sideways.box[0] < upright.box[0];
  const { slots, routes, turn, box } = isSideways ? sideways : upright;
  const scale = Math.min(Math.max(room / box[0], 0.75), 1);
  const size = { width: box[0] * scale, height: box[1] * scale, viewBox: `${-MARGIN} ${-MARGIN} ${box.join(" ")}` };
  const drawnEdges = edges.map((edge, at) => drawEdge(edge, routes[at], turn)).reverse(); // the path on top
  return svg("svg", { class: "graph", ...size }, drawnEdges, nodes.map((node, at) => drawNode(node, slots[at], turn)));
}

function labelled([x, y], [width, height], lines, firstLoop = lines.length) {
  const top = y - ((lines.length - 1) * LINE) / 2;
  const texts = lines.map((line, at) => svg("text", { x, y: top + at * LINE, class: at < firstLoop ? null : "loop" }, line));
  return [svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: 5 }), texts];
}

function drawNode({ name, subject, className, names, loops, box }, slot, turn) {
  const onkeydown = (event) => [" ", "Enter"].includes(event.key) && (event.preventDefault(), choose(subject));
  const asLink = subject ? { role: "button", tabindex: 0, onclick: () => choose(subject), onkeydown } : {};
  const drawn = labelled(turn([slot.across, slot.along]), box, [...names, ...loops], names.length);
  return svg("g", { class: className, ...asLink }, svg("title", {}, name), drawn);
}

// Where an edge meets a slot. The edges on one side of a node are spread over it, in the order of their other ends.
function port(slot, other) {
  const side = [...(other.along > slot.along ? slot.after : slot.before)].sort((a, b) => a.across - b.across);
  return slot.across + ((side.indexOf(other) + 1) / (side.length + 1) - 0.5) * slot.size[0];
}

function drawEdge({ mark, hasArrow, labels, lines, box }, route, turn) {
  const way = Math.sign(route[1].along - route[0].along);
  const point = (across, along) => turn([across, along]).join(" ");
  const [first, last] = [route[0], route.at(-1)];
  const tip = [port(last, route.at(-2)), last.along - (way * last.size[1]) / 2];
  let curve = `M ${point(port(first, route[1]), first.along + (way * first.size[1]) / 2)}`;
  route.slice(1).forEach((to, step) => {
    const from = route[step];
    const [a, b] = [port(from, to), port(to, from)];
    const leaves = from.along + (way * from.depth) / 2;
    const arrives = to.along - way * (to.depth / 2 + (to === last && hasArrow ? 8 : 0));
    const middle = (leaves + arrives) / 2;
    curve += ` L ${point(a, leaves)} C ${point(a, middle)} ${point(b, middle)} ${point(b, arrives)}`;
  });
  const base = tip[1] - (hasArrow ? way * 8 : 0);
  return svg(
    "g",
    { class: `edge ${mark}` },
    svg("title", {}, labels.join(", ")),
    svg("path", { d: `${curve} L ${point(tip[0], base)}` }),
    hasArrow && svg("polygon", { points: `${point(...tip)} ${point(tip[0] - 4.5, base)} ${point(tip[0] + 4.5, base)}` }),
    lines.length && labelled(turn([route[1].across, route[1].along]), box, lines),
  );
}

function caption(graph, part, path, starts) {
  const shown = part.edges.reduce((sum, edge) => sum + (edge.mark.includes("skip") ? 0 : edge.labels.length), 0);
  const sizes = `${part.nodes.size} of ${counted(graph.nodes.length, "node")} and ${shown} of ${counted(graph.edges.length, "edge")}`;
  const isWhole = part.nodes.size === graph.nodes.length && shown >= graph.edges.length;
  const sentences = [
    !isWhole && `Only a part is drawn${path.nodes.length ? ", around the path" : ""}: ${sizes}.`,
    starts.length && "▶ is a start.",
    graph.nodes.some((node) => node.mark === "bad") && "✗ is a bad state.",
    part.edges.some((edge) => edge.source === edge.target) && "↻ is an edge from a node to itself.",
    path.edges.length && "The thick edges are the path; the others may be on or off.",
  ];
  return html("p", { class: "faint" }, sentences.filter(Boolean).join(" "));
}

function edgeList(graph, part) {
  const row = ({ source, target, labels }) => [graph.nodes[source].name, labels.join(", "), graph.nodes[target].name];
  const table = () => drawTable({ titles: ["from", "by", "to"], rows: part.edges.map(row), look: "code" });
  return part.edges.length && folding("faint aside", "These edges as a table", false, table);
}
