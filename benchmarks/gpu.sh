#!/bin/sh
# All that needs a real GPU. Run it from the checkout, with the gpu and dev extras installed:
#     sh benchmarks/gpu.sh [CONNECTOME]
set -eu
export NUMBA_ENABLE_CUDASIM=0
python -m flyloop verify --backend gpu
python -m pytest -q -n 0 tests/neural/test_gpu.py
python -m pytest -q -n 0 tests/neural/test_vectors.py tests/neural/test_runtime.py -k GpuRuntime
python - <<'END'
import tempfile

from flyloop import Experiment

with tempfile.TemporaryDirectory() as folder:
    cpu, gpu = (Experiment.load("track", backend=name).run(f"{folder}/{name}").manifest for name in ("cpu", "gpu"))
assert gpu["results_digest"] == cpu["results_digest"]
print(f"track gives the CPU's results, at {gpu['times_real_time']:.1f}× real time")
END
python benchmarks/neural.py workloads --connectome "${1:-flywire-size}"
python benchmarks/neural.py workloads many_trials --connectome "${1:-flywire-size}" --backend gpu
