"""Timings of flyloop and its peers. Each file runs as a script."""
