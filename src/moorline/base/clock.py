"""Times are ISO 8601 strings in UTC: they sort as text and read the same in files, SQL and JSON."""

import time
from datetime import UTC, datetime

from moorline.base.errors import Refused

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def now(offset: float = 0) -> str:
    """Return the time `offset` seconds from now."""
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + offset))


def today() -> str:
    return now()[:10]


def seconds_since(moment: str) -> float:
    then = datetime.fromisoformat(moment)
    return time.time() - then.replace(tzinfo=then.tzinfo or UTC).timestamp()


def duration(text: str) -> float:
    """Return the number of seconds in `90s`, `15m`, `12h`, `30d` or `2w`."""
    spelled = text.strip().lower()
    number, unit = spelled[:-1].strip(), spelled[-1:]
    if unit not in _SECONDS or not number.replace(".", "", 1).isdecimal():
        raise Refused(f"{text!r} is not a duration. Write a number and a unit, such as 15m, 12h or 30d.")
    return float(number) * _SECONDS[unit]


def day_or_instant(text: str) -> str:
    """Return a typed time in the form of `now`, or a date as `day` does. The default zone is UTC.

    Either can be compared with `now` as text, where a date stands for its first moment.
    """
    if ":" not in text:
        return day(text)
    try:
        moment = datetime.fromisoformat(text.strip().upper().removesuffix(" UTC").replace(" +", "+"))
        in_utc = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return day(text)
    return in_utc.isoformat(timespec="seconds").replace("+00:00", "Z").removesuffix("T00:00:00Z")


def day(text: str) -> str:
    """Return a typed date as `YYYY-MM-DD`. An ambiguous one, such as 03/04/2027, is refused."""
    spelled = text.strip()
    try:
        return datetime.fromisoformat(spelled).date().isoformat()
    except ValueError:
        pass
    words = " ".join("".join(c if c.isalnum() else " " for c in spelled).split()[:3])
    for layout in ("%Y %m %d", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y"):
        try:
            return datetime.strptime(words, layout).date().isoformat()
        except ValueError:
            continue
    raise Refused(f"{text!r} is not a clear date. Write it as YYYY-MM-DD.")
