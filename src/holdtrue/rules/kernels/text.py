"""Routines on UTF-8 text, in the loop language. A text is three arguments: its bytes, its start and its size.

A routine that gives a negative number leaves that text to Python.
"""

from holdtrue.core import Bytes, Floats, Int32s, load32, load64

DIGITS, LETTERS, LETTERS_AND_DIGITS, UPPER, LOWER, ASCII = range(6)
REJECTED, ACCEPTED, UNSURE = range(3)  # the states of an automaton that it never leaves
TEXT_ROOM = 512  # bytes, for a text that is worked out
DIGIT_ROOM = 20  # bytes, for an int and its sign


def word(data: Bytes, start: int, size: int) -> int:
    """Up to eight bytes as a number, without reading past them."""
    if size >= 8:
        return load64(data, start)
    if size >= 4:
        return load32(data, start) | load32(data, start + size - 4) << 8 * (size - 4)
    if size <= 0:
        return 0
    return data[start] | data[start + (size >> 1)] << 8 * (size >> 1) | data[start + size - 1] << 8 * (size - 1)


def same_text(left: Bytes, start: int, size: int, right: Bytes, other_start: int, other_size: int) -> bool:
    at = 0
    while size == other_size and word(left, start + at, size - at) == word(right, other_start + at, size - at):
        at += 8
        if at >= size:
            return True
    return False


def text_order(left: Bytes, start: int, size: int, right: Bytes, other_start: int, other_size: int) -> int:
    """Negative, zero or positive. UTF-8 bytes sort as their code points do."""
    for at in range(min(size, other_size)):
        if left[start + at] != right[other_start + at]:
            return left[start + at] - right[other_start + at]
    return size - other_size


def text_prefix(data: Bytes, start: int, size: int) -> int:
    prefix = 0
    for at in range(6):
        prefix <<= 8
        if at < size:
            prefix |= data[start + at]
    return prefix


def found_at(data: Bytes, start: int, size: int, part: Bytes, part_start: int, part_size: int, first: int) -> int:
    """The first place from `first` on at which the part starts, or -1."""
    for at in range(first, size - part_size + 1):
        if not part_size or (
            data[start + at] == part[part_start] and same_text(data, start + at, part_size, part, part_start, part_size)
        ):
            return at
    return -1


def contains(data: Bytes, start: int, size: int, part: Bytes, part_start: int, part_size: int) -> bool:
    return found_at(data, start, size, part, part_start, part_size, 0) >= 0


def piece_start(data: Bytes, start: int, size: int, part: Bytes, part_start: int, part_size: int, piece: int) -> int:
    """Where a piece starts when the text is split at the part. If it has fewer, minus their number."""
    at = 0
    for passed in range(piece):
        at = found_at(data, start, size, part, part_start, part_size, at) + part_size
        if at < part_size or not part_size:
            return -passed - 1
    return at


def replaced(
    data: Bytes, start: int, size: int, old: Bytes, old_start: int, old_size: int, new: Bytes, new_size: int, out: Bytes
) -> int:
    at = filled = 0
    while old_size:
        found = found_at(data, start, size, old, old_start, old_size, at)
        stop = size if found < 0 else found
        if filled + stop - at + new_size > TEXT_ROOM:
            break
        filled = copy_text(data, start + at, stop - at, out, filled)
        if found < 0:
            return filled
        filled, at = copy_text(new, 0, new_size, out, filled), found + old_size
    return -1


def without_class(
    data: Bytes, start: int, size: int, letters: Bytes, by_runs: bool, new: Bytes, new_size: int, out: Bytes
) -> int:
    """Replace each character that is marked in `letters`, or each run of them, in ASCII."""
    filled, in_run = 0, False
    for at in range(start, start + size):
        if data[at] >= 0x80 or filled + new_size >= TEXT_ROOM:
            return -1
        is_marked = letters[data[at]] != 0
        out[filled] = data[at]
        filled += not is_marked
        if new_size and is_marked and not in_run:
            filled = copy_text(new, 0, new_size, out, filled)
        in_run = by_runs & is_marked
    return filled


def text_length(data: Bytes, start: int, size: int) -> int:
    length, at = size, 0
    while at < size:
        if word(data, start + at, size - at) & -0x7F7F7F7F7F7F7F80:  # some byte is not ASCII
            for each in range(at, min(at + 8, size)):
                length -= data[start + each] & 0xC0 == 0x80
        at += 8
    return length


def byte_offset(data: Bytes, start: int, size: int, length: int, index: int) -> int:
    """Where a character starts, with the index taken as a slice takes it."""
    index = min(max(index + length, 0) if index < 0 else index, length)
    if length == size:
        return index
    at = 0
    for _ in range(index):
        at += 1
        while at < size and data[start + at] & 0xC0 == 0x80:
            at += 1
    return at


def space_at(data: Bytes, at: int) -> int:
    """The size of the white space that starts at this byte, or zero."""
    first = data[at]
    if first < 0x80:
        return (9 <= first <= 13) | (28 <= first <= 32)
    if first == 0xC2:
        return 2 * ((data[at + 1] == 0x85) | (data[at + 1] == 0xA0))
    if not 0xE1 <= first <= 0xE3:
        return 0
    point = (first & 0x0F) << 12 | (data[at + 1] & 0x3F) << 6 | data[at + 2] & 0x3F
    is_separator = point == 0x2028 or point == 0x2029 or point == 0x202F or point == 0x205F
    return 3 * (0x2000 <= point <= 0x200A or is_separator or point == 0x1680 or point == 0x3000)


def stripped_at(data: Bytes, at: int, letters: Bytes, count: int) -> int:
    """A negative count of `letters`, which are ASCII, stands for white space."""
    if count < 0:
        return space_at(data, at)
    return contains(letters, 0, count, data, at, 1)


def stripped_start(data: Bytes, start: int, size: int, letters: Bytes, count: int) -> int:
    stop, step = start + size, 1
    while start < stop and step:
        step = stripped_at(data, start, letters, count)
        start += step
    return start


def stripped_size(data: Bytes, start: int, size: int, letters: Bytes, count: int) -> int:
    while size:
        last = size - 1
        while data[start + last] & 0xC0 == 0x80:
            last -= 1
        if not stripped_at(data, start + last, letters, count):
            break
        size = last
    return size


def recased(data: Bytes, start: int, size: int, out: Bytes, table: Int32s) -> int:
    """The table maps each character of one or two bytes to one as long, or to -1."""
    at = 0
    while at < size <= TEXT_ROOM:
        first = data[start + at]
        if first < 0x80:
            out[at] = table[first]
            at += 1
        elif first < 0xE0:
            point = table[(first & 0x1F) << 6 | data[start + at + 1] & 0x3F]
            if point < 0:
                return -1
            out[at], out[at + 1] = 0xC0 | point >> 6, 0x80 | point & 0x3F
            at += 2
        elif 0xE3 <= first <= 0xE9:  # Chinese and Japanese have no case
            out[at], out[at + 1], out[at + 2] = first, data[start + at + 1], data[start + at + 2]
            at += 3
        else:
            return -1
    return size if size <= TEXT_ROOM else -1


def copy_text(data: Bytes, start: int, size: int, out: Bytes, to: int) -> int:
    for at in range(size):
        out[to + at] = data[start + at]
    return to + size


def is_of_class(data: Bytes, start: int, size: int, wanted: int) -> int:
    digits = upper = lower = 0
    for at in range(start, start + size):
        if data[at] >= 0x80:
            return 0 if wanted == ASCII else -1
        digits += 48 <= data[at] <= 57
        upper += 65 <= data[at] <= 90
        lower += 97 <= data[at] <= 122
    if wanted >= UPPER:
        return wanted == ASCII or (upper > 0 and lower == 0 if wanted == UPPER else lower > 0 and upper == 0)
    return size > 0 and size == digits * (wanted != LETTERS) + (upper + lower) * (wanted != DIGITS)


def parsed_digits(data: Bytes, start: int, size: int, points: int) -> int:
    """The digits after a sign as one number, where at most so many `points` stand among them."""
    number = count = 0
    for at in range(start, start + size):
        if 48 <= data[at] <= 57:
            number, count = number * 10 + data[at] - 48, count + 1
        elif data[at] == 46 and points:
            points -= 1
        elif at > start or (data[at] != 45 and data[at] != 43):
            return -1
    return number if 0 < count <= 18 else -1


def written_digits(number: int, out: Bytes) -> int:
    """Write an int as `str` does, at the end of DIGIT_ROOM bytes, and return where it starts."""
    at, rest = DIGIT_ROOM, abs(number)
    while rest > 0 or at == DIGIT_ROOM:
        at -= 1
        out[at], rest = 48 + rest % 10, rest // 10
    out[at - 1] = 45
    return at - (number < 0)


def zero_filled(data: Bytes, start: int, size: int, zeros: int, out: Bytes) -> int:
    if size + zeros > TEXT_ROOM:
        return -1
    signs = int(size > 0 and (data[start] == 43 or data[start] == 45))
    copy_text(data, start, signs, out, 0)
    for at in range(signs, signs + zeros):
        out[at] = 48
    return copy_text(data, start + signs, size - signs, out, signs + zeros)


def titled(data: Bytes, start: int, size: int, out: Bytes, each_word: bool) -> int:
    """`title` or else `capitalize`, in ASCII."""
    is_first = True
    for at in range(size):
        if data[start + at] >= 0x80 or at == TEXT_ROOM:
            return -1
        is_letter = 97 <= data[start + at] | 32 <= 122
        out[at] = (data[start + at] | 32) - 32 * is_first if is_letter else data[start + at]
        is_first = each_word and not is_letter
    return size


def sign_of(data: Bytes, start: int, size: int) -> int:
    return -1 if size > 0 and data[start] == 45 else 1


def decimal_scale(data: Bytes, start: int, size: int, powers: Floats) -> float:
    for places in range(min(size, 19)):
        if data[start + size - 1 - places] == 46:
            return powers[places]
    return 1.0


def matches(data: Bytes, start: int, size: int, moves: Int32s, state: int) -> int:
    """A state is the place of its row in `moves`, which has 256 successors and then the answer at the end."""
    for at in range(start, start + size):
        state = moves[state + data[at]]
    return moves[state + 256]
