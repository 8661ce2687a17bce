"""The music_generate tool."""

from collections.abc import Callable
from functools import partial

from descant.models.arranger.selection import apply_groove
from descant.progress import get_current_watcher
from descant.score.midi import encode_midi
from descant.score.piece import Piece
from descant.tools.base import Caller, Result, Tool
from descant.tools.generate.arguments import GenerateArguments
from descant.tools.generate.feedback import Feedback
from descant.tools.generate.request import dump_request, resolve_request
from descant.tools.generate.spec_builder import build_spec
from descant.tools.piece_loader import (
    LoadedPiece,
    check_audio_settings,
    describe_piece,
    get_default_file_types,
)
from descant.tools.taste.listeners import explain_piece, load_taste, resolve_owner


@Tool
def music_generate(arguments: GenerateArguments, caller: Caller) -> Result:
    """Compose a new multi-track piece. Put the request in `text`, and set only the controls that
    were stated: each is met exactly, and the rest are chosen to suit it and the
    listener's taste."""
    if arguments.model != "default":
        caller.require_local("A model other than 'default'")
    owner = resolve_owner(arguments.listener, caller)
    taste = load_taste(caller.store, owner)
    feedback = Feedback()
    resolved_arguments = resolve_request(arguments, feedback)
    spec, conditioning = build_spec(resolved_arguments, taste, caller, feedback)
    check_audio_settings(get_default_file_types(arguments.audio))
    # The inference runtime loads only once a request is valid.
    from descant.models.loading import load_model
    from descant.models.parallel_pipeline import generate_piece_on_free_core
    from descant.tools.generate.verification import report_differences

    feedback.notices += load_model(arguments.model).notices
    on_opening = get_current_watcher().on_opening if arguments.audio else None
    piece = generate_piece_on_free_core(
        spec, arguments.model, partial(_send_opening_audio, on_opening) if on_opening else None
    )
    assert piece.graph is not None
    report_differences(spec, piece, feedback)
    origin = {
        "request": dump_request(arguments.model_copy(update={"parsed_text": None})),
        "resolved_request": dump_request(resolved_arguments),
        "seed": spec.seed,
        "tags": spec.tags,
        "groove": apply_groove(spec).style.groove,
        "loop": spec.is_loop,
        "reasons": conditioning.reasons,
        # What a listener likes is not named here, as a version outlives an erased taste.
        "taste": {
            "shaded": conditioning.uses_taste_embedding,
            "tags": conditioning.taste_tags,
            "with": conditioning.added_instruments,
            "without": conditioning.removed_instruments,
            "traits": conditioning.piece_traits,
        },
    }
    if spec.seconds and not spec.is_loop:
        origin["max_seconds"] = max(spec.seconds, piece.seconds)  # Audio is trimmed to this.
    version = caller.store.add_piece(owner, encode_midi(piece), piece.graph, origin)
    caller.open_piece = version.piece_id
    loaded = LoadedPiece(piece, version)
    description = describe_piece(piece)
    return (
        loaded.identity
        | description
        | {
            "seed": spec.seed,
            "tags": list(spec.tags),
            "why": explain_piece(origin, taste),
            "notices": feedback.notices,
            "unmet": feedback.unmet,
            "files": loaded.render_files(caller.store, arguments.audio),
        }
    )


def _send_opening_audio(on_opening: Callable[[bytes], None], partial_piece: Piece) -> None:
    from descant.score.audio.encoding import encode_audio
    from descant.score.audio.mix import Mix

    on_opening(encode_audio(Mix(partial_piece, [partial_piece]).render_opening(), "wav"))
