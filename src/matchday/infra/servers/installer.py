"""A program: `installer.py REQUIREMENT PREFIX` installs a conda-forge package and what it needs."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve


async def install_package(requirement: str, prefix: Path) -> None:
    downloads = prefix.with_name("downloads")
    records = await solve(
        ["conda-forge"],
        [requirement],
        gateway=Gateway(cache_dir=downloads / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(records, prefix, cache_dir=downloads / "packages", show_progress=False)


if __name__ == "__main__":
    try:
        asyncio.run(install_package(sys.argv[1], Path(sys.argv[2])))
    except Exception as error:  # Rattler's errors have no base class of their own.
        print(str(error).partition("\n")[0], file=sys.stderr, flush=True)
        os._exit(1)
    # Rattler's threads can crash an interpreter that is shutting down under them.
    os._exit(0)
