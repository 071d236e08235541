"""The loop language: a typed subset of Python that runs as it is, or as machine code.

A program is one function. Its parameters are `int`, `float`, the arrays of `types.py` and callbacks.
It may hold nested functions (with `nonlocal`), and may call the functions and read the numbers of its
namespace. Calls are expanded in place, so there is no recursion. Statements are assignment, `if`, `while`,
`for ... in range(...)`, `break`, `continue` and `return`. A variable keeps the type of its first value.
A routine that takes `Ints` also takes `Int32s`.

`intrinsics.py` has the functions that stand for single instructions, and `stages.py` the kernels that keep state.

Machine code checks nothing: integers wrap at 64 bits, and an index out of range or a zero integer divisor
is a bug in the program. Floats follow IEEE 754, with no fast-math and no fused multiply-add.

Numba compiles the same kind of source, but takes about a second for each function and for its import.
"""
