"""Why a call ends, as a gRPC status. WebSocket and HTTP report the same codes in their own way."""

from grpc import StatusCode

from posewire.errors import InputError, LimitError, PosewireError

MAX_MESSAGE_CHARACTERS = 600


class Refusal(PosewireError):
    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def status_of(error: PosewireError) -> tuple[StatusCode, str]:
    message = str(error)[:MAX_MESSAGE_CHARACTERS]
    if isinstance(error, Refusal):
        return error.code, message
    if isinstance(error, InputError):
        return StatusCode.INVALID_ARGUMENT, message
    return StatusCode.RESOURCE_EXHAUSTED if isinstance(error, LimitError) else StatusCode.FAILED_PRECONDITION, message
