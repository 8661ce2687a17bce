"""Load the models that the tools need before the first request."""

from pathlib import Path
from tempfile import TemporaryDirectory

from descant.models.generation_spec import GenerationSpec
from descant.store.store import Store
from descant.tools.amend.tool import music_amend
from descant.tools.base import Caller
from descant.tools.generate.arguments import GenerateArguments
from descant.tools.generate.feedback import Feedback
from descant.tools.generate.request import resolve_request
from descant.tools.generate.spec_builder import build_spec
from descant.tools.generate.tool import music_generate
from descant.tools.taste.listeners import load_taste


def warm_up_models(with_sampler: bool = False) -> None:
    """Generate a two-bar piece in a temporary store.

    `with_sampler` also compiles the MCMC sampler, which holds the interpreter lock for several
    seconds once per installation.
    """
    with TemporaryDirectory() as home:
        caller = Caller(store=Store(Path(home)))
        music_generate.run({"bars": 2, "instruments": "flute,piano", "seed": 0}, caller)
        if with_sampler:
            music_amend.run({"temperature": 0.5, "seed": 0, "audio": False}, caller)


def build_song_spec(text: str, seed: int) -> GenerationSpec:
    """Build the specification of a three-minute song, for a listener with no taste."""
    with TemporaryDirectory() as home:
        caller, feedback = Caller(store=Store(Path(home))), Feedback()
        values = {"text": text, "seconds": 180, "seed": seed}
        arguments = resolve_request(GenerateArguments.model_validate(values), feedback)
        return build_spec(arguments, load_taste(caller.store, caller.owner), caller, feedback)[0]


def compare_devices() -> dict[str, float]:
    """Record and return a song's seconds on the CPU and on CUDA, if there is a GPU."""
    from descant.models.device_selection import measure_devices

    return measure_devices(build_song_spec("pop", seed=0))
