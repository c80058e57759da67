"""HTTP/1.1 messages as bytes, written exactly as given."""

import socket
import struct


def to_bytes(data):
    return data.encode() if isinstance(data, str) else data


def pairs(headers):
    """Headers may be a dict, or a list of pairs when names repeat."""
    return list(headers.items() if isinstance(headers, dict) else headers or [])


def has_field(fields, *names):
    return any(name.lower() in names for name, _ in fields)


def head_bytes(first_line, fields):
    lines = [first_line, *(f"{name}: {value}" for name, value in fields), "", ""]
    return "\r\n".join(lines).encode("latin-1")


def reset(sock):
    """Closes with a TCP reset."""
    sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    sock.close()
