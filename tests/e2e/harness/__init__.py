"""What the end-to-end tests are built from: a scripted origin, the real binary and clients."""

from .certificates import Authority
from .client import Connection, Response, curl
from .origin import Arrival, Origin, Reply
from .process import BINARY, Weir
from .waiting import PATIENCE, in_parallel, now, wait_until

__all__ = [
    "Arrival", "Authority", "BINARY", "Connection", "Origin", "PATIENCE", "Reply", "Response",
    "Weir", "curl", "in_parallel", "now", "wait_until",
]
