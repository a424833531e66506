"""Readers of agent runs: single files, and the layouts of benchmarks."""

from truehit.verifier.trajectories.formats import Trajectory, read_runs, shared_problem
from truehit.verifier.trajectories.layouts import LAYOUTS, Task

__all__ = ["LAYOUTS", "Task", "Trajectory", "read_runs", "shared_problem"]
