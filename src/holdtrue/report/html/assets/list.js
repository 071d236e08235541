// The list of findings, and its filters. The address holds them, and the open finding.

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

// A value is shown in quotes, where a backslash or a quote gets a backslash before it.
const searchable = (text) => text.toLowerCase().replaceAll("\\", "");
const addressed = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
const addressOf = (state) => `#${new URLSearchParams(Object.entries(state).filter(([, value]) => value !== ""))}`;

function copyLink(id) {
  const href = addressOf({ open: id });
  const note = html("span", { role: "status" });
  async function onclick(event) {
    event.preventDefault();
    const { href } = event.currentTarget;
    try {
      await navigator.clipboard.writeText(href);
      note.textContent = " copied";
    } catch {
      note.textContent = ` ${href}`; // the browser has refused, so the reader can copy it by hand
    }
  }
  return [html("a", { href, onclick }, "Copy link"), note];
}

function mentions(finding, words) {
  const { kind, subjects, headline, when, place, blocks } = finding;
  finding.text ??= searchable(textOf([kind, subjects, headline, when, place, blocks]));
  return words.every((word) => finding.text.includes(word));
}

function drawFinding({ id, mark, kind, subjects, headline, when, place, blocks }, isOpen) {
  const more = subjects.length > 6 ? ` and ${number(subjects.length - 6)} more` : "";
  const summary = [
    html("span", { class: classOf(mark) }, kind === "violation" && mark === "warning" ? mark : kind),
    html("b", {}, subjects.slice(0, 6).join(", ") + more),
    html("span", { class: "headline" }, headline),
    when && html("span", { class: "faint code" }, when),
  ];
  const details = folding("finding", summary, isOpen, () => [
    drawBlocks(blocks),
    html("p", { class: "faint code" }, place && `${place} \u00b7 `, copyLink(id)),
  ]);
  details.dataset.id = id;
  return details;
}

function startList(findings) {
  const section = document.getElementById("findings");
  const [form, list, count] = ["form", "#list", "#count"].map((selector) => section.querySelector(selector));
  const { words, kind, subject } = form.elements;
  const subjects = new Set(findings.flatMap((finding) => finding.subjects));
  let state; // words, kind, subject; bar, from and to for a period; and open, the id of a finding
  let isTyping = false; // a run of keystrokes is one step for the Back button

  function go(next, isTyped = false) {
    state = next;
    history[isTyped && isTyping ? "replaceState" : "pushState"](null, "", addressOf(state));
    isTyping = isTyped;
  }

  function restore() {
    [state, isTyping] = [addressed(), false];
    show();
    list.querySelector(`[data-id="${Number(state.open)}"] > summary`)?.focus();
  }

  function show() {
    for (const field of [words, kind, subject]) field.value = state[field.name] ?? "";
    const wanted = searchable(words.value).split(/\s+/).filter(Boolean);
    const name = subject.value;
    const isWhole = subjects.has(name) || state.whole;
    const [from, to] = [Number(state.from), Number(state.to)];
    const shown = findings.filter(
      (finding) =>
        (!kind.value || finding.kind === kind.value) &&
        (!name || finding.subjects.some((each) => (isWhole ? each === name : each.includes(name)))) &&
        (!state.bar || (finding.span && finding.span[0] < to && finding.span[1] >= from)) &&
        (!wanted.length || mentions(finding, wanted)),
    );
    const some = shown.length < findings.length ? `${number(shown.length)} of ` : "";
    count.textContent =
      some + counted(findings.length, "listed finding") + (state.bar ? `, in the bar of ${state.bar}` : "");
    const at = shown.findIndex((finding) => finding.id === state.open);
    const first = shown[at] ?? shown.find((finding) => finding.mark === "violated") ?? shown[0];
    const draw = (finding) => drawFinding(finding, shown.length <= MOST_UNFOLDED || finding === first);
    list.replaceChildren(paged(shown, (page) => page.map(draw), PAGE_SIZE, Math.max(at, 0)));
  }

  const kinds = [...new Set(findings.map((finding) => finding.kind))];
  kind.append(new Option("all", ""), ...kinds.map((each) => new Option(each)));
  subject.list.append(...[...subjects].slice(0, MOST_SUGGESTED).map((each) => new Option(each, each)));
  form.addEventListener("input", ({ target }) => {
    const kept = target === subject ? { words: words.value, kind: kind.value } : { ...state, open: "" };
    go({ ...kept, [target.name]: target.value }, target !== kind);
    show();
  });
  list.addEventListener("click", ({ target }) => {
    const details = target.closest(".finding > summary")?.parentElement; // it toggles after this
    if (details && (!details.open || details.dataset.id === state.open))
      go({ ...state, open: details.open ? "" : details.dataset.id });
  });
  window.addEventListener("popstate", restore);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("reset", (event) => {
    event.preventDefault();
    go({});
    show();
  });
  document.addEventListener("choose", ({ detail }) => {
    go({ subject: detail.subject, whole: subjects.has(detail.subject) ? "" : 1, ...detail.period });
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
  restore();
}
