// Building elements. Users' text only ever becomes a text node or an attribute's value.

const PAGE_SIZE = 50;
const PLAIN_MARKS = ["faint", "code"]; // the others get a colour and a sign; see page.css

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else if (value !== undefined && value !== null) element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const number = (value) => value.toLocaleString("en-US");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const classOf = (mark) => (!mark || PLAIN_MARKS.includes(mark) ? mark : `marked ${mark}`);
const scrolling = (child) => html("div", { class: "scrolls" }, child);

// Asks the list for the findings about a subject, perhaps only those in one period.
const choose = (subject, period) => document.dispatchEvent(new CustomEvent("choose", { detail: { subject, period } }));
const link = (text, subject) => html("button", { class: "link", onclick: () => choose(subject) }, text);

// The content is made when it is first opened.
function folding(className, summary, isOpen, content) {
  const details = html("details", { class: className }, html("summary", {}, summary));
  const fill = () => details.open && details.children.length === 1 && details.append(html("div", {}, content()));
  details.open = isOpen;
  details.addEventListener("toggle", fill);
  fill();
  return details;
}

// One page of the items at a time, so that the document stays small however many there are.
function paged(items, draw, size = PAGE_SIZE, first = 0) {
  const pages = Math.ceil(items.length / size);
  if (pages <= 1) return html("div", {}, draw(items));
  const view = html("div");
  const field = html("input", { type: "number", min: 1, max: pages, onchange: () => turn(0) });
  const previous = html("button", { onclick: () => turn(-1) }, "Previous");
  const next = html("button", { onclick: () => turn(1) }, "Next");
  function turn(by) {
    const page = Math.min(Math.max(Math.round(Number(field.value)) + by, 1), pages);
    field.value = page;
    previous.setAttribute("aria-disabled", page === 1);
    next.setAttribute("aria-disabled", page === pages);
    view.replaceChildren(html("div", {}, draw(items.slice((page - 1) * size, page * size))));
  }
  field.value = Math.floor(first / size) + 1;
  turn(0);
  const label = html("label", {}, "page ", field, ` of ${number(pages)}`);
  return html("div", {}, html("div", { class: "pager" }, previous, next, label), view);
}

// The up and down, or left and right, keys move the focus among elements.
function stepFocus(event, elements, back, forth) {
  const at = elements.indexOf(event.target);
  const to = { [back]: at - 1, [forth]: at + 1, Home: 0, End: elements.length - 1 }[event.key];
  if (at < 0 || !elements[to] || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  elements[to].focus();
}
