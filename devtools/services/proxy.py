"""A TCP proxy on loopback that can be made slow, deaf in either direction, or rude."""

import asyncio
import socket
import struct
import threading
import time
from contextlib import suppress
from typing import Literal, Self

Direction = Literal["requests", "answers"]


class Proxy:
    """Set `round_trip_s` or `blocked` at any time. Blocked bytes wait, as TCP would keep sending them."""

    def __init__(self, port: int, target_port: int) -> None:
        self.address = f"127.0.0.1:{port}"
        self.round_trip_s = 0.0
        self.blocked: set[Direction] = set()
        self._port, self._target_port = port, target_port
        self._writers: set[asyncio.StreamWriter] = set()
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        if not self._started.wait(30):
            raise RuntimeError(f"The proxy could not listen on {self.address}")
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def reset(self) -> int:
        """Breaks every connection, losing whatever is on its way. Returns how many there were."""
        return asyncio.run_coroutine_threadsafe(self._reset(), self._loop).result()

    async def _reset(self) -> int:
        writers = list(self._writers)
        for writer in writers:
            with suppress(OSError):  # Lingering for no time makes the close a reset.
                linger = struct.pack("ii", 1, 0)
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
            writer.transport.abort()
        return len(writers) // 2

    async def _serve(self) -> None:
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connect, "127.0.0.1", self._port)
        self._started.set()
        await self._stopping.wait()
        server.close()
        await self._reset()

    async def _connect(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with suppress(OSError, asyncio.CancelledError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self._target_port)
            self._writers |= {to_client, to_server}
            await asyncio.gather(
                self._carry(from_client, to_server, "requests"),
                self._carry(from_server, to_client, "answers"),
            )
            self._writers -= {to_client, to_server}
        to_client.close()

    async def _carry(
        self, source: asyncio.StreamReader, sink: asyncio.StreamWriter, direction: Direction
    ) -> None:
        on_the_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(1000)

        async def receive() -> None:
            with suppress(OSError):
                while chunk := await source.read(1 << 18):
                    await on_the_way.put((time.monotonic() + self.round_trip_s / 2, chunk))
            await on_the_way.put((0, b""))

        receiving = asyncio.create_task(receive())
        with suppress(OSError):
            while True:
                due_at, chunk = await on_the_way.get()
                await asyncio.sleep(due_at - time.monotonic())
                while direction in self.blocked and not sink.is_closing():
                    await asyncio.sleep(0.02)
                if not chunk or sink.is_closing():
                    break
                sink.write(chunk)
                await sink.drain()
        receiving.cancel()
        sink.close()
