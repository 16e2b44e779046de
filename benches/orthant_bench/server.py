"""An Orthant process on loopback."""

import json
import os
import re
import secrets
import socket
import subprocess
import time
from collections import deque
from pathlib import Path

from .client import Client
from .setup import BenchmarkError

MEMORY_LIMIT = "4GiB"
START_SECONDS = 60
PASSWORD = secrets.token_hex()
RECENT_PORTS: deque[int] = deque(maxlen=256)


def build(profile: str) -> Path:
    """Builds this checkout's server and returns where cargo put it."""
    command = ["cargo", "build", "--profile", profile, "--message-format=json-render-diagnostics"]
    command += ["--features", "full"]
    output = subprocess.check_output(command, cwd=Path(__file__).parent, text=True)
    built = (json.loads(line).get("executable") for line in output.splitlines())
    return Path(next(path for path in built if path))


def free_port() -> int:
    """None of those that it gave lately, which may not have been bound yet."""
    while True:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = int(probe.getsockname()[1])
        if port not in RECENT_PORTS:
            RECENT_PORTS.append(port)
            return port


class Server:
    """A server that keeps its data and its log in `folder`, and may read `allowed`."""

    def __init__(self, binary: Path, folder: Path, allowed: Path, *flags: str) -> None:
        self.data = folder / "data"
        self.command = [str(binary), "serve", "--data", str(self.data)]
        self.command += ["--allow-path", str(allowed)]
        self.log = folder / "log"
        self.start(*flags)

    def start(self, *flags: str) -> None:
        self.port, self.http_port = free_port(), free_port()
        addresses = ["--listen", f"127.0.0.1:{self.port}", "--http", f"127.0.0.1:{self.http_port}"]
        environment = {
            **os.environ,
            "ORTHANT_PASSWORD": PASSWORD,
            "ORTHANT_MEMORY_LIMIT": MEMORY_LIMIT,
        }
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [*self.command, *addresses, *flags], env=environment, stdout=log, stderr=log
            )

    @property
    def url(self) -> str:
        return f"postgresql://admin:{PASSWORD}@127.0.0.1:{self.port}/orthant"

    def connect(self) -> Client:
        """Waits for the server to listen, then opens a session without a result cache."""
        deadline = time.monotonic() + START_SECONDS
        while True:
            try:
                client = Client(self.url)
            except ConnectionError as error:
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise BenchmarkError(f"{error}\n{self.log.read_text()}") from error
                time.sleep(0.005)
            else:
                client.run("SET orthant.result_cache = off")
                return client

    def kill(self) -> None:
        """`kill -9`."""
        self.process.kill()
        self.process.wait()

    def restart(self, *flags: str) -> Client:
        self.kill()
        self.start(*flags)
        return self.connect()

    def peak_memory(self) -> int:
        """The most bytes that the process has had resident."""
        return self.status("VmHWM")

    def resident_memory(self) -> int:
        return self.status("VmRSS")

    def status(self, field: str) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.findall(rf"{field}:\s*(\d+) kB", status)[0]) * 1024
