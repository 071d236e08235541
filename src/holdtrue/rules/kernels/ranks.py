"""The value of a given rank among some rows, in the loop language.

A window that slides keeps its values in a treap, so that a change and a question both take logarithmic time. A node
is a row plus one, zero is no node, and a node's priority is a hash of its number.
"""

from holdtrue.core import Floats, Int32s, Ints, mix

LEFT, RIGHT, ABOVE, SIZE, NODE = range(5)


def priority(node: int) -> int:
    return mix(mix(node, 0x1E3779B97F4A7C15), 0x3C6EF372FE94F82B)


def lift(nodes: Int32s, root: int, node: int) -> int:
    """Rotate a node above its parent, and return the root."""
    parent = nodes[node * NODE + ABOVE]
    side, above = nodes[parent * NODE + RIGHT] == node, nodes[parent * NODE + ABOVE]
    inner = nodes[node * NODE + 1 - side]
    nodes[parent * NODE + side], nodes[inner * NODE + ABOVE] = inner, parent
    nodes[node * NODE + 1 - side], nodes[parent * NODE + ABOVE], nodes[node * NODE + ABOVE] = parent, node, above
    nodes[node * NODE + SIZE] = nodes[parent * NODE + SIZE]
    nodes[parent * NODE + SIZE] = (
        1 + nodes[nodes[parent * NODE + LEFT] * NODE + SIZE] + nodes[nodes[parent * NODE + RIGHT] * NODE + SIZE]
    )
    if not above:
        return node
    nodes[above * NODE + (nodes[above * NODE + RIGHT] == parent)] = node
    return root


def insert_node(nodes: Int32s, keys: Floats, root: int, node: int) -> int:
    parent, here, side = 0, root, 0
    while here:
        nodes[here * NODE + SIZE] += 1
        parent, side = here, int(keys[node] >= keys[here])
        here = nodes[here * NODE + side]
    nodes[node * NODE + LEFT], nodes[node * NODE + RIGHT] = 0, 0
    nodes[node * NODE + ABOVE], nodes[node * NODE + SIZE] = parent, 1
    if not parent:
        return node
    nodes[parent * NODE + side] = node
    while node != root and priority(node) > priority(nodes[node * NODE + ABOVE]):
        root = lift(nodes, root, node)
    return root


def remove_node(nodes: Int32s, root: int, node: int) -> int:
    while nodes[node * NODE + SIZE] > 1:
        left, right = nodes[node * NODE + LEFT], nodes[node * NODE + RIGHT]
        root = lift(nodes, root, left if left and (not right or priority(left) > priority(right)) else right)
    here = nodes[node * NODE + ABOVE]
    if not here:
        return 0
    nodes[here * NODE + (nodes[here * NODE + RIGHT] == node)] = 0
    while here:
        nodes[here * NODE + SIZE] -= 1
        here = nodes[here * NODE + ABOVE]
    return root


def node_of_rank(nodes: Int32s, node: int, rank: int) -> int:
    smaller = nodes[nodes[node * NODE + LEFT] * NODE + SIZE]
    while rank != smaller:
        node = nodes[node * NODE + (rank > smaller)]
        rank -= smaller + 1 if rank > smaller else 0
        smaller = nodes[nodes[node * NODE + LEFT] * NODE + SIZE]
    return node


def select_node(order: Int32s, keys: Floats, count: int, rank: int) -> int:
    """Hoare's selection among the nodes in `order`, which it rearranges."""
    low, high = 0, count - 1
    while low < high:
        pivot, left, right = keys[order[low + (priority(low + high) >> 1) % (high - low + 1)]], low, high
        while left <= right:
            while keys[order[left]] < pivot:
                left += 1
            while keys[order[right]] > pivot:
                right -= 1
            if left <= right:
                order[left], order[right] = order[right], order[left]
                left, right = left + 1, right - 1
        low, high = left if rank > right else low, right if rank < left else high
    return order[rank]


def sort_words(floats: Ints, groups: Int32s, words: Ints, size: int, room: int, row_bits: int) -> int:
    """For each row a word of its group, `room` bits that order its float, and its place."""
    least, most = 1 << 62, -(1 << 62)
    for row in range(size):
        words[row] = (floats[row] ^ (floats[row] >> 63 & 0x7FFFFFFFFFFFFFFF)) >> 1
        least, most = min(least, words[row]), max(most, words[row])
    shift = 0
    while (most - least) >> shift >> room:
        shift += 1
    for row in range(size):
        words[row] = ((groups[row] + 1) << room | (words[row] - least) >> shift) << row_bits | row
    return 0
