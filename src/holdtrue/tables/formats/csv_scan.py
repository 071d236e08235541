"""A CSV scanner in the loop language. It splits a block, and reads numbers and times straight from its bytes.

It is several times faster than Arrow's reader, which also cannot tell a record's line or a number's leading zero.
A column with any cell in another form is left as text, and a block with an unusual record to Python's `csv` module.
It relies on integers that wrap, so it only runs as machine code.
"""

from holdtrue.core import Bytes, Floats, Ints
from holdtrue.tables.bytes.searching import text_end
from holdtrue.tables.columns.column import EXACT_IN_FLOAT, MISSING, PRESENT

# A column starts in the first mode, and moves on to the next when a cell does not fit.
INT, FLOAT, TIME, TEXT = range(4)
# What a column's cells have shown. A number is DECISIVE if its mark cannot be a separator of thousands.
POINT, COMMA, DECISIVE, ZONED, LOCAL = 1, 2, 4, 8, 16
GAVE_UP, AGAIN = -1, -2
UNREAD, SURPLUS = -1, -2  # in place of a field
STRIDE = 16  # bytes. Copying a fixed number is faster than stopping at the end of a short cell
ESCAPED = 1  # the status of text with a doubled quote or a line break

_QUOTE, _NEWLINE, _RETURN, _SPACE, _MINUS, _PLUS, _POINT, _COMMA, _COLON, _ZERO, _E, _T, _Z = b'"\n\r -+.,:0eTZ'
_NA, _NAN, _NULL = (int.from_bytes(word) for word in (b"na", b"nan", b"null"))
_LOWER_CASE = 0x20
_LONG, _LONGEST = 10**15, 10**17
_SPLITTER = 2.0**27 + 1


def is_digit(byte: int) -> bool:
    return (byte - _ZERO) & 0xFF < 10


def pair(data: Bytes, at: int) -> int:
    """Two digits as a number, or far below zero."""
    return (data[at] - _ZERO) * 10 + data[at + 1] - _ZERO if is_digit(data[at]) & is_digit(data[at + 1]) else -99999


def shortfall(digits: int, number: float, power: float) -> float:
    """`digits - number * power` with next to no rounding, by Dekker's product."""
    a, b = _SPLITTER * number - (_SPLITTER * number - number), _SPLITTER * power - (_SPLITTER * power - power)
    error = a * b - number * power + a * (power - b) + (number - a) * b + (number - a) * (power - b)
    return float(digits) - number * power - error + (digits - int(float(digits)))


def scan(
    data: Bytes,
    size: int,
    separator: int,
    padded: int,
    has_quotes: int,
    keeps_empty_rows: int,
    fewest_cells: int,
    width: int,
    fields: Ints,
    modes: Ints,
    shown: Ints,
    room: int,
    ints: Ints,
    floats: Floats,
    ends: Ints,
    statuses: Bytes,
    powers: Floats,
    starts: Ints,
    stops: Ints,
    lines: Ints,
) -> int:
    """Return the number of records, or AGAIN if a mode changed under cells that were already read.

    `data` ends with a line feed. `fields` and `modes` go by position, up to `width`. Each field has `room`
    statuses and `ints`, which are also the `floats`. For text they hold where each cell starts, beside its `ends`.
    """
    at = row = line = field = cell = 0
    is_stale = False

    def number(is_int: bool) -> bool:
        nonlocal at
        is_negative = data[at] == _MINUS
        at += is_negative
        first, digits, scale = at, 0, 0
        while is_digit(data[at]):
            digits = digits * 10 + data[at] - _ZERO
            at += 1
        count = at - first
        if (count == 0) | (count > 19) | (digits < 0) | ((data[first] == _ZERO) & (count > 1)):
            return False
        if is_int:
            ints[cell] = -digits if is_negative else digits
            return True
        if digits >= EXACT_IN_FLOAT:
            return False
        if (data[at] == _POINT or data[at] == _COMMA) and data[at] != separator:
            shown[field] |= POINT if data[at] == _POINT else COMMA
            at += 1
            while is_digit(data[at]) and digits < _LONGEST:
                digits = digits * 10 + data[at] - _ZERO
                at += 1
                scale += 1
            shown[field] |= DECISIVE * ((scale != 3) | (count > 3) | (data[first] == _ZERO))
        if data[at] | _LOWER_CASE == _E and data[at + 1] == _MINUS and at + 3 < size and pair(data, at + 2) > 0:
            scale += pair(data, at + 2)
            at += 4
        if scale > 22:  # a float holds no higher power of ten exactly
            return False
        value = digits / powers[scale]
        if digits >= _LONG:  # it must be a float that was printed, or digits would be lost
            value += shortfall(digits, value, powers[scale]) / powers[scale]
            if abs(shortfall(digits, value, powers[scale])) > 0.4999:
                return False
        floats[cell] = -value if is_negative else value
        return True

    def time() -> bool:
        nonlocal at
        if at + 10 >= size or data[at + 4] != _MINUS or data[at + 7] != _MINUS:
            return False
        year, month, day = pair(data, at) * 100 + pair(data, at + 2), pair(data, at + 5), pair(data, at + 8)
        is_leap = (year & 3 == 0) & ((year % 100 != 0) | (year % 400 == 0))
        last_day = 28 + is_leap if month == 2 else 30 + ((month + (month >> 3)) & 1)
        if not (1 < year < 9999 and 1 <= month <= 12 and 1 <= day <= last_day):
            return False
        year -= month <= 2  # a year from March ends with its leap day
        day += (153 * (month + (9 if month <= 2 else -3)) + 2) // 5 + year * 365 + year // 4 - year // 100 + year // 400
        seconds, micros, kind = (day - 719_469) * 86_400, 0, LOCAL
        at += 10
        if (data[at] == _T or data[at] == _SPACE) and data[at] != separator and at + 6 < size:
            hour, minute, second = pair(data, at + 1), pair(data, at + 4), 0
            if data[at + 3] != _COLON or not (0 <= hour < 24 and 0 <= minute < 60):
                return False
            at += 6
            if data[at] == _COLON and at + 3 < size:
                second, unit = pair(data, at + 1), 1_000_000
                at += 3
                if data[at] == _POINT and is_digit(data[at + 1]):
                    at += 1
                    while is_digit(data[at]) and unit > 1:
                        unit = unit // 10
                        micros += unit * (data[at] - _ZERO)
                        at += 1
            if not 0 <= second < 60:
                return False
            seconds += hour * 3600 + minute * 60 + second
            if data[at] == _Z:
                at, kind = at + 1, ZONED
            elif (data[at] == _PLUS or data[at] == _MINUS) and at + 3 < size:
                sign, hour, minute = 1 if data[at] == _PLUS else -1, pair(data, at + 1), 0
                at, kind = at + 3, ZONED
                if data[at] == _COLON and at + 3 < size:
                    at, minute = at + 3, pair(data, at + 1)
                if not (0 <= hour < 24 and 0 <= minute < 60):
                    return False
                seconds -= sign * (hour * 3600 + minute * 60)
        shown[field] |= kind
        ints[cell] = seconds * 1_000_000 + micros
        return True

    def skip_padding() -> None:
        nonlocal at
        while padded and data[at] == _SPACE:
            at += 1

    def is_no_number(start: int, stop: int) -> bool:
        word = 0
        for position in range(start, min(stop, start + 5)):
            word = word << 8 | data[position] | _LOWER_CASE
        return (word == _NA) | (word == _NAN) | (word == _NULL)

    def plain_row() -> bool:
        """The short way through a line in which each cell is bare and fits its column."""
        nonlocal at, field, cell
        for position in range(width):
            field, start = fields[position], at
            mode, cell = modes[position], room * field + row
            if mode == TEXT:
                at = text_end(data, at, size, separator)
                if field >= 0:
                    ints[cell], ends[cell] = start, at
            elif not ((mode == INT and number(True)) or (mode == FLOAT and number(False)) or (mode == TIME and time())):
                if at > start or not position:
                    return False
                ints[cell] = 0
            if field >= 0:
                statuses[cell] = MISSING if at == start else PRESENT
            at += 1
            if data[at - 1] != separator:
                at += data[at - 1] == _RETURN
                return position == width - 1 and data[at - 1] == _NEWLINE
        return False

    while at < size:
        starts[row], lines[row] = at, line
        if data[at] > _QUOTE and data[at] != separator and not padded and plain_row():
            stops[row], row, line = at, row + 1, line + 1
            continue
        at, position, length, is_filled = starts[row], 0, 0, False
        while True:
            field = fields[min(position, width)]
            mode, cell, status, first_line = modes[min(position, width)], room * field + row, PRESENT, line
            skip_padding()
            is_quoted = has_quotes and data[at] == _QUOTE
            start = at = at + is_quoted
            fits = (mode < TIME and number(mode == INT)) or (mode == TIME and time())
            at = at if fits else start
            if is_quoted:
                fits = fits and data[at] == _QUOTE and data[at + 1] != _QUOTE
                while data[at] != _QUOTE or data[at + 1] == _QUOTE:
                    if (data[at] == _QUOTE) | (data[at] == _NEWLINE):
                        line, status = line + (data[at] == _NEWLINE), ESCAPED
                    if at + 2 >= size or (data[at] == _RETURN and data[at + 1] != _NEWLINE):
                        return GAVE_UP
                    at += 1 + (data[at] == _QUOTE)
            else:
                skip_padding()
                while (data[at] != separator) & (data[at] != _NEWLINE) & (data[at] != _RETURN):
                    at, fits = at + 1, False
            if field >= 0:
                if mode == TEXT:
                    ints[cell], ends[cell] = start, at
                elif not fits:
                    if at > start and (mode == TIME or not is_no_number(start, at)):
                        modes[position] = mode + 1 if status == PRESENT else TEXT
                        at, line, is_stale = start - is_quoted, first_line, is_stale or row > 0
                        continue
                    ints[cell], status = 0, MISSING
                statuses[cell] = MISSING if at == start else status
            elif field == SURPLUS and at > start:
                return GAVE_UP
            length, is_filled = length + at - start, is_filled | ((at > start) & (data[start] > _SPACE))
            at, position = at + is_quoted + 1, position + 1
            if data[at - 1] != separator:
                break
        at += data[at - 1] == _RETURN
        if data[at - 1] != _NEWLINE or (length > 0 and not is_filled):
            return GAVE_UP
        stops[row], line = at, line + 1
        if is_filled or (keeps_empty_rows and (position > 1 or is_quoted)):
            if position < fewest_cells:
                return GAVE_UP
            row += 1
        if is_stale and row < 100:
            break
    return AGAIN if is_stale else row


def copy_word(data: Bytes, at: int, text: Bytes, to: int) -> None:
    """Copy eight bytes, which LLVM does in one move."""
    a, b, c, d = data[at], data[at + 1], data[at + 2], data[at + 3]
    e, f, g, h = data[at + 4], data[at + 5], data[at + 6], data[at + 7]
    text[to], text[to + 1], text[to + 2], text[to + 3] = a, b, c, d
    text[to + 4], text[to + 5], text[to + 6], text[to + 7] = e, f, g, h


def gather(data: Bytes, starts: Ints, stops: Ints, statuses: Bytes, count: int, text: Bytes) -> int:
    """Copy cells of text out of a block, one after another. `starts` become their offsets in `text`."""
    size = 0
    for row in range(count):
        at, stop, starts[row] = starts[row], stops[row], size
        if statuses[row] == ESCAPED:
            while at < stop:
                at += (data[at] == _QUOTE) | (data[at] == _RETURN)
                text[size] = data[at]
                at, size = at + 1, size + 1
            statuses[row] = PRESENT
        if stop - at <= STRIDE and at + STRIDE <= stops[count - 1]:
            copy_word(data, at, text, size)
            copy_word(data, at + 8, text, size + 8)
        else:
            for index in range(stop - at):
                text[size + index] = data[at + index]
        size += stop - at
    starts[count] = size
    return size
