"""Execution of the interpreter's steps, which writes the reply and accounts for every request."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import takewhile

from descant.agent.interpreter.interpretation import Option, Question, Step, ToolCall
from descant.agent.interpreter.pipeline import interpret_message, iterate_steps
from descant.agent.interpreter.replies import format_result
from descant.agent.interpreter.state import DialogueState, dump_focus
from descant.agent.response import ResponseBuilder
from descant.errors import DescantError
from descant.nlu.clauses import join_clauses
from descant.nlu.edits.scoping import Antecedent
from descant.nlu.positions import Position
from descant.progress import Cancelled
from descant.tools.base import Result
from descant.tools.piece_loader import describe_piece
from descant.tools.registry import READ_ONLY_TOOLS
from descant.unmet import Unmet, format_unmet

_EDITING_TOOLS = ("music_amend", "music_continue")
_SKIPPED = "I stopped at the step before it."


def answer_message(message: str, state: DialogueState, response: ResponseBuilder) -> None:
    """Plan and run the steps of `message`."""
    _run_steps(iterate_steps(message, state), _StepRunner(message, state, response), response)


def finish_message(
    message: str, state: DialogueState, initial_piece_id: str | None, response: ResponseBuilder
) -> None:
    """Run the steps of `message`, except the calls that a language model made before it failed.

    They are planned for `initial_piece_id`, the piece that was open before those calls.
    """
    completed_counts = Counter(tool for tool, _ in response.results)
    if not completed_counts:
        return answer_message(message, state, response)
    initial_caller = replace(response.caller, open_piece=initial_piece_id)
    steps = interpret_message(message, replace(state, caller=initial_caller))
    planned_counts = Counter(call.tool for step in steps for call in step.calls)
    if (completed_counts - planned_counts).keys() - READ_ONLY_TOOLS:
        # The two read the message differently, so what is left to do is unknown.
        return response.write_paragraph("If you asked for more than that, please ask again.")
    return _run_steps(steps, _StepRunner(message, state, response, completed_counts), response)


def _run_steps(steps: Iterable[Step], runner: _StepRunner, response: ResponseBuilder) -> None:
    for step in steps:
        runner.run_step(step)
    answer = response.answer
    if answer.unmet and not (response.results or response.question or answer.player):
        answer.refused = True


def _find_inserted_bars(before: Result, after: Result) -> Position | None:
    """Find the bars that a change inserted, if they are whole sections or are at the end."""
    added_count = after["bars"] - before["bars"]
    old_spans, new_spans = (
        [(section["name"], *section["bars"]) for section in result["sections"]]
        for result in (before, after)
    )
    if added_count <= 0 or not old_spans:
        return None
    pairs = zip(old_spans, new_spans, strict=False)
    common = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
    if len(new_spans) > len(old_spans):
        start = new_spans[len(common)][1]
    elif len(common) == len(old_spans) - 1:
        start = old_spans[-1][2] + 1
    else:
        return None
    return Position(bars=f"{start}-{start + added_count - 1}")


class _StepRunner:
    def __init__(
        self,
        message: str,
        state: DialogueState,
        response: ResponseBuilder,
        completed_counts: Counter[str] | None = None,
    ) -> None:
        self._message = message
        self._state = state
        self._response = response
        self._completed_counts = completed_counts or Counter()
        self._has_failed = False

    def run_step(self, step: Step) -> None:
        response = self._response
        text = join_clauses(step.clauses) or self._message
        if self._has_failed:  # "Make a waltz and export it" must not export an older piece.
            if step.clauses and (step.calls or step.question or step.unmet or step.player):
                self._report([Unmet(text=text, reason=_SKIPPED)])
            return
        response.write_paragraph(step.remark)
        if step.focus or step.calls:
            response.focus = dump_focus(step.focus) if step.focus else None
        try:
            self._run_calls(step)
        except Cancelled:
            raise
        except DescantError as error:
            self._has_failed = True
            response.write_refusal(error)
            response.answer.unmet.append(Unmet(text=text, reason=str(error)))
            self._report(list(step.unmet))
            return
        response.write_paragraph(step.reply or "")
        response.answer.player += step.player
        self._report(list(step.unmet))
        if step.question:
            self._ask(step.question)

    def _run_calls(self, step: Step) -> None:
        response = self._response
        variant_files: dict[str, str] = {}
        for index, call in enumerate(step.calls):
            self._completed_counts[call.tool] -= 1
            if self._completed_counts[call.tool] >= 0:
                continue
            before = self._describe_target(call)
            result = response.run_tool(*call)
            if before and (position := _find_inserted_bars(before, result)):
                response.focus = dump_focus(Antecedent(position))
            take_number = step.first_take_number + index if step.first_take_number else None
            if step.reply is None:
                text = format_result(call.tool, result, before, take_number, self._state.is_local)
                response.write_paragraph(f"{text} {format_unmet(result.get('unmet', ()))}")
            if (
                call.tool == "music_amend"
                and index + 1 < len(step.calls)
                and step.calls[index + 1].tool == call.tool
            ):
                variant_files |= {
                    f"{kind}_v{result['version']}": path for kind, path in result["files"].items()
                }
            self._ask_about_unknown_artist(result)
        if variant_files and response.answer.piece:  # Cut-downs are each a version, with its files.
            response.answer.piece["files"] |= variant_files

    def _describe_target(self, call: ToolCall) -> Result | None:
        piece = (
            self._state.load_piece(call.args.get("piece")) if call.tool in _EDITING_TOOLS else None
        )
        return describe_piece(piece) if piece else None

    def _ask_about_unknown_artist(self, result: Result) -> None:
        """The result's wording has asked for the artist's genre, so only store the question."""
        if names := [item["name"] for item in result.get("unknown", ()) if item.get("kept")]:
            self._response.question = Question("describe", "", (Option(names[0]),)).to_json()

    def _report(self, unmet: list[Unmet]) -> None:
        self._response.answer.unmet += unmet
        self._response.write_paragraph(format_unmet(unmet))

    def _ask(self, question: Question) -> None:
        if self._response.question and question.kind == "verify":
            return
        if self._response.question:  # A turn holds one question.
            self._report([Unmet(text=join_clauses(question.clauses), reason="Ask for that again.")])
            return
        self._response.write_paragraph(question.text)
        self._response.question = question.to_json()
        if question.kind == "choice":
            self._response.answer.choices = [option.label for option in question.options]
        elif question.kind == "piece":
            numbers = {piece.piece_id: number for number, piece in enumerate(self._state.pieces, 1)}
            self._response.answer.choices = [
                f"piece {numbers[option.piece_id or '']}" for option in question.options
            ]
        else:
            self._response.answer.choices = ["yes", "no"]
