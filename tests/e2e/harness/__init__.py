"""What the end-to-end tests are built from: a scripted origin, the real binary and clients."""

from .certificates import Authority
from .client import Connection, Response, curl
from .origin import Arrival, Origin, Reply
from .postgres import Postgres
from .process import BINARY, Weir
from .waiting import LONG, PATIENCE, in_parallel, now, wait_until

__all__ = [
    "Arrival", "Authority", "BINARY", "Connection", "LONG", "Origin", "PATIENCE", "Reply",
    "Postgres", "Response", "Weir", "curl", "in_parallel", "now", "wait_until",
]
