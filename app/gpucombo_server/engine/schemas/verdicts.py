"""The fixed vocabulary of answers."""

from typing import Literal, get_args

Verdict = Literal["works", "expected_to_work", "mixed", "fails", "unknown"]
Basis = Literal["catalog", "crowd", "similar", "report"]
Effect = Literal["wrong_results", "fails", "may_fail", "fails_in_part", "slow", "install_fails", "limitation"]
"""Of an advisory, the gravest first. A `limitation` is no bug, and is told only beside an error that it explains."""
Confidence = Literal["certain", "likely", "possible"]
SUREST_FIRST = get_args(Confidence)
CauseCode = Literal[
    "gpu_too_new",
    "gpu_too_old",
    "driver_too_old",
    "cpu_only_build",
    "library_conflict",
    "library_missing",
    "package_mismatch",
    "no_wheel",
    "toolkit_mismatch",
    "extension_arch",
    "out_of_memory",
    "user_code",
    "driver_broken",
    "gpu_not_visible",
    "hardware_fault",
    "known_bad_combination",
    "unexplained",
]
