"""Verifiers: a task and a response in, a verdict out."""

from prm_verifiers.math import verify_math
from prm_verifiers.verdict import Check, Execution, Findings, Status, Verdict
from prm_verifiers.verifier import Verifier, normal_form, unverifiable, verify

__all__ = [
    "Check",
    "Execution",
    "Findings",
    "Status",
    "Verdict",
    "Verifier",
    "normal_form",
    "unverifiable",
    "verify",
    "verify_math",
]
