"""The flies. Units are mm, g and s, so forces are in µN.

A `Walker` is one fly, with a pose, senses and legs. A `FlyInWorld` joins it to a world, as the body of a loop.
"""
