"""Runs untrusted Python programs behind a wall. It knows nothing of tasks or rewards."""

from prm_sandbox.base import Sandbox, SandboxError, SandboxUnavailable
from prm_sandbox.choice import open_sandbox
from prm_sandbox.jobs import Ending, Job, Limits, Outcome, Result, Suite, TestRun
from prm_sandbox.options import SandboxOptions

__all__ = [
    "Ending",
    "Job",
    "Limits",
    "Outcome",
    "Result",
    "Sandbox",
    "SandboxError",
    "SandboxOptions",
    "SandboxUnavailable",
    "Suite",
    "TestRun",
    "open_sandbox",
]
