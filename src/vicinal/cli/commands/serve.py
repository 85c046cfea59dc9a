"""``vicinal serve``"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from vicinal.cli.decorators import add_jobs_option
lazy from vicinal.service import serve


@add_jobs_option
def run_serve(
    models: Annotated[
        list[Path], Argument(metavar="MODEL", help="Calibrations, each served under its file stem.")
    ],
    port: Annotated[int, Option(min=0, max=65535, help="0 chooses a free port.")] = 8000,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any address but a loopback one requires a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(
            envvar="VICINAL_TOKEN",
            metavar="TEXT",
            help="The bearer token that clients must send. Other users of this machine can read "
            "a command line, so prefer the environment variable.",
        ),
    ] = None,
) -> None:
    """Serve predictions over HTTP, for a LIMS or a browser."""
    serve(models, host=host, port=port, token=token)
