"""Prints, as JSON, what only this interpreter knows about its opcodes. Imports as little as it can."""

import dis
import opcode
import posix
import sys


def quoted(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{quoted(str(key))}:{quoted(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(quoted, value)) + "]"
    if isinstance(value, str):
        return '"' + "".join(f"\\u{ord(c):04x}" if c in '"\\' or c < " " else c for c in value) + '"'
    return "null" if value is None else str(value).lower()


def describe(name: str) -> dict[str, object]:
    families = vars(opcode)["_specializations"]
    family = next((head for head, members in families.items() if name == head or name in members), None)
    caches = vars(opcode)["_inline_cache_entries"]
    entries = 0
    if family:
        entries = caches[opcode.opmap[family]] if isinstance(caches, list) else caches.get(family, 0)
    return {"name": name, "family": family, "has_counter": entries > 0}


with open("/proc/self/maps", "rb") as maps:
    mapped = {line.split(maxsplit=5)[-1].strip().decode(errors="replace") for line in maps}
facts = {
    "hex_version": sys.hexversion,
    "version": sys.version.split()[0],
    "free_threaded": "t" in sys.abiflags,
    "debug": "d" in sys.abiflags,
    "header_size": object.__basicsize__,
    "code_size": type(describe.__code__).__basicsize__,
    "opcodes": {number: describe(name) for name, number in vars(dis)["_all_opmap"].items() if number < 256},
    "files": [posix.readlink("/proc/self/exe"), *sorted(path for path in mapped if "/libpython3." in path)],
}
sys.stdout.buffer.write(quoted(facts).encode(errors="replace"))
sys.stdout.buffer.flush()
# A pystats build would write a dump on a normal exit.
posix._exit(0)
