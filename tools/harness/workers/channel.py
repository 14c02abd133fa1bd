"""Messages between a tester and its worker. A large array goes in pieces, so neither side holds it twice."""

import pickle
from typing import Any

PIECE = 1 << 20


def send(connection: Any, message: Any) -> None:
    large: list[memoryview] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if buffer.raw().nbytes >= PIECE:
            large.append(buffer.raw())
        return buffer.raw().nbytes < PIECE

    pickled = pickle.dumps(message, 5, buffer_callback=stays_inside)
    connection.send((pickled, list(map(len, large))))
    for data in large:
        for start in range(0, len(data), PIECE):
            connection.send_bytes(data[start : start + PIECE])


def receive(connection: Any) -> Any:
    pickled, sizes = connection.recv()
    large = list(map(bytearray, sizes))
    for data in large:
        for start in range(0, len(data), PIECE):
            connection.recv_bytes_into(data, start)
    return pickle.loads(pickled, buffers=large)
