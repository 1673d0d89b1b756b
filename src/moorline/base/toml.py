"""TOML files that people edit."""

from typing import Any

from moorline.base.errors import Broken
from moorline.base.files import decode


def parse_toml(data: bytes, name: object) -> dict[str, Any]:
    import tomllib

    if b"\r" in data and b"\n" not in data:
        raise Broken(f"{name} has lines that end in CR alone. Save it with LF or CRLF line ends.")
    try:
        return tomllib.loads(decode(data, name))
    except tomllib.TOMLDecodeError as error:
        raise Broken(f"{name} is not valid TOML: {error}. Mend that line.") from None
