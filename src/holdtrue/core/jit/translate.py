"""The statements and calls of the loop language, as one LLVM function."""

from __future__ import annotations

import ast
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property, partial
from typing import Any

from llvmlite import ir

from holdtrue.core.jit import intrinsics
from holdtrue.core.jit.kernel import text_of
from holdtrue.core.jit.values import ELEMENTS, INT, Operators, Region, Value, constant, llvm_type


def translate(source: str, namespace: Mapping[str, Any], symbol: str) -> str:
    """LLVM IR for `int64 symbol(frame)`, where the frame holds eight bytes for each parameter."""
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(INT, [INT.as_pointer()]), symbol)
    _Translator(function).program(_Function(_definition(source), namespace))
    return str(module)


@dataclass(frozen=True)
class _Function:
    definition: ast.FunctionDef
    namespace: Mapping[str, Any]
    enclosing: ChainMap[str, Value | _Function] = field(default_factory=ChainMap)


@dataclass
class _Call:
    """One expansion of a function. Its variables are `Value`s whose code is a stack slot."""

    function: _Function
    names: ChainMap[str, Value | _Function]
    result: Value | None
    end: Any
    nonlocals: set[str] = field(default_factory=set)
    loops: list[tuple[Any, Any]] = field(default_factory=list)  # targets of continue and break


def _definition(source: str) -> ast.FunctionDef:
    (definition,) = ast.parse(source).body
    assert isinstance(definition, ast.FunctionDef)
    return definition


@cache
def _definition_of(routine: Callable[..., Any]) -> ast.FunctionDef:
    return _definition(text_of(routine))


class _Translator:
    def __init__(self, function: Any) -> None:
        self._function = function
        self._slots = ir.IRBuilder(function.append_basic_block("slots"))
        self._builder = ir.IRBuilder(function.append_basic_block("start"))
        self._operators = Operators(self._builder)
        self._calls: list[_Call] = []
        self._ask: Value | None = None  # of a stage
        self._headers: dict[str, tuple[int, Any]] = {}  # of a stage's vectors, each with its position
        self._of_headers = Region()

    def program(self, entry: _Function) -> None:
        build, arguments = self._builder, []
        start = build.block
        for position, parameter in enumerate(entry.definition.args.args):
            name = _type_name(parameter.annotation)
            slot = build.gep(self._function.args[0], [INT(position)])
            if self._ask and name in ELEMENTS:
                slot = build.inttoptr(build.load(slot), INT.as_pointer())
                self._headers[parameter.arg] = position, slot
            region = Region() if parameter.arg in self._headers else None
            arguments.append(Value(build.load(build.bitcast(slot, llvm_type(name).as_pointer())), name, region))
            if (position, parameter.arg) == (0, "ask"):
                self._ask = arguments[0]
        build.ret(self._operators.convert(self._expand(entry, arguments), "int"))
        self._slots.branch(start)
        self._operators.separate_regions()

    def _expand(self, function: _Function, arguments: list[Value]) -> Value:
        definition = function.definition
        returns = _type_name(definition.returns)
        result = None if returns == "None" else self._new_variable(returns)
        call = _Call(function, function.enclosing.new_child(), result, self._block())
        for parameter, argument in zip(definition.args.args, arguments, strict=True):
            declared = _type_name(parameter.annotation)
            is_narrow = (declared, argument.type) == ("Ints", "Int32s")
            variable = self._new_variable(argument.type if is_narrow else declared, argument.region)
            call.names[parameter.arg] = variable
            self._store(variable, argument)
        self._calls.append(call)
        self._statements(definition.body)
        self._calls.pop()
        self._go_on_in(call.end)
        return self._load(result) if result else constant(0)

    def _statements(self, body: list[ast.stmt]) -> None:
        for statement in body:
            if not self._builder.block.is_terminated:
                self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        call = self._calls[-1]
        match node:
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case ast.Expr(value):
                self._expression(value)
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)):
                for target, result in zip(targets, list(map(self._expression, values)), strict=True):
                    self._assign(target, result)
            case ast.Assign(targets, value):
                result = self._expression(value)
                for target in targets:
                    self._assign(target, result)
            case ast.AugAssign(target, operator, value):
                self._assign(target, self._expression(ast.BinOp(target, operator, value)))
            case ast.Nonlocal(names):
                call.nonlocals.update(names)
            case ast.FunctionDef(name):
                call.names[name] = _Function(node, call.function.namespace, call.names)
            case ast.If(test, body, otherwise):
                self._branch(test, lambda: self._statements(body), lambda: self._statements(otherwise))
            case ast.While(test, body, []):
                self._loop(lambda: self._expression(test), lambda: self._statements(body))
            case ast.For(target, ast.Call(ast.Name("range"), bounds), body, []):
                self._for_range(target, [self._expression(bound) for bound in bounds], body)
            case ast.Continue() | ast.Break():
                self._builder.branch(call.loops[-1][isinstance(node, ast.Break)])
            case ast.Return(returned):
                if returned and call.result:
                    self._store(call.result, self._expression(returned))
                self._builder.branch(call.end)
            case _:
                raise SyntaxError(f"not in the loop language: {ast.unparse(node)}")

    def _assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Subscript):
            self._operators.store(self._expression(target.value), self._expression(target.slice), value)
            return
        assert isinstance(target, ast.Name)
        call = self._calls[-1]
        if target.id not in call.nonlocals and target.id not in call.names.maps[0]:
            call.names[target.id] = self._new_variable(value.type, value.region)
        variable = call.names[target.id]
        assert isinstance(variable, Value)
        if variable.type == "bool" != value.type:
            raise TypeError(f"{target.id} is a bool, and cannot take {value.type}")
        self._store(variable, value)

    def _branch(self, test: ast.expr, then: Callable[[], None], otherwise: Callable[[], None]) -> None:
        yes, no, after = self._block(), self._block(), self._block()
        self._builder.cbranch(self._truth(test), yes, no)
        for block, fill in ((yes, then), (no, otherwise)):
            self._builder.position_at_end(block)
            fill()
            self._go_on_in(after)

    def _loop(self, test: Callable[[], Value], body: Callable[[], None]) -> None:
        head, inside, after = self._block(), self._block(), self._block()
        self._go_on_in(head)
        self._builder.cbranch(self._operators.convert(test(), "bool"), inside, after)
        self._builder.position_at_end(inside)
        self._calls[-1].loops.append((head, after))
        body()
        self._calls[-1].loops.pop()
        self._go_on_in(head)
        self._builder.position_at_end(after)

    def _for_range(self, target: ast.expr, bounds: list[Value], body: list[ast.stmt]) -> None:
        first, stop = bounds if len(bounds) == 2 else (constant(0), *bounds)
        counter = self._new_variable("int")
        self._store(counter, first)

        def turn() -> None:
            current = self._load(counter)
            self._assign(target, current)
            self._store(counter, self._operators.binary(ast.Add(), current, constant(1)))
            self._statements(body)

        self._loop(lambda: self._operators.compare(ast.Lt(), self._load(counter), stop), turn)

    def _expression(self, node: ast.expr) -> Value:
        operators, value = self._operators, self._expression
        match node:
            case ast.Constant(bool() | int() | float() as number):
                return constant(number)
            case ast.Name(name):
                found = self._look_up(name)
                return self._load(found) if isinstance(found, Value) else constant(found)
            case ast.Subscript(array, index):
                return operators.load(value(array), value(index))
            case ast.BinOp(left, operator, right):
                return operators.binary(operator, value(left), value(right))
            case ast.UnaryOp(ast.USub(), operand):
                return operators.negate(value(operand))
            case ast.UnaryOp(ast.Not(), operand):
                return Value(self._builder.not_(self._truth(operand)), "bool")
            case ast.Compare(left, [comparison], [right]):
                return operators.compare(comparison, value(left), value(right))
            case ast.Compare(left, [comparison, *others], [middle, *rest]):
                links: list[ast.expr] = [ast.Compare(left, [comparison], [middle])]
                return value(ast.BoolOp(ast.And(), [*links, ast.Compare(middle, others, rest)]))
            case ast.BoolOp(connective, operands):
                return self._short_circuit(isinstance(connective, ast.Or), operands)
            case ast.IfExp(test, yes, no):  # both sides are evaluated, so that loops stay free of branches
                return operators.select(value(test), value(yes), value(no))
            case ast.Call(ast.Attribute(ast.Name("math"), name), arguments):
                return operators.built_in(name, [value(argument) for argument in arguments])
            case ast.Call(ast.Name("reserve"), [ast.Name(name) as array, size]):
                return self._reserved(name, value(array), value(size))
            case ast.Call(ast.Name("ask"), [question]) if self._ask:
                return self._asked(value(question))
            case ast.Call(ast.Name(name), arguments):
                return self._call(name, [value(argument) for argument in arguments])
        raise SyntaxError(f"not in the loop language: {ast.unparse(node)}")

    def _asked(self, question: Value) -> Value:
        """A negative answer is a failure, which ends the stage."""
        assert self._ask
        build = self._builder
        answer = build.call(self._calling_back, [self._ask.code, question.code])
        with build.if_then(build.icmp_signed("<", answer, INT(0)), likely=False):
            build.ret(answer)
        return Value(answer, "int")

    @cached_property
    def _calling_back(self) -> Any:
        """It is cold, so that the paths that stay in machine code get the registers."""
        function = ir.Function(self._builder.module, ir.FunctionType(INT, [llvm_type("Callback"), INT]), "call_back")
        function.linkage = "internal"
        for attribute in ("cold", "noinline"):
            function.attributes.add(attribute)
        build = ir.IRBuilder(function.append_basic_block())
        build.ret(build.call(function.args[0], [function.args[1]]))
        return function

    def _reserved(self, name: str, array: Value, size: Value) -> Value:
        build, (position, header) = self._builder, self._headers[name]
        in_header = partial(self._operators.within, self._of_headers)
        capacity = in_header(build.load(build.gep(header, [INT(1)])))
        with build.if_then(build.icmp_signed(">", size.code, capacity), likely=False):
            in_header(build.store(size.code, build.gep(header, [INT(2)])))
            self._asked(constant(-position))
        return array._replace(code=in_header(build.load(build.bitcast(header, llvm_type(array.type).as_pointer()))))

    def _short_circuit(self, decisive: bool, operands: list[ast.expr]) -> Value:
        result, after = self._new_variable("bool"), self._block()
        for operand in operands:
            truth, undecided = self._truth(operand), self._block()
            self._builder.store(truth, result.code)
            self._builder.cbranch(truth, *((after, undecided) if decisive else (undecided, after)))
            self._builder.position_at_end(undecided)
        self._go_on_in(after)
        return self._load(result)

    def _call(self, name: str, arguments: list[Value]) -> Value:
        callee = self._look_up(name)
        if callee is None:
            return self._operators.built_in(name, arguments)
        if callee is getattr(intrinsics, name, None):
            return self._operators.intrinsic(name, arguments)
        if isinstance(callee, Value):
            return Value(self._builder.call(self._load(callee).code, [arguments[0].code]), "int")
        if not isinstance(callee, _Function):
            callee = _Function(_definition_of(callee), callee.__globals__)
        return self._expand(callee, arguments)

    def _look_up(self, name: str) -> Any:
        call = self._calls[-1]
        return call.names.get(name, call.function.namespace.get(name))

    def _truth(self, node: ast.expr) -> Any:
        return self._operators.convert(self._expression(node), "bool")

    def _new_variable(self, type_name: str, region: Region | None = None) -> Value:
        return Value(self._slots.alloca(llvm_type(type_name)), type_name, region)

    def _load(self, variable: Value) -> Value:
        return variable._replace(code=self._builder.load(variable.code))

    def _store(self, variable: Value, value: Value) -> None:
        if variable.region and value.region:
            variable.region.join(value.region)
        self._builder.store(self._operators.convert(value, variable.type), variable.code)

    def _block(self) -> Any:
        return self._function.append_basic_block()

    def _go_on_in(self, block: Any) -> None:
        if not self._builder.block.is_terminated:
            self._builder.branch(block)
        self._builder.position_at_end(block)


def _type_name(annotation: ast.expr | None) -> str:
    assert annotation, "parameters and results of the loop language need types"
    return ast.unparse(annotation)
