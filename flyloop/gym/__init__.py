"""Experiments as Gymnasium environments."""
