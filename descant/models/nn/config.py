"""The size of a transformer."""

from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True)
class TransformerConfig:
    """A step attends to the last `window_size` steps, itself included."""

    layer_count: int
    width: int
    head_count: int
    window_size: int

    def to_metadata(self) -> dict[str, int]:
        """Serialize for a checkpoint. The keys are the file format."""
        return {
            "layers": self.layer_count,
            "width": self.width,
            "heads": self.head_count,
            "window": self.window_size,
        }

    @classmethod
    def from_metadata(cls, metadata: dict[str, int]) -> Self:
        """Parse the result of `to_metadata`."""
        return cls(metadata["layers"], metadata["width"], metadata["heads"], metadata["window"])


#: The sizes of the shipped networks, which training also defaults to.
DEFAULT_CONFIGS = {
    "composer": TransformerConfig(layer_count=4, width=256, head_count=4, window_size=192),
    "planner": TransformerConfig(layer_count=3, width=128, head_count=4, window_size=256),
}
