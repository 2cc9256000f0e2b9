"""From the names in a file to roles: the usual names, and those that --roles maps."""

import re
from collections.abc import Collection
from functools import lru_cache
from unicodedata import normalize

from utterly_readers.containers.table import tidy
from utterly_readers.reader import Notes
from utterly_runtime.calls.records import Call, Utterance
from utterly_runtime.errors import InputError
from utterly_runtime.text.roles import UNKNOWN, known_role, role_name

EVERYONE_ELSE = "*"

_ANONYMOUS = re.compile(
    r"(?:(?:spk|speaker|ch|channel|participant|person|(?-i:S))[ _-]?(?:\d{1,3}|[A-Z])_?){1,2}"
    r"|(?-i:\d?[A-Z])|\d{1,2}",
    re.IGNORECASE,
)
_NUMBERED = re.compile(r"(spk|speaker|ch|channel)?[ _-]?0*(\d{1,3}|[a-z])")
_WITH_A_NAME = re.compile(r"(.{1,40}?) ?\((.{1,40})\)|(\D{1,32}?)[ _#-]{0,2}\d{1,6}")
_LONGEST = 100
_MOST_NAMED = 4


def role_in(name: str) -> str | None:
    """The role in 'END_USER', 'Agent 2', 'Agent (Dana)' or 'Dana (Agent)'."""
    parts = _WITH_A_NAME.fullmatch(name) if len(name) <= _LONGEST else None
    return next(filter(None, map(known_role, (name, *(parts.groups("") if parts else ())))), None)


def is_anonymous(name: str) -> bool:
    """A label that a recogniser gave, and so nobody's name."""
    return _ANONYMOUS.fullmatch(name) is not None


class Speakers:
    def __init__(self, roles: str | None, notes: Notes, model_roles: Collection[str] = ()) -> None:
        """`roles` is as --roles takes it. The model may know roles of its own, such as 'doctor'."""
        self._map = _parse(roles) if roles is not None else {}
        self._notes = notes
        self._model_roles = {*model_roles, *self._map.values()}
        self._role = lru_cache(1024)(self._find_role)

    def is_mapped(self, name: str) -> bool:
        return any(key in self._map for key in _keys(name))

    def assign(self, call: Call) -> Call:
        """A speaker with no known role keeps their name, and the model reads them as of none."""
        names = dict.fromkeys(said.speaker for said in call.utterances)
        roles = {name: self._role(name[:_LONGEST]) for name in names}
        renamed = {name: role or tidy(name) or UNKNOWN for name, role in roles.items()}
        if strangers := [renamed[name] for name, role in roles.items() if role is None]:
            self._notes.say(_assumption(strangers), topic="speakers")
        if all(new == name for name, new in renamed.items()):
            return call
        said = [  # `replace` takes three times as long
            Utterance(renamed[own.speaker], own.text, own.labels, own.id, own.start_ms, own.end_ms)
            for own in call.utterances
        ]
        return Call(tuple(said), call.id, call.labels, call.fields)

    def _find_role(self, name: str) -> str | None:
        mapped = next((self._map[key] for key in _keys(name) if key in self._map), None)
        if role := mapped or role_in(normalize("NFKC", name).strip(" .:")):
            return role
        if role_name(name) in self._model_roles:
            return role_name(name)
        return None if name == UNKNOWN else self._map.get(EVERYONE_ELSE)


def _keys(name: str) -> list[str]:
    """SPEAKER_01 answers to speaker_1, to spk_1 and to 1, and ch_0_spk_1 to ch_0 too."""
    name = tidy(name).casefold()
    if name.startswith("ch_") and "_spk_" in name:
        return [name, *_keys(name.partition("_spk_")[0])[:1]]
    if not (numbered := _NUMBERED.fullmatch(name)):
        return [name]
    kind, number = numbered.groups("")
    if not kind:
        return [number, f"spk {number}"]
    return [f"{'ch' if kind.startswith('ch') else 'spk'} {number}", number]


def _parse(roles: str) -> dict[str, str]:
    """A name may hold a comma, as in 'Whitlock, Dana=agent'."""
    pairs = re.findall(r"\s*([^=]+?)\s*=\s*([^=,]+?)\s*(?:,|$)", roles)
    if not pairs or len(pairs) != roles.count("=") or "=" not in roles.rstrip(", ").split(",")[-1]:
        raise InputError("--roles takes NAME=ROLE pairs, as in spk_0=agent,spk_1=customer")
    return {_keys(name)[0]: role_name(role) for name, role in pairs}


def _assumption(names: list[str]) -> str:
    """People's names stay out of messages."""
    if named := [name for name in names if name != UNKNOWN]:
        if len(named) > _MOST_NAMED or not all(map(is_anonymous, named)):
            who = "Speakers of no known role, which `utterly check` lists, are"
            pairs = "'NAME=agent,*=customer'"
        else:
            who = f"{', '.join(named)} {'are' if named[1:] else 'is'}"
            pairs = ",".join(map("=".join, zip(named, ("agent", "customer"), strict=False)))
            pairs = f"'{pairs}'" if " " in pairs else pairs
        return f"{who} taken as neither agent nor customer: give roles as in --roles {pairs}"
    return (
        "Utterances with no speaker are taken as neither the agent's nor the customer's: "
        "see --speaker-column, or give them a role as in --roles unknown=customer"
    )
