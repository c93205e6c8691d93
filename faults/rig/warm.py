"""Imported by the process that all others are forked from, so that a restart costs little."""

import numpy as np

import faults.rig.inside  # noqa: F401
from matchday.engine.ranks import rank_contests

rank_contests(np.zeros(1, np.int32), np.array([0, 1]))  # Numba sets itself up at its first call.
