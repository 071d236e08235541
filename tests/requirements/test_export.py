import pytest

from holdtrue import HoldtrueError
from holdtrue.requirements.export.smv import smv_lines
from holdtrue.requirements.export.spot import ltl_lines
from tests.requirements.sheets import sheet


@pytest.mark.parametrize(
    ("semantics", "formula"),
    [
        ("default", "(G (t -> ((i & !f) W (x | (f & ((i & !d) W (x | (i & r))))))))"),
        ("strong", "(G (t -> ((i & !f) W (x | (f & ((i & !d) U (x | (i & r))))))))"),
        ("handover", "(G (t -> ((i & !f) W (x | (f & ((i & !d) W (x | r)))))))"),
        ("paper", "(G (t -> (((i & !f) W x) | (i U (f & ((i & d) U (x | r)))))))"),
    ],
)
def test_the_four_semantics(semantics, formula):
    assert list(ltl_lines(sheet("R,t,i,f,d,r,x", semantics=semantics))) == [f"/* R */ {formula}"]


ROWS = "R-1,rise(Fan),,true,passed(cycles=2),t > 5,\nnext,t < 0,next,,,,"


def test_edges_timers_and_comparisons_for_spot():
    assert list(ltl_lines(sheet(ROWS))) == [
        '/* definitions */ (("prev(Fan)" <-> "Fan") & (G ((X "prev(Fan)") <-> "Fan"))'
        ' & (G ((!"t > 5" & "t < 0") | (!"t > 5" & !"t < 0") | ("t > 5" & !"t < 0"))))',
        '/* R-1 */ (G ((!"prev(Fan)" & "Fan") -> ("t > 5" | (X ("t > 5" | (X "t > 5"))))))',
        '/* next */ (G ("t < 0" -> (G next)))',
    ]


def test_edges_timers_and_comparisons_for_nusmv():
    assert list(smv_lines(sheet(ROWS, first_step="from-false", assume=["Fan"]))) == [
        "MODULE main",
        "VAR",
        "  Fan : boolean;",
        "  next_ : boolean;  -- next",
        "  t_gt_5 : boolean;  -- t > 5",
        "  t_lt_0 : boolean;  -- t < 0",
        "INVAR ((!t_gt_5 & t_lt_0) | (!t_gt_5 & !t_lt_0) | (t_gt_5 & !t_lt_0))",
        "",
        "-- R-1",
        "LTLSPEC NAME R_1 := (G Fan) -> (G ((!(Y Fan) & Fan) -> (t_gt_5 | (X (t_gt_5 | (X t_gt_5))))));",
        "",
        "-- next",
        "LTLSPEC NAME next__ := (G Fan) -> (G (t_lt_0 -> (G next_)));",
    ]


def test_a_timer_too_long_to_unroll_is_refused():
    with pytest.raises(HoldtrueError, match="the timers of R are too long to export"):
        list(ltl_lines(sheet("R,a,b,passed('1h'),,,", cycle="10ms")))
