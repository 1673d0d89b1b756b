"""Authenticates each request, then hands it to a view, an action or the API.

A browser keeps the key in its storage and sends it as a header. A cookie would also go to every other
server on this host, such as one that an agent started.
"""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from moorline.base.errors import NotAllowed, NotFound, Refused, VersionConflict, explain
from moorline.base.to_json import plain
from moorline.project import open_project
from moorline.upkeep.projects import ListedProject
from moorline.web.actions import ACTIONS
from moorline.web.actions.done import Done
from moorline.web.api import ENDPOINTS
from moorline.web.calls import Handler, ProjectPool, arguments_for, values_of
from moorline.web.keys import Keys
from moorline.web.rendering import content_policy, render
from moorline.web.views import FRAGMENTS, PAGES

API = "/api/v1/"
# These also work where no project is listed, or the chosen one has gone.
_ANYWHERE = ("projects", "add-project", "remove-project")
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": f"{content_policy('app')}; connect-src 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Site:
    def __init__(self, home: Path, origins: Sequence[str]) -> None:
        self._home = home
        self._keys = Keys(home)
        self._pool = ProjectPool()
        self._projects = open_project(home).projects
        self._origins = {origin.partition("://")[2]: origin for origin in origins}
        routes = [
            _route("GET", "/", self._first_page),
            _route("GET", "/p/{project}/{view}", self._view),
            _route("POST", "/p/{project}/{view}", self._act),
            *(_route(method, API + path, partial(self._api, handler)) for method, path, handler in ENDPOINTS),
        ]
        self._routes = Starlette(routes=routes, exception_handlers={HTTPException: _no_route})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await (self._early_response(scope) or self._routes)(scope, receive, send)

    def _early_response(self, scope: Scope) -> Response | None:
        """Answer a request that must not reach a route. Return None to let it through."""
        headers = Headers(scope=scope)
        own = self._origins.get(headers.get("host", "").lower())
        if own is None:
            return _error(403, "The app is not served under that host name. Use the address that it printed.")
        scheme, _, given = headers.get("authorization", "").partition(" ")
        given = given.strip() if scheme.lower() == "bearer" else ""
        for_api = scope["path"].startswith(API)
        # A harness sends no Origin; a browser sends one with every write.
        if headers.get("origin", own if for_api or scope["method"] == "GET" else "") != own:
            return _error(403, "This request comes from another site. Use the app's own pages.")
        is_pairing = scope["method"] == "POST" and scope["path"] == "/pair"
        key = self._keys.redeem(given) if is_pairing else None
        if key:
            return JSONResponse({"key": key}, headers=_HEADERS)
        scope["bearer"] = self._keys.bearer_of(given)
        if for_api:
            return None if scope["bearer"] else _error(401, "Send a token from `moorline app token AGENT`.")
        if scope["bearer"]:
            return _error(403, f"An agent's token is only for {API}. The app's pages are for people.")
        if self._keys.is_key(given):
            return None
        # The shell page holds no data. Its script asks again with the key, if the browser has one.
        return _html(render("shell"), 401)

    def _first_page(self, request: Request, values: dict[str, Any]) -> Response:
        places = (f"/p/{entry.id}/room" for entry in self._projects.list() if entry.present)
        return RedirectResponse(next(places, "/p/none/projects"), headers=_HEADERS)

    def _view(self, request: Request, values: dict[str, Any]) -> Response:
        id, name = values.pop("project"), values.pop("view")
        if name in FRAGMENTS:
            return _html(render(name, **self._call(FRAGMENTS[name], id, values)))
        frame = {"view": name, "projects": self._projects.list(), "current": self._find(id)}
        try:
            if name not in PAGES:
                raise NotFound("There is no such page. Choose one from the menu.")
            return _html(render(name, **frame, **self._call(PAGES[name], id, values, name in _ANYWHERE)))
        except Refused as refusal:
            return _html(render("error", **frame, message=str(refusal)), _status(refusal))

    def _act(self, request: Request, values: dict[str, Any]) -> Response:
        id, name = values.pop("project"), values.pop("view")
        if name not in ACTIONS:
            raise NotFound("There is no such action. Reload the page.")
        result = self._call(ACTIONS[name], id, values, name in _ANYWHERE)
        if isinstance(result, Done):
            notice = render("outcome", done=result).decode() if result.notes or result.undo else ""
            return JSONResponse({**result._asdict(), "notice": notice}, headers=_HEADERS)
        return JSONResponse({"html": render(name, **result).decode()}, headers=_HEADERS)

    def _api(self, handler: Handler, request: Request, values: dict[str, Any]) -> Response:
        id, agent = request.scope["bearer"]
        return JSONResponse(plain(self._call(handler, id, values, agent=agent)), headers=_HEADERS)

    def _find(self, id: str) -> ListedProject | None:
        return next((entry for entry in self._projects.list() if entry.id == id and entry.present), None)

    def _call(
        self,
        handler: Handler,
        id: str,
        values: dict[str, Any],
        anywhere: bool = False,
        agent: str | None = None,
    ) -> Any:
        arguments = arguments_for(handler, values)
        entry = self._find(id)
        if not entry and not anywhere:
            raise NotFound(
                "That project is not listed, or its folder has gone. See `moorline projects list`."
            )
        with self._pool.borrow(entry.path if entry else str(self._home), agent) as project:
            return project.attempt(lambda: handler(project, **arguments))


def _route(method: str, path: str, answer: Callable[[Request, dict[str, Any]], Response]) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            return await run_in_threadpool(answer, request, await values_of(request))
        except Exception as error:
            message = explain(error)
            if not message:
                raise
            if request.url.path.startswith(API):
                return _error(_status(error), message)
            if isinstance(error, VersionConflict):
                notice = render("conflict", message=message, diff=error.diff)
            else:
                notice = render("refusal", message=message)
            return JSONResponse({"error": message, "notice": notice.decode()}, _status(error), _HEADERS)

    return Route(path, endpoint, methods=[method])


def _status(error: Exception) -> int:
    kinds = ((NotFound, 404), (NotAllowed, 403), (VersionConflict, 409), (Refused, 400))
    return next((status for kind, status in kinds if isinstance(error, kind)), 500)


def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    return _error(error.status_code, f"Nothing answers {request.method} here. Check the path and the method.")


def _error(status: int, message: str) -> Response:
    challenge = {"WWW-Authenticate": "Bearer"} if status == 401 else {}
    return JSONResponse({"error": message}, status, _HEADERS | challenge)


def _html(page: bytes, status: int = 200) -> Response:
    return HTMLResponse(page, status, _HEADERS)
