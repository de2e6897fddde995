"""Runs on disk: their folders, recordings and results, and the sweeps that make many."""
