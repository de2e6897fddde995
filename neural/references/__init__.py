"""Each neuron model again, in plain NumPy that shares no code with the kernels."""
