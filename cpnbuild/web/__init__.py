"""The workbench: a page, and a JSON API, over the models that it was given. It keeps nothing about a patient."""

from cpnbuild.web.app import create_app
from cpnbuild.web.models import Models
from cpnbuild.web.server import listen, run

__all__ = ["Models", "create_app", "listen", "run"]
