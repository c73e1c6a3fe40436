"""Installs conda-forge packages into a folder, for machines without micromamba: FOLDER PACKAGE..."""

import asyncio
import os
import sys

from rattler import VirtualPackage, install, solve


async def main(folder: str, *packages: str) -> None:
    records = await solve(["conda-forge"], packages, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=folder, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
# Rattler's threads can abort an interpreter that is finalizing.
os._exit(0)
