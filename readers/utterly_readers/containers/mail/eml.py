"""One e-mail: its id, its subject and the new text of its body."""

import html
import re
from base64 import b64decode
from codecs import BOM_UTF8
from collections.abc import Iterator
from email import message_from_bytes, policy
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, NamedTuple

import webencodings

from utterly_readers.containers.mail.html_text import is_html, without_html
from utterly_readers.containers.mail.replies import forwarded_text, new_text
from utterly_readers.files import not_in
from utterly_runtime.errors import InputError
from utterly_runtime.text.readable import starts_encrypted

_LONGEST_HEADER = 10_000  # characters; parsing one takes quadratic time
_DELIMITER = "-- "  # of a signature, whose space joins no lines
_ENTITY = re.compile(r"&(?:nbsp|amp|lt|gt|quot|apos|#\d{1,6}|#x[\da-fA-F]{1,5});")
_CHARSET_OF_A_WORD = re.compile(r"(?<==\?)[\w-]+(?=[?*])")  # =?charset?B?...?=
_NO_CHARSET = ("", "us-ascii", "unknown-8bit", "x-unknown", "unknown", "default")
_ONLY_ON_THE_WEB = ("replacement", "utf-16le", "x-user-defined")
_HEADER_BLOCK = re.compile(rb"(?:[^\r\n]+(?:\r\n?|\n))*+")
# RFC 5322's obsolete syntax, which the standard library takes for the start of the body.
_SPACED_NAME = re.compile(rb"(?<![^\r\n])([!-9;-~]+)[ \t]+:")
_LOST_HEADER = re.compile(r"^Content-Transfer-Encoding *: *(?:base64|quoted)", re.I | re.MULTILINE)
_ENCRYPTED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")
_ASKS_FOR_HTML = re.compile(r"(?s)(?=.{0,200}$).*\bHTML\b")


class Mail(NamedTuple):
    id: str | None
    subject: str
    text: str
    date: str | None  # in ISO 8601


@lru_cache(64)
def _header(name: str, value: str) -> Any:
    """Only the few headers that are looked at are parsed, and each of those several times."""
    if len(value) > _LONGEST_HEADER:
        raise InputError(f"a header is over the limit of {_LONGEST_HEADER:,} characters")
    if (
        name.lower() == "content-transfer-encoding"
    ):  # which is compared with its spaces and comments
        value = value.partition("(")[0].strip(' \t;"')
    value = _CHARSET_OF_A_WORD.sub(lambda found: _codec(found[0]), value)
    return policy.default.header_factory(name, value)


def _codec(charset: str) -> str:
    """As mail programs mean their labels: iso-8859-1 is windows-1252, and gb2312 is GBK."""
    known = webencodings.lookup(charset)
    return known.codec_info.name if known and known.name not in _ONLY_ON_THE_WEB else charset


_POLICY = policy.default.clone(header_factory=_header)


def _date(message: Any) -> str | None:
    dates = (value for name, value in message.raw_items() if name.lower() == "date")
    try:
        return parsedate_to_datetime(next(dates, "")[:_LONGEST_HEADER]).isoformat()
    except (ValueError, OverflowError):
        return None


def read_mail(content: bytes, encoding: str = "utf-8") -> Mail:
    """`encoding` is that of the parts that name none."""
    try:
        message = _parsed(content)
        if not any(name in message for name in ("from", "subject", "content-type")):
            raise InputError("not an e-mail: it has no From, Subject or Content-Type")
        ids = (value for name, value in message.raw_items() if name.lower() == "message-id")
        id = next(ids, "").encode(errors="replace").decode().partition(">")[0].rpartition("<")[2]
        subject, is_reply = _subject(message), "in-reply-to" in message or "references" in message
        own = new_text(_body(message, encoding), subject, is_reply=is_reply)
        text = "\n".join(filter(None, (own, *_attached(message, subject, encoding))))
        return Mail(id.strip() or None, subject, text, _date(message))
    except InputError:
        raise
    except RecursionError:
        raise InputError("the e-mail's parts are nested too deeply") from None
    except (ValueError, LookupError, AttributeError, TypeError):  # the parser's, on a bad header
        raise InputError("the e-mail has a damaged header or an unknown charset") from None


def message_text(body: str, subject: str = "") -> str:
    """The new text of a body that came without its headers, as help desks export it."""
    text = without_html(body) if is_html(body) else _ENTITY.sub(lambda m: html.unescape(m[0]), body)
    return new_text(text, subject)


def _parsed(content: bytes) -> Any:
    content = content.removeprefix(BOM_UTF8).lstrip()
    end = block.end() if (block := _HEADER_BLOCK.match(content)) else 0
    mended = _SPACED_NAME.sub(rb"\1:", content[:end]) + content[end:]
    return message_from_bytes(mended, policy=_POLICY)


def _subject(message: Any) -> str:
    return " ".join(str(message.get("subject", "")).split())


def _attached(part: Any, subject: str, encoding: str) -> Iterator[str]:
    """The subject, where it is news, and the text of each message that is passed on."""
    for own in part.iter_parts() if part.get_content_maintype() == "multipart" else [part]:
        if own.get_content_type() == "message/rfc822":
            inner = own.get_content()
            if own.get("content-transfer-encoding", "").lower() == "base64":
                inner = _parsed(b64decode(inner.get_payload()))
        elif own.get_filename("").lower().endswith(".eml") and not own.is_multipart():
            inner = _parsed(own.get_payload(decode=True))
        else:
            yield from _attached(own, subject, encoding) if own is not part else ()
            continue
        yield "" if _subject(inner) in subject else _subject(inner)
        yield forwarded_text(_body(inner, encoding))
        yield from _attached(inner, subject, encoding)


def _body(message: Any, encoding: str) -> str:
    if message.get_content_type() in _ENCRYPTED:
        raise InputError("the e-mail is encrypted or sealed: save it as plain mail first")
    if message.get_content_maintype() == "multipart" and not message.is_multipart():
        raise InputError("the e-mail is damaged: the boundary of its parts is not in it")
    if message.get_content_type() == "multipart/mixed":  # Apple Mail ends a part at each picture
        parts = enumerate(message.iter_parts())
        return "\n".join(_body(p, encoding) for i, p in parts if not (i and p.get_filename()))
    plain = _decoded(message.get_body(("plain",)), encoding)
    if starts_encrypted(plain):
        raise InputError("the e-mail is encrypted: save it as plain mail first")
    if plain.strip() and not _ASKS_FOR_HTML.match(plain):
        return plain
    return without_html(_decoded(message.get_body(("html",)), encoding)) or plain


def _decoded(part: Any, encoding: str) -> str:
    if part is None:
        return ""
    content, charset = part.get_payload(decode=True), part.get_content_charset("")
    try:
        unnamed = charset in _NO_CHARSET
        text = str(content, encoding) if unnamed else str(content, _codec(charset), "replace")
    except UnicodeError:
        raise InputError(f"the e-mail names no charset, and is {not_in(encoding)}") from None
    if part.defects and _LOST_HEADER.search(text):
        raise InputError("the e-mail is damaged: a line among its headers is no header")
    if str(part.get_param("format")).lower() == "flowed":
        return _unwrapped(text, str(part.get_param("delsp")).lower() == "yes")
    return text


def _unwrapped(text: str, deletes_space: bool) -> str:
    """RFC 3676: a line that ends in a space goes on in the next, if that is quoted as deeply."""
    parts: list[str] = []
    open_depth = None
    for line in text.splitlines():
        depth = len(line) - len(line.lstrip(">"))
        own = line[depth:].removeprefix(" ")
        if depth != open_depth or own == _DELIMITER:
            parts.append("\n" + ">" * depth + " " * bool(depth or own.startswith(">")))
        open_depth = depth if own.endswith(" ") and own != _DELIMITER else None
        parts.append(own[:-1] if deletes_space and open_depth is not None else own)
    return "".join(parts)
