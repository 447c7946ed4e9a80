"""The client of Wary, a service that learns to control an unknown, noisy plant while it runs."""

from wary.client import Client
from wary.control_loop import Command, ControlLoop
from wary.errors import Error
from wary.records import (
    AffineMap,
    Config,
    Evaluation,
    Forecast,
    Memory,
    MemoryFilter,
    Preview,
    Reminder,
    Report,
    Response,
    Session,
    SessionSummary,
    Signal,
    SignalChange,
    StepRequest,
    StepResponse,
)

__all__ = [
    "AffineMap",
    "Client",
    "Command",
    "Config",
    "ControlLoop",
    "Error",
    "Evaluation",
    "Forecast",
    "Memory",
    "MemoryFilter",
    "Preview",
    "Reminder",
    "Report",
    "Response",
    "Session",
    "SessionSummary",
    "Signal",
    "SignalChange",
    "StepRequest",
    "StepResponse",
]
