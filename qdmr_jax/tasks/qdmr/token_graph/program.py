"""An integer program, written a variable and a constraint at a time, for SciPy to solve."""

import math
from collections.abc import Iterable

import numpy as np

SECONDS = 10


class Program:
    """A variable is its number. The least total cost is wanted."""

    def __init__(self) -> None:
        self._costs: list[float] = []
        self._most: list[int] = []
        self._entries: list[tuple[int, int, int]] = []  # constraint, variable, coefficient
        self._limits: list[tuple[float, float]] = []

    def variable(self, cost: float = 0, most: int = 1) -> int:
        self._costs.append(cost)
        self._most.append(most)
        return len(self._costs) - 1

    def require(
        self,
        plus: Iterable[int],
        minus: Iterable[int] = (),
        least: float = -math.inf,
        most: float = math.inf,
    ) -> None:
        """Bounds one sum less another. A variable counts as often as it is listed."""
        row = len(self._limits)
        self._entries += [(row, v, 1) for v in plus] + [(row, v, -1) for v in minus]
        self._limits.append((least, most))

    def any_of(self, variables: Iterable[int]) -> int:
        """A binary variable that says whether any of these is chosen."""
        variables = list(variables)
        if len(variables) == 1:
            return variables[0]
        indicator = self.variable()
        for variable in variables:
            self.require([indicator], [variable], least=0)
        self.require([indicator], variables, most=0)
        return indicator

    def only_with_both(self, first: int, second: int, cost: float = 0) -> int:
        """A binary variable that may be 1 only if both of these are."""
        variable = self.variable(cost)
        self.require([variable], [first], most=0)
        self.require([variable], [second], most=0)
        return variable

    def solve(self) -> np.ndarray | None:
        """Each variable's value: the best found in `SECONDS`, or None if none was found."""
        from scipy import optimize, sparse  # slow to import, and seldom needed

        rows, columns, coefficients = zip(*self._entries, strict=True)
        shape = len(self._limits), len(self._costs)
        matrix = sparse.csc_array((coefficients, (rows, columns)), shape, dtype=float)
        found = optimize.milp(
            self._costs,
            integrality=1,
            bounds=optimize.Bounds(0, self._most),
            constraints=optimize.LinearConstraint(matrix, *zip(*self._limits, strict=True)),
            options={"time_limit": SECONDS, "mip_rel_gap": 0},
        )
        return None if found.x is None else found.x.round().astype(int)
