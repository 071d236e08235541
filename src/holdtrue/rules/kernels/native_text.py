"""Operations on typed text, with Python's meaning. A text that a routine cannot take is left to Python, row by row."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from holdtrue.core import replace
from holdtrue.rules.kernels import text
from holdtrue.rules.kernels.native_operations import Operation, constant_of
from holdtrue.rules.kernels.patterns import FIRST_STATE, automaton, class_of
from holdtrue.rules.kernels.typed_code import SAFE_INTEGER, Code, NotNative, Typed, beyond, require
from holdtrue.rules.language.operations import formatted
from holdtrue.rules.language.terms import Apply, Const, Term
from holdtrue.tables import EXACT_IN_FLOAT, Array, Kind

_TEXT = {Kind.TEXT}
_CLASSES = {
    **dict.fromkeys((".isdigit", ".isdecimal", ".isnumeric"), text.DIGITS),
    ".isalpha": text.LETTERS,
    ".isalnum": text.LETTERS_AND_DIGITS,
    ".isupper": text.UPPER,
    ".islower": text.LOWER,
    ".isascii": text.ASCII,
}
_MATCHING = ("match", "fullmatch", "search")
_TWO_BYTES = 0x800


def text_constant(code: Code, value: Any) -> Typed:
    try:
        data = np.frombuffer(str.encode(value), np.uint8)
    except (TypeError, UnicodeEncodeError):
        raise NotNative from None
    return Typed(Kind.TEXT, f"{code.constant(data)}, 0, {code.constant(len(data))}")


def _length(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 1)
    return Typed(Kind.INT, code.let(f"text_length({values[0].code})"), code.worst(*values))


def _slice(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    whole, bounds = values[0], list(values[1:3])
    length = code.let(f"text_length({whole.code})")
    if term.name == "[]":
        require(bounds, {Kind.INT}, 1)
        index = bounds[0].code
        status = code.asking(code.worst(*values), f"({index} >= {length}) | ({index} < -{length})")
        ends = [index, code.let(f"{length} if {index} == -1 else {index} + 1")]
    else:
        given = [bound for bound, arg in zip(bounds, term.args[1:3], strict=True) if arg != Const(None)]
        require(given, {Kind.INT}, len(given) if constant_of(term, 3) is None else -1)
        status = code.worst(whole, *given)
        ends = [bound.code if bound in given else end for bound, end in zip(bounds, ("0", length), strict=True)]
    first, stop = (code.let(f"byte_offset({whole.code}, {length}, {end})") for end in ends)
    data, start, _ = whole.text
    return Typed(
        Kind.TEXT, f"{data}, {code.let(f'{start} + {first}')}, {code.let(f'max({stop} - {first}, 0)')}", status
    )


@cache
def _case_table(method: str) -> Array:
    def mapped(point: int) -> int:
        result = getattr(chr(point), method)()
        keeps_size = len(result) == 1 and len(result.encode()) == len(chr(point).encode())
        return ord(result) if keeps_size and chr(point) != "Σ" else -1  # a sigma depends on its place

    return np.array(list(map(mapped, range(_TWO_BYTES))), np.int32)


def _worked_out(code: Code, values: Sequence[Typed], call: Callable[[str], str]) -> Typed:
    """The text that a routine writes. `call` gets the name of the room for it, and gives the size."""
    out = code.constant(np.zeros(text.TEXT_ROOM, np.uint8))
    size = code.let(call(out))
    return Typed(Kind.TEXT, f"{out}, 0, {code.let(f'max({size}, 0)')}", code.asking(code.worst(*values), f"{size} < 0"))


def _recase(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 1)
    table = code.constant(_case_table(term.name[1:]))
    return _worked_out(code, values, lambda out: f"recased({values[0].code}, {out}, {table})")


def _titled(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 1)
    return _worked_out(code, values, lambda out: f"titled({values[0].code}, {out}, {term.name == '.title'})")


def _zero_filled(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values[1:], {Kind.INT}, 1)
    length = code.let(f"text_length({values[0].code})")
    zeros = code.let(f"min(max({values[1].code}, {length}) - {length}, TEXT_ROOM + 1)")
    return _worked_out(code, values, lambda out: f"zero_filled({values[0].code}, {zeros}, {out})")


def joined(code: Code, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, len(values) or -1)
    out, parts = code.constant(np.zeros(text.TEXT_ROOM, np.uint8)), [value.text for value in values]
    fits = code.let(f"{' + '.join(length for _, _, length in parts)} <= {text.TEXT_ROOM}")
    size = "0"
    for data, start, length in parts:
        size = code.let(f"copy_text({data}, {start}, {length} * {fits}, {out}, {size})")
    return Typed(Kind.TEXT, f"{out}, 0, {size}", code.asking(code.worst(*values), f"not {fits}"))


def _strip(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    letters = constant_of(term, 1) if len(values) == 2 else None
    if len(values) > 2 or not (letters is None or (isinstance(letters, str) and letters.isascii())):
        raise NotNative
    set_of, _, count = text_constant(code, letters or "").text
    stripped = f"{set_of}, {-1 if letters is None else count}"
    data, start, size = values[0].text
    if term.name != ".rstrip":
        first = code.let(f"stripped_start({data}, {start}, {size}, {stripped})")
        start, size = first, code.let(f"{start} + {size} - {first}")
    if term.name != ".lstrip":
        size = code.let(f"stripped_size({data}, {start}, {size}, {stripped})")
    return Typed(Kind.TEXT, f"{data}, {start}, {size}", code.worst(values[0]))


def _affix(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    whole, *affixes = values
    if len(affixes) == 1 and affixes[0].kind is Kind.OBJECT and type(options := constant_of(term, 1)) is tuple:
        affixes = [text_constant(code, option) for option in options]
    else:
        require(affixes, _TEXT, 1)
    (data, start, size), tests = whole.text, []
    for affix in affixes:
        length = affix.text[2]
        first = start if term.name == ".startswith" else f"{start} + {size} - {length}"
        tests.append(f"({length} <= {size} and same_text({data}, {first}, {length}, {affix.code}))")
    return Typed(Kind.BOOL, code.let(" or ".join(tests) or "False"), code.worst(whole, *affixes))


def _contains(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 2)
    test = f"contains({values[1].code}, {values[0].code}) == {term.name == 'in'}"
    return Typed(Kind.BOOL, code.let(test), code.worst(*values))


def _pieces(code: Code, whole: Typed, part: Typed) -> str:
    return code.let(f"-piece_start({whole.code}, {part.code}, {whole.text[2]} + 1)")


def _count(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 2)
    status = code.asking(code.worst(*values), f"{values[1].text[2]} == 0")
    return Typed(Kind.INT, code.let(f"{_pieces(code, *values)} - 1"), status)


def _find(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 2)
    (data, start, _), at = values[0].text, code.let(f"found_at({values[0].code}, {values[1].code}, 0)")
    return Typed(Kind.INT, code.let(f"text_length({data}, {start}, {at})"), code.worst(*values))


def of_split(code: Code, term: Apply, split: Apply, values: Sequence[Typed]) -> Typed:
    """`len(text.split(part))` and `text.split(part)[index]`, with no list made."""
    require(values[:2], _TEXT, len(split.args))
    require(values[2:], {Kind.INT}, term.name == "[]")
    if split.keywords or len(split.args) != 2:
        raise NotNative
    (whole, part, *index), (data, start, size) = values, values[0].text
    status = code.asking(code.worst(*values), f"{part.text[2]} == 0")
    if not index:
        return Typed(Kind.INT, _pieces(code, whole, part), status)
    piece = index[0].code
    if not (isinstance(constant := term.args[1], Const) and constant.value >= 0):
        piece = code.let(f"{piece} + {_pieces(code, whole, part)} * ({piece} < 0)")
    found = code.let(f"piece_start({whole.code}, {part.code}, {piece})")
    first = code.let(f"max({found}, 0)")
    stop = code.let(f"found_at({whole.code}, {part.code}, {first})")
    length = code.let(f"({size} if {stop} < 0 else {stop}) - {first}")
    status = code.asking(status, f"({found} < 0) | ({piece} < 0)")
    return Typed(Kind.TEXT, f"{data}, {code.let(f'{start} + {first}')}, {length}", status)


def _replace(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 3 + len(term.keywords))
    new, _, new_size = text_constant(code, constant_of(term, 2)).text
    operands = f"{values[0].code}, {values[1].code}, {new}, {new_size}"
    return _worked_out(code, values, lambda out: f"replaced({operands}, {out})")


def _without_affix(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 2)
    is_prefix, (data, start, size) = term.name == ".removeprefix", values[0].text
    has_it = _affix(code, replace(term, name=".startswith" if is_prefix else ".endswith"), values)
    cut = code.let(f"{values[1].text[2]} * {has_it.code}")
    start = code.let(f"{start} + {cut}") if is_prefix else start
    return Typed(Kind.TEXT, f"{data}, {start}, {code.let(f'{size} - {cut}')}", has_it.status)


def _class(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 1)
    answer = code.let(f"is_of_class({values[0].code}, {_CLASSES[term.name]})")
    return Typed(Kind.BOOL, code.let(f"{answer} > 0"), code.asking(code.worst(*values), f"{answer} < 0"))


def _number(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, _TEXT, 1)
    cell, is_float = values[0].code, term.name == "float"
    digits, sign = code.let(f"parsed_digits({cell}, {int(is_float)})"), code.let(f"sign_of({cell})")
    if not is_float:
        return Typed(Kind.INT, code.let(f"{sign} * {digits}"), code.asking(code.worst(*values), f"{digits} < 0"))
    # Both operands of the division are exact, so it rounds as Python's parser does.
    scale = code.let(f"decimal_scale({cell}, {code.constant(np.array([float(10**n) for n in range(19)]))})")
    status = code.asking(code.worst(*values), f"({digits} < 0) | ({digits} > {EXACT_IN_FLOAT})")
    return Typed(Kind.FLOAT, code.let(f"{sign} * ({digits} / {scale})"), status)


def _as_text(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    require(values, {Kind.TEXT, Kind.INT}, 1)
    (value,), status = values, code.worst(*values)
    if value.kind is Kind.TEXT:
        return replace(value, status=status)
    out = code.constant(np.zeros(text.DIGIT_ROOM, np.uint8))
    start = code.let(f"written_digits({value.code}, {out})")
    status = code.asking(status, beyond(value.code, SAFE_INTEGER))
    return Typed(Kind.TEXT, f"{out}, {start}, {code.let(f'DIGIT_ROOM - {start}')}", status)


def width_in(term: Apply) -> int | None:
    """For a `{...}` of an f-string: 0 if it is bare, 5 if it is like `{number:05d}`, and None for any other."""
    match term:
        case Apply(args=(_, Const(-1), Const(str(style)))) if term.function is formatted:
            found = re.fullmatch("(?:0([1-9][0-9]?)d?)?", style)
            return int(found[1] or 0) if found else None
    return None


def _formatted(code: Code, term: Apply, values: Sequence[Typed]) -> Typed:
    if (width := width_in(term)) is None:
        raise NotNative
    written = _as_text(code, term, values[:1])
    if not width:
        return written
    require(values[:1], {Kind.INT}, 1)
    return _zero_filled(code, term, [written, Typed(Kind.INT, code.constant(width))])


def search_in(term: Term) -> tuple[re.Pattern[Any], str, Term] | None:
    """The pattern, the method and the text, if the term is a call such as `re.match`."""
    name = getattr(term.function, "__name__", "") if isinstance(term, Apply) else ""
    if not isinstance(term, Apply) or name not in _MATCHING:
        return None
    if isinstance(pattern := getattr(term.function, "__self__", None), re.Pattern):
        return (pattern, name, term.args[0]) if len(term.args) == 1 and not term.keywords else None
    settings = [arg.value for arg in (*term.args[:1], *term.args[2:]) if isinstance(arg, Const)]
    if (
        term.function is not getattr(re, name)
        or len(settings) != len(term.args) - 1
        or term.keywords not in ((), ("flags",))
    ):
        return None
    try:
        return re.compile(*settings), name, term.args[1]
    except (re.error, TypeError, ValueError, IndexError):
        return None


def matched(code: Code, pattern: re.Pattern[Any], method: str, value: Typed) -> Typed:
    require([value], _TEXT, 1)
    answer = code.let(f"matches({value.code}, {code.constant(automaton(pattern, method))}, {FIRST_STATE})")
    status = code.asking(code.worst(value), f"{answer} == {text.UNSURE}")
    return Typed(Kind.BOOL, code.let(f"{answer} == {text.ACCEPTED}"), status)


class Substitution(NamedTuple):
    letters: Array
    by_runs: bool
    new: str
    subject: Term


def substitution_in(term: Apply) -> Substitution | None:
    """If the term is a call of `sub` that puts plain text in place of a class of characters."""
    if getattr(term.function, "__name__", "") != "sub" or term.keywords:
        return None
    match getattr(term.function, "__self__", None), term.args:
        case re.Pattern() as pattern, (Const(str(new)), subject):
            pass
        case None, (Const(str() | re.Pattern() as written), Const(str(new)), subject) if term.function is re.sub:
            try:
                pattern = re.compile(written)
            except (re.error, OverflowError):
                return None
        case _:
            return None
    found = class_of(pattern)
    return Substitution(*found, new, subject) if found and "\\" not in new else None


def substituted(code: Code, substitution: Substitution, value: Typed) -> Typed:
    require([value], _TEXT, 1)
    new, _, size = text_constant(code, substitution.new).text
    operands = f"{value.code}, {code.constant(substitution.letters)}, {substitution.by_runs}, {new}, {size}"
    return _worked_out(code, [value], lambda out: f"without_class({operands}, {out})")


# For a first operand that is text. Comparisons are with those of numbers.
TEXT_OPERATIONS: dict[str, Operation] = {
    **dict.fromkeys(("[]", "[:]"), _slice),
    **dict.fromkeys((".lower", ".upper", ".casefold"), _recase),
    **dict.fromkeys((".strip", ".lstrip", ".rstrip"), _strip),
    **dict.fromkeys((".startswith", ".endswith"), _affix),
    **dict.fromkeys(("in", "not in"), _contains),
    **dict.fromkeys(("int", "float"), _number),
    **dict.fromkeys(_CLASSES, _class),
    **dict.fromkeys((".removeprefix", ".removesuffix"), _without_affix),
    ".count": _count,
    ".find": _find,
    ".replace": _replace,
    "len": _length,
    "+": lambda code, _, values: joined(code, values),
    ".zfill": _zero_filled,
    **dict.fromkeys((".title", ".capitalize"), _titled),
}
# For a first operand that is text or an int.
TO_TEXT: dict[str, Operation] = {"str": _as_text, "format": _formatted}
