"""Graphs, stimuli and timing that the benchmarks share."""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from flyloop import Connectome, PoissonSource, load_connectome

SIZES = {"flywire-size": (138_639, 15_091_983), "malecns-size": (166_700, 25_582_938)}
# With AVX-512, NumPy's exp is sometimes off by one in the last bit, so Brian2's own results depend on the processor.
WITHOUT_AVX512 = {"NPY_DISABLE_CPU_FEATURES": "AVX512F AVX512CD AVX512_SKX AVX512_CLX AVX512_CNL AVX512_ICL AVX512_SPR"}
_SCRATCH, _NUMBERS = tempfile.TemporaryDirectory(), itertools.count()


def generated(n_neurons, n_edges, seed=0):
    """A synthetic graph: heavy-tailed degrees and counts, most targets near their source, 40% inhibitory cells."""
    random = np.random.default_rng(seed)
    shares = random.lognormal(0, 0.9, n_neurons)
    pre = np.repeat(np.arange(n_neurons), random.multinomial(int(n_edges * 1.1), shares / shares.sum()))
    post = (pre + (random.standard_t(2, len(pre)) * 250).astype(np.int64)) % n_neurons
    pairs = np.sort(pre * n_neurons + post)
    pre, post = np.divmod(pairs[np.r_[True, pairs[1:] != pairs[:-1]]], n_neurons)
    counts = np.ceil(random.pareto(1.6, len(pre)) * 1.8).clip(1, 400).astype(np.int64)
    signs = np.where(random.random(n_neurons) < 0.4, -1, 1)
    return Connectome.from_edges(pre, post, counts * signs[pre], n_neurons=n_neurons, name=f"generated-{n_neurons}")


def graph_named(name, seed=0):
    return generated(*SIZES[name], seed) if name in SIZES else load_connectome(name)


def stimuli(graph):
    """Driven cells and their rate in Hz, from a few active cells to the whole brain."""
    n = graph.n_neurons
    broad = {"broad": (np.arange(0, n, 10), 20)}
    if "cell_type" not in graph.annotations.column_names:
        return {"object": (np.arange(116), 80), "odour": (np.arange(n // 60), 50)} | broad
    selections = {"object": ("cell_type=LC10a,side=left", 80), "odour": ("cell_type=ORN_*", 50)}
    return {name: (graph.select(cells), rate_hz) for name, (cells, rate_hz) in selections.items()} | broad


def poisson(graph, cells, rate_hz, start, stop, seed=0):
    return PoissonSource(cells, graph.ids, seed=seed, name="benchmark").events(rate_hz, start, stop)


def synaptic_events(graph, spikes):
    return int(np.diff(graph.offsets)[spikes.neurons].sum())


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def median_seconds(prepare, repeats=5):
    """`prepare(k)` returns what to time. A first round warms up."""
    return statistics.median([seconds(prepare(k)) for k in range(repeats + 1)][1:])


def new_folder():
    return Path(_SCRATCH.name, str(next(_NUMBERS)))


def process(*arguments, **environment):
    """The wall time in s and the peak memory in MB of a whole Python process."""
    # A child's peak starts at its parent's size, so a small process stands in between.
    launcher = (
        "import resource, subprocess, sys, time; started = time.perf_counter(); "
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1000)"
    )
    call = [sys.executable, "-c", launcher, sys.executable, *map(str, arguments)]
    return tuple(map(float, subprocess.check_output(call, env=os.environ | environment).split()))


def brian2(mode, graph, **job):
    """Run brian2_peer.py with the interpreter that FLYLOOP_BRIAN2_PYTHON names."""
    with tempfile.TemporaryDirectory() as folder:
        given, result = Path(folder, "job.npz"), Path(folder, "result.npz")
        np.savez(
            given,
            mode=mode,
            n_neurons=graph.n_neurons,
            pre=graph.sources(),
            post=graph.targets,
            synapses=graph.synapses,
            **job,
        )
        subprocess.run(
            [os.environ["FLYLOOP_BRIAN2_PYTHON"], Path(__file__).with_name("brian2_peer.py"), given, result],
            check=True,
            env=os.environ | (WITHOUT_AVX512 if mode == "exact" else {}),
        )
        return dict(np.load(result))
