"""The address of a database, and what may be shown of it."""

import re
from collections.abc import Iterable
from pathlib import PurePath

_SIGNS = re.compile(r"://|\w:(?![/\\])\S*@|^\w[\w+:]+:/|(password|passwd|pwd)\s*=", re.IGNORECASE)
_SCHEME = re.compile(r"[\w+]+://")
_PLACE = re.compile(r"[\w.-]*(:\d+)?(/[\w./~ -]*)?")


def is_address(text: str) -> bool:
    """Also a mistyped URL, or a connection string of another form, since either may hold a password."""
    return bool(_SIGNS.search(text))


def concealed(message: str, words: Iterable[str]) -> str:
    """Without the passwords of these words of a command, wherever they were put by mistake."""
    for word in words:
        word = word.partition("=")[2] if word.startswith("--") else word
        if is_address(word) and re.search("[@=]", word):
            for spelling in (word, str(PurePath(word))):
                message = message.replace(spelling, without_password(word))
    return message


def without_password(address: str) -> str:
    """The scheme, host and database. Where a password may have run into them, they are left out too."""
    if not (scheme := _SCHEME.match(address)):
        return "..."
    login, _, place = address[scheme.end() :].rpartition("@")
    place = place.partition("?")[0]
    return scheme[0] + (place if _PLACE.fullmatch(place) and not re.search("[?;]", login) else "...")
