"""Reads the examples of a page of the manual, and runs them in a folder and on ports of their own.

An example's addresses and paths are replaced by the test's. One that would still reach anything
else is refused before it runs.
"""

import os
import re
import shlex
import subprocess
import textwrap
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from orthant_bench.server import free_port
from sources import S3

ROOT = Path(__file__).parent.parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
COMMAND = re.compile(r"^(?:[^\n]*<<EOF\n.*?\nEOF|(?:[^\n]*\\\n)*[^\n]+)$", re.M | re.S)
PROGRAMS = {"cat", "curl", "export", "mkdir", "openssl", "orthant", "psql"}
FOLDERS = "backups|data|mnt|srv|var/lib|warehouse"
SECONDS = 60

PORTS = ["5433", "5434", "7070", "7071", "7080", "7081"]
HOSTS = ["0.0.0.0", "10.0.0.5", "db.example.com"]
# For each command that goes on running: its default port, and what it prints once it listens.
SERVICES = {
    "serve": ("5433", "HTTP on"),
    "demo": (None, "HTTP on"),
    "scheduler": ("7080", "Scheduler on"),
    "worker": (None, "Worker on"),
}


@dataclass(frozen=True)
class Block:
    language: str
    text: str


def blocks(path: Path) -> list[Block]:
    found = FENCE.findall(path.read_text())
    assert path.read_text().count("```") == 2 * len(found), f"{path.name} has an odd fence"
    return [Block(language, textwrap.dedent(text)) for _, language, text in found]


class Page:
    """`not_run` has the beginnings of the commands to pass over."""

    def __init__(self, path: Path, folder: Path, binary: Path, s3: S3, not_run: list[str]) -> None:
        self.left, self.folder, self.s3, self.not_run = deque(blocks(path)), folder, s3, not_run
        self.ports = {port: str(free_port()) for port in PORTS}
        self.other_ports = {str(s3.port)}
        self.services: dict[str, subprocess.Popen] = {}
        self.bucket = f"lake/{path.stem}"
        # Texts of the page, each with what stands for it here.
        self.stand_ins = dict.fromkeys(HOSTS, "127.0.0.1") | {
            "AWS_ACCESS_KEY_ID=...": f"AWS_ACCESS_KEY_ID={s3.key}",
            "AWS_SECRET_ACCESS_KEY=...": f"AWS_SECRET_ACCESS_KEY={s3.secret}",
            "access_key_id = '...'": f"access_key_id = '{s3.key}'",
            "secret_access_key = '...'": f"secret_access_key = '{s3.secret}'",
        }
        (folder / "bin").mkdir()
        (folder / "bin/orthant").symlink_to(binary)
        self.environment = {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "ORTHANT_HTTP": self.address("7070"),
            "PGPASSWORD": "secret",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{s3.port}",
            "AWS_ACCESS_KEY_ID": s3.key,
            "AWS_SECRET_ACCESS_KEY": s3.secret,
        }

    def __enter__(self) -> "Page":
        return self

    def __exit__(self, *_) -> None:
        for address in list(self.services):
            self.stop(address)

    def address(self, port: str) -> str:
        return f"127.0.0.1:{self.ports[port]}"

    def file(self, name: str, text: str | None = None) -> Path:
        """Where the page's path lies. Its folder is made."""
        path = self.folder / name.lstrip("/")
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is not None:
            path.write_text(text)
        return path

    def serve(self, setup: str = "SELECT 1") -> None:
        """Starts the server that a page takes for granted."""
        self.command("ORTHANT_PASSWORD=secret orthant serve --allow-path .")
        self.sql(setup)

    def take(self, language: str) -> str:
        """The next block."""
        block = self.left.popleft()
        assert block.language == language, block
        return block.text

    def run(self) -> str:
        """Runs the next example, and returns what it printed."""
        block = self.left.popleft()
        if block.language == "sql":
            return self.sql(block.text)
        if block.language == "sh":
            return "".join(map(self.command, COMMAND.findall(block.text)))
        assert block.language == "text", f"no way to run {block}"
        return ""

    def run_rest(self) -> str:
        return "".join(self.run() for _ in range(len(self.left)))

    def sql(self, text: str, *flags: str, user: str = "admin", password: str = "secret") -> str:
        """Through psql, which sends one statement at a time unless `flags` ends in `-c`."""
        endpoint = f"endpoint = '{self.environment['AWS_ENDPOINT_URL']}', "
        text, count = re.subn(r"s3://[^']*'\s+WITH \(", rf"\g<0>{endpoint}", self.localize(text))
        assert count == text.count("s3://"), f"no endpoint for {text}"
        url = f"postgresql://{user}:{password}@{self.address('5433')}/orthant"
        command = ["psql", url, "-X", "--quiet", "--set=ON_ERROR_STOP=1", "--pset=footer=off"]
        return self.output([*command, *(flags or ["--file=-"]), *([text] if flags else [])], text)

    def value(self, query: str) -> str:
        return self.sql(query, "-Atc").strip()

    def route(self, query: str) -> str:
        return self.value(f"EXPLAIN CUBE {query}").split("|")[0]

    def command(self, written: str) -> str:
        if written.startswith(("#", *self.not_run)):
            return ""
        text = self.localize(written)
        words = shlex.split(text.split("<<EOF")[0].replace("\\\n", ""), comments=True)
        variables = {}
        while re.fullmatch(r"[A-Z_]+=.*", words[0]):
            variables.update([words.pop(0).split("=", 1)])
        assert words[0] in PROGRAMS, f"no way to run {written}"
        if words[0] == "export":
            self.environment.update(word.split("=", 1) for word in words[1:])
            return ""
        if words[0] == "orthant" and words[1] in SERVICES:
            return self.start(words, variables)
        assert words[0] != "psql" or "port=" in text, f"no port in {written}"
        return self.output(["bash", "-ec", text], "SELECT 1")

    def start(self, words: list[str], variables: dict[str, str]) -> str:
        """It takes the place of whatever has its address."""
        port, ready = SERVICES[words[1]]
        address = self.address(port) if port else f"127.0.0.1:{free_port()}"
        if "--listen" in words:
            address = words[words.index("--listen") + 1]
        elif words[1] == "demo":
            words += ["--listen", address, *(["--scale", "0.001"] if len(words) == 2 else [])]
        self.stop(address)
        environment = self.environment | {"ORTHANT_LISTEN": address} | variables
        log = self.folder / f"bin/{address}.log"
        with log.open("wb") as out:
            self.services[address] = process = subprocess.Popen(
                words, cwd=self.folder, env=environment, stdout=out, stderr=out
            )
        for _ in polling(log.read_text):
            if ready in (printed := log.read_text()):
                break
            assert process.poll() is None, f"{words}\n{log.read_text()}"
        return printed

    def stop(self, address: str) -> None:
        if process := self.services.pop(address, None):
            process.kill()
            process.wait()

    def output(self, command: list[str], given: str) -> str:
        done = subprocess.run(
            command,
            input=given,
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
            timeout=SECONDS,
        )
        assert done.returncode == 0, f"{command}\n{given}\n{done.stderr}"
        return done.stdout

    def localize(self, text: str) -> str:
        text = re.sub(rf"\b({'|'.join(PORTS)})\b", lambda port: self.ports[port[0]], text)
        for written, own in self.stand_ins.items():
            text = text.replace(written, own)
        text = re.sub(rf"(?<=[\s'\"=])/({FOLDERS})/", rf"{self.folder}/\1/", text)
        text = text.replace("s3://", f"s3://{self.bucket}/")
        self.check_local(text)
        return text

    def check_local(self, text: str) -> None:
        own = {f"127.0.0.1:{port}" for port in [*self.ports.values(), *self.other_ports]}
        addresses = re.findall(r"(?:https?|postgresql|mysql)://(?:\S*@)?([^/\s'\"]+)", text)
        addresses += re.findall(r"[\w.]+:\d{4,5}\b", text)
        for hosts, ports in re.findall(r"host=(\S+)(?: port=([\d,]+))?", text):
            addresses += [
                f"{host}:{port}" for host in hosts.split(",") for port in ports.split(",")
            ]
        assert set(addresses) <= own, f"nothing stands for {set(addresses) - own} in {text}"
        paths = re.findall(r"(?:[\s'\"=]|file://)(/\w+/[^\s'\"]*)", text)
        assert all(Path(path).is_relative_to(self.folder) for path in paths), text


def polling(describe=lambda: "") -> Iterator[None]:
    """Yields until the time is up, and then fails."""
    deadline = time.monotonic() + SECONDS
    while time.monotonic() < deadline:
        yield
        time.sleep(0.05)
    raise TimeoutError(describe())
