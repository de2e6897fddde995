"""Holds a backend to the reference and to pinned digests, on every installed model's own cases."""

import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .fields import installed, load_plugin
from .runs.folder import versions


def verify(backend: str = "cpu") -> dict[str, Any]:
    """A record with a row for each case, the versions and the hardware."""
    tested, reference = (load_plugin(installed("backends"), "backend", name) for name in (backend, "reference"))
    cases = list(_run_cases(tested, reference))
    passed = all(case["equals_reference"] and case["equals_pinned"] is not False for case in cases)
    machine = hardware() | getattr(tested, "hardware", dict)()
    return {"backend": backend, "passed": passed, "cases": cases, "versions": versions(), "hardware": machine}


def _run_cases(backend: Any, reference: Any) -> Iterator[dict[str, Any]]:
    for kind in installed("models"):
        for case in load_plugin(installed("models"), "model", kind).cases():
            row = {"model": case.model.semantics, "case": case.name}
            spikes, sha256 = outcome = case.run(backend)
            pinned = sha256 == case.sha256 if case.sha256 else None
            yield row | {
                "spikes": spikes,
                "equals_reference": outcome == case.run(reference),
                "equals_pinned": pinned,
                "sha256": sha256,
            }


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return {"processor": named[1] if named else platform.processor(), "cores": os.cpu_count()}
