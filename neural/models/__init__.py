"""Each neuron model's parameters, constants and kernel."""
