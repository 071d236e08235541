"""Which rules can be checked one key at a time."""

import pytest
from hypothesis import given

from holdtrue.rules.language.loading import load
from holdtrue.rules.plan.keys import show_key, tying_key
from tests.rules.strategies import by_source, feeds, rule_files
from tests.support import accepted_rules, one_rule, reference_links, rules_file

DECLARATIONS = """
s = source("s", time="t")
u = source("u", time="t")
ref = source("ref")
latest = s.window(last=1)
latest_each = s.window(last=1, per="k")
"""


def outcome(text):
    with rules_file(text) as path:
        found = tying_key(*load(path).formulas)
    return found if isinstance(found, str) else show_key(found)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("all(a.x > 0 for a in s)", ""),
        ("all(any(r.id == a.k for r in ref) for a in s)", ""),
        ("all(a.x > 0 for a in latest_each)", "s.k"),
        ("all(a.x == b.x for a in s for b in s if a.k == b.k)", "s.k"),
        ("all(a.k != b.k or a == b for a in s for b in s)", "s.k"),
        ("all(any(b.order == a.id for b in u) for a in s)", "s.id, u.order"),
        ("all(any(b.x < c.x for b in u for c in u if a.k == c.k == b.k) for a in s)", "s.k, u.k"),
        ("all(a.x < b.x for a in s for r in ref for b in u if a.k == r.k and r.k == b.k)", "s.k, u.k"),
        ("all(a.x < b.x for a in s for b in s)", "no equality of key fields ties b in s to a"),
        ("all(a.x < b.x for a in s for b in s if a.to == b.start)", "no equality of key fields ties b in s to a"),
        ("all(a.k == b.k for a in s for b in s)", "no equality of key fields ties b in s to a"),
        ("all(all(b.k == a.k for b in u) for a in s)", "no equality of key fields ties b in u to a"),
        ("all(previous(a, per='k') is None for a in s)", "s.k"),
        ("all(previous(a) is None for a in s)", "previous(a) is not taken per the field that ties the records"),
        ("all(a.x > 0 for a in latest)", "latest counts the last rows of all keys together"),
        ("all(any(a.k == r.k for a in s) for r in ref)", "it can be violated without a record that has a time"),
        ("any(a.x > 0 for a in s)", "it can be violated without a record that has a time"),
    ],
)
def test_one_rule(body, expected):
    assert outcome(one_rule(body, DECLARATIONS)).partition(", so ")[0] == expected


def test_several_rules_need_one_key():
    def rules(*tests):
        bodies = (f"all(a.x < b.x for a in s for b in s if {test})" for test in tests)
        return DECLARATIONS + "".join(f"@rule\ndef r{at}():\n    return {body}\n" for at, body in enumerate(bodies))

    assert outcome(rules("a.j == b.j and a.k == b.k", "a.k == b.k")) == "s.k"
    assert outcome(rules("a.j == b.j", "a.k == b.k")) == "no one key suits all the rules: 'r0' by s.j; 'r1' by s.k"
    assert outcome(rules("a.j == b.j", "a.k < b.k")) == "in rule 'r1', no equality of key fields ties b in s to a"


@pytest.mark.slow
@given(rule_files(most_rules=1), feeds())
def test_the_keys_alone_give_the_links_of_the_whole(text, feed):
    reference, arrivals = feed
    data, until = by_source(arrivals), arrivals[-1][1]["t"]

    def named(links, records):
        sources = {variable.name: variable.source.name for variable in formula.variables}
        return [(time, [(name, id(records[sources[name]][row - 1])) for name, row in rows]) for time, _, rows in links]

    with accepted_rules(text) as path:
        (formula,) = load(path).formulas
        if isinstance(key := tying_key(formula), str):
            return
        fields = {source.name: field for source, field in key.items()}
        shares = {}
        for at, (name, record) in enumerate(arrivals):
            shares.setdefault(record[fields[name]] if name in fields else at, []).append((name, record))
        found = []
        for share in shares.values():
            records = {"ref": reference, **by_source(share)}
            found += named(reference_links(path, records, until), records)
        whole = {"ref": reference, **data}
        assert sorted(found) == sorted(named(reference_links(path, whole), whole))
