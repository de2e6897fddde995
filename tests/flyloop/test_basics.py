"""Durations, spike trains, the Poisson source and the job runner."""

import os

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flyloop import LAST_TICK, Duration, Events, InputError, PoissonSource, format_ticks, usable_cores
from flyloop.runs.workers import run_jobs

IDS = np.arange(200) + 720575940600000000


@pytest.mark.parametrize(
    ("text", "ticks"), [("1ms", 10), ("0.3 s", 3000), ("2.3ms", 23), ("100us", 1), ("1.5 MIN", 900_000), ("1e-3s", 10)]
)
def test_durations(text, ticks):
    assert Duration(text) == ticks


@pytest.mark.parametrize("text", [10, 0.5, "10", "-1ms", "0.05ms", "1 fortnight", "1,5s", "9999h", None])
def test_wrong_durations(text):
    with pytest.raises(InputError):
        Duration(text)


@given(st.integers(0, LAST_TICK))
def test_durations_print_exactly(ticks):
    assert Duration(format_ticks(ticks)) == ticks


SPIKES = st.sets(st.tuples(st.integers(0, 5), st.integers(0, 3)))


def as_events(spikes):
    ticks, neurons = np.array(sorted(spikes), int).reshape(-1, 2).T
    return Events(ticks, neurons)


@given(SPIKES, SPIKES)
def test_where_two_spike_trains_diverge(one, other):
    first_unshared_tick = min((tick for tick, _ in one ^ other), default=None)
    assert as_events(one).diverges_from(as_events(other)) == first_unshared_tick


def source(cells=range(200), *, seed=1, name="a", trial=0):
    return PoissonSource(np.array(cells), IDS, seed=seed, name=name, trial=trial)


def is_among(events, others):
    """For each of `events`, whether `others` have one for the same cell on the same tick."""
    return np.isin(events.ticks * len(IDS) + events.neurons, others.ticks * len(IDS) + others.neurons)


@given(st.integers(0, 500), st.integers(0, 199), st.floats(0, 10_000))
def test_poisson_is_a_pure_function_of_cell_and_tick(cut, first, rate_hz):
    whole = source().events(rate_hz, 0, 500)
    assert Events.join([source().events(rate_hz, 0, cut), source().events(rate_hz, cut, 500)]) == whole
    assert source(range(first, 200)).events(rate_hz, 0, 500) == whole[whole.neurons >= first]
    slower = source().events(rate_hz / 2, 0, 500)
    assert is_among(slower, whole).all()


def test_poisson_statistics():
    events = source().events(100, 0, 50_000)
    per_cell = np.bincount(events.neurons)
    per_tick = np.bincount(events.ticks)
    assert per_cell.mean() == pytest.approx(500, abs=5)
    assert per_cell.var() == pytest.approx(495, rel=0.3)
    assert per_tick.var() == pytest.approx(200 * 0.01 * 0.99, rel=0.03)  # so the cells are independent
    for key in ({"seed": 2}, {"name": "b"}, {"trial": 1}):
        other = source(**key).events(100, 0, 50_000)
        assert is_among(other, events).mean() == pytest.approx(0.01, abs=0.002)  # as by chance


@pytest.mark.parametrize("rate_hz", [-1, 10_001, np.nan])
def test_wrong_rates(rate_hz):
    with pytest.raises(InputError, match="outside"):
        source().events(rate_hz, 0, 10)


def troublesome(job):
    """Job 3 kills its process, and job 5 raises an error."""
    if job == 3:
        os._exit(1)
    return 1 / (job - 5), usable_cores()


def test_a_job_that_fails_or_kills_its_process_spares_the_rest():
    outcomes = dict(run_jobs(troublesome, range(9), workers=2, processes=True))
    assert {job for job, outcome in outcomes.items() if isinstance(outcome, Exception)} == {3, 5}
    quotient, _ = outcomes[8]
    assert quotient == 1 / 3
    assert len(outcomes) == 9


def test_processes_share_the_cores():
    # No job dies here: one that runs beside a dying one is tried again alone, with every core.
    outcomes = dict(run_jobs(troublesome, [7, 8], workers=2, processes=True))
    assert outcomes == {7: (1 / 2, 1), 8: (1 / 3, 1)}
