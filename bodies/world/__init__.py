"""What stands around a fly. Lengths are in mm; the fly starts at the origin, facing +x, with +y on its left.

An `Arena` lists `ArenaObject`s, and both are frozen descriptions. A `World` is an arena in a running simulation.
"""
