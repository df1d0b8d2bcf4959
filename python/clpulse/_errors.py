from __future__ import annotations


class Error(RuntimeError):
    """The base of clpulse's exceptions. `code` is OpenCL's, and `code_name` its name."""

    def __init__(self, message: str, code: int, code_name: str) -> None:
        super().__init__(message, code, code_name)
        self.code = code
        self.code_name = code_name

    def __str__(self) -> str:
        return str(self.args[0])


class CommandError(Error):
    """A command that was waited for has failed. `code` is its status."""


class RecorderLostError(CommandError):
    """The process that recorded an interprocess event ended before the recorded work did."""


class UnsupportedError(Error):
    """The driver cannot do this safely."""


class TimingDisabledError(Error):
    """A time was asked of an event made without `enable_timing`."""


class NotRecordedError(Error):
    """A time was asked of an event that was never recorded."""


class DeviceMismatchError(Error):
    """A time was asked between events recorded on different devices."""


class InterprocessTimingError(Error):
    """An event was made with both `enable_timing` and `interprocess`."""


class HandleError(Error):
    """An interprocess handle is damaged, stale or another user's, or the event has none."""


class BuildError(Error):
    """The compiler refused a source or its options. The message has its log."""


# In the order of clpulse_error_kind.
BY_KIND = (
    Error,
    CommandError,
    RecorderLostError,
    UnsupportedError,
    TimingDisabledError,
    NotRecordedError,
    DeviceMismatchError,
    InterprocessTimingError,
    HandleError,
    BuildError,
)
