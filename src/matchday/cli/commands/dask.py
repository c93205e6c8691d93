"""`dask scheduler` and `dask worker`."""

import os
from typing import Annotated

import typer

from matchday.cli.output import note

app = typer.Typer()
dask = typer.Typer(help="Run the parts of a Dask cluster.", no_args_is_help=True)
app.add_typer(dask, name="dask")

Host = Annotated[
    str, typer.Option(help="The address to listen on. Whoever can reach it can run code here.")
]
CORES = os.cpu_count() or 1


def _require_dask() -> None:
    from matchday.infra.dask_cluster import require_dask

    require_dask("This command")


@dask.command()
def scheduler(
    host: Host = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8786,
) -> None:
    """Run the scheduler that MATCHDAY_DASK_SCHEDULER names."""
    _require_dask()
    from matchday.app.dask_processes import run_scheduler

    run_scheduler(host, port, lambda address: note(f"Scheduling at {address}"))


@dask.command()
def worker(
    scheduler: Annotated[str, typer.Argument(help="Its address, like tcp://10.0.0.5:8786.")],
    host: Host = "127.0.0.1",
    threads: Annotated[int, typer.Option(min=1, help="How many tasks run at once.")] = CORES,
) -> None:
    """Run a worker. It needs no settings, but must be able to reach the store and the shards."""
    _require_dask()
    from matchday.app.dask_processes import run_worker

    run_worker(scheduler, host, threads, lambda address: note(f"Working at {address}"))
