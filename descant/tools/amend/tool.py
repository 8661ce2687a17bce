"""music_amend and music_continue."""

from descant.errors import DescantError
from descant.score.edits.operations import Operation
from descant.score.graph import FRAMING_KINDS, SECTION_KIND_BY_WORD, split_section_name
from descant.tools.amend.arguments import AmendArguments, ContinueArguments
from descant.tools.amend.compilation import compile_operations
from descant.tools.amend.edit_state import EditState
from descant.tools.amend.executor import NO_CHANGE_REASON, apply_operation, is_unchanged
from descant.tools.amend.handlers.lengths import convert_added_seconds, insert_composed_bars
from descant.tools.amend.scope_resolution import format_bar_numbers, resolve_insertion_index
from descant.tools.amend.session import EditSession
from descant.tools.amend.text_steps import parse_steps
from descant.tools.base import Caller, Result, Tool
from descant.tools.generate.arguments import GenerateArguments
from descant.tools.generate.ranges import check_numeric_ranges
from descant.utils.text import format_count, format_list

_DEFAULT_BAR_COUNT, _DEFAULT_FRAMING_BAR_COUNT = 8, 4


@Tool
def music_amend(arguments: AmendArguments, caller: Caller) -> Result:
    """Edit a piece by operations, or by the short forms beside them, as one new version; all
    outside their scope stays as it was. With no change named, the scope is rewritten."""
    session = EditSession(arguments, caller)
    state = session.state
    steps = parse_steps(arguments, session.piece, state.notices, state.unmet)
    if arguments.temperature == 0 and not arguments.operations:
        for operation in compile_operations(steps[0], state.piece):
            state.resolve_scope(operation.model_copy(update={"bars": steps[0].bars}))
        state.notices[:] = ["A temperature of 0 freezes everything, so nothing changed."]
        return session.save_result([])
    operations = [operation for step in steps for operation in _apply_step(step, state)]
    if not state.done or is_unchanged(session.piece, state.piece):
        raise DescantError(f"Nothing would change: {NO_CHANGE_REASON}")
    return session.save_result(operations)


def _apply_step(step: AmendArguments, state: EditState) -> list[Operation]:
    """Compile `step` and apply its operations. A refusal says which stated one failed."""
    operations = compile_operations(step, state.piece)
    for index, operation in enumerate(operations):
        try:
            apply_operation(operation, state)
        except DescantError as error:
            if len(step.operations) < 2:
                raise
            raise type(error)(
                f"{error} That is operation {index + 1}, {operation.op}; none was applied."
            ) from None
    return operations


@Tool
def music_continue(arguments: ContinueArguments, caller: Caller) -> Result:
    """Add bars, seconds or a section to a piece, as a new version. The new music brings back its
    themes and takes over its ending."""
    check_numeric_ranges(
        GenerateArguments.model_construct(bars=arguments.bars, seconds=arguments.seconds)
    )
    kind = _parse_section_kind(arguments.section) if arguments.section else None
    session = EditSession(arguments, caller)
    state, piece = session.state, session.piece
    after = arguments.after or ("start" if kind == "intro" else "end")
    index = resolve_insertion_index(piece, after, arguments.before)
    if arguments.bars:
        bar_count = arguments.bars
    elif arguments.seconds:
        bar_count = max(convert_added_seconds(piece, max(index - 1, 0), arguments.seconds), 1)
    else:
        bar_count = _DEFAULT_FRAMING_BAR_COUNT if kind in FRAMING_KINDS else _DEFAULT_BAR_COUNT
    insert_composed_bars(state, bar_count, kind, index)
    added_text = format_count(len(state.piece.bars) - len(piece.bars), "bar")
    state.done.append(f"added {added_text} of {kind}" if kind else f"added {added_text}")
    changes = arguments.model_dump(include={"instruments", "without", "key"}, exclude_unset=True)
    if not changes:
        return session.save_result([])
    step = AmendArguments(bars=format_bar_numbers(state.piece, state.previous_bars), **changes)
    return session.save_result(_apply_step(step, state))


def _parse_section_kind(name: str) -> str:
    word = "".join(split_section_name(name)).replace("ending", "outro")
    if word not in SECTION_KIND_BY_WORD:
        raise DescantError(
            f"{name!r} is not a kind of section; use "
            f"{format_list(list(SECTION_KIND_BY_WORD), 'or')}."
        )
    return SECTION_KIND_BY_WORD[word]
