"""How a bundle spells the words and categories that it knows: as they are, or as keyed hashes."""

import hashlib
import os
from collections.abc import Callable

from utterly_runtime.errors import SetupError

KEY_VARIABLE = "UTTERLY_HASH_KEY"
_SHORTEST_KEY = 16

Spelling = Callable[[str], str]


def plain(word: str) -> str:
    return word


def keyed_hash() -> Spelling:
    """BLAKE2b with the environment's key, cut to 64 bits."""
    secret = os.environ.get(KEY_VARIABLE, "")
    if len(secret) < _SHORTEST_KEY:
        raise SetupError(
            f"hashed words need their key: set {KEY_VARIABLE} to a secret "
            f"of at least {_SHORTEST_KEY} characters"
        )
    keyed = hashlib.blake2b(key=hashlib.blake2b(os.fsencode(secret)).digest(), digest_size=8)

    def spell(word: str) -> str:
        state = keyed.copy()
        state.update(word.encode(errors="replace"))
        return state.hexdigest()

    return spell


def key_check(spell: Spelling) -> str | None:
    return None if spell is plain else spell("")


def spelling_for(check: str | None) -> Spelling:
    """The spelling of the bundle that holds `check`."""
    spell = plain if check is None else keyed_hash()
    if key_check(spell) != check:
        raise SetupError(f"{KEY_VARIABLE} is not the key that this bundle was trained with")
    return spell
