"""Questions that are put to finished results."""
