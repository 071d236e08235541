import json
import shutil
from itertools import combinations, pairwise
from pathlib import Path

import pytest

from tests.report.browser import UNFOLD, chromium, viewer
from tests.report.support import BROKEN_RULE, orders, write, write_contracts
from tests.report.test_verdicts import ROWS, RULES
from tests.support import ROOT
from tests.texts.test_hostile_text import REPORTS, run

pytestmark = pytest.mark.usefixtures("folder")

TIMED_RULES = """from holdtrue import rule, source
readings = source("readings", time="time")
latest = readings.window("1m")

@rule
def cool():
    return all(r.heat < 50 for r in latest)
"""
AIRLOCK = "requirements.csv --cycle 100ms"
LIBRARY = "--source Library.ecore --target Site.ecore --contracts contracts.ocl"
ORDERS = "rules.py orders=orders.csv payments=payments.csv"


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def view(browser):
    with viewer(browser) as view:
        yield view


@pytest.fixture
def show(holdtrue, view):
    def show(*command):
        status, output, errors = holdtrue(*command, "--format", "html")
        assert status != 2, errors
        write(report_html=output)
        return view(Path("report.html"))

    return show


def readings(heats, more_rules=""):
    """One each minute."""
    rows = (f"{60 * minute},{heat},tag{minute}\n" for minute, heat in enumerate(heats))
    write(rules_py=TIMED_RULES + more_rules, readings_csv="".join(["time,heat,tag\n", *rows]))
    return "check", "rules.py", "readings.csv"


def texts(page, selector):
    return page.locator(selector).all_text_contents()


def bars(page):
    return page.locator(".bars button").evaluate_all("bars => bars.map(bar => bar.title)")


def rows(page, table):
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent))"
    return page.locator(table).first.locator("tr").evaluate_all(cells)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("example", "command", "verdict", "selector", "shown"),
    [
        ("orders", f"check {ORDERS}", "violated", ".finding td", "orders row 2 (orders.csv:3)"),
        ("orders", f"check {ORDERS} --plan", "done", ".finding b", "paid_in_time"),
        ("orders", f"explain {ORDERS}", "violated", ".tree .marked", "false"),
        ("orders", "inspect orders.csv", "done", "#overview td", "total"),
        ("airlock", f"requirements check {AIRLOCK} --signals signals.csv", "violated", ".timing td", "nothing will do"),
        ("airlock", f"requirements check {AIRLOCK}", "violated", "#overview td", "blocked"),
        ("airlock", f"requirements monitor {AIRLOCK} trace.csv", "violated", ".timing td", "triggered"),
        ("reach", "reach check drone.dot flight.csv --state-column state", "violated", ".edge.path text", "not gps"),
        ("reach", "reach compile drone.dot", "done", ".node.bad text", "✗ crashed"),
        ("reach", "reach check oven.puml oven.csv", "violated", ".node.path text", "Running/Hot"),
        ("reach", "reach check order.mmd", "violated", ".edge.path text", "flag"),
        ("contracts", "contracts infer --module turnstile -o page.html -- python day.py", "done", ".edge text", "push"),
        ("library", f"transform run Library2Site.atl library.xmi {LIBRARY}", "violated", ".finding b", "NoEmptyPage"),
        ("library", f"transform verify Library2Site.atl {LIBRARY}", "violated", ".grid .violated", "1 refuted"),
    ],
)
def test_each_command_on_a_narrow_window(example, command, verdict, selector, shown, holdtrue, view, folder):
    shutil.copytree(ROOT / "examples" / example, folder, dirs_exist_ok=True)
    if "-o page.html" in command:
        holdtrue(*command.split())
    else:
        write(page_html=holdtrue(*command.split(), "--format", "html")[1])
    page = view(folder / "page.html")
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate(UNFOLD)
    assert texts(page, "h1 .verdict") == [verdict]
    assert shown in texts(page, selector)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
@pytest.mark.parametrize(("files", "command"), REPORTS)
def test_hostile_text_stays_text(files, command, holdtrue, view):
    write(page_html=run(holdtrue, files, f"{command} --format html")[1])
    page = view(Path("page.html"))
    page.evaluate(UNFOLD)
    assert "</script><b>" in page.text_content("main")
    assert "\u202e" not in page.text_content("body")
    assert page.locator("b:not(.command > b, summary > b)").count() == 0


def test_the_policy_refuses_scripts_that_are_not_ours(holdtrue, browser, folder):
    output = holdtrue(*orders("a,-1"), "--format", "html")[1]
    assert "default-src 'none'" in output
    write(page_html=output.replace("</header>", "</header><script>document.title = 'ran'</script>"))
    page = browser.new_page()
    page.goto((folder / "page.html").as_uri())
    assert page.title() == "violated: holdtrue check rules.py orders.csv"
    page.close()


def test_unknown_and_untested_are_no_pass(show):
    page = show(*orders("a,1", more_rules=BROKEN_RULE))
    assert texts(page, "h1 .verdict") == ["unknown"]
    assert rows(page, "#overview table")[1][:2] == ["broken", "unknown"]
    assert texts(show(*orders()), "h1 .verdict") == ["unknown"]
    write_contracts()
    page = show("contracts", "check", "saved", "trace")
    assert [row[-1] for row in rows(page, "#overview table")[1:]] == ["violated", "unknown", "holds"]


def test_the_chart_counts_each_period_and_admits_what_it_lacks(show):
    command = readings([0, 99, 99, 99, *[0] * 180, 99])
    page = show(*command)
    periods = ["1970-01-01T00:00:00Z: 1 violation", "1970-01-01T00:02:00Z: 2 violations"]
    assert bars(page) == [*periods, "1970-01-01T03:04:00Z: 1 violation"]
    assert texts(page, ".notice, .gap") == []
    page = show(*command, "--limit", 3)
    assert bars(page) == periods
    notice, gap = texts(page, ".notice, .gap")
    assert ("1 more" in notice, gap) == (True, "not listed")


def test_a_rule_that_fails_is_unknown_from_then_on(show):
    more = "def odd(heat):\n    if heat == 7: raise RuntimeError('no')\n    return heat < 50\n"
    more += "@rule\ndef fragile():\n    return all(odd(r.heat) for r in latest)\n"
    page = show(*readings([99, 0, 7, 0], more))
    assert texts(page, ".gap") == ["unknown"]
    assert "unknown: " in next(row for row in rows(page, "#overview table") if row[0] == "fragile")[2]


def test_a_baseline_shows(holdtrue, show):
    holdtrue(*orders("a,-1", "b,-2"), "--baseline", "known", "--update-baseline")
    page = show(*orders("a,-1", "c,-3"), "--baseline", "known")
    page.evaluate(UNFOLD)
    assert "1 new violation, 1 known, 1 gone" in page.text_content("h1")
    assert {"violated (1 known)", "o: id='b' total=-2"} <= {*texts(page, "#overview td")}
    assert "id='c'" in page.text_content(".finding")


def test_filtering_and_paging_from_the_keyboard(show):
    page = show(*readings([99] * 120))

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)
        return page.text_content("#count")

    assert press("/", *"TAG11") == "11 of 120 listed findings"
    press("ArrowDown", "ArrowDown", "Enter")
    assert "tag='tag110'" in page.text_content(".finding:focus-within table")
    assert press("/", "Tab", "Tab", "Tab", "Enter") == "120 listed findings"
    press("Tab", "Tab", "Enter", "Enter", "Enter")
    assert page.locator(".finding").count() == 20
    page.focus(".lane .link")
    assert press("Tab", "ArrowRight", "Enter") == "2 of 120 listed findings, in the bar of 1970-01-01T00:02:00Z"


def test_the_address_holds_the_filters_and_the_open_finding(show):
    page = show(*readings([99] * 200))
    page.set_viewport_size({"width": 360, "height": 700})

    def state():
        page.wait_for_selector("main:not([aria-busy])")
        return (
            page.input_value("[name=words]"),
            page.text_content("#count"),
            texts(page, ".finding:focus-within .faint"),
        )

    for key in ("/", *"tag1", "ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    page.wait_for_selector(".finding:focus-within a")
    opened = state()
    assert (page.url.partition("#")[2], opened[1]) == ("open=11&words=tag1", "111 of 200 listed findings")
    page.reload()
    assert state() == opened
    page.click(".bars button >> nth=3")
    page.reload()
    assert "of 200 listed findings, in the bar of" in state()[1]
    page.go_back()
    assert state() == opened
    page.go_back()
    page.go_back()
    assert state()[:2] == ("", "200 listed findings")


def test_a_finding_has_a_link_to_copy(show):
    page = show(*readings([99] * 200))
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.fill("[name=words]", "tag177")
    page.press(".finding a", "Enter")
    page.wait_for_selector("text=copied")
    page.goto(page.evaluate("navigator.clipboard.readText()"))
    page.reload()
    page.wait_for_selector("main:not([aria-busy])")
    assert page.text_content("#count") == "200 listed findings"
    assert "tag='tag177'" in page.text_content(".finding[open]:focus-within")


def test_the_search_finds_any_value_of_a_record(show):
    command = orders()
    write(orders_csv=f"id,total,note\na,-1,{'x' * 200} C:\\needle\nb,-2,\n")
    page = show(*command)
    page.fill("[name=words]", "c:\\needle")
    assert page.text_content("#count") == "1 of 2 listed findings"


def test_suspects_come_first_and_all_fits_a_phone(show):
    write(rules_py=RULES, s_csv=ROWS)
    page = show("check", "rules.py", "s.csv")
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate(UNFOLD)
    assert rows(page, "#overview table")[1][:3] == ["one_code", "s row 3 (s.csv:4)", "code='ERR'"]
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_filtering_by_subject_and_kind(show):
    page = show(*orders("a,-1", "b,5000", "c,6000", more_rules=BROKEN_RULE))
    page.click("#overview button:text-is('modest')")
    assert texts(page, ".finding b") == ["modest", "modest"]
    page.fill("[name=subject]", "")
    page.select_option("[name=kind]", "unknown")
    assert texts(page, ".finding b") == ["broken"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "marked", "gaps"),
    [((), [2, 3, 5, 6], []), (("--every-row",), [2, 3, 5, 6], []), (("--limit", 1), [2, 3], ["not all listed"])],
)
def test_the_rows_in_which_a_state_can_be_reached(options, marked, gaps, show):
    write(model_dot="digraph { __start0 -> a; a -> b [label=go]; b [bad=true] }", log_csv="go\n0\n1\n1\n0\n1\n1\n")
    page = show("reach", "check", "model.dot", "log.csv", *options)
    assert (bars(page), texts(page, ".gap")) == ([f"row {row}: 1 row" for row in marked], gaps)


@pytest.mark.slow
def test_a_large_model_is_drawn_around_the_path_without_overlaps(show):
    edges = [f"s{a} -> s{b} [label=go{a}]; s{a} -> side{a}; side{b} -> s{a};" for a, b in pairwise(range(500))]
    write(model_dot=f"digraph {{ __start0 -> s0; {' '.join(edges)} s499 [bad=true] }}")
    page = show("reach", "check", "model.dot", "--no-cuts")
    assert {"▶ s0", "483 more steps", "✗ s499"} <= {*texts(page, ".finding .path text")}
    assert "of 1,000 nodes" in page.text_content(".finding")
    boxes = page.locator(".graph rect").evaluate_all("all => all.map(each => each.getBoundingClientRect().toJSON())")
    assert 18 < len(boxes) < 100
    for a, b in combinations(boxes, 2):
        assert a["right"] <= b["left"] or b["right"] <= a["left"] or a["bottom"] <= b["top"] or b["bottom"] <= a["top"]


def test_the_conflict_graph_has_a_picture_for_each_group(show):
    write(
        sheet_csv="id,trigger,invariant\nA,x,y\nB,x,not y or w\nC,x,not w\nD,z,v\nE,z,not v\nF,u and not u,t\nG,s,r\n"
    )
    page = show("requirements", "check", "sheet.csv", "--only", "conflict", "--only", "dead")
    groups = [sorted(texts(graph, "text")) for graph in page.locator(".gallery .graph").all()]
    assert sorted(groups) == [["conflict", "✗ A", "✗ B", "✗ C"], ["conflict", "✗ D", "✗ E"], ["dead", "✗ F"]]
    page.locator(".node", has_text="✗ E").press("Enter")
    assert texts(page, ".finding b") == ["D, E"]


def test_timing_diagrams(show):
    write(sheet_csv="id,trigger,invariant\nA,x,y\nB,x,not y\n")
    page = show("requirements", "check", "sheet.csv")
    assert {tuple(row) for row in rows(page, ".timing")} > {("A: y", "1"), ("B: y", "0")}
    trace = ["x,y", "0,1", "1,1", *["0,1"] * 50, "0,0"]
    write(sheet_csv="id,trigger,invariant,final\nA,x,y,false\n", trace_csv="\n".join(trace))
    assert rows(show("requirements", "monitor", "sheet.csv", "trace.csv"), ".timing") == [
        ["row", "1", "2", "3-52", "53"],
        ["x", "0", "1", "0", "0"],
        ["y", "1", "1", "1", "0"],
        ["", "", "triggered", "", "broken"],
    ]
    assert "triggered" in show("requirements", "check", "sheet.csv").text_content(".timing")


def test_contracts_that_allow_no_state_have_no_diagram(show):
    invariants = "invariant self.g == G.A\ninvariant self.g != G.A\n"
    write(saved=f"holdtrue contracts 1\n[m:C]\ntypes self.g: enum\n{invariants}")
    page = show("contracts", "score", "saved", "saved")
    assert "No state diagram: its contracts contradict each other." in texts(page, "#overview p")


def test_the_dark_scheme(show):
    page, colours = show(*orders("a,-1")), []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        paper = page.evaluate("getComputedStyle(document.body).backgroundColor")
        colours.append(sum(json.loads(f"[{paper[4:-1]}]")))
    assert colours[0] > 600 > 150 > colours[1]


@pytest.mark.slow
def test_a_hundred_thousand_findings_make_a_small_document(show):
    page = show(*readings([99] * 100_001))
    assert page.text_content("#count") == "100,000 listed findings"
    assert "1 more" in page.text_content(".notice")
    assert page.locator("*").count() < 2000
    page.fill("[name=words]", "tag9999")
    assert page.text_content("#count") == "11 of 100,000 listed findings"
    assert Path("report.html").stat().st_size < 5_000_000
