"""The arithmetic language of `expression:` priors: parsed into a list of steps, and never run as Python."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pymc_nbinla.errors import PyINLAError, unknown
from pymc_nbinla.maths import NUMPY, Maths, Value

MAX_CHARACTERS = 10_000
MAX_NESTING = 50

_TOKEN = re.compile(r"(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(?P<name>[^\W\d][\w.]*)|\S")
_BINDING = {"+": 1, "-": 1, "*": 2, "/": 2, "^": 3}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv, "^": operator.pow}
_NATIVE = ("abs", "cos", "digamma", "exp", "log", "sin", "sqrt", "tanh", "trigamma")
_FUNCTIONS: dict[str, Callable[[Maths], Callable[[Value], Value]]] = {
    **{name: operator.attrgetter(name) for name in _NATIVE},
    "acos": lambda xp: lambda x: 2 * xp.arctan(xp.sqrt((1 - x) / (1 + x))),
    "asin": lambda xp: lambda x: 2 * xp.arctan(x / (1 + xp.sqrt(1 - x * x))),
    "atan": lambda xp: xp.arctan,
    "cosh": lambda xp: lambda x: (xp.exp(x) + xp.exp(-x)) / 2,
    "gamma": lambda xp: lambda x: xp.where(xp.sin(np.pi * xp.minimum(x, 0)) < 0, -1, 1) * xp.exp(xp.gammaln(x)),
    "lgamma": lambda xp: xp.gammaln,
    "ln": lambda xp: xp.log,
    "log10": lambda xp: lambda x: xp.log(x) / np.log(10),
    "sinh": lambda xp: lambda x: (xp.expm1(x) - xp.expm1(-x)) / 2,
    "tan": lambda xp: lambda x: xp.sin(x) / xp.cos(x),
}

type Operand = int | np.float64  # the position of an earlier result (θ is at 0), or a constant


@dataclass(frozen=True)
class Formula:
    """A function of θ, as steps that each apply one operation to constants and earlier results."""

    steps: tuple[tuple[str, tuple[Operand, ...]], ...]
    result: Operand
    inputs: tuple[str, ...]
    """The names that were read before being assigned; each stands for θ."""

    def __call__(self, theta: Value, xp: Maths = NUMPY) -> Value:
        values = [theta + np.float64(0)]  # Python's own floats raise on overflow and on division by zero
        for name, operands in self.steps:
            values.append(_apply(name, [values[at] if isinstance(at, int) else at for at in operands], xp))
        return values[self.result] if isinstance(self.result, int) else self.result + 0 * theta


def parse_formula(text: str, where: str) -> Formula:
    """Read "name = ...; ...; return(...)", or a single expression."""
    if len(text) > MAX_CHARACTERS:
        raise PyINLAError(f"{where}: the expression has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    return _Parser(text, where).program()


def _apply(name: str, arguments: list[Value], xp: Maths) -> Value:
    with np.errstate(all="ignore"):
        return (_OPERATORS.get(name) or _FUNCTIONS[name](xp))(*arguments)


class _Parser:
    """Precedence climbing, which emits each step as soon as its operands are known."""

    def __init__(self, text: str, where: str) -> None:
        self.where = where
        self.tokens = list(_TOKEN.finditer(text))[::-1]
        self.steps: list[tuple[str, tuple[Operand, ...]]] = []
        self.names: dict[str, Operand] = {"pi": np.float64(np.pi)}
        self.inputs: list[str] = []

    def program(self) -> Formula:
        while self.peek(1) == "=" and self.tokens[-1]["name"]:
            name = self.tokens.pop()[0]
            self.take("=")
            self.names[name] = self.expression(0, 0)
            self.expect(";")
        self.take("return")
        result = self.expression(0, 0)
        while self.take(";"):
            pass
        if self.tokens:
            raise self.error("an operator or the end")
        return Formula(tuple(self.steps), result, tuple(self.inputs))

    def expression(self, binding: int, depth: int) -> Operand:
        """Everything up to the first operator that binds no tighter than `binding`."""
        if depth > MAX_NESTING:
            raise PyINLAError(f"{self.where}: the expression nests more than {MAX_NESTING} deep: name its parts.")
        left = self.operand(depth + 1)
        while _BINDING.get(self.peek(), 0) > binding:
            name = self.tokens.pop()[0]
            left = self.emit(name, left, self.expression(min(_BINDING[name], 2), depth + 1))  # a^b^c is a^(b^c)
        return left

    def operand(self, depth: int) -> Operand:
        if self.peek() in ("+", "-"):
            return self.emit(self.tokens.pop()[0], np.float64(0), self.expression(2, depth))  # −a^b is 0 − (a^b)
        if self.peek() == "(":
            return self.arguments(1, depth)[0]
        if not self.tokens or not self.tokens[-1].lastgroup:
            raise self.error("a number, a name or '('")
        token = self.tokens.pop()
        if token["number"]:
            return np.float64(token[0])
        return self.call(token[0], depth) if self.peek() == "(" else self.variable(token[0])

    def variable(self, name: str) -> Operand:
        if name not in self.names:
            self.inputs.append(name)
        return self.names.setdefault(name, 0)

    def call(self, name: str, depth: int) -> Operand:
        if name == "pow":
            return self.emit("^", *self.arguments(2, depth))
        if name not in _FUNCTIONS:
            raise unknown(f"{self.where}: the expression's function", name, sorted([*_FUNCTIONS, "pow"]))
        return self.emit(name, *self.arguments(1, depth))

    def arguments(self, count: int, depth: int) -> list[Operand]:
        self.expect("(")
        found = [self.expression(0, depth)]
        while len(found) < count:
            self.expect(";", ",")
            found.append(self.expression(0, depth))
        self.expect(")")
        return found

    def emit(self, name: str, *operands: Operand) -> Operand:
        # Constants are folded here, where they keep double precision: PyTensor would take log(7.0) in single.
        if not any(isinstance(operand, int) for operand in operands):
            return np.float64(_apply(name, list(operands), NUMPY))
        self.steps.append((name, operands))
        return len(self.steps)

    def peek(self, ahead: int = 0) -> str:
        return self.tokens[-1 - ahead][0] if ahead < len(self.tokens) else ""

    def take(self, *choices: str) -> bool:
        return self.peek() in choices and bool(self.tokens.pop())

    def expect(self, *choices: str) -> None:
        if not self.take(*choices):
            raise self.error(repr(choices[0]))

    def error(self, wanted: str) -> PyINLAError:
        found = f"has {self.peek()!r} at character {self.tokens[-1].start() + 1}" if self.tokens else "ends"
        return PyINLAError(
            f"{self.where}: the expression {found} where {wanted} should come. "
            "Write it like 'expression: a = 2; return(-a * theta^2)'."
        )
