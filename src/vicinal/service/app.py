"""The routes of the service."""

import tempfile
from collections.abc import Iterable, Sequence
from http import HTTPStatus
from importlib import resources
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from fastapi import APIRouter, Depends, FastAPI, HTTPException, Request, Response, UploadFile
from fastapi.concurrency import run_in_threadpool
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.middleware.trustedhost import TrustedHostMiddleware

from vicinal._core.formatting import format_names
from vicinal._core.types import FilePath
from vicinal._version import __version__
from vicinal.calibration import Calibration
from vicinal.exceptions import VicinalError
from vicinal.io import write_table
from vicinal.model.json_values import convert_to_json_value
from vicinal.service.catalog import load_models
from vicinal.service.inputs import convert_to_frame, read_uploads
from vicinal.service.schemas import (
    ErrorResponse,
    Health,
    ModelList,
    PredictionRequest,
    PredictionResponse,
)
from vicinal.service.security import LOOPBACK_HOSTS, AccessControlMiddleware

MAX_BODY_BYTES = 32 << 20

_PAGE_FILES = frozendict(
    {
        "/": ("index.html", "text/html"),
        "/page.css": ("page.css", "text/css"),
        "/page.js": ("page.js", "text/javascript"),
    }
)
_PAGE_HEADERS = frozendict(
    {
        "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
        "X-Content-Type-Options": "nosniff",
    }
)
_ERROR_RESPONSES: dict[int | str, dict[str, Any]] = {
    404: {"model": ErrorResponse, "description": "No model has this name."},
    413: {"description": f"The body is larger than {MAX_BODY_BYTES >> 20} MiB."},
    422: {"model": ErrorResponse, "description": "The input is invalid."},
}

router = APIRouter()


def create_app(
    model_paths: Iterable[FilePath],
    *,
    token: str | None = None,
    allowed_hosts: Sequence[str] = LOOPBACK_HOSTS,
) -> FastAPI:
    """Load model files, and return the ASGI application that serves them.

    Parameters
    ----------
    model_paths : iterable of paths
        Each is served under its file name without the suffix.
    token : str, optional
        The bearer token that every request under ``/models`` must carry.
    allowed_hosts : sequence of str
        The accepted Host headers, without the port; the loopback names by default.
    """
    # FastAPI's own documentation pages load scripts from the internet.
    app = FastAPI(title="vicinal", version=__version__, docs_url=None, redoc_url=None)
    app.state.models = load_models(model_paths)
    app.include_router(router)
    for url_path, (file_name, media_type) in _PAGE_FILES.items():
        content = resources.files(__package__).joinpath("page", file_name).read_bytes()
        response = Response(content, headers=_PAGE_HEADERS, media_type=media_type)
        app.add_route(url_path, response, methods=["GET"], include_in_schema=False)  # type: ignore[arg-type]
    app.add_exception_handler(VicinalError, _handle_invalid_input)
    app.add_exception_handler(RequestValidationError, _handle_invalid_input)
    # The last middleware to be added is the first to see a request.
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=MAX_BODY_BYTES)
    app.add_middleware(AccessControlMiddleware, token=token)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=allowed_hosts, www_redirect=False)
    return app


async def _handle_invalid_input(request: Request, error: Exception) -> JSONResponse:
    detail = str(error)
    if isinstance(error, RequestValidationError):
        first_error = error.errors()[0]
        detail = f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}."
    return JSONResponse({"detail": detail}, HTTPStatus.UNPROCESSABLE_CONTENT)


async def _get_calibration(name: str, request: Request) -> Calibration:
    models = request.app.state.models
    if name not in models:
        detail = f"There is no model {name!r}. The models are {format_names(models)}."
        raise HTTPException(HTTPStatus.NOT_FOUND, detail)
    return models[name].calibration


_NamedCalibration = Annotated[Calibration, Depends(_get_calibration)]


@router.get("/health")
async def get_health() -> Health:
    return Health(status="ok", version=__version__)


@router.get("/models")
async def list_models(request: Request) -> ModelList:
    return ModelList(models=[model.description for model in request.app.state.models.values()])


@router.post(
    "/models/{name}/predict", response_model=PredictionResponse, responses=_ERROR_RESPONSES
)
async def predict_json(calibration: _NamedCalibration, body: PredictionRequest) -> Response:
    """Predict spectra. An unusable spectrum gets null values and a flag."""
    # Handing one spectrum to a worker thread and back adds a third to its latency.
    if len(body.spectra) == 1:
        return _predict_request(calibration, body)
    return await run_in_threadpool(_predict_request, calibration, body)


def _predict_request(calibration: Calibration, body: PredictionRequest) -> Response:
    table = calibration.predict(convert_to_frame(body), resample=body.resample, invalid="empty")
    return _build_json_response(table, [])


@router.post(
    "/models/{name}/predict-files", response_model=PredictionResponse, responses=_ERROR_RESPONSES
)
def predict_files(
    calibration: _NamedCalibration,
    files: list[UploadFile],
    resample: bool = False,
    format: Literal["json", "csv"] = "json",
) -> Response:
    """Predict the spectra in uploaded files of any format that `vicinal predict` reads."""
    spectra = read_uploads(files, calibration, resample)
    table = calibration.predict(spectra, resample=resample, invalid="empty")
    if format == "json":
        return _build_json_response(table, spectra.notes)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "predictions.csv")
        write_table(table, path)
        return Response(path.read_bytes(), media_type="text/csv")


def _build_json_response(table: pd.DataFrame, notes: Sequence[str]) -> JSONResponse:
    names = ["id", *table.columns]
    rows = zip(table.index.tolist(), table.to_numpy(dtype=object).tolist(), strict=True)
    records = [dict(zip(names, [sample_id, *row], strict=True)) for sample_id, row in rows]
    return JSONResponse(convert_to_json_value({"predictions": records, "notes": list(notes)}))
