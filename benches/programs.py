"""Ten small programs that each do the same work every time, in different parts of CPython: programs.py NAME."""

import sys


def arithmetic() -> None:
    total = 0.0
    for i in range(2_000_000):
        total += i * 0.5 if i % 3 else -i


def calls() -> None:
    def fib(n: int) -> int:
        return n if n < 2 else fib(n - 1) + fib(n - 2)

    fib(30)


def exceptions() -> None:
    for word in (str(i) if i % 2 else "x" for i in range(300_000)):
        try:
            int(word)
        except ValueError:
            continue


def collector() -> None:
    for _ in range(100):
        nodes: list[object] = []
        nodes.extend({"parent": nodes} for _ in range(5_000))


def integers() -> None:
    pow(3, (1 << 4000) - 1, (1 << 4001) - 1)


def sorting() -> None:
    sorted(str(i * 7919 % 200_003) for i in range(200_000))


def patterns() -> None:
    import re

    re.findall(r"(\w+)@(\w+)\.org|\d{3}-\d+", "write to someone@example.org or call 555-0100. " * 40_000)


def serializing() -> None:
    import json

    rows = [{"id": i, "name": f"row {i}", "share": i / 7, "tags": ["a", "b"]} for i in range(50_000)]
    json.loads(json.dumps(rows))


def compression() -> None:
    import zlib

    zlib.decompress(zlib.compress(" ".join(str(i * i) for i in range(150_000)).encode()))


def compiling() -> None:
    source = "".join(f"def f{i}(x):\n    return [y + {i} for y in x if y]\n" for i in range(300))
    for _ in range(10):
        compile(source, "<source>", "exec")


globals()[sys.argv[1]]()
