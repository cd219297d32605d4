"""Generate a site's diagnostic Bayesian network from reusable features, then diagnose and simulate.

Names are imported on first use, so that the command line starts quickly.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from cpnbuild.api import *  # noqa: F403
else:

    def __getattr__(name):
        import importlib
        import importlib.util

        if not name.startswith("__") and importlib.util.find_spec(f"{__name__}.{name}"):
            return importlib.import_module(f"{__name__}.{name}")
        api = importlib.import_module(f"{__name__}.api")
        if name != "__all__" and name not in api.__all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(api, name)

    def __dir__():
        return __getattr__("__all__")
