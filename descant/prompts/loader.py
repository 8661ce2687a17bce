"""Prompt texts, as files."""

from importlib.resources import files


def load_prompt(name: str) -> str:
    return (files("descant.prompts") / f"{name}.md").read_text("utf-8").strip()
