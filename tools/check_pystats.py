"""Checks opcost against a `--enable-pystats` interpreter, in the same process: every op's count must be equal.

Usage: check_pystats.py PYSTATS_PYTHON [OPCOST]

The interpreter writes its own counts at exit, into /tmp/py_stats if that exists and else to stderr.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

DUMPS = Path("/tmp/py_stats")

# Threads, generators, exceptions, polymorphic sites, and code that is made and freed.
WORKLOAD = """
import argparse, ast, asyncio, dataclasses, decimal, difflib, fractions, inspect, json, pprint, re, threading, tokenize

source = inspect.getsource(argparse)
ast.unparse(ast.parse(source))
list(difflib.unified_diff(source.splitlines(), source.replace("self", "this").splitlines()[:400]))
pprint.pformat(json.loads(json.dumps([{"n": n, "s": str(n), "f": n / 3} for n in range(500)], indent=1)))
for n in range(300):
    exec(f"def f(x): return x + x\\nfor x in (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 1.5, 'a', {n}): f(x)", {})
    re.compile(f"(a|b)*c{{{n}}}")

async def count(n):
    for _ in range(n):
        await asyncio.sleep(0)

def work():
    sum(fractions.Fraction(1, n) for n in range(1, 300))
    asyncio.run(count(300))

threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads:
    thread.start()
for thread in threads:
    thread.join()
"""

# Before 3.13 a dump has opcodes' numbers.
NAMES = "import dis, os; print(*(f'{v} {k}' for k, v in dis._all_opmap.items()), flush=True); os._exit(0)"
TAIL_CALLS = "import os, sysconfig; os._exit('tail-call' in sysconfig.get_config_var('CONFIG_ARGS'))"


def theirs(dump: str, names: dict[str, str], key: str) -> Counter[str]:
    found = re.findall(rf"^ *(?:opcode|uops)\[(\w+)\]\.{re.escape(key)} ?: (\d+)", dump, re.MULTILINE)
    return Counter({names.get(op, op): int(value) for op, value in found})


def record(opcost: str, python: str, flags: list[str]) -> tuple[str, list[dict[str, object]]]:
    """The interpreter's dump, and opcost's rows, from one process."""
    before = set(DUMPS.glob("*"))
    environment = os.environ | {"PYTHONSTATS": "1"}
    with tempfile.TemporaryDirectory() as folder:
        profile = f"{folder}/profile.json"
        run = [opcost, "run", "-q", "-o", profile, *flags, "--", python, "-c", WORKLOAD]
        dump = subprocess.run(run, env=environment, check=True, stderr=subprocess.PIPE, text=True).stderr
        report = subprocess.check_output([opcost, "report", profile, "--format", "json", "--by", "variant"])
    for path in set(DUMPS.glob("*")) - before:
        dump += path.read_text()
        path.unlink()
    return dump, json.loads(report)["tables"][0]["rows"]


def compare(what: str, ours: dict[str, object], expected: Counter[str]) -> bool:
    wrong = [f"{op}: opcost {value}, pystats {expected[op]}" for op, value in ours.items() if value != expected[op]]
    total = sum(expected[op] for op in ours)
    print(f"{what}: {len(ours) - len(wrong)} of {len(ours)} ops equal, {total:,} in all", *wrong, sep="\n  ")
    return total > 0 and not wrong


def main(python: str, opcost: str = "opcost") -> int:
    words = subprocess.check_output([python, "-c", NAMES], text=True).split()
    names = dict(zip(words[::2], words[1::2], strict=True))
    tail_calls = subprocess.run([python, "-c", TAIL_CALLS], check=False).returncode == 1
    results = []
    modes = [["--no-jit"], ["--no-jit", "--detail"]]
    if b"jump-backward" in subprocess.check_output([opcost, "thresholds", python, "--format", "csv"]):
        modes += [["--jit"], ["--aggressive"], ["--aggressive", "--detail"]]
    for flags in modes:
        dump, rows = record(opcost, python, flags)
        executions = theirs(dump, names, "execution_count")
        if not executions:
            sys.exit(f"{python} wrote no statistics; build it with --enable-pystats")
        if tail_calls:
            # There a miss calls the family's generic handler, which pystats counts as if it had been dispatched.
            heads, missed = theirs(dump, names, "specializable"), theirs(dump, names, "specialization.miss")
            executions -= Counter({op: missed[op] for op in [*heads, "RESUME"]})
        counts = dict.fromkeys(executions, 0) | {str(row["name"]): row["count"] for row in rows}
        results.append(compare(" ".join(["counts", *flags]), counts, executions))
        if "--detail" in flags:
            watched = [row for row in rows if row["tier"] == "bytecode" and row["misses"] is not None]
            misses = {str(row["name"]): row["misses"] for row in watched}
            results.append(compare("misses", misses, theirs(dump, names, "specialization.miss")))
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if len(sys.argv) in (2, 3) else __doc__)
