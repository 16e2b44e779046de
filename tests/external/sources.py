"""A real S3 server and a real MariaDB on loopback, and a relay that can come between."""

import json
import os
import secrets
import socket
import socketserver
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow.fs
import pymysql

from orthant_bench.server import free_port


@contextmanager
def running(command: list[str], folder: str, is_ready: Callable[[], object]) -> Iterator[None]:
    log = Path(folder, "log")
    with log.open("wb") as out, subprocess.Popen(command, stdout=out, stderr=out) as process:
        try:
            deadline = time.monotonic() + 90
            while True:
                with suppress(OSError, pymysql.Error):
                    is_ready()
                    break
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.2)
            yield
        finally:
            process.kill()


@dataclass(frozen=True)
class S3:
    """It has a bucket `lake`."""

    port: int
    key: str
    secret: str

    def files(self) -> pyarrow.fs.S3FileSystem:
        return pyarrow.fs.S3FileSystem(
            access_key=self.key,
            secret_key=self.secret,
            region="us-east-1",
            endpoint_override=f"http://127.0.0.1:{self.port}",
            allow_bucket_creation=True,
        )

    def for_deltalake(self) -> dict[str, str]:
        return {
            "endpoint": f"http://127.0.0.1:{self.port}",
            "access_key_id": self.key,
            "secret_access_key": self.secret,
            "region": "us-east-1",
            "allow_http": "true",
        }

    def environment(self, port: int | None = None) -> dict[str, str]:
        """For a server or a worker that keeps its storage here, or behind `port`."""
        return {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port or self.port}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": self.key,
            "AWS_SECRET_ACCESS_KEY": self.secret,
        }

    def options(self) -> str:
        return (
            f"endpoint = 'http://127.0.0.1:{self.port}', region = 'us-east-1',"
            f" access_key_id = '{self.key}', secret_access_key = '{self.secret}'"
        )


@contextmanager
def run_s3() -> Iterator[S3]:
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    s3 = S3(free_port(), secrets.token_hex(8), secrets.token_hex())
    keys = [{"accessKey": s3.key, "secretKey": s3.secret}]
    identity = {"name": "tests", "credentials": keys, "actions": ["Admin"]}

    def is_ready() -> None:
        socket.create_connection(("127.0.0.1", s3.port)).close()
        s3.files().create_dir("lake")
        with s3.files().open_output_stream("lake/ready") as out:
            out.write(b"x" * 10_000)

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = ["weed", "server", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"]
        command += ["-s3", f"-s3.config={folder}/s3.json", f"-s3.port={s3.port}"]
        command += ["-s3.port.iceberg=0", "-master.telemetry=false", "-master.peers=none"]
        command += ["-master.volumeSizeLimitMB=256", "-volume.max=30", "-volume.minFreeSpace=0"]
        for port in ["master.port", "volume.port", "filer.port"]:
            command += [f"-{port}={free_port()}", f"-{port}.grpc={free_port()}"]
        with running([*command, f"-s3.port.grpc={free_port()}"], folder, is_ready):
            yield s3


@dataclass(frozen=True)
class MariaDB:
    """It has a database `shop`, and a user `reader` who may do anything there."""

    port: int
    password: str

    def run(self, *statements: str) -> None:
        login = {"user": "reader", "password": self.password, "database": "shop"}
        with pymysql.connect(host="127.0.0.1", port=self.port, autocommit=True, **login) as db:
            for statement in statements:
                db.cursor().execute(statement)


@contextmanager
def run_mariadb(certificate: Path) -> Iterator[MariaDB]:
    db = MariaDB(free_port(), secrets.token_hex())
    with tempfile.TemporaryDirectory() as folder:
        common = ["--no-defaults", f"--datadir={folder}/data", "--innodb-log-file-size=8M"]
        common += ["--user=root"] if os.getuid() == 0 else []
        subprocess.check_output(["mariadb-install-db", *common, "--skip-test-db", "--force"])
        Path(folder, "first.sql").write_text(
            f"CREATE DATABASE shop CHARACTER SET utf8mb4;\n"
            f"GRANT ALL ON shop.* TO reader@'127.0.0.1' IDENTIFIED BY '{db.password}';\n"
        )
        command = ["/usr/sbin/mariadbd", *common, "--bind-address=127.0.0.1", f"--port={db.port}"]
        command += [f"--socket={folder}/socket", f"--init-file={folder}/first.sql"]
        command += [f"--ssl-cert={certificate}", f"--ssl-key={certificate}", "--skip-name-resolve"]
        with running(command, folder, db.run):
            yield db


class Relay(socketserver.ThreadingTCPServer):
    """Passes connections on to a port. `on_request` sees what clients send, before it goes."""

    daemon_threads = True

    def __init__(self, target: int) -> None:
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.target, self.port = target, self.server_address[1]
        self.on_request: Callable[[bytes], object] = lambda _: None
        self.bytes_left = float("inf")
        """What the server may still send, after which every connection is cut."""
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def finish_request(self, request, _address) -> None:
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target)) as server:
            threading.Thread(target=self.send_on, args=(request, server), daemon=True).start()
            while data := server.recv(1 << 14):
                self.bytes_left -= len(data)
                if self.bytes_left < 0:
                    break
                request.sendall(data)

    def send_on(self, client: socket.socket, server: socket.socket) -> None:
        with suppress(OSError):
            while data := client.recv(1 << 16):
                self.on_request(data)
                server.sendall(data)
            server.shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_) -> None:
        self.shutdown()
        self.server_close()
