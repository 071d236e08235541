// The list of findings, and its filters.

const MOST_UNFOLDED = 3;
const MOST_SUGGESTED = 500;
const NOT_TEXT = new Set(["type", "mark", "look"]);

function textOf(value) {
  if (typeof value === "string") return value;
  let text = "";
  if (Array.isArray(value)) for (const each of value) text += `${textOf(each)}\n`;
  else for (const key in value) if (!NOT_TEXT.has(key)) text += `${textOf(value[key])}\n`;
  return text;
}

function mentions(finding, words) {
  const { kind, subjects, headline, when, place, blocks } = finding;
  finding.text ??= textOf([kind, subjects, headline, when, place, blocks]).toLowerCase();
  return words.every((word) => finding.text.includes(word));
}

function drawFinding({ mark, kind, subjects, headline, when, place, blocks }, isOpen) {
  const more = subjects.length > 6 ? ` and ${number(subjects.length - 6)} more` : "";
  const summary = [
    html("span", { class: classOf(mark) }, kind),
    html("b", {}, subjects.slice(0, 6).join(", ") + more),
    html("span", { class: "headline" }, headline),
    when && html("span", { class: "faint code" }, when),
  ];
  return folding("finding", summary, isOpen, () => [
    drawBlocks(blocks),
    place && html("p", { class: "faint code" }, place),
  ]);
}

function startList(findings) {
  const section = document.getElementById("findings");
  const [form, list, count] = ["form", "#list", "#count"].map((selector) => section.querySelector(selector));
  const { words, kind, subject } = form.elements;
  const subjects = new Set(findings.flatMap((finding) => finding.subjects));
  let chosen = {}; // by a link or a bar

  function show() {
    const wanted = words.value.toLowerCase().split(/\s+/).filter(Boolean);
    const name = subject.value;
    const isWhole = subjects.has(name) || name === chosen.subject;
    const period = name === chosen.subject && chosen.period;
    const shown = findings.filter(
      (finding) =>
        (!kind.value || finding.kind === kind.value) &&
        (!name || finding.subjects.some((each) => (isWhole ? each === name : each.includes(name)))) &&
        (!period || (finding.span && period.includes(finding.span))) &&
        (!wanted.length || mentions(finding, wanted)),
    );
    const some = shown.length < findings.length ? `${number(shown.length)} of ` : "";
    count.textContent =
      some + counted(findings.length, "listed finding") + (period ? `, in the bar of ${period.name}` : "");
    const gravest = shown.find((finding) => finding.mark === "violated") ?? shown[0];
    const isOpen = (finding) => shown.length <= MOST_UNFOLDED || finding === gravest;
    list.replaceChildren(paged(shown, (page) => page.map((finding) => drawFinding(finding, isOpen(finding)))));
  }

  const kinds = [...new Set(findings.map((finding) => finding.kind))];
  kind.append(new Option("all", ""), ...kinds.map((each) => new Option(each)));
  subject.list.append(...[...subjects].slice(0, MOST_SUGGESTED).map((each) => new Option(each, each)));
  form.addEventListener("input", show);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    words.value = kind.value = subject.value = "";
    chosen = {};
    show();
  });
  document.addEventListener("choose", ({ detail }) => {
    chosen = detail;
    words.value = kind.value = "";
    subject.value = detail.subject;
    show();
    section.querySelector("h2").focus({ preventScroll: true });
    section.scrollIntoView();
  });
  document.addEventListener("keydown", (event) => {
    const rows = [...list.querySelectorAll(".finding > summary")];
    if (event.key === "/" && !event.target.matches("input")) {
      event.preventDefault();
      words.focus();
    } else if (event.key === "ArrowDown" && event.target.matches("#findings h2, [type=search]")) {
      event.preventDefault();
      rows[0]?.focus();
    } else stepFocus(event, rows, "ArrowUp", "ArrowDown");
  });
  form.hidden = !findings.length;
  section.hidden = false;
  show();
}
