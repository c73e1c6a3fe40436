"""Installs one conda-forge package into a folder, for machines without micromamba: FOLDER PACKAGE."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(folder: str, package: str) -> None:
    records = await solve(["conda-forge"], [package], virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
