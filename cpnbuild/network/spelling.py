"""When two spellings mean the same."""

import unicodedata


def fold(text: str) -> str:
    """Return text without the differences that people do not mean: letter case, outer spaces, Unicode form."""
    return unicodedata.normalize("NFC", text).strip().casefold()
