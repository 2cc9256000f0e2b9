"""One e-mail: its id, its subject and the new text of its body."""

import html
import re
from codecs import BOM_UTF8
from email import message_from_bytes, policy
from email.message import EmailMessage
from functools import lru_cache
from typing import Any, NamedTuple

from utterly_readers.containers.mail.html_text import is_html, without_html
from utterly_readers.containers.mail.replies import new_text
from utterly_runtime.errors import InputError

_LONGEST_HEADER = 10_000  # characters; parsing one takes quadratic time
_FORWARD = re.compile(r"\s*(?:fwd?|wg|tr|rv):", re.IGNORECASE)
_ENTITY = re.compile(r"&(?:nbsp|amp|lt|gt|quot|apos|#\d{1,6}|#x[\da-fA-F]{1,5});")

# Mailers' names for charsets that Python knows by others.
_CODECS = {"windows-874": "cp874", "windows-31j": "cp932", "iso-8859-8-i": "iso8859_8"}
_CHARSET_OF_A_WORD = re.compile(r"(?<==\?)[\w-]+(?=[?*])")  # =?charset?B?...?=


class Mail(NamedTuple):
    id: str | None
    subject: str
    text: str


@lru_cache(64)
def _header(name: str, value: str) -> Any:
    """Only the few headers that are looked at are parsed, and each of those several times."""
    if len(value) > _LONGEST_HEADER:
        raise InputError(f"a header is over the limit of {_LONGEST_HEADER:,} characters")
    value = _CHARSET_OF_A_WORD.sub(lambda found: _codec(found[0]), value)
    return policy.default.header_factory(name, value)


def _codec(charset: str) -> str:
    return _CODECS.get(charset.lower().replace("_", "-"), charset)


_POLICY = policy.default.clone(header_factory=_header)


def read_mail(content: bytes) -> Mail:
    try:
        message = message_from_bytes(content.removeprefix(BOM_UTF8).lstrip(), policy=_POLICY)
        if not any(name in message for name in ("from", "subject", "content-type")):
            raise InputError("not an e-mail: it has no From, Subject or Content-Type")
        subject = " ".join(str(message.get("subject", "")).split())
        ids = (value for name, value in message.raw_items() if name.lower() == "message-id")
        id = next(ids, "").encode(errors="replace").decode().strip().strip("<>")
        return Mail(id or None, subject, _text(message, subject))
    except InputError:
        raise
    except RecursionError:
        raise InputError("the e-mail's parts are nested too deeply") from None
    except (ValueError, LookupError, AttributeError, TypeError):  # the parser's, on a bad header
        raise InputError("the e-mail has a damaged header or an unknown charset") from None


def message_text(body: str, subject: str) -> str:
    """The new text of a body that came without its headers, as help desks export it."""
    text = without_html(body) if is_html(body) else _ENTITY.sub(lambda m: html.unescape(m[0]), body)
    return new_text(text, forwarded=bool(_FORWARD.match(subject)))


def _text(message: EmailMessage, subject: str) -> str:
    if (body := _body(message)).strip():
        return new_text(body, forwarded=bool(_FORWARD.match(subject)))
    attached = (part for part in message.walk() if part.get_content_type() == "message/rfc822")
    return next((_text(part.get_content(), "") for part in attached), "")


def _body(message: Any) -> str:
    """Apple Mail ends a part at each picture, and goes on in the next."""
    if message.get_content_type() == "multipart/mixed":
        parts = enumerate(message.iter_parts())
        return "\n".join(
            _body(part) for index, part in parts if not (index and part.get_filename())
        )
    for kind in ("plain", "html"):
        part = message.get_body((kind,))
        if part is not None and (body := _decoded(part)).strip():
            return without_html(body) if kind == "html" else body
    return ""


def _decoded(part: Any) -> str:
    return str(part.get_payload(decode=True), _codec(part.get_content_charset("utf-8")), "replace")
