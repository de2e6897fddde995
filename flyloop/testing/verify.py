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
from flyloop.runs.provenance import versions


def verify(backend: str = "cpu") -> dict[str, Any]:
    """Run every case on `backend`, and return a record with a row for each, the versions and the hardware."""
    tested = structure(backend, BackendSpec)
    reference = structure("reference", BackendSpec)
    cases = list(_run_cases(tested, reference))
    passed = all(case["equals_reference"] and case["equals_pinned"] is not False for case in cases)
    machine = hardware()
    runtime = tested.runtime_class()
    if isinstance(runtime, HasHardware):
        machine |= runtime.hardware()
    return {"backend": backend, "passed": passed, "cases": cases, "versions": versions(), "hardware": machine}


def _run_cases(tested: BackendSpec, reference: BackendSpec) -> Iterator[dict[str, Any]]:
    for kind in ModelSpec.kinds():
        for case in ModelSpec.class_of(kind).cases():
            outcome = case.run(tested.build)
            n_spikes, sha256 = outcome
            yield {
                "model": case.model.semantics,
                "case": case.name,
                "spikes": n_spikes,
                "equals_reference": outcome == case.run(reference.build),
                "equals_pinned": (sha256 == case.sha256) if case.sha256 else None,
                "sha256": sha256,
            }


def hardware() -> dict[str, Any]:
    """The name of this machine's processor, and its number of cores."""
    info = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (?P<name>.*)", info.read_text()) if info.exists() else None
    return {"processor": named["name"] if named else platform.processor(), "cores": os.cpu_count()}
