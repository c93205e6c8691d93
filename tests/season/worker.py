"""A real worker that signals itself once, at the worst moment of a stage.

python -m tests.season.worker [SIGNAL STAGE]
"""

import os
import signal
import sys
from dataclasses import replace

from matchday.app.processes import run_worker
from matchday.infra import jobs
from matchday.infra.settings import load_settings
from matchday.season import packing, ranking, results, rewards, running

SMALL_BLOCK = 16


def use_small_blocks(assign=setattr):
    """So that a few dozen managers make several chunks."""
    for module in (results, packing, ranking):
        assign(module, "BLOCK", SMALL_BLOCK)


def sabotage(name, stage_name):
    waiting = [signal.Signals[name]]

    def strike():
        if waiting:
            os.kill(os.getpid(), waiting.pop())

    def stage(*parts):
        made = real_stage(*parts)

        async def work(run, chunk):
            record = await made.work(run, chunk)
            strike()  # The work is done, and nothing says so yet.
            return record

        return replace(made, work=work) if made.name == stage_name else made

    async def top_up(*arguments, **about):
        if stage_name == "before paying":
            strike()
        return await real_top_up(*arguments, **about)

    real_stage, real_top_up = running.Stage, rewards.top_up
    running.Stage, rewards.top_up = stage, top_up


if __name__ == "__main__":
    use_small_blocks()
    jobs.POLL_SECONDS = 0.2
    if sys.argv[1:]:
        sabotage(*sys.argv[1:])
    run_worker(load_settings())
