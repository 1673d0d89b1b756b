"""A language model that the user configured, as a function from a prompt to its reply."""

import json
import os
from collections.abc import Callable

from moorline.base.errors import Refused
from moorline.core.settings import Settings

Reasoner = Callable[[str], str]

_TIMEOUT_SECONDS = 120
_MAX_REPLY_BYTES = 2_000_000


def configured(settings: Settings, plugin_named: Callable[[str], Reasoner | None]) -> Reasoner | None:
    """None where no reasoner is set. One that the repository sets is refused until it is trusted."""
    if name := settings.get("reasoner.plugin"):
        if plugin := plugin_named(name):
            return plugin
        raise Refused(f"No plugin provides the reasoner {name}. Install it, or unset reasoner.plugin.")
    if not (url := settings.get("reasoner.url").strip()):
        return None
    if not url.lower().startswith(("http://", "https://")):
        raise Refused("reasoner.url must begin with http:// or https://. Correct it.")
    headers = {"Content-Type": "application/json"}
    if variable := settings.get("reasoner.key_variable"):
        if not (key := os.environ.get(variable, "").strip()):
            raise Refused("The variable that reasoner.key_variable names is not set. Put the key in it.")
        headers["Authorization"] = f"Bearer {key}"
    address = url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    model = settings.get("reasoner.model")
    return lambda prompt: _complete(address, headers, model, prompt)


def _complete(address: str, headers: dict[str, str], model: str, prompt: str) -> str:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.request import HTTPRedirectHandler, Request, build_opener

    class StayPut(HTTPRedirectHandler):
        """A redirect would take the key to a host that nobody trusted."""

        def redirect_request(self, *_: object, **__: object) -> None:
            return None

    body = json.dumps({"model": model, "messages": [{"role": "user", "content": prompt}]}).encode()
    # Messages leave out the address and the errors' own text: either may hold the key.
    try:
        with build_opener(StayPut).open(Request(address, body, headers), timeout=_TIMEOUT_SECONDS) as reply:
            data = reply.read(_MAX_REPLY_BYTES)
    except HTTPError as error:
        error.close()
        raise Refused(f"The reasoner answered HTTP {error.code}. Check its URL, model and key.") from None
    except (OSError, HTTPException, ValueError) as error:
        cause = type(getattr(error, "reason", error)).__name__
        raise Refused(f"The reasoner could not be reached ({cause}). Check reasoner.url.") from None
    try:
        return str(json.loads(data)["choices"][0]["message"]["content"] or "")
    except (ValueError, LookupError, TypeError):
        raise Refused("The reasoner's reply is not a chat completion. Check reasoner.url.") from None
