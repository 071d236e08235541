"""INFUSE's semantics by brute force, sharing nothing with the package.

A formula is ("forall" | "exists", variable, pattern, body), (connective, *operands) or ("bfunc", name, *variables).
A pattern is (name, "time" | "number", amount, matcher), where the matcher is a function of the fields.
"""

DAY = 24 * 3600 * 1000


def changes_of(patterns, records):
    """Records are (milliseconds, fields). A change is (sign, pattern, context id, fields)."""
    expiring, counted = [], {name: [] for name, *_ in patterns}

    def expire(now):
        for entry in sorted(entry for entry in expiring if entry[0] <= now):
            expiring.remove(entry)
            yield "-", entry[-1], f"ctx_{entry[2]}", {}

    for index, (now, fields) in enumerate(records):
        yield from expire(now)
        for place, (name, kind, amount, matches) in enumerate(patterns):
            if not matches(fields):
                continue
            if kind == "time":
                expiring.append((now + amount, name[4:], index, place, name))
            elif amount:
                counted[name].append(index)
                if len(counted[name]) > amount:
                    yield "-", name, f"ctx_{counted[name].pop(0)}", {}
            yield "+", name, f"ctx_{index}", fields
    if records:
        yield from expire(records[-1][0] + DAY)


def output_of(rules, changes, bfunc):
    held, lines = {}, set()
    for sign, pattern, context, fields in changes:
        if sign == "+":
            held.setdefault(pattern, {}).setdefault(context, {"ctx_id": context, **fields})
        else:
            held.get(pattern, {}).pop(context, None)
        for name, formula in rules.items():
            truth, links = evaluate(formula, {}, held, bfunc)
            for link in links:
                pairs = ",".join(f"({variable},{number})" for variable, number in sorted(link))
                lines.add(f"{name}({'SATISFIED' if truth else 'VIOLATED'},{{{pairs}}})")
    return sorted(lines)


def cross(first, second):
    return {a | b for a in first for b in second} if first and second else first or second


def evaluate(formula, bound, held, bfunc):
    kind, *parts = formula
    if kind == "bfunc":
        return bfunc(parts[0], [bound[variable] for variable in parts[1:]]), set()
    if kind in ("forall", "exists"):
        variable, pattern, body = parts
        links = set()
        for context, fields in held.get(pattern, {}).items():
            truth, below = evaluate(body, {**bound, variable: fields}, held, bfunc)
            if truth is (kind == "exists"):
                links |= cross({frozenset({(variable, int(context[4:]) + 1)})}, below)
        return bool(links) is (kind == "exists"), links
    left, left_links = evaluate(parts[0], bound, held, bfunc)
    if kind == "not":
        return not left, left_links
    right, right_links = evaluate(parts[1], bound, held, bfunc)
    left, decisive = (not left if kind == "implies" else left), kind != "and"
    if decisive in (left, right):
        return decisive, (left_links if left is decisive else set()) | (right_links if right is decisive else set())
    return not decisive, cross(left_links, right_links)
