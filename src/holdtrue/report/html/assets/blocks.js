// A function for each block in blocks.py.

let model; // what a route runs through

const DRAW = {
  text: ({ text, mark }) => html("p", { class: classOf(mark) }, text),
  lines: ({ lines }) => html("pre", {}, lines.join("\n")),
  section: ({ title, blocks, mark, folded }) =>
    folding("section", html("span", { class: classOf(mark) }, title), !folded, () => drawBlocks(blocks)),
  table: drawTable,
  tree: (tree) => html("ul", { class: "tree code" }, drawBranch(tree)),
  graph: (graph) => drawGraph(graph),
  gallery: ({ graphs }) =>
    paged(
      graphs,
      (some) =>
        html(
          "div",
          { class: "gallery" },
          some.map((graph) => html("div", {}, drawGraph(graph))),
        ),
      12,
    ),
  route: (route) => drawGraph(model, route),
  timeline: drawTimeline,
  timing: drawTiming,
};

const drawBlocks = (blocks) => blocks.map((block) => DRAW[block.type](block));

function drawTable({ titles, rows, look }) {
  const head = () =>
    titles.length &&
    html(
      "tr",
      {},
      titles.map((title) => html("th", { scope: "col" }, title)),
    );
  const row = (cells) => html("tr", {}, cells.map(drawCell));
  return paged(rows, (some) => scrolling(html("table", { class: look }, head(), some.map(row))));
}

function drawCell(cell) {
  if (typeof cell === "number") return html("td", { class: "number" }, number(cell));
  const { text, mark, subject } = typeof cell === "string" ? { text: cell } : cell;
  return html("td", { class: classOf(mark) }, subject ? link(text, subject) : text);
}

function drawBranch({ lines: [text, ...details], children, mark }) {
  return html(
    "li",
    {},
    mark && html("span", { class: classOf(mark) }, mark),
    html("span", {}, details.length ? `${text}:` : text),
    details.map((detail) => html("span", { class: "faint" }, detail)),
    children.length && html("ul", {}, children.map(drawBranch)),
  );
}
