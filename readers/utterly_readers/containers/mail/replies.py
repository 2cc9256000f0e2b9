"""What a message adds to its thread: no quoted reply, and no signature.

The libraries for this take a list or a "Thanks, but" for a signature and drop all that follows,
and their time is cubic in a run of blank lines. These rules go line by line, in linear time.
"""

import re
from collections.abc import Sequence

_LONGEST_RULED = 300  # characters: a longer line is prose


def _pattern(*choices: str) -> re.Pattern[str]:
    return re.compile("|".join(choices), re.IGNORECASE)


_WROTE = _pattern(
    r"\b(?:wrote|writes|schrieb|[ée]crit|escribi[óo]|escreveu|scritto|schreef|skrev|kirjoitti)\b",
    r"\bnapisa|\bnapsal|написал|\bпишет|写道|\bđã viết",  # noqa: RUF001
)
_ADDRESS_LAST = re.compile(r"@[\w.-]+>\s?:$")
_OPENS_ATTRIBUTION = _pattern(r"(?:On|Am|Le|El|Em|Il|Op|Den|W dniu) .*\d", r"\d+[-./年]\d")
_ORIGINAL = _pattern(
    r"[-_]{2,} ?(?:Original (?:Message|E-?mail)|Reply message|Ursprüngliche Nachricht"
    r"|Message d'origine|Mensaje original|Mensagem original|Oorspronkelijk bericht) ?[-_]{2,}$",
    r"\W*(?:Please )?(?:type|write|reply) (?:your reply )?above this line\W*$",
)
_FORWARDED = _pattern(r"-{2,} ?Forwarded message", r"Begin forwarded message")
_FROM = _pattern(r"\*?(?:From|Von|De|Da|Van|Fra|Från|Od|От) ?:")
_HEADER = _pattern(
    r"\*?(?:Sent|Date|To|Cc|Subject|Reply-To|Importance|Gesendet|Datum|An|Betreff|Envoyé|À|Objet"
    r"|Enviado|Fecha|Para|Asunto|Inviato|Oggetto|Verzonden|Aan|Onderwerp|Отправлено|Кому|Тема) ?:"
)
_OF_A_TRIP = _pattern(r"(?:From|Von|De|To|An|À|Para|Aan|Date|Datum|Fecha) ?:[^@]*$")
_RULE = re.compile(r"[-_=]{8,}$")
_DEVICE = _pattern(
    r"(?:Sent (?:from|via|with) (?:my|Yahoo|Mail|Outlook|Gmail|Proton|the)|Get Outlook for"
    r"|Von meinem \S+ gesendet|Envoyé de(?:puis)? mon|Enviado (?:desde mi|do meu))"
    r"(?: [^\s,<]+){0,4}(?: ?<.*)?$"
)
_CLOSING = _pattern(
    r"(?:(?:best|kind|warm|warmest|many|with) )?(?:regards|wishes|thanks|thank you|cheers|best"
    r"|(?:yours )?(?:sincerely|faithfully|truly)|thanks (?:and|&) regards|thanks in advance"
    r"|mit freundlichen grüßen|viele grüße|cordialement|saludos|atentamente)[,.!]?$"
)
_DISCLAIMER = _pattern(
    r"Confidentiality notice\b|Disclaimer\W*$",
    r"(?:Disclaimer|This (?:e-?mail|message))\b.{0,150}"
    r"\b(?:confidential|privileged|intended (?:only|solely))",
)
_LINES_OF_A_SIGNATURE = 8
_WORDS_OF_A_SIGNATURE_LINE = 8


def new_text(body: str, *, forwarded: bool = False) -> str:
    """A forward keeps what it passes on, and so does a message that adds nothing."""
    lines = [stripped for line in body.splitlines() if (stripped := line.strip())]
    if forwarded or any(_FORWARDED.match(line) for line in lines[:_LINES_OF_A_SIGNATURE]):
        start = _history_start(lines, forwards=True)
        own = _without_signature(_without_quotes(lines[:start]))
        return "\n".join([*own, *_own_lines(_passed_on(lines[start:]))])
    return "\n".join(_own_lines(lines) or _own_lines(_passed_on(lines)) or lines)


def _own_lines(lines: Sequence[str]) -> list[str]:
    return _without_signature(_without_quotes(lines[: _history_start(lines)]))


def _history_start(lines: Sequence[str], *, forwards: bool = False) -> int:
    """Where earlier messages follow with no `>` before their lines."""
    for index, line in enumerate(lines):
        following = lines[index + 1 : index + 5]
        if _ORIGINAL.match(line[:_LONGEST_RULED]) or (forwards and _FORWARDED.match(line)):
            return index
        if _FROM.match(line) and _are_headers(line, following):
            return index
        is_unquoted = following and not following[0].startswith(">")
        if is_unquoted and _OPENS_ATTRIBUTION.match(line[:_LONGEST_RULED]):
            if _is_attribution(line):
                return index
            wraps = _is_first_half(line) and _is_attribution(following[0])
            wraps &= not _OPENS_ATTRIBUTION.match(following[0])
            if wraps and following[1:] and not following[1].startswith(">"):
                return index
    return len(lines)


def _are_headers(sender: str, following: Sequence[str]) -> bool:
    """A trip or a parcel has a From, a To and a Date too, but no address and no Subject."""
    headers = list(filter(_HEADER.match, following))
    return len(headers) >= 2 and not all(map(_OF_A_TRIP.match, (sender, *headers)))


def _passed_on(lines: Sequence[str]) -> list[str]:
    """The next message down, without its header."""
    bare = [own for line in lines if (own := line.removeprefix(">").strip())]
    marks = (_ORIGINAL, _FORWARDED, _FROM, _HEADER, _RULE)
    for index, line in enumerate(own[:_LONGEST_RULED] for own in bare):
        if not (_is_attribution(line) or any(mark.match(line) for mark in marks)):
            return bare[index:]
    return []


def _is_attribution(line: str) -> bool:
    if len(line) > _LONGEST_RULED or not line.endswith((":", "\uff1a")):
        return False
    return bool(_WROTE.search(line) or _ADDRESS_LAST.search(line))


def _without_quotes(lines: Sequence[str]) -> list[str]:
    """An answer may stand above, between or below the lines that it quotes."""
    kept: list[str] = []
    for line in lines:
        if not line.startswith(">"):
            kept.append(line)
        elif kept and _is_attribution(kept[-1]):
            wrapped = not _OPENS_ATTRIBUTION.match(kept.pop())
            if wrapped and kept and _is_first_half(kept[-1]):
                kept.pop()
    return kept


def _is_first_half(line: str) -> bool:
    opens = len(line) <= _LONGEST_RULED and _OPENS_ATTRIBUTION.match(line)
    return bool(opens and re.search(r"\d:\d\d", line))


def _without_signature(lines: Sequence[str]) -> list[str]:
    kept: list[str] = []
    for line in lines:
        start = line[:_LONGEST_RULED]
        if kept and (line == "--" or _DISCLAIMER.match(start)):
            break
        if not (_DEVICE.match(start) or _RULE.match(start)):
            kept.append(line)
    for index in range(max(len(kept) - _LINES_OF_A_SIGNATURE - 1, 1), len(kept)):
        if _CLOSING.match(kept[index]) and all(map(_could_sign, kept[index + 1 :])):
            return kept[:index]
    return kept


def _could_sign(line: str) -> bool:
    """A name, a title, an address or a number, as against one more sentence."""
    words = line.split()
    if len(words) > _WORDS_OF_A_SIGNATURE_LINE or line.endswith("?"):
        return False
    if re.match(r"P\.? ?S\b", line):
        return False
    return sum(word.isalpha() and word.islower() for word in words) <= max(len(words) // 3, 1)
