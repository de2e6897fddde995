"""Builds an experiment's body, encoders and decoders."""

from typing import Any

from .connectomes.graph import Connectome
from .errors import InputError, blame
from .experiment import Experiment
from .ports import Context, Decoder, Encoder, Requests


class Assembly:
    """The running parts of `experiment` around its brain, built against `graph`. They go by name, in order."""

    def __init__(self, experiment: Experiment, graph: Connectome):
        with blame("body"):
            self.body = experiment.body.build(experiment.seed)
        self.encoders: dict[str, Encoder] = {}
        self.decoders: dict[str, Decoder] = {}
        self.requests: dict[str, Requests] = {}  # of each sense

        for name, spec in sorted(experiment.encoders.items()):
            is_mirrored = spec.is_sense and experiment.control == "mirrored"
            context = Context(name=name, graph=graph, body=self.body, seed=experiment.seed, is_mirrored=is_mirrored)
            with blame(f"control mirrored: encoders: {name}" if is_mirrored else f"encoders: {name}"):
                self.encoders[name] = spec.build(context)
            if spec.is_sense:
                self.requests[name] = context.requests
        for name, decoder_spec in sorted(experiment.decoders.items()):
            with blame(f"decoders: {name}"):
                decoder = decoder_spec.build(Context(name=name, graph=graph, body=self.body, seed=experiment.seed))
                self._require_own_commands(decoder)
            self.decoders[name] = decoder

    def _require_own_commands(self, decoder: Decoder) -> None:
        for name, other in self.decoders.items():
            if shared := set(other.commands) & set(decoder.commands):
                raise InputError(f"sets {min(shared)!r}, as {name} does. A command takes one decoder.")

    @property
    def draws_noise(self) -> bool:
        """Whether any sense gives random input."""
        return any(requests.draws_noise for requests in self.requests.values())

    @property
    def parts(self) -> dict[str, Any]:
        """All of them, under their keys in the experiment."""
        encoders = {f"encoders.{name}": part for name, part in self.encoders.items()}
        decoders = {f"decoders.{name}": part for name, part in self.decoders.items()}
        return {"body": self.body} | encoders | decoders
