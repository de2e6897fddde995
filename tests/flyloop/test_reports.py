"""Reports, in a real browser, and videos."""

import csv
import shutil

import numpy as np
import pytest

from flyloop import Connectome, Experiment, activate, sweep, write_report, write_video
from flyloop.reports.figures import extremes

HOSTILE = "=</script><img src=x onerror=alert(1)><b>x</b>"
BIG_ID = 720575940624963787


@pytest.fixture
def hostile_run(tmp_path):
    graph = Connectome.from_edges(
        [0], [1], [300], ids=[5, BIG_ID], annotations={"cell_type": ["in", HOSTILE]}, name=HOSTILE
    )
    return activate(graph, [5], trials=2, out=tmp_path / "hostile")


@pytest.fixture
def show():
    """Opens a report offline, and fails on any error, dialog or request."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(offline=True)
        trouble = []
        for event in ("pageerror", "dialog", "requestfailed"):
            page.on(event, lambda what: trouble.append(what))

        def opened(path):
            page.goto(path.as_uri())
            page.wait_for_selector("body[data-ready-ms]")
            return page

        yield opened
        assert trouble == []


def test_thinning_keeps_the_peaks():
    values = np.random.default_rng(0).normal(size=100_003)
    rows = extremes(values)
    assert len(rows) <= 1500
    assert {0, values.argmin(), values.argmax(), len(values) - 1} <= set(rows)


def test_names_stay_text_and_ids_whole_in_files(hostile_run):
    assert "<img src=x" not in hostile_run.report.read_text()
    with (hostile_run.folder / "rates.csv").open() as file:
        types = {row["neuron_id"]: row["cell_type"] for row in csv.DictReader(file)}
    assert types[str(BIG_ID)] == f"'{HOSTILE}"


@pytest.mark.slow
def test_names_stay_text_and_ids_whole_on_the_page(hostile_run, show):
    page = show(hostile_run.report)
    assert HOSTILE in page.inner_text("h1")
    buttons = [button.get_attribute("data-title") for button in page.query_selector_all(".modebar-btn")]
    assert "Zoom" in buttons
    assert not any("Share" in title for title in buttons)
    assert f"{HOSTILE} {BIG_ID}" in page.locator(".xtick").all_text_contents()


@pytest.mark.slow
def test_the_slider_replays_the_run(tmp_path, show):
    page = show(Experiment.load("track").run(tmp_path).report)

    def moment():
        return page.evaluate("[arena.data.at(-1).x[0], eyes.toDataURL(), document.querySelector('.cursor').style.left]")

    start = moment()
    page.fill("#time", "2")
    assert all(one != other for one, other in zip(start, moment(), strict=True))
    assert page.inner_text("#clock") == "2.000 s"
    assert "Spike raster" in page.inner_text("body")


@pytest.mark.slow
def test_sweeps_and_comparisons_draw(tmp_path, show):
    folder = tmp_path / "sweep"
    sweep(Experiment.load("track", duration="0.2s"), {"model.w_syn_mv": [0.1, 0.2, 0.3], "seed": [0, 1]}, folder)
    assert show(folder / "report.html").locator(".errorbar").count() > 5
    comparison = write_report(list((folder / "jobs").iterdir()), tmp_path / "all.html")
    assert show(comparison).locator(".scatterlayer .trace").count() > 12


@pytest.mark.slow
def test_a_video_shows_the_fly_moving_and_changes_no_result(tmp_path):
    import imageio_ffmpeg

    Experiment.load("track", duration="0.2s").run(tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    _, *frames = imageio_ffmpeg.read_frames(write_video(tmp_path))
    assert len(set(frames)) == len(frames) == 7
    assert before == {file: file.read_bytes() for file in before}
