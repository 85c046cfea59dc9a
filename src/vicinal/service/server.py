"""Running the service on a socket."""

import logging
import socket
from collections.abc import Iterable

from vicinal._core.optional_dependencies import import_optional
from vicinal._core.types import FilePath
lazy from vicinal.service.app import create_app
lazy from vicinal.service.security import LOOPBACK_HOSTS, check_exposure, is_loopback

logger = logging.getLogger(__name__)

_SHUTDOWN_TIMEOUT_SECONDS = 3


def serve(
    model_paths: Iterable[FilePath],
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    token: str | None = None,
) -> None:
    """Serve model files over HTTP until the process is interrupted.

    Parameters
    ----------
    model_paths : iterable of paths
    host : str, default="127.0.0.1"
        Any address but a loopback one requires ``token``.
    port : int, default=8000
        0 chooses a free port. The URL is logged.
    token : str, optional
        The bearer token that every request under ``/models`` must carry.
    """
    for module_name in ("fastapi", "python_multipart"):
        import_optional(module_name, "serve", "Serving calibrations")
    uvicorn = import_optional("uvicorn", "serve", "Serving calibrations")
    check_exposure(host, token)
    is_ipv6 = ":" in host
    url_host = f"[{host}]" if is_ipv6 else host
    # On loopback, the Host check stops DNS rebinding. Elsewhere the token does, and clients may
    # know this machine by any name.
    allowed_hosts = (*LOOPBACK_HOSTS, url_host) if is_loopback(host) else ("*",)
    app = create_app(model_paths, token=token, allowed_hosts=allowed_hosts)

    family = socket.AF_INET6 if is_ipv6 else socket.AF_INET
    with socket.create_server((host, port), family=family) as listener:
        # Headers and body are sent separately, and Nagle's algorithm would delay the second.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        logger.info("Serving on http://%s:%d/ until Ctrl-C.", url_host, listener.getsockname()[1])
        config = uvicorn.Config(
            app,
            log_level="warning",
            server_header=False,
            timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
        )
        uvicorn.Server(config).run([listener])
