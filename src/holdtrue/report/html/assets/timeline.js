// Timelines, with a lane of bars for each subject, and timing diagrams.

const LANES_ON_A_PAGE = 12;
const percent = (share) => `${100 * share}%`;

function drawTimeline(timeline) {
  const { periods, lanes } = timeline;
  const ticks = [...new Set([0, periods.length >> 1, periods.length - 1])].map((at) => html("span", {}, periods[at]));
  const axis = html("div", { class: "lane" }, html("div", { class: "ticks" }, ticks));
  return [paged(lanes, (some) => some.map((lane) => drawLane(lane, timeline)), LANES_ON_A_PAGE), axis];
}

function drawLane({ subject, note, violated, unknown, gap }, { noun, start, step, periods, full }) {
  const highest = Math.max(...violated);
  const part = (count, mark) =>
    count && html("i", { class: mark, style: { height: percent(count / (full ?? highest)) } });
  const bars = periods.flatMap((name, at) => {
    if (!violated[at] && !unknown[at]) return [];
    const title = `${name}: ${counted(violated[at], noun)}${unknown[at] ? `, ${number(unknown[at])} unknown` : ""}`;
    const from = at ? start + at * step : -Infinity;
    const to = at < periods.length - 1 ? start + (at + 1) * step : Infinity;
    const onclick = () => choose(subject, { bar: name, from, to });
    const style = { left: percent(at / periods.length), width: percent(1 / periods.length) };
    return html("button", { title, style, onclick, tabindex: -1 }, part(violated[at]), part(unknown[at], "unknown"));
  });
  bars[0]?.setAttribute("tabindex", 0); // one stop for the Tab key; the arrows reach the others
  const hatched =
    gap && html("div", { class: "gap", style: { left: percent(gap[0] / periods.length) } }, html("span", {}, gap[1]));
  const onkeydown = (event) => stepFocus(event, bars, "ArrowLeft", "ArrowRight");
  const scale = full || highest < 2 ? "" : `; up to ${number(highest)} in a bar`;
  const title = html("div", {}, link(subject, subject), html("small", {}, note + scale));
  return html(
    "div",
    { class: "lane" },
    title,
    html("div", { class: "bars", role: "group", "aria-label": subject, onkeydown }, hatched, bars),
  );
}

// A table whose borders draw the waves, so that it can also be read out.
function drawTiming({ unit, columns, signals, events }) {
  const row = (title, cells) => html("tr", {}, html("th", { scope: "row" }, title), cells);
  function wave(value, at, values) {
    const shape = value === null ? "free" : value === true ? "high" : value === false ? "low" : "value";
    const changes = value !== null && at > 0 && values[at - 1] !== null && values[at - 1] !== value;
    const classes = [shape, changes && "changes", events[at]?.mark === "violated" && "at-fault"].filter(Boolean);
    return html("td", { class: classes.join(" ") }, { high: "1", low: "0", value }[shape]);
  }
  const head = row(
    unit,
    columns.map((title) => html("th", { scope: "col" }, title)),
  );
  const waves = signals.map(([name, values]) => row(name, values.map(wave)));
  const foot = row(
    "",
    events.map((event) => html("td", { class: classOf(event?.mark) }, event?.text)),
  );
  return scrolling(html("table", { class: "timing" }, head, waves, foot));
}
