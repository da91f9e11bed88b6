"""The workbench's server. It listens on loopback, and every address starts with its start-up token."""

import asyncio
import logging
import threading
import webbrowser
from contextlib import suppress

from tornado.httpserver import HTTPServer
from tornado.netutil import bind_sockets
from tornado.web import Application

from truebar.errors import TruebarError
from truebar.reporting.progress import announce
from truebar.workbench import cases, comparing, incidents, judge, labelling, production, releases, reviews, runs, splits
from truebar.workbench.base import ScreenHandler, Workbench

_LARGEST_BODY = 20_000_000
ROUTES: dict[str, type[ScreenHandler]] = {
    **runs.ROUTES,
    **releases.ROUTES,
    **comparing.ROUTES,
    **production.ROUTES,
    **cases.ROUTES,
    **incidents.ROUTES,
    **reviews.ROUTES,
    **labelling.ROUTES,
    **splits.ROUTES,
    **judge.ROUTES,
}


def serve(workbench: Workbench, start: str, port: int, *, browser: bool) -> None:
    """Until Ctrl-C, or until a screen says that it is `finished`. `start` is the path to open first."""
    try:
        sockets = bind_sockets(port, "127.0.0.1")
    except (OSError, OverflowError) as error:
        raise TruebarError(f"Port {port} cannot be used: {error}. Leave out --port to get a free one.") from None
    port = sockets[0].getsockname()[1]
    workbench.hosts = {f"{name}:{port}" for name in ("127.0.0.1", "localhost")}
    url = f"http://127.0.0.1:{port}/{workbench.token}/{start}"
    shared = {"workbench": workbench}
    application = Application(
        [(f"/[^/]*/{path}", screen, shared) for path, screen in ROUTES.items()],
        default_handler_class=ScreenHandler,
        default_handler_args=shared,
        log_function=lambda handler: None,  # every address holds the token
    )
    logging.getLogger("tornado.general").setLevel(logging.ERROR)

    async def listen() -> None:
        server = HTTPServer(application, max_body_size=_LARGEST_BODY)
        server.add_sockets(sockets)
        await asyncio.to_thread(workbench.finished.wait)
        server.stop()
        await asyncio.sleep(0.1)  # for the last answer to leave

    # In a thread, so that a notebook's own loop is not in the way.
    (listening := threading.Thread(target=asyncio.run, args=[listen()], daemon=True)).start()
    announce(f"The workbench is at {url}\nCtrl-C stops it.")
    for read_ahead in (runs.read_ahead, cases.read_ahead):
        threading.Thread(target=read_ahead, args=[workbench], daemon=True).start()
    if browser:
        threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
    with suppress(KeyboardInterrupt):
        while listening.is_alive():
            listening.join(0.2)
    workbench.finished.set()
    listening.join(2)
