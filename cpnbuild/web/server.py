"""Listening on this machine only."""

from __future__ import annotations

import errno
import socket

import uvicorn
from fastapi import FastAPI

from cpnbuild.errors import CpnError

LOOPBACK = "127.0.0.1"


def listen(port: int) -> socket.socket:
    """Take a port, or any free one for 0. Connections wait until `run` answers them."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        reason = "is in use" if error.errno == errno.EADDRINUSE else f"cannot be used ({error.strerror})"
        raise CpnError(f"port {port} {reason}; choose another with --port N, or any free one with --port 0") from None
    # Connections inherit this. Without it, each answer's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(app: FastAPI, listener: socket.socket) -> None:
    """Serve until interrupted. No request is logged."""
    config = uvicorn.Config(app, log_level="error", access_log=False, server_header=False, ws="none", lifespan="off")
    uvicorn.Server(config).run([listener])
