"""Verifiers: a task and a response in, a verdict out."""

from prm_verifiers.math import verify_math
from prm_verifiers.verdict import Check, Execution, Status, Verdict
from prm_verifiers.verifier import Verifier, unverifiable, verify

__all__ = ["Check", "Execution", "Status", "Verdict", "Verifier", "unverifiable", "verify", "verify_math"]
