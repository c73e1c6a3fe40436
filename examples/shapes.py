"""Sums the areas of mixed shapes. The call in `total_area` sees three classes, so it keeps missing."""

import math
from dataclasses import dataclass


@dataclass
class Square:
    side: float

    def area(self) -> float:
        return self.side * self.side


@dataclass
class Circle:
    radius: float

    def area(self) -> float:
        return math.pi * self.radius * self.radius


@dataclass
class Triangle:
    base: float
    height: float

    def area(self) -> float:
        return self.base * self.height / 2


def total_area(shapes: list[Square | Circle | Triangle]) -> float:
    total = 0.0
    for shape in shapes:
        total += shape.area()
    return total


def main() -> None:
    shapes = [shape for n in range(1000) for shape in (Square(n / 7), Circle(n / 9), Triangle(n / 3, 2.0))]
    print(f"{sum(total_area(shapes) for _ in range(1000)):.0f}")


if __name__ == "__main__":
    main()
