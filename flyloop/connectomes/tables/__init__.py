"""Reads tables and lists of ids as people save them. It knows nothing of graphs."""
