"""A stand-in for a target's record server, on loopback."""

import contextlib
import socket
import struct
import threading


@contextlib.contextmanager
def record_server(*parts, ending="close", host="127.0.0.1", port=0):
    """Sends `parts` to one client, then closes, resets or holds. Gives the port, and an event for all being sent."""
    listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    listener.settimeout(60)
    sent, finished = threading.Event(), threading.Event()

    def serve():
        with contextlib.suppress(OSError), listener.accept()[0] as client:
            for part in parts:
                client.sendall(part)
            sent.set()
            if ending == "reset":
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            finished.wait({"close": 0, "reset": 0.3, "hold": 60}[ending])

    thread = threading.Thread(target=serve)
    thread.start()
    try:
        yield listener.getsockname()[1], sent
    finally:
        finished.set()
        listener.shutdown(socket.SHUT_RDWR)
        thread.join()
        listener.close()
