"""Phrases for messages."""


def count(number: int, noun: str) -> str:
    """Return "1 photo" or "1,200 photos"."""
    plural = "people" if noun == "person" else noun + "s"
    return f"{number:,} {noun if number == 1 else plural}"
