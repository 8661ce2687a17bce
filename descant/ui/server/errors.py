"""Conversion of errors to HTTP responses."""

from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from descant.errors import DescantError, StorageError
from descant.tools.base import redact_storage_error


class ApiError(DescantError, HTTPException):
    """An error with its own HTTP status. Any other `DescantError` is a 400."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        HTTPException.__init__(self, status, message, headers)

    def __str__(self) -> str:
        return self.detail


def convert_to_api_error(error: BaseException) -> ApiError:
    """Return `error` in the form that a remote caller may see."""
    if isinstance(error, HTTPException):
        return ApiError(error.status_code, error.detail, dict(error.headers or {}))
    if isinstance(error, StorageError):
        return ApiError(500, str(redact_storage_error(error)))
    if isinstance(error, DescantError):
        return ApiError(400, str(error))
    return ApiError(500, "The server failed; its log has the cause.")


def build_error_response(error: Exception) -> JSONResponse:
    api_error = convert_to_api_error(error)
    return JSONResponse({"error": api_error.detail}, api_error.status_code, api_error.headers)
