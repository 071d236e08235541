"""The operators and built-in functions of the loop language, as LLVM instructions."""

from __future__ import annotations

import ast
import math
from typing import Any, NamedTuple

from llvmlite import ir

INT, FLOAT, BOOL, BYTE = ir.IntType(64), ir.DoubleType(), ir.IntType(1), ir.IntType(8)
SCALARS = {"int": INT, "float": FLOAT, "bool": BOOL}
ELEMENTS = {"Ints": INT, "Int32s": ir.IntType(32), "Bytes": BYTE, "Floats": FLOAT}
_ON_INTS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.LShift: "shl", ast.RShift: "ashr"}
_ON_BITS = {ast.BitAnd: "and_", ast.BitOr: "or_", ast.BitXor: "xor"}
_ON_FLOATS = {ast.Add: "fadd", ast.Sub: "fsub", ast.Mult: "fmul", ast.Div: "fdiv"}
_COMPARISONS = {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="}
_EXACT = {"sqrt", "fabs", "copysign"}  # LLVM's versions round as the C library's do, and vectorise
_TO_INTEGER = {"floor": "floor", "ceil": "ceil", "trunc": "trunc", "round": "roundeven"}


def llvm_type(name: str) -> Any:
    if name == "Callback":
        return ir.FunctionType(INT, [INT]).as_pointer()
    return SCALARS[name] if name in SCALARS else ELEMENTS[name].as_pointer()


class Region:
    """Arrays that may be the same. LLVM is told that those of different regions never overlap."""

    def __init__(self) -> None:
        self._above = self

    @property
    def top(self) -> Region:
        return self if self._above is self else self._above.top

    def join(self, other: Region) -> Region:
        other.top._above = self.top
        return self


class Value(NamedTuple):
    code: Any
    type: str
    region: Region | None = None  # of an array


def constant(number: bool | int | float) -> Value:
    name = type(number).__name__
    return Value(ir.Constant(SCALARS[name], number), name)


class Operators:
    def __init__(self, builder: Any) -> None:
        self._builder = builder
        self._accesses: list[tuple[Any, Region]] = []

    def within(self, region: Region | None, instruction: Any) -> Any:
        """Note the memory that a load or a store touches."""
        self._accesses += [(instruction, region)] if region else []
        return instruction

    def separate_regions(self) -> None:
        """Each becomes a type of its own for LLVM's type-based alias analysis."""
        add, tags = self._builder.module.add_metadata, dict[Region, Any]()
        for instruction, region in self._accesses:
            if region.top not in tags:
                own = add([f"region {len(tags)}", add(["regions"]), INT(0)])
                tags[region.top] = add([own, own, INT(0)])
            instruction.set_metadata("tbaa", tags[region.top])

    def convert(self, value: Value, target: str) -> Any:
        """Widen bool to int to float, or take the truth of a number."""
        match value.type, target:
            case given, _ if given == target:
                return value.code
            case "bool", "int":
                return self._builder.zext(value.code, INT)
            case "bool" | "int", "float":
                return self._builder.sitofp(self.convert(value, "int"), FLOAT)
            case "int" | "float", "bool":
                return self.compare(ast.NotEq(), value, constant(0)).code
        raise TypeError(f"{value.type} is not {target}")

    def _alike(self, left: Value, right: Value, narrowest: str) -> tuple[Any, Any, str]:
        common = max(left.type, right.type, narrowest, key=["bool", "int", "float"].index)
        return self.convert(left, common), self.convert(right, common), common

    def binary(self, operator: ast.operator, left: Value, right: Value) -> Value:
        kind: Any = type(operator)
        narrowest = "bool" if kind in _ON_BITS else "float" if kind is ast.Div else "int"
        a, b, common = self._alike(left, right, narrowest)
        if common == "int" and kind in (ast.FloorDiv, ast.Mod):
            return Value(self._floor_divmod(a, b)[kind is ast.Mod], "int")
        instruction = (_ON_FLOATS if common == "float" else _ON_INTS | _ON_BITS)[kind]
        return Value(getattr(self._builder, instruction)(a, b), common)

    def _floor_divmod(self, a: Any, b: Any) -> tuple[Any, Any]:
        build = self._builder
        quotient, rest = build.sdiv(a, b), build.srem(a, b)
        signs_differ = build.icmp_signed("<", build.xor(rest, b), INT(0))
        rounded_up = build.and_(build.icmp_signed("!=", rest, INT(0)), signs_differ)
        floor = build.sub(quotient, build.zext(rounded_up, INT))
        return floor, build.select(rounded_up, build.add(rest, b), rest)

    def compare(self, operator: ast.cmpop, left: Value, right: Value) -> Value:
        a, b, common = self._alike(left, right, "int")
        symbol = _COMPARISONS[type(operator)]
        if common == "int":
            return Value(self._builder.icmp_signed(symbol, a, b), "bool")
        instruction = self._builder.fcmp_unordered if symbol == "!=" else self._builder.fcmp_ordered
        return Value(instruction(symbol, a, b), "bool")

    def negate(self, value: Value) -> Value:
        if value.type == "float":
            return Value(self._builder.fneg(value.code), "float")
        return Value(self._builder.neg(self.convert(value, "int")), "int")

    def select(self, test: Value, yes: Value, no: Value) -> Value:
        a, b, common = (yes.code, no.code, yes.type) if yes.type == no.type else self._alike(yes, no, "bool")
        region = yes.region and no.region and yes.region.join(no.region)
        return Value(self._builder.select(self.convert(test, "bool"), a, b), common, region)

    def load(self, array: Value, index: Value) -> Value:
        item = self.within(array.region, self._builder.load(self._address(array, index)))
        if array.type == "Floats":
            return Value(item, "float")
        widen = self._builder.zext if array.type == "Bytes" else self._builder.sext
        return Value(widen(item, INT), "int")

    def store(self, array: Value, index: Value, value: Value) -> None:
        if array.type == "Floats":
            item = self.convert(value, "float")
        else:
            item = self._builder.trunc(self.convert(value, "int"), ELEMENTS[array.type])
        self.within(array.region, self._builder.store(item, self._address(array, index)))

    def _address(self, array: Value, index: Value) -> Any:
        return self._builder.gep(array.code, [self.convert(index, "int")], inbounds=True)

    def intrinsic(self, name: str, arguments: list[Value]) -> Value:
        """A call of a function of `intrinsics.py`."""
        build, first = self._builder, arguments[0]
        if name == "float_bits":
            return Value(build.bitcast(first.code, INT), "int")
        if name == "trailing_zeros":
            return Value(build.cttz(first.code, BOOL(1)), "int")
        if name == "mix":
            wide = ir.IntType(128)
            product = build.mul(build.zext(first.code, wide), build.zext(arguments[1].code, wide))
            return Value(build.trunc(build.xor(product, build.lshr(product, wide(64))), INT), "int")
        if name == "call_stage":
            return Value(build.call(build.inttoptr(first.code, llvm_type("Callback")), [arguments[1].code]), "int")
        address = build.gep(first.code, [arguments[1].code])
        if name == "prefetch":
            small, pointer = ir.IntType(32), BYTE.as_pointer()
            signature = ir.FunctionType(ir.VoidType(), [pointer, small, small, small])
            declared = build.module.declare_intrinsic("llvm.prefetch.p0", fnty=signature)
            build.call(declared, [build.bitcast(address, pointer), small(0), small(3), small(1)])
            return constant(0)
        word = ir.IntType(int(name.removeprefix("load")))
        item = self.within(first.region, build.load(build.bitcast(address, word.as_pointer()), align=1))
        return Value(build.zext(item, INT), "int")

    def built_in(self, name: str, arguments: list[Value]) -> Value:
        """A call of a Python built-in, or of a function of `math` by its bare name."""
        match name, arguments:
            case "min" | "max", [first, second]:
                wins = self.compare(ast.Lt() if name == "min" else ast.Gt(), second, first)
                return self.select(wins, second, first)
            case "abs", [Value(type="float")]:
                return self.built_in("fabs", arguments)
            case "abs", [value]:
                return self.select(self.compare(ast.Lt(), value, constant(0)), self.negate(value), value)
            case "int", [Value(type="float") as value]:
                return Value(self._builder.fptosi(value.code, INT), "int")
            case "int" | "float" | "bool", [value]:
                return Value(self.convert(value, name), name)
            case _, [_] if name in _TO_INTEGER:
                return self.built_in("int", [self._on_floats(f"llvm.{_TO_INTEGER[name]}.f64", arguments)])
        if not hasattr(math, name):
            raise NameError(f"the loop language has no function {name}")
        return self._on_floats(f"llvm.{name}.f64" if name in _EXACT else name, arguments)

    def _on_floats(self, symbol: str, arguments: list[Value]) -> Value:
        module = self._builder.module
        if symbol not in module.globals:
            declared = ir.Function(module, ir.FunctionType(FLOAT, [FLOAT] * len(arguments)), symbol)
            if not symbol.startswith("llvm."):
                declared.attributes.add("nobuiltin")  # call what Python calls, not LLVM's rewrite of it
        operands = [self.convert(argument, "float") for argument in arguments]
        return Value(self._builder.call(module.globals[symbol], operands), "float")
