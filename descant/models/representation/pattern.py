"""An accompaniment pattern: rhythm grids, and how a part plays them."""

from dataclasses import dataclass
from math import inf

from descant.models.representation.grid import Grid

OPTIONAL = "?"


@dataclass(frozen=True)
class Pattern:
    """One part's accompaniment figure. A drum pattern has a General MIDI key for each grid."""

    name: str
    grids: tuple[Grid, ...]
    drum_keys: tuple[int, ...] = ()
    fill: str = "toms"
    is_bass: bool = False
    gate: float = 1.0
    voicing: str = "close"
    register: str = "mid"
    ring: bool = False
    ties: bool = False
    answers: bool = False
    doubles: int | None = None
    licks: tuple[Grid, ...] = ()
    imitates: bool = False
    lines: int = 0
    accent: int = 0
    riff: str = ""
    tempo: tuple[float, ...] = (0, inf)

    def list_onsets(self, measure_steps: list[int], feel: str) -> list[int]:
        """List the steps that are always struck in measures of the lengths `measure_steps`."""
        cells = (cell for grid in self.grids for cell in grid.list_cells(measure_steps, feel))
        return sorted({cell.start for cell in cells if cell.symbol != OPTIONAL})

    @property
    def onsets_per_beat(self) -> float:
        beat_count = 16
        return len(self.list_onsets([48] * (beat_count // 4), "straight")) / beat_count
