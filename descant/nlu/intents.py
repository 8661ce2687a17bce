"""The intents that the learned parser gives a clause, in groups."""


def _split_names(names: str) -> frozenset[str]:
    return frozenset(names.split())


#: Relative changes, each of which is the operation of the same name.
DIRECTIONS = _split_names(
    """louder softer faster slower higher lower calmer busier simpler happier sadder swung straight
    quantise humanise fade_in fade_out crescendo diminuendo accelerando ritardando major minor
    longer shorter"""
)
PATTERNS = _split_names("root_eighths walking arpeggio block_chords strum pad solo")
#: Clauses that compile to operations of `music_amend`.
EDITS = (
    DIRECTIONS
    | PATTERNS
    | _split_names(
        """set_tempo fit_length set_key modulate set_meter intense build wind_down earlier_start
        set_length cut_down sting set_chords reharmonize set_notes set_pitch add_note reverse_notes
        copy remove drop silence keep_only enter exit only_in add_part bring_back accompany
        set_instrument arrange set_role double limit_range half_time double_time set_groove restyle
        my_taste add_fill add_hit add_gap insert_bars move repeat swap end_button end_cadence
        end_hold end_gently trim_silence rename_section set_velocity staccato legato accent pan
        more_reverb less_reverb set_volume set_lyrics remove_bends rewrite move_note
        set_bar_lines"""
    )
)
#: Clauses that refer to the preceding change.
FOLLOW_UPS = _split_names("more less retry opposite same_for move_scope")
#: Dissatisfaction that names no change.
COMPLAINTS = _split_names("complaint unknown_sound")
#: Instructions that cannot be carried out.
FAILURES = _split_names("unsupported unknown")
QUESTIONS = _split_names(
    """ask_key ask_tempo ask_meter ask_length ask_chords ask_parts ask_has_part ask_entry ask_range
    ask_notes ask_form ask_loudness ask_density ask_why ask_advice describe"""
)
PLAYER_COMMANDS = _split_names("play loop_playback pause mute unmute listen_to_part")
#: Clauses that request nothing.
STATEMENTS = _split_names("keep forbid remark thanks")
#: Clauses that have a fixed reply.
TOPICS = _split_names("help thanks other upload import rights library")
NEW_PIECES = _split_names("generate section another like_this")
NAVIGATION = _split_names("undo redo go_to_version versions reopen")
EXPORTS = _split_names("export export_layers")
TASTES = _split_names("taste show_taste erase_taste recommend")

INTENTS = (
    EDITS | FOLLOW_UPS | COMPLAINTS | FAILURES | QUESTIONS | PLAYER_COMMANDS | STATEMENTS | TOPICS
    | NEW_PIECES | NAVIGATION | EXPORTS | TASTES | {"continue"}
)  # fmt: skip
#: Intents with much the same effect. Doubt between them is no reason to ask.
SIMILAR_INTENTS = tuple(
    map(
        _split_names,
        (
            "softer calmer", "louder intense", "longer continue", "remove drop silence exit",
            "set_length cut_down", "set_key modulate", "crescendo build", "add_part bring_back",
        ),
    )
)  # fmt: skip
#: `aside` marks a part, a position or a number that is only mentioned, as after "than".
SLOTS = ("part", "new", "place", "to", "from", "value", "name", "degree", "keep", "piece", "aside")
STANCES = ("like", "dislike", "forget", "nothing")
