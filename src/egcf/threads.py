"""How many threads the numerical libraries may use. They read these variables when they are first imported."""

import os


def thread_limit(count: int) -> dict[str, str]:
    return {f"{library}_NUM_THREADS": str(count) for library in ("OMP", "MKL", "OPENBLAS", "NUMBA")}


def threads() -> int:
    """Those that this process was given, or else all that it can use."""
    from joblib import cpu_count

    return int(os.environ.get("OMP_NUM_THREADS", "").partition(",")[0] or cpu_count())
