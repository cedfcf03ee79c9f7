"""Keeps the passwords and tokens in a URI out of sight."""

import re

_LOGIN = re.compile(r"( @ git\+\S+)|(?<=://)(?!/)\S*@")
"""The group spares an install command's git URL: pip records it with no secret, and its @ names a commit."""
_SECRET_OPTION = re.compile(
    r"(?<=[?&;])[\w.-]{0,64}(pass|pwd|token|secret|key|sig|credential|auth|odbc_connect)[\w.-]{0,64}=[^&\s]*&?",
    re.IGNORECASE,
)


def redact(text: str) -> str:
    """Text in which no URI has a login, or an option that looks like a password or token."""
    return _LOGIN.sub(r"\1", re.sub(r"[?&]\0+(?!\S)|\0", "", _SECRET_OPTION.sub("\0", text)))


def without_secrets(uri: str) -> str:
    """`redact` for text that is all one URI, where a password may also hold spaces."""
    return redact(uri.replace(" ", "\1")).replace("\1", " ")
