"""Holds a backend to the reference and to pinned digests, on every installed model's own cases."""

import os
import platform
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from flyloop.base.conversion import structure
from flyloop.ports.abilities import HasHardware
from flyloop.ports.specs import BackendSpec, ModelSpec
from flyloop.runs.folder import versions


def verify(backend: str = "cpu") -> dict[str, Any]:
    """A record with a row for each case, the versions and the hardware."""
    tested = structure(backend, BackendSpec)
    cases = list(_run_cases(tested.build, structure("reference", BackendSpec).build))
    passed = all(case["equals_reference"] and case["equals_pinned"] is not False for case in cases)
    runtime = tested.runtime_class()
    machine = hardware() | (runtime.hardware() if isinstance(runtime, HasHardware) else {})
    return {"backend": backend, "passed": passed, "cases": cases, "versions": versions(), "hardware": machine}


def _run_cases(backend: Any, reference: Any) -> Iterator[dict[str, Any]]:
    for kind in ModelSpec.kinds():
        for case in ModelSpec.class_of(kind).cases():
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
