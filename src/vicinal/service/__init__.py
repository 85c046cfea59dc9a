"""An HTTP service that keeps calibrations loaded. It needs the ``serve`` extra."""

lazy from vicinal.service.app import create_app
lazy from vicinal.service.server import serve

__all__ = ["create_app", "serve"]
