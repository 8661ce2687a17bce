"""Sheet music as SVG, engraved by Verovio."""

from importlib.resources import files

import verovio

_OPTIONS = {
    "adjustPageHeight": True, "pageHeight": 60_000, "header": "none", "footer": "none",
    "svgViewBox": True, "spacingSystem": 10, "pageMarginTop": 30, "pageMarginBottom": 10,
    "condense": "none", "pageMarginLeft": 80, "lyricWordSpace": 2.0,
    # Text is laid out with Times's widths, so a wider fallback font would clip and collide.
    # Verovio embeds Liberation, which has those widths, only if it also embeds its music font.
    "fontTextLiberation": True, "smuflTextFont": "embedded",
}  # fmt: skip


def engrave_svg(musicxml: str, width: int) -> str:
    """Engrave `musicxml` as one long page, `width` tenths of a millimeter wide."""
    verovio.enableLog(verovio.LOG_OFF)
    toolkit = verovio.toolkit(False)
    toolkit.setResourcePath(str(files("verovio") / "data"))  # the default is set for one thread
    toolkit.setOptions(_OPTIONS | {"pageWidth": width})
    toolkit.loadData(musicxml)
    return str(toolkit.renderToSVG(1))
