"""A baseline: the violations that are known, so that only new ones fail a run.

Its file is JSON Lines: a header, and a line for each violation. They are sorted, so that a diff shows what changed.
"""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain, islice
from typing import Annotated, Any, Literal, TypeVar

import msgspec

from holdtrue.core import DataError, Finding, Location, UsageError, counted, lines_of, printable, severity
from holdtrue.report.cases import Entry, listed, name_of, names_in
from holdtrue.report.former_values import FormerValues
from holdtrue.report.identity import Basis, Identity, digest_in_version_1, identities, other_digests, steps_of

_VERSION = 2
_Shape = TypeVar("_Shape")
_MERGE_MARKS = (b"<<<<<<<", b"|||||||", b"=======", b">>>>>>>")
# By command: the names that stand in for missing ones, and move with their lines. Then another could take a known one.
_PLACES_AS_NAMES = {
    "requirements": (re.compile(r"(sheet .*, )?row \d+"), "give the sheet a column `id`"),
    "transform": (re.compile(r".*@\d+"), "name it, as in `inv NAME:`"),
}


class _Header(msgspec.Struct):
    holdtrue: Literal["baseline"]
    version: int
    command: str = ""


class _Line(msgspec.Struct):
    subjects: tuple[str, ...]
    what: str
    fingerprint: str
    count: Annotated[int, msgspec.Meta(ge=1)] = 1
    failed: tuple[str, ...] = ()
    fields: dict[str, tuple[str, ...]] | None = None  # None if it is not of a rule, or dates from version 1


def _read(file: str, command: str, *, may_be_new: bool) -> Counter[Identity]:
    if not os.path.exists(file) or os.path.getsize(file) == 0:
        if may_be_new:
            return Counter()
        raise UsageError("there is no baseline here", Location(file), "--update-baseline writes it")
    lines = ((Location(file, number), line) for number, line in enumerate(lines_of(file), 1) if line.strip())
    header = _decoded(*next(lines, (Location(file), b"")), _Header, "this is not a baseline")
    if not 1 <= header.version <= _VERSION:
        raise DataError(f"this baseline has version {header.version}", Location(file), "upgrade holdtrue to read it")
    if header.command != {"explain": "check"}.get(command, command):
        raise UsageError(f"this is a baseline of `holdtrue {header.command}`", Location(file), "keep one for each")
    known: Counter[Identity] = Counter()
    for place, text in lines:
        line = _decoded(place, text, _Line, "this line of the baseline is damaged")
        basis = None if line.fields is None else Basis(line.failed, tuple(sorted(line.fields.items())))
        identity = Identity(line.fingerprint, line.subjects, line.what, basis)
        known[identity] = max(known[identity], line.count)  # a merge can repeat a line, which must excuse no more
    return known


def _decoded(place: Location, text: bytes, shape: type[_Shape], problem: str) -> _Shape:
    if text.startswith(_MERGE_MARKS):
        raise DataError("a merge left a conflict here", place, "keep the lines of both sides, and delete the marks")
    try:
        return msgspec.json.decode(text, type=shape)
    except msgspec.DecodeError as error:
        raise DataError(f"{problem}: {error}", place) from None


def _lines(known: Counter[Identity], command: str) -> Iterator[str]:
    yield json.dumps({"holdtrue": "baseline", "version": _VERSION, "command": command})
    for identity in sorted(known, key=lambda each: (each.subjects, each.what, each.digest)):
        line: dict[str, object] = {
            "subjects": list(map(printable, identity.subjects)),
            "what": printable(identity.what),
        }
        line |= {"count": known[identity]} if known[identity] > 1 else {}
        line |= {"failed": identity.basis.failed, "fields": dict(identity.basis.fields)} if identity.basis else {}
        yield json.dumps(line | {"fingerprint": identity.digest}, ensure_ascii=False)


def _violations(counts: Counter[Identity]) -> int:
    return sum(count for identity, count in counts.items() if not identity.is_step)


class Sieve:
    """Holds the findings of one run against a baseline. With `updating`, every violation becomes known."""

    def __init__(self, file: str, command: str, *, updating: bool = False) -> None:
        self._file, self._command, self._updating = file, command, updating
        self._before = _read(file, command, may_be_new=updating)
        # A baseline that holds no steps for a bad state was written before there were any, and knows all its ways.
        self._with_steps = {each.subjects for each in self._before if each.is_step}
        self._bases: dict[tuple[str, ...], dict[Basis | None, None]] = {}  # by subjects; the fewest parts first
        for known in sorted(self._before, key=lambda each: len(each.basis.failed) if each.basis else 0):
            self._bases.setdefault(known.subjects, {})[known.basis] = None
        self._seen: Counter[Identity] = Counter()  # as the baseline has them
        self._current: Counter[Identity] = Counter()  # as an update writes them
        self._fails = False  # a new violation counts for the status
        self._known: Counter[str | None] = Counter()  # findings by subject, and under None in all
        self._new: Counter[str | None] = Counter()
        self._undecided: set[str | None] = set()  # likewise
        self._gone: Counter[Identity] = Counter()
        self._former = FormerValues()

    def is_known(self, violation: Finding) -> bool:
        """Each call uses up one of the duplicates that the baseline counts."""
        if self._updating:
            self._require_names(violation)
        own, steps = identities(violation, described=self._updating), steps_of(violation)
        self._current.update([*own, *steps] if self._updating else ())
        if own and self._seen[own[0]] >= self._before[own[0]]:
            bases = self._bases.get(tuple(map(printable, own[0].subjects)), {})
            others: Iterable[Identity] = (replace(own[0], digest=digest) for digest in other_digests(violation, bases))
            if None in bases and "bindings" in violation.evidence:
                others = chain(others, self._as_formerly_read(violation, own[0]))
            own = list(islice((each for each in others if self._seen[each] < self._before[each]), 1)) or own
        if own and not self._updating and violation.evidence.get("statechart"):
            own = self._by_any_path(own[0])
        self._seen.update([*own, *steps])
        own += (step for step in steps if tuple(map(printable, step.subjects)) in self._with_steps)
        is_known = self._updating or all(self._seen[identity] <= self._before[identity] for identity in own)
        if not (is_known and violation.evidence.get("further")):  # it was only listed to be compared
            (self._known if is_known else self._new).update((None, *names_in(violation)))
        self._fails |= not is_known and severity(violation) == "violated"
        return is_known

    def _as_formerly_read(self, violation: Finding, identity: Identity) -> Iterator[Identity]:
        def of(records: Iterable[object]) -> Identity:
            return replace(identity, digest=digest_in_version_1(violation, records))

        bindings = list(violation.evidence["bindings"].values())
        if records := self._former.matching(bindings, lambda records: of(records) in self._before):
            yield of(records)

    def _by_any_path(self, identity: Identity) -> list[Identity]:
        """A baseline without steps holds paths that took no account of priority or actions, so they may differ."""
        subjects = tuple(map(printable, identity.subjects))
        if identity in self._before or subjects in self._with_steps:
            return [identity]
        unused = (each for each in self._before if each.subjects == subjects and self._seen[each] < self._before[each])
        return [next(unused, identity)]

    def sifted(self, findings: Iterable[Finding], limit: int | None, *, is_partial: bool) -> Iterator[Finding]:
        """Without the known violations, and with at most `limit` findings of a kind about one subject.

        A run `is_partial` if it left out some rules or questions. Then nothing counts as gone.
        """
        passed: Counter[tuple[str, tuple[str, ...]]] = Counter()
        shown: set[tuple[str, ...]] = set()  # the bad states whose latest report was listed
        for finding in findings:
            if finding.kind == "summary":
                unlisted = 0 if limit is None else sum(max(count - limit, 0) for count in passed.values())
                yield self._summary(finding, unlisted, is_partial)
            elif finding.kind == "cleared":
                yield from [finding] if finding.subjects in shown else []
                shown.discard(finding.subjects)
            elif not ((finding.kind == "violation" or severity(finding) == "violated") and self.is_known(finding)):
                if severity(finding) == "unknown":
                    self._undecided.update((None, *names_in(finding)))
                passed[key := (finding.kind, finding.subjects)] += 1
                if limit is None or passed[key] <= max(limit, finding.kind == "unknown"):
                    shown.add(finding.subjects)
                    yield finding

    def updated_lines(self) -> Iterator[str]:
        """What was seen, and what may still be there because the run could not tell."""
        return _lines(self._before - self._gone - self._seen + self._current, self._command)

    def _require_names(self, violation: Finding) -> None:
        if unnamed := _PLACES_AS_NAMES.get(self._command.split()[0]):
            pattern, hint = unnamed
            for name in filter(pattern.fullmatch, violation.subjects):
                raise UsageError(f"a baseline needs a name for {name}, which may move", violation.location, hint)

    def _summary(self, summary: Finding, unlisted: int, is_partial: bool) -> Finding:
        evidence, (key, entries) = dict(summary.evidence), listed(summary)
        if not evidence.get("complete", True):
            self._undecided.add(None)
        for entry in entries:
            if entry.get("verdict") == "unknown" or not entry.get("complete", True):
                self._undecided.update((None, name_of(entry)))
        if not is_partial and 0 not in (evidence.get("records"), evidence.get("rows")):
            # What was in doubt may be there still. A baseline has its subjects in printable form.
            undecided = {printable(name) for name in self._undecided if name is not None}
            unseen = (self._before - self._seen).items()
            self._gone = Counter({each: count for each, count in unseen if undecided.isdisjoint(each.subjects)})
        evidence |= {key: list(map(self._entry, entries))} if key else {}
        if "suspects" in evidence:
            evidence["suspects"] = [each for each in evidence["suspects"] if self._new[each["rule"]]]
        evidence |= {"unlisted": unlisted} if "unlisted" in evidence else {}
        counts = {"new": self._new[None], "known": self._known[None], "gone": _violations(self._gone)}
        gone = [{"subjects": each.subjects, "what": each.what, "count": count} for each, count in self._gone.items()]
        evidence["baseline"] = {"file": self._file, **counts, "gone_violations": gone}
        evidence["verdict"] = self._verdict(evidence["verdict"], None)
        if gone and not self._updating:
            names = ", ".join(dict.fromkeys(name for each in self._gone for name in each.subjects))
            advice = f"--update-baseline drops what is gone from {self._file}, so that it cannot come back unseen"
            evidence["warnings"] = [*evidence["warnings"], f"{advice}: {names}"]
        return replace(summary, message=f"{self._tally(evidence['verdict'])} ({summary.message})", evidence=evidence)

    def _entry(self, entry: Entry) -> dict[str, Any]:
        name = name_of(entry)
        changed: dict[str, Any] = {"known": self._known[name]}
        changed |= {"violations": self._new[name]} if "violations" in entry else {}
        changed |= {"verdict": self._verdict(entry["verdict"], name)} if "verdict" in entry else {}
        return {**entry, **changed}

    def _verdict(self, before: str, name: str | None) -> str:
        if (self._fails if name is None else self._new[name]) or not self._known[name]:
            return before
        return "unknown" if name in self._undecided else "holds"

    def _tally(self, verdict: str) -> str:
        known, gone = f"{self._known[None]:,} known", f"{_violations(self._gone):,} gone"
        caveat = ", but something is unknown" if verdict == "unknown" else ""
        if self._updating:
            return f"updated {self._file}: {known}, {_violations(self._seen - self._before):,} added, {gone}{caveat}"
        return f"against {self._file}: {counted(self._new[None], 'new violation')}, {known}, {gone}{caveat}"
