"""The page's HTML templates. Jinja escapes every value, so user input stays text."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from descant.limits import MAX_UPLOAD, MB
from descant.store.titles import MAX_TITLE_LENGTH

_TEMPLATES = Environment(
    loader=PackageLoader("descant.ui.page"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals.update(
    max_upload_bytes=MAX_UPLOAD, max_upload_mb=MAX_UPLOAD // MB, max_title_length=MAX_TITLE_LENGTH
)


def render_template(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{template}.html").render(values)
