"""Graphs: their type, selections, edits, importers and cache."""
