"""Signing in, the static files, and addresses that lead nowhere."""

from pathlib import PurePath

from starlette.requests import Request
from starlette.responses import Response

from keepwell.arguments import Arguments, Label
from keepwell.exceptions import NotFound
from keepwell.operations import keys
from keepwell.web.console.addresses import HOME, SIGN_IN, STATIC, within_console
from keepwell.web.console.rendering import HEADERS, STATIC_FILES, drop_key, keep_key, redirect, render
from keepwell.web.console.routing import Pages, form_of
from keepwell.web.requests import query_of

pages = Pages()

# Not from `mimetypes`, which on Windows asks the registry and can be wrong.
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FOR_GOOD = "max-age=31536000, immutable"  # a file's address holds a hash of its content


class Returning(Arguments):
    back: str | None = None


class Credentials(Returning):
    key: Label = ""


@pages.on("GET", "/")
@pages.on("GET", f"{HOME}/")
async def to_home(request: Request) -> Response:
    return redirect(request, HOME)


@pages.on("GET", STATIC + "/{name}")
async def static_file(request: Request) -> Response:
    name = request.path_params["name"]
    if name not in STATIC_FILES:
        raise NotFound("The console has no such file. Reload the page.")
    headers = HEADERS | {"Cache-Control": FOR_GOOD}
    return Response(STATIC_FILES[name], headers=headers, media_type=MEDIA_TYPES.get(PurePath(name).suffix))


@pages.on("GET", SIGN_IN)
async def sign_in_page(request: Request) -> Response:
    return render(request, "sign_in", back=within_console(query_of(request, Returning).back), refused=False)


@pages.on("POST", SIGN_IN)
async def sign_in(request: Request) -> Response:
    form = await form_of(request, Credentials)
    back = within_console(form.back)
    if await keys.caller_with(request.app.state.services.database, form.key) is None:
        return render(request, "sign_in", 403, back=back, refused=True)
    response = redirect(request, back)
    keep_key(request, response, form.key)
    return response


@pages.on("POST", f"{HOME}/sign-out")
async def sign_out(request: Request) -> Response:
    response = redirect(request, SIGN_IN, "You are signed out.")
    drop_key(request, response)
    return response


@pages.on("GET", HOME + "/{rest:path}")
@pages.on("POST", HOME + "/{rest:path}")
@pages.on("POST", HOME)
async def no_page(_: Request) -> Response:
    raise NotFound("The console has no such page.")
