"""Reading and writing network files, and handing networks to pgmpy."""

from cpnbuild.formats.endings import ENDINGS, is_network_file, read_network, write_network
from cpnbuild.formats.pgmpy_models import to_pgmpy

__all__ = ["ENDINGS", "is_network_file", "read_network", "to_pgmpy", "write_network"]
