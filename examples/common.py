"""The options and the plotting that the examples share. They need the dev extra, for Matplotlib and pandas."""

import argparse
from pathlib import Path

import matplotlib.pyplot as plt


def options(description, **defaults):
    parser = argparse.ArgumentParser(description=description)
    for name, default in ({"connectome": "demo", "seeds": 8, "out": Path("runs/examples")} | defaults).items():
        parser.add_argument(f"--{name}", default=default, type=Path if default is None else type(default))
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    return given


def panels(count=1):
    return plt.subplots(1, count, figsize=(4.6 * count + 0.6, 3.6), layout="constrained")[1]


def curves(axes, table, x, y, by):
    """The mean and the spread over seeds, for each value of `by`."""
    for label, rows in table.replace({"control": {"none": "closed loop"}}).groupby(by):
        values = rows.groupby(x)[y]
        axes.errorbar(values.mean().index, values.mean(), values.std(), marker="o", capsize=2, label=label)
    axes.legend()


def save(path):
    plt.savefig(path, dpi=90)
    print(f"Figure: {path}")
