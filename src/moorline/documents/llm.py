"""A language model that the user configured, as a function from a prompt to its reply."""

import json
import os
from collections.abc import Callable
from http.client import HTTPException
from urllib.error import HTTPError
from urllib.request import HTTPRedirectHandler, Request, build_opener

from moorline.base.errors import Refused
from moorline.core.plugins import Plugins
from moorline.core.settings import Settings

Reasoner = Callable[[str], str]

_TIMEOUT_SECONDS = 120
_MAX_REPLY_BYTES = 2_000_000


def configured_reasoner(settings: Settings, plugins: Plugins) -> Reasoner | None:
    """Return the reasoner, or None if none is set. One that the repository sets is refused until it is trusted."""
    name = settings.get("reasoner.plugin")
    if name:
        plugin = plugins.reasoner(name)
        if plugin:
            return plugin
        raise Refused(f"No plugin provides the reasoner {name}. Install it, or unset reasoner.plugin.")
    url = settings.get("reasoner.url").strip()
    if not url:
        return None
    if not url.lower().startswith(("http://", "https://")):
        raise Refused("reasoner.url must begin with http:// or https://. Correct it.")
    headers = {"Content-Type": "application/json"}
    variable = settings.get("reasoner.key_variable")
    if variable:
        key = os.environ.get(variable, "").strip()
        if not key:
            raise Refused("The variable that reasoner.key_variable names is not set. Put the key in it.")
        headers["Authorization"] = f"Bearer {key}"
    address = url.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    model = settings.get("reasoner.model")
    return lambda prompt: _complete(address, headers, model, prompt)


class _NoRedirects(HTTPRedirectHandler):
    """A redirect would take the key to a host that nobody trusted."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _complete(address: str, headers: dict[str, str], model: str, prompt: str) -> str:
    """Send one prompt to an OpenAI-compatible endpoint, and return the text of its reply."""
    body = json.dumps({"model": model, "messages": [{"role": "user", "content": prompt}]}).encode()
    # Messages leave out the address and the errors' own text: either may hold the key.
    try:
        with build_opener(_NoRedirects).open(
            Request(address, body, headers), timeout=_TIMEOUT_SECONDS
        ) as reply:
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
