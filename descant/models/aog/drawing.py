"""A parse graph as an SVG picture, like the paper's Figure 1, with time running to the right."""

from collections.abc import Iterator
from html import escape

from descant.models.aog.tree import Json

#: Sizes in pixels.
_LEFT_MARGIN, _RIGHT_MARGIN, _FOOTER_HEIGHT, _MIN_WIDTH, _BAR_WIDTH = 130, 20, 90, 900, 44
_ROW_TOPS = {"piece": 24, "section": 104, "period": 160}
_FIRST_LANE_TOP, _LANE_HEIGHT, _NODE_HEIGHT, _PHRASE_HEIGHT, _PITCH_HEIGHT = 216, 74, 22, 54, 44
_BASELINE_OFFSET = 15
_SECTION_ARC_HEIGHT, _PHRASE_ARC_HEIGHT = 70, 32
_MAX_LABEL_LENGTH = 18
_COLORS = {
    "tree": "#9aa3b5", "variation": "#d9480f", "succession": "#1c7ed6", "radical": "#2b2f3b",
    "bar": "#e9ecef", "beat": "#ced4da", "phrase": "#f1f3f5", "structure": "#ffe8a3",
}  # fmt: skip
_NODE_LABELS = {
    "piece": "{key}, {meter}, {tempo:g} bpm",
    "section": "{name} {letter}",
    "period": "period",
}
_LEGEND = "Orange arcs are variation, blue arrows succession, and grey lines production."


def draw_tree(tree: Json) -> str:
    """Draw `tree` as SVG. Diads and synchronizations show only as the positions of notes."""
    canvas = _TreeCanvas(tree)
    shapes = [
        *canvas.draw_structure(),
        *canvas.draw_radicals(),
        *canvas.draw_meter(),
        *canvas.draw_relations(),
        *canvas.draw_labels(),
    ]
    width = canvas.width + _LEFT_MARGIN + _RIGHT_MARGIN
    size = f'width="{width}" height="{canvas.bar_row_top + _FOOTER_HEIGHT}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" '
        f'font-size="11"><rect {size} fill="#fff"/>{"".join(shapes)}</svg>'
    )


class _TreeCanvas:
    """The layout of one tree: a row per upper level, a lane per part, then bars and beats."""

    def __init__(self, tree: Json) -> None:
        self._tree = tree
        self._nodes: list[Json] = tree["nodes"]
        self.width = max(_BAR_WIDTH * len(self._select_nodes("bar")), _MIN_WIDTH)
        self.bar_row_top = _get_lane_top(len(tree["parts"]))

    def draw_structure(self) -> Iterator[str]:
        for node in self._select_nodes(*_ROW_TOPS, "phrase"):
            left, right, top = self._locate_node(node)
            middle = (left + right) / 2
            if node["type"] == "phrase":
                yield _format_rectangle(left, right, top, _PHRASE_HEIGHT, "phrase")
            else:
                yield _format_rectangle(left, right, top, _NODE_HEIGHT, "structure")
                label = _NODE_LABELS[node["type"]].format(**node)
                yield _format_text(middle, top + _BASELINE_OFFSET, label, "middle")
            if node["parent"] is not None and not node.get("part"):
                parent_left, parent_right, parent_top = self._locate_node(
                    self._nodes[node["parent"]]
                )
                start = f"{(parent_left + parent_right) / 2:.0f} {parent_top + _NODE_HEIGHT}"
                yield _format_path(f"M{start}L{middle:.0f} {top}", "tree")

    def draw_radicals(self) -> Iterator[str]:
        radicals_by_part: dict[int, list[Json]] = {}
        for node in self._select_nodes("radical"):
            radicals_by_part.setdefault(self._nodes[node["parent"]]["part"], []).append(node)
        for part_index, radicals in radicals_by_part.items():
            pitches = [node["pitch"] for node in radicals]
            min_pitch, pitch_count = min(pitches), max(pitches) - min(pitches) + 1
            bottom = _get_lane_top(part_index) + _PITCH_HEIGHT + 4
            for node in radicals:
                left, right, _ = self._locate_node(node)
                top = bottom - _PITCH_HEIGHT * (node["pitch"] - min_pitch) / pitch_count
                yield _format_rectangle(left, right, top, 2, "radical")

    def draw_meter(self) -> Iterator[str]:
        top = self.bar_row_top
        for node in self._select_nodes("bar"):
            left, right, _ = self._locate_node(node)
            yield _format_rectangle(left, right, top, 20, "bar")
            yield _format_text((left + right) / 2, top + 14, str(node["number"]), "middle")
        previous_chord = None
        for node in self._select_nodes("beat"):
            left, right, _ = self._locate_node(node)
            yield _format_rectangle(left, right, top + 24, 6, "beat")
            if node["chord"] not in (previous_chord, None):
                yield _format_text(left, top + 46, node["chord"])
            previous_chord = node["chord"]

    def draw_relations(self) -> Iterator[str]:
        for relation in self._tree["relations"]:
            target = self._nodes[relation["to"]]
            source_left, source_right, top = self._locate_node(self._nodes[relation["from"]])
            target_left, target_right, _ = self._locate_node(target)
            if relation["type"] == "variation":
                start, end = (source_left + source_right) / 2, (target_left + target_right) / 2
                height = _SECTION_ARC_HEIGHT if target["type"] == "section" else _PHRASE_ARC_HEIGHT
                apex = f"{(start + end) / 2:.0f} {top - height}"
                yield _format_path(f"M{start:.0f} {top}Q{apex} {end:.0f} {top}", "variation")
            elif relation["type"] == "succession" and target["type"] != "radical":
                shaft = f"M{source_right - 7:.0f} {top + _NODE_HEIGHT // 2}H{target_left + 6:.0f}"
                yield _format_path(f"{shaft}m-4 -3l4 3l-4 3", "succession")

    def draw_labels(self) -> Iterator[str]:
        labels = [
            *_ROW_TOPS.items(),
            ("bars and beats", self.bar_row_top),
            ("chords", self.bar_row_top + 32),
        ]
        for index, part in enumerate(self._tree["parts"]):
            labels.append((part["name"][:_MAX_LABEL_LENGTH], _get_lane_top(index) + 6))
            labels.append((f"({part['role']})", _get_lane_top(index) + 22))
        for label, top in labels:
            yield _format_text(8, top + _BASELINE_OFFSET, label)
        yield _format_text(_LEFT_MARGIN, self.bar_row_top + 74, _LEGEND)

    def _select_nodes(self, *node_types: str) -> list[Json]:
        return [node for node in self._nodes if node["type"] in node_types]

    def _locate_node(self, node: Json) -> tuple[float, float, float]:
        """Return the left, right and top of `node`."""
        pixels_per_tick = self.width / self._nodes[0]["end"]
        left, right = (_LEFT_MARGIN + node[edge] * pixels_per_tick for edge in ("start", "end"))
        return left, right, _ROW_TOPS.get(node["type"]) or _get_lane_top(node.get("part", 0))


def _get_lane_top(part_index: int) -> int:
    return _FIRST_LANE_TOP + _LANE_HEIGHT * part_index


def _format_text(left: float, baseline: float, label: str, anchor: str = "start") -> str:
    escaped = escape("".join(filter(str.isprintable, label)))
    return f'<text x="{left:.0f}" y="{baseline:.0f}" text-anchor="{anchor}">{escaped}</text>'


def _format_rectangle(left: float, right: float, top: float, height: float, color: str) -> str:
    return (
        f'<rect x="{left:.1f}" y="{top:.1f}" width="{max(right - left - 1.5, 1):.1f}" '
        f'height="{height}" fill="{_COLORS[color]}"/>'
    )


def _format_path(path_data: str, color: str) -> str:
    return f'<path d="{path_data}" stroke="{_COLORS[color]}" fill="none"/>'
