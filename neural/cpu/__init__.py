"""The compiled runtime for processors."""
