"""Polynomials with exact coefficients."""

from collections.abc import Mapping, Sequence
from fractions import Fraction
from math import lcm, prod
from typing import TypeAlias

Point: TypeAlias = tuple[int, ...]

Polynomial: TypeAlias = dict[Point, Fraction]
"""The coefficient of each term, by its power of each variable."""


def through(values: Mapping[Point, int]) -> Polynomial:
    """Fit the polynomial of the lowest degrees through values on a full grid, along one variable at a time."""
    terms: Polynomial = {point: Fraction(value) for point, value in values.items()}
    for axis in range(len(next(iter(values)))):
        lines: dict[Point, dict[int, Fraction]] = {}
        for point, value in terms.items():
            lines.setdefault((*point[:axis], *point[axis + 1 :]), {})[point[axis]] = value
        terms = {
            (*rest[:axis], power, *rest[axis:]): coefficient
            for rest, line in lines.items()
            for power, coefficient in enumerate(_coefficients(line))
        }
    return {powers: coefficient for powers, coefficient in terms.items() if coefficient}


def _coefficients(line: Mapping[int, Fraction]) -> list[Fraction]:
    """Compute the coefficients of a polynomial in one variable, from the constant up, by Lagrange's formula."""
    total = [Fraction(0)] * len(line)
    for x, value in line.items():
        basis = [value]
        for other in line.keys() - {x}:  # Multiply by (variable − other) / (x − other).
            raised, kept = [Fraction(0), *basis], [*basis, Fraction(0)]
            basis = [(lower - other * same) / (x - other) for lower, same in zip(raised, kept, strict=True)]
        total = [a + b for a, b in zip(total, basis, strict=True)]
    return total


def value_at(polynomial: Polynomial, point: Point) -> Fraction:
    terms = (c * prod(x**power for x, power in zip(point, powers, strict=True)) for powers, c in polynomial.items())
    return sum(terms, Fraction(0))


def as_python(polynomial: Polynomial, names: Sequence[str]) -> str:
    """Write a polynomial as a Python expression.

    A variable to which the whole is proportional stands in front. A common denominator is divided out last.
    """
    if not polynomial:
        return "0"
    denominator = lcm(*(coefficient.denominator for coefficient in polynomial.values()))
    in_front = [axis for axis in range(len(names)) if len(polynomial) > 1 and all(p[axis] == 1 for p in polynomial)]
    terms = []
    for powers in sorted(polynomial, key=lambda powers: (sum(powers), powers[::-1])):
        factors = [
            name if power == 1 else f"{name}**{power}"
            for axis, (name, power) in enumerate(zip(names, powers, strict=True))
            if power and axis not in in_front
        ]
        number = int(polynomial[powers] * denominator)
        terms.append(" * ".join(factors if number == 1 and factors else [str(number), *factors]))
    text = " + ".join(terms).replace("+ -", "- ")
    if len(terms) > 1 and (in_front or denominator > 1):
        text = f"({text})"
    text = " * ".join([*(names[axis] for axis in in_front), text])
    return text if denominator == 1 else f"{text} // {denominator}"
