"""`descant data`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from descant.errors import DescantError
from descant.store.store import LOCAL_OWNER, Store
from descant.ui.cli.output import AsJson, create_cli_app, print_result
from descant.utils.atomic_write import open_atomic

app = create_cli_app("List, export or erase all that is stored about a listener.")
Listener = Annotated[str, typer.Option(help="Whose data.")]
_MAX_TITLE_LENGTH = 60


def _check_listener_exists(store: Store, listener: str) -> None:
    """Raise for an unknown `listener`, so that a typo cannot look like a successful erasure."""
    if listener != LOCAL_OWNER and not store.compute_usage_bytes(listener):
        raise DescantError(f"Nothing is stored about {listener!r}.")


def _describe_other_owners(store: Store, listener: str) -> str:
    """Return a line that counts the other owners, or "" if `listener` is the only one."""
    other_count = len(set(store.list_owners()) - {listener})
    if not other_count:
        return ""
    others = "1 other listener" if other_count == 1 else f"{other_count} other listeners"
    return f"\nThe store also holds data of {others}; see `descant data owners`."


@app.command("owners")
def list_owners(as_json: AsJson = False) -> None:
    """List every listener, token holder and page visitor that has stored data."""
    store = Store()
    rows = [
        {
            "listener": owner,
            "pieces": len(store.library(owner)),
            "bytes": store.compute_usage_bytes(owner),
        }
        for owner in store.list_owners()
    ]
    lines = ["{listener}  pieces: {pieces}  bytes: {bytes:,}".format_map(row) for row in rows]
    print_result(rows, as_json, "\n".join(lines) or "The store is empty.")


@app.command("merge")
def merge_owner(
    source: Annotated[str, typer.Argument(help="A name from `descant data owners`.")],
    listener: Annotated[str, typer.Option(help="Who receives the data.")] = LOCAL_OWNER,
    as_json: AsJson = False,
) -> None:
    """Move one owner's pieces, conversations and taste to a listener."""
    _check_listener_exists(store := Store(), source)
    store.merge_owner(source, listener)
    text = f"I moved the data of {source!r} to {listener!r}."
    print_result({"listener": listener, "merged": source}, as_json, text)


@app.command("list")
def list_pieces(listener: Listener = LOCAL_OWNER, as_json: AsJson = False) -> None:
    """List a listener's pieces, the newest first."""
    store = Store()
    entries = store.library(listener)
    pieces = [
        {
            "id": entry.piece_id,
            "title": entry.title,
            "created": entry.created.isoformat(),
            "version": entry.version,
        }
        for entry in entries
    ]
    lines = [
        f"{entry.piece_id}  {entry.created.astimezone():%Y-%m-%d %H:%M}  v{entry.version}  "
        + " ".join(entry.title.split())[:_MAX_TITLE_LENGTH]
        for entry in entries
    ]
    result = {"listener": listener, "bytes": store.compute_usage_bytes(listener), "pieces": pieces}
    text = "\n".join(lines) or "There are no pieces."
    print_result(result, as_json, text + _describe_other_owners(store, listener))


@app.command("delete")
def delete_pieces(
    piece: Annotated[str, typer.Argument(help="A stored piece's id.")],
    listener: Listener = LOCAL_OWNER,
    as_json: AsJson = False,
) -> None:
    """Delete one piece, with all its versions and files."""
    Store().delete_piece(piece, listener)
    print_result({"deleted": piece}, as_json, f"I deleted {piece}.")


@app.command("export")
def export_data(
    output: Annotated[Path, typer.Option("--output", "-o", help="The zip to write.")],
    audio: Annotated[bool, typer.Option(help="Include rendered audio and pictures.")] = True,
    listener: Listener = LOCAL_OWNER,
    as_json: AsJson = False,
) -> None:
    """Write a listener's pieces, versions, files, conversations and taste to a zip."""
    if output.suffix.lower() != ".zip":
        raise DescantError(f"An export is a zip; name it like {output.stem or 'descant'}.zip.")
    _check_listener_exists(store := Store(), listener)
    with open_atomic(output) as file:
        store.write_export(listener, file, audio)
    print_result({"listener": listener, "file": str(output.absolute())}, as_json, str(output))
    if note := _describe_other_owners(store, listener):
        print(note.strip(), file=sys.stderr)


@app.command("erase")
def erase_data(
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    listener: Listener = LOCAL_OWNER,
    as_json: AsJson = False,
) -> None:
    """Erase a listener's pieces, versions, files, conversations and taste, for good."""
    _check_listener_exists(store := Store(), listener)
    count = len(store.library(listener))
    pieces = "1 piece" if count == 1 else f"{count} pieces"
    description = f"{pieces} and all else about {listener!r}"
    if not (yes or (sys.stdin.isatty() and typer.confirm(f"Erase {description}?", err=True))):
        raise DescantError(f"Nothing was erased. With --yes, I erase {description}.")
    store.erase(listener)
    text = f"I erased {description}.{_describe_other_owners(store, listener)}"
    print_result({"listener": listener, "erased": True, "pieces": count}, as_json, text)
