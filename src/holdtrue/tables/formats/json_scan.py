"""A JSON Lines scanner in the loop language. It checks every line, and copies out the wanted fields.

Decoding is the limit on large JSON inputs. msgspec holds the GIL and makes an object of every value, and
Arrow's reader cannot keep ints and floats apart in one field. This scanner does neither. It knows nothing
of the layout of a line, and gives up on a block with anything unusual, which a full decoder then reads.
"""

from holdtrue.core import Bytes, Ints
from holdtrue.tables.bytes.searching import text_end

# What was found for a field on a line. Strings are copied without their quotes.
NOTHING, NULL, STRING, ESCAPED_STRING, INTEGER, DECIMAL, BOOLEAN, CONTAINER = range(8)
GAVE_UP = -1
DEEPEST = 64
# An edge leads from an object to one of its keys. Its columns:
KEY_START, KEY_SIZE, NEXT_EDGE, FIRST_INNER_EDGE, FIELD, LAST_SEEN, EDGE_SIZE = range(7)
# What the stack keeps of each open object or array:
CLOSER, START, EDGE, FRAME_SIZE = range(4)

_QUOTE, _BACKSLASH, _COMMA, _COLON, _NEWLINE, _RETURN, _TAB, _SPACE = b'"\\,:\n\r\t '
_OPEN_OBJECT, _CLOSE_OBJECT, _OPEN_ARRAY, _CLOSE_ARRAY, _SLASH = b"{}[]/"
_MINUS, _PLUS, _POINT, _ZERO, _NINE = b"-+.09"
_A, _B, _E, _F, _N, _R, _T, _U = b"abefnrtu"
_LOWER_CASE = 0x20
_TRUE, _FALSE, _NULL, _NAN = (int.from_bytes(word, "little") for word in (b"true", b"false", b"null", b"NaN"))
_LONGEST_NUMBER = 400


def skip_space(data: Bytes, at: int) -> int:
    while data[at] == _SPACE or data[at] == _TAB or data[at] == _RETURN:
        at += 1
    return at


def skip_digits(data: Bytes, at: int) -> int:
    """Move past one digit or more."""
    start = at
    while _ZERO <= data[at] <= _NINE:
        at += 1
    return at if at > start else GAVE_UP


def skip_word(data: Bytes, at: int, word: int) -> int:
    while word:
        if data[at] != word & 0xFF:
            return GAVE_UP
        at += 1
        word >>= 8
    return at


def skip_escape(data: Bytes, at: int) -> int:
    letter = data[at + 1]
    if letter == _U:
        for digit in range(at + 2, at + 6):
            if not (_ZERO <= data[digit] <= _NINE or _A <= data[digit] | _LOWER_CASE <= _F):
                return GAVE_UP
        return at + 6
    punctuation = (letter == _QUOTE) | (letter == _BACKSLASH) | (letter == _SLASH)
    control = (letter == _B) | (letter == _F) | (letter == _N) | (letter == _R) | (letter == _T)
    return at + 2 if punctuation | control else GAVE_UP


def find_edge(data: Bytes, start: int, size: int, keys: Bytes, edges: Ints, edge: int) -> int:
    while edge >= 0:
        if edges[edge + KEY_SIZE] == size:
            key = edges[edge + KEY_START]
            same = 0
            while same < size and keys[key + same] == data[start + same]:
                same += 1
            if same == size:
                break
        edge = edges[edge + NEXT_EDGE]
    return edge


def scan(
    data: Bytes,
    size: int,
    keys: Bytes,
    edges: Ints,
    stack: Ints,
    field_count: int,
    room: int,
    starts: Ints,
    lines: Ints,
    tags: Bytes,
    offsets: Ints,
    text: Bytes,
) -> int:
    """Return the number of records. `data` ends with a line feed, which stops every inner loop.

    Each field has `room` tags and offsets, and `size` bytes of text. Edge 0 stands for the record itself.
    """
    at = row = line = tag = 0

    def string() -> bool:
        nonlocal at, tag
        tag = STRING
        at = text_end(data, at + 1, size, _BACKSLASH)
        while data[at] != _QUOTE:
            if data[at] != _BACKSLASH:
                return False
            tag, at = ESCAPED_STRING, skip_escape(data, at)
            if at < 0:
                return False
            at = text_end(data, at, size, _BACKSLASH)
        at += 1
        return True

    def number() -> bool:
        nonlocal at, tag
        start = at
        tag = INTEGER
        at += data[at] == _MINUS
        if data[at] == _ZERO:
            at += 1
        else:
            at = skip_digits(data, at)
        if at >= 0 and data[at] == _POINT:
            tag = DECIMAL
            at = skip_digits(data, at + 1)
        if at >= 0 and data[at] | _LOWER_CASE == _E:
            tag = DECIMAL
            at = skip_digits(data, at + 1 + ((data[at + 1] == _PLUS) | (data[at + 1] == _MINUS)))
        return 0 <= at < start + _LONGEST_NUMBER

    def scalar() -> bool:
        nonlocal at, tag
        first = data[at]
        if first == _QUOTE:
            return string()
        if first <= _NINE:
            return number()
        tag = BOOLEAN if (first == _T) | (first == _F) else NULL
        word = _TRUE if first == _T else _FALSE if first == _F else _NULL if first == _N else _NAN
        at = skip_word(data, at, word)
        return at >= 0

    def keep(edge: int, start: int) -> bool:
        """Copy the value that ends here, if it is wanted. False if its field already has one."""
        if edge < 0 or edges[edge + FIELD] < 0:
            return True
        cell = edges[edge + FIELD] * room + row
        if tags[cell] != NOTHING:
            return False
        quoted = (tag == STRING) | (tag == ESCAPED_STRING)
        target = offsets[cell]
        for position in range(start + quoted, at - quoted):
            text[target] = data[position]
            target += 1
        offsets[cell + 1] = target
        tags[cell] = tag
        return True

    def record() -> bool:
        nonlocal at, tag
        top = edge = 0
        while True:
            start = at
            opener = data[at]
            if (opener == _OPEN_OBJECT) | (opener == _OPEN_ARRAY):
                if top == DEEPEST * FRAME_SIZE:
                    return False
                top += FRAME_SIZE
                stack[top + CLOSER] = _CLOSE_OBJECT if opener == _OPEN_OBJECT else _CLOSE_ARRAY
                stack[top + START] = start
                stack[top + EDGE] = edge
                at = skip_space(data, at + 1)
                needs_comma = False
            elif scalar() and keep(edge, start):
                at = skip_space(data, at)
                needs_comma = True
            else:
                return False
            while data[at] == stack[top + CLOSER]:
                at += 1
                tag = CONTAINER
                if not keep(stack[top + EDGE], stack[top + START]):
                    return False
                at = skip_space(data, at)
                top -= FRAME_SIZE
                if top == 0:
                    return data[at] == _NEWLINE
                needs_comma = True
            if needs_comma:
                if data[at] != _COMMA:
                    return False
                at = skip_space(data, at + 1)
            edge = -1
            if stack[top + CLOSER] == _CLOSE_OBJECT:
                key = at + 1
                if data[at] != _QUOTE or not string():
                    return False
                outer = stack[top + EDGE]
                if outer >= 0 and edges[outer + FIRST_INNER_EDGE] >= 0:
                    if tag == ESCAPED_STRING:
                        return False
                    edge = find_edge(data, key, at - 1 - key, keys, edges, edges[outer + FIRST_INNER_EDGE])
                if edge >= 0:
                    if edges[edge + LAST_SEEN] == row:
                        return False
                    edges[edge + LAST_SEEN] = row
                at = skip_space(data, at)
                if data[at] != _COLON:
                    return False
                at = skip_space(data, at + 1)

    for field in range(field_count):
        offsets[field * room] = field * size
    while at < size:
        starts[row] = at
        at = skip_space(data, at)
        if data[at] != _NEWLINE:
            for field in range(field_count):
                offsets[field * room + row + 1] = offsets[field * room + row]
            if data[at] != _OPEN_OBJECT or not record():
                return GAVE_UP
            lines[row] = line
            row += 1
            starts[row] = at + 1
        at += 1
        line += 1
    return row


def items_as_lines(data: Bytes, offsets: Ints, count: int, sizes: Ints, ends: Ints, out: Bytes) -> int:
    """Write each item of some arrays that `scan` has checked as a record, with the empty key."""
    size = 0
    for row in range(count):
        at, last, sizes[row] = skip_space(data, offsets[row] + 1), offsets[row + 1] - 1, 0
        while at < last:
            out[size], out[size + 1], out[size + 2], out[size + 3] = _OPEN_OBJECT, _QUOTE, _QUOTE, _COLON
            size, depth, is_quoted = size + 4, 0, False
            while at < last and (data[at] != _COMMA or depth > 0 or is_quoted):
                letter = out[size] = data[at]
                if letter == _BACKSLASH:
                    at, size = at + 1, size + 1
                    out[size] = data[at]
                is_quoted ^= letter == _QUOTE
                step = int(letter | _LOWER_CASE == _OPEN_OBJECT) - int(letter | _LOWER_CASE == _CLOSE_OBJECT)
                at, size, depth = at + 1, size + 1, depth + (0 if is_quoted else step)
            out[size], out[size + 1] = _CLOSE_OBJECT, _NEWLINE
            at, size, sizes[row] = at + 1, size + 2, sizes[row] + 1
        ends[row + 1] = size
    return size
