"""Compare every number in summarize_stats.py's reports with opcost's.

Usage: python3 tests/it/pystats/check_reference.py SHARED [OPCOST]

SHARED/data/pystats holds the inputs and their reports. Without OPCOST, this checkout is built and used.
Each way in which the two may differ is named below, and listed in docs/pystats.md.
"""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Row = dict[str, Any]

ROOT = Path(__file__).resolve().parents[3]

# Several tables can share a heading; the title of the first column tells them apart.
VIEWS = {
    "Predecessors": "predecessors",
    "Successors": "successors",
    "Kind": "family_kinds",
    "Failure kind": "family_failures",
}
KEYS = {
    "Size (bytes)": "bytes",
    "Objects collected": "collected",
    "Object visits": "visits",
    "Reachable from roots": "reachable",
    "Not reachable from roots": "unreachable",
}


@dataclass
class Table:
    headings: list[str]
    titles: list[str]
    rows: list[list[str]]


def read_tables(report: Path) -> list[Table]:
    def as_pipes(row: re.Match[str]) -> str:
        cells = re.findall(r"<t[dh] [^>]*>(.*?)</t[dh]>", row[1], re.DOTALL)
        return "|" + "|".join(cell.strip() for cell in cells) + "|"

    text = report.read_text(encoding="utf-8")
    text = re.sub(r"<details>\n<summary>ⓘ.*?</details>", "", text, flags=re.DOTALL)
    text = re.sub(r"<tr>(.*?)</tr>", as_pipes, text, flags=re.DOTALL)
    text = re.sub(r"</?t(head|body)>\n|\|---.*\n", "", text)
    tables: list[Table] = []
    headings: list[str] = []
    in_table = False
    for line in text.splitlines():
        if heading := re.match(r"(###?) (.*)", line):
            headings = [*headings[: len(heading[1]) - 2], heading[2]]
        if line.startswith("|"):
            cells = [cell.strip() for cell in line.rstrip()[1:-1].split("|")]
            if in_table:
                tables[-1].rows.append(cells)
            else:
                tables.append(Table(headings, cells, []))
        in_table = line.startswith("|")
    return tables


def key_of(title: str) -> str:
    side, name = re.findall(r"^(Base |Head )?(.*)", title)[0]
    return str(side + KEYS.get(name, name)).lower().replace(" ", "_")


def agrees(cell: str, value: float | None) -> bool:
    if cell.endswith("/ 0 !!"):
        return value is None
    if cell.endswith("%"):
        # The script rounds to one decimal, and its versions round halves differently.
        return value is not None and abs(float(cell[:-1].replace(",", "")) - value * 100) <= 0.05 + 1e-9
    return isinstance(value, int) and int(cell.replace(",", "")) == value


class Check:
    def __init__(self, ours: dict[str, Any]) -> None:
        self.ours = ours
        self.numbers = 0
        self.differences: Counter[str] = Counter()
        self.faults: list[str] = []

    def rows_for(self, table: Table) -> list[Row]:
        view = VIEWS.get(table.titles[0])
        return [
            row
            for candidate in self.ours["tables"]
            if candidate["headings"] == table.headings and view in (None, candidate["view"])
            for row in candidate["rows"]
        ]

    def counterpart(self, table: Table, place: int, rows: list[Row]) -> Row | None:
        label, count = table.rows[place][:2]
        named = {row["name"]: row for row in rows}
        if table.titles[0] == "Instructions" and len(table.rows) == 3:
            self.differences["older scripts count misses as not specialized"] += 1
            generic, misses = named["Not specialized"], named["Specialized misses"]
            named["Not specialized"] = {key: generic[key] + misses[key] for key in ("count", "ratio")}
            named["Specialized"] = named["Specialized hits"]
        row = named.get(label.removeprefix("specialization."))
        if row is not None and label == "Uops executed":
            self.differences["uops per trace is a rate"] += 1
            return row | {key.replace("per_trace", "ratio"): row[key] for key in row if "per_trace" in key}
        if "Cumulative" in table.titles and row is not None and row is not rows[place]:
            self.differences["ties are in order of name"] += 1
            return (
                row | {"cumulative": rows[place]["cumulative"]}
                if row["count"] == rows[place]["count"]
                else None
            )
        is_cut_off = (
            table.titles[0] in ("Pair", "Predecessors", "Successors")
            or "by instruction" in table.headings[-1]
        )
        if row is None and is_cut_off and place < len(rows) and agrees(count, rows[-1].get("count")):
            self.differences["ties are in order of name"] += 1
            return rows[place]
        is_zero = all(cell in ("", "0", "0.0%") for cell in table.rows[place][1:])
        if row is None and is_zero and (is_cut_off or table.headings[-1].endswith("histogram")):
            self.differences["no empty rows in a top ten or at the ends of a histogram"] += 1
            return {key_of(title): 0 for title in table.titles}
        if row is None and label.startswith("kind "):
            self.differences["more failure kinds have names"] += 1
            return next((row for row in rows if agrees(count, row.get("count"))), None)
        return row

    def compare(self, table: Table) -> None:
        rows = self.rows_for(table)
        for place, cells in enumerate(table.rows):
            where = " > ".join([*table.headings, cells[0]])
            row = self.counterpart(table, place, rows)
            if row is None:
                self.faults.append(f"{where}: we have no row for {cells[1:]}")
                continue
            for title, cell in zip(table.titles[1:], cells[1:], strict=True):
                if cell:
                    self.numbers += 1
                    value = row.get(key_of(title), "absent")
                    if value == "absent" or not agrees(cell, value):
                        self.faults.append(f"{where}, {title}: {cell} there, {value} here")


def cases(data: Path) -> Iterator[tuple[Path, list[Path]]]:
    """Each report, with the inputs that should give it."""
    for report in sorted(data.rglob("*.md")):
        if report.name == "head-vs-base.md":
            yield report, [report.with_name("base.json"), report.with_name("head.json")]
        elif pair := re.fullmatch(r"(.*)-compare-(\w+)-(\w+)", report.stem):
            for suffix in ("", ".json"):
                yield report, [report.with_name(f"{pair[1]}-{side}{suffix}") for side in pair.groups()[1:]]
        else:
            inputs = [path for path in (report.with_suffix(""), report.with_suffix(".json")) if path.exists()]
            if not inputs:
                sys.exit(f"{report} has no input beside it")
            yield from ((report, [path]) for path in inputs)


def main() -> None:
    if len(sys.argv) not in (2, 3):
        sys.exit(__doc__)
    data = Path(sys.argv[1]) / "data" / "pystats"
    opcost = sys.argv[2:] or ["cargo", "run", "--quiet", "--manifest-path", str(ROOT / "Cargo.toml"), "--"]
    todo = list(cases(data))
    if not todo:
        sys.exit(f"{data} is missing, or has no reference reports")
    numbers, faults, differences = 0, 0, Counter[str]()
    for report, inputs in todo:
        command = [*opcost, "pystats", "--format", "json", *map(str, inputs)]
        check = Check(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))
        for table in read_tables(report):
            check.compare(table)
        if check.numbers == 0:
            check.faults.append("the report has no numbers")
        names = " ".join(path.name for path in inputs)
        print(f"{report.relative_to(data)} from {names}: {check.numbers} numbers, {len(check.faults)} wrong")
        for fault in check.faults[:10]:
            print("   ", fault)
        numbers, faults = numbers + check.numbers, faults + len(check.faults)
        differences += check.differences
    for difference, rows in differences.most_common():
        print(f"deliberate, in {rows} rows: {difference}")
    print(f"{len({report for report, _ in todo})} reports, {numbers} numbers, {faults} wrong")
    sys.exit(faults > 0)


if __name__ == "__main__":
    main()
