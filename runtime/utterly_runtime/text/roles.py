"""What a speaker's name says of their role."""

import re
from functools import lru_cache

UNKNOWN = "unknown"  # the speaker of an utterance whose source names none

_NAMES = {
    "agent": "agent rep representative operator advisor adviser assistant supervisor employee "
    "staff support csr humanagent liveagent supportagent virtualagent automatedagent "
    "customerservice customersupport bot chatbot custombot",
    "customer": "customer cust caller client contact user enduser visitor guest member consumer",
    "system": "system systemmessage",
}
_ROLES = {name: role for role, names in _NAMES.items() for name in names.split()}
_SEPARATORS = re.compile(r"[\s_-]+")
_LONGEST = 32


def known_role(speaker: str) -> str | None:
    """'agent', 'customer' or 'system' for a name such as END_USER, in any letter case."""
    return _known_role(speaker) if len(speaker) <= _LONGEST else None


@lru_cache(1024)
def _known_role(speaker: str) -> str | None:
    return _ROLES.get(_SEPARATORS.sub("", speaker).casefold())


def role_name(speaker: str) -> str:
    """The name that a model knows a speaker by."""
    return known_role(speaker) or speaker.strip().casefold()
