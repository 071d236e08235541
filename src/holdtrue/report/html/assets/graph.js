// The one drawing of graphs: models, paths through them, state diagrams and conflicts.

const MOST_LINES = 5; // of a label
const LETTER = 7.3; // the size of .graph's font
const LINE = 16;
const MARGIN = 6;
const SIGNS = { bad: "✗ ", violated: "✗ ", unknown: "? " };

const clipped = (lines) => (lines.length > MOST_LINES ? [...lines.slice(0, MOST_LINES - 1), "…"] : lines);
// A line holds the rest, or else ends at a comma, at a space, or within a word.
const PIECE = /\S.{0,26}$|\S.{0,26},(?= )|\S.{0,26}(?= )|\S{1,26}/gu;
const wrapped = (text) => text.match(PIECE) ?? [];
const linesOf = (labels) => clipped([...new Set(labels)].flatMap(wrapped));
const widthOf = (line) => LETTER * (line.length + (line.match(/[\u2e80-\ud7ff\uf900-\uff60]/g)?.length ?? 0));
const boxOf = (lines, padding) => [Math.max(0, ...lines.map(widthOf)) + 2 * padding, lines.length * LINE + padding];

function drawGraph(graph, route = { states: [], labels: [] }) {
  const part = partOf(graph, route);
  const nodes = part.nodes.map((at) => {
    const { name, mark, subject } = graph.nodes[at];
    const names = linesOf([`${part.starts.includes(at) ? "▶ " : ""}${SIGNS[mark] ?? ""}${name}`]);
    const own = part.edges.filter((edge) => isLoop(edge) && edge.source === at);
    const loops = linesOf(
      own.flatMap(({ labels, hasArrow }) => labels.map((label) => (hasArrow ? `↻ ${label}` : label))),
    );
    const className = ["node", mark, part.path.includes(at) && "path"].filter(Boolean).join(" ");
    return { name, subject, className, names, loops, box: boxOf([...names, ...loops], 12) };
  });
  const edges = part.edges
    .filter((edge) => !isLoop(edge))
    .map((edge) => {
      const lines = linesOf(edge.labels);
      const box = lines.length ? boxOf(lines, 2) : [0, 0];
      return { ...edge, source: part.nodes.indexOf(edge.source), target: part.nodes.indexOf(edge.target), lines, box };
    });
  return [
    scrolling(picture(nodes, edges)),
    caption(graph, part),
    edges.some((edge) => edge.hasArrow) && edgeTable(graph, part),
  ];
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
  const isSideways = fits(sideways)
    ? !fits(upright) || sideways.box[1] < upright.box[1]
    : sideways.box[0] < upright.box[0];
  const { slots, routes, turn, box } = isSideways ? sideways : upright;
  const scale = Math.min(Math.max(room / box[0], 0.75), 1);
  const size = { width: box[0] * scale, height: box[1] * scale, viewBox: `${-MARGIN} ${-MARGIN} ${box.join(" ")}` };
  const drawnEdges = edges.map((edge, at) => drawEdge(edge, routes[at], turn)).reverse(); // the path on top
  return svg(
    "svg",
    { class: "graph", ...size },
    drawnEdges,
    nodes.map((node, at) => drawNode(node, slots[at], turn)),
  );
}

function labelled([x, y], [width, height], lines, firstLoop = lines.length) {
  const top = y - ((lines.length - 1) * LINE) / 2;
  const texts = lines.map((line, at) =>
    svg("text", { x, y: top + at * LINE, class: at < firstLoop ? null : "loop" }, line),
  );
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
    hasArrow &&
      svg("polygon", { points: `${point(...tip)} ${point(tip[0] - 4.5, base)} ${point(tip[0] + 4.5, base)}` }),
    lines.length && labelled(turn([route[1].across, route[1].along]), box, lines),
  );
}

function caption(graph, { nodes, edges, starts, path }) {
  const shown = edges.reduce((sum, edge) => sum + (edge.mark.includes("skip") ? 0 : edge.labels.length), 0);
  const total = indexOf(graph).edges.reduce((sum, edge) => sum + edge.labels.length, 0);
  const sizes = `${nodes.length} of ${counted(graph.nodes.length, "node")} and ${shown} of ${counted(total, "edge")}`;
  const sentences = [
    (nodes.length < graph.nodes.length || shown < total) && `Only a part is drawn: ${sizes}.`,
    starts.length && "▶ is a start.",
    nodes.some((node) => graph.nodes[node].mark === "bad") && "✗ is a bad state.",
    edges.some((edge) => isLoop(edge) && edge.hasArrow) && "↻ leads back to the same state.",
    path.length > 1 && "The thick edges are the path; the others may be on or off.",
  ];
  return html("p", { class: "faint" }, sentences.filter(Boolean).join(" "));
}

// With the labels in full, and for those who cannot see the picture.
function edgeTable(graph, { edges }) {
  const row = ({ source, target, labels }) => [graph.nodes[source].name, labels.join(", "), graph.nodes[target].name];
  const table = () => drawTable({ titles: ["from", "by", "to"], rows: edges.map(row), look: "code" });
  return folding("faint aside", "These edges as a table", false, table);
}
