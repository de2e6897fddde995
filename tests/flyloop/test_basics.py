"""Durations, the Poisson source and the job runner."""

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


@given(SPIKES, SPIKES)
def test_where_two_spike_trains_part(one, other):
    first, second = (Events(*np.array(sorted(each), int).reshape(-1, 2).T) for each in (one, other))
    assert first.diverges_from(second) == min(one ^ other, default=[None])[0]


def source(cells=range(200), **key):
    return PoissonSource(np.array(cells), IDS, **{"seed": 1, "name": "a"} | key)


@given(st.integers(0, 500), st.integers(0, 199), st.floats(0, 10_000))
def test_poisson_is_a_pure_function_of_cell_and_tick(cut, first, rate_hz):
    whole = source().events(rate_hz, 0, 500)
    assert Events.join([source().events(rate_hz, 0, cut), source().events(rate_hz, cut, 500)]) == whole
    assert source(range(first, 200)).events(rate_hz, 0, 500) == whole[whole.neurons >= first]
    slower = source().events(rate_hz / 2, 0, 500)
    assert np.isin(slower.ticks * 200 + slower.neurons, whole.ticks * 200 + whole.neurons).all()


def test_poisson_statistics():
    events = source().events(100, 0, 50_000)
    counts, per_tick = np.bincount(events.neurons), np.bincount(events.ticks)
    assert counts.mean() == pytest.approx(500, abs=5)
    assert counts.var() == pytest.approx(495, rel=0.3)
    assert per_tick.var() == pytest.approx(200 * 0.01 * 0.99, rel=0.03)  # so the cells are independent
    for key in ({"seed": 2}, {"name": "b"}, {"trial": 1}):
        other = source(**key).events(100, 0, 50_000)
        assert np.isin(other.ticks * 200 + other.neurons, events.ticks * 200 + events.neurons).mean() == pytest.approx(
            0.01, abs=0.002
        )


@pytest.mark.parametrize("rate_hz", [-1, 10_001, np.nan])
def test_wrong_rates(rate_hz):
    with pytest.raises(InputError, match="outside"):
        source().events(rate_hz, 0, 10)


def troublesome(job):
    if job == 3:
        os._exit(1)
    return 1 / (job - 5), usable_cores()


def test_a_job_that_fails_or_kills_its_process_spares_the_rest():
    outcomes = dict(run_jobs(troublesome, range(9), workers=2, processes=True))
    assert {job for job, outcome in outcomes.items() if isinstance(outcome, Exception)} == {3, 5}
    assert outcomes[8][0] == 1 / 3
    assert len(outcomes) == 9


def test_processes_share_the_cores():
    # No job dies here: one that runs beside a dying one is tried again alone, with every core.
    outcomes = dict(run_jobs(troublesome, [7, 8], workers=2, processes=True))
    assert outcomes == {7: (1 / 2, 1), 8: (1 / 3, 1)}
