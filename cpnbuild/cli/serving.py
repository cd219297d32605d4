"""The command that serves the workbench."""

from contextlib import suppress
from functools import partial
from typing import Annotated

from typer import Argument, Option

from cpnbuild.cli.options import DEFAULT_MEMORY_MB, Memory, Method, Plugins, engine_from, note
from cpnbuild.errors import CpnError


def serve(
    models: Annotated[
        list[str], Argument(help="Site files, bundled sites' names, or network files.", metavar="MODEL...")
    ],
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free port.", metavar="N")] = 8000,
    plugins: Plugins = None,
    method: Method = "auto",
    memory: Memory = DEFAULT_MEMORY_MB,
) -> None:
    """Serve the workbench and its JSON API, on this machine only."""
    try:
        from cpnbuild import web
    except ModuleNotFoundError as error:
        raise CpnError(f'serve needs the package {error.name}; in a clone, run pip install ".[web]"') from None

    with web.listen(port) as listener, suppress(KeyboardInterrupt):
        app = web.create_app(web.Models(models, partial(engine_from, plugins=plugins, method=method, memory=memory)))
        print("http://{}:{}".format(*listener.getsockname()), flush=True)
        note("Open that address in a browser. Ctrl+C stops the server.")
        web.run(app, listener)
