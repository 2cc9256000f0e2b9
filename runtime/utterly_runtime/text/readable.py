"""Whether a ticket's text gives a model anything to read. Files, models and the server all ask."""

import re

_ARMOUR = (
    r"-----BEGIN (?:PGP MESSAGE|PKCS7|CMS)"
    # S/MIME has no such line: these are its first bytes in base64, which name PKCS #7.
    r"|MIAGCSqGSIb3DQEH|MII[\w+/]{3}YJKoZIhvcNAQc"
)
_ENCRYPTED = re.compile(
    rf"\s*+(?:(?i:content-|mime-|name=|filename=|smime-).*+\s++)*+(?:{_ARMOUR})"
)


def starts_encrypted(body: str) -> bool:
    """MIME's headers may come first. Armour that is quoted further down leaves words to read."""
    return _ENCRYPTED.match(body) is not None


def why_unreadable(text: str) -> str | None:
    if not any(map(str.isalnum, text)):
        return "the ticket has no words"
    _, _, after_subject = text.lstrip().partition("\n")
    if starts_encrypted(text) or starts_encrypted(after_subject):
        return "the ticket is encrypted: give its plain text"
    return None
