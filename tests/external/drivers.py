"""Runs the clients that are programs of their own, and connects through ODBC."""

import subprocess
import sys
from pathlib import Path

import pyodbc

from orthant_bench.postgres import Database

CLIENTS = Path(__file__).with_name("clients")


def output(*command: str | Path, stdin: str = "") -> list[str]:
    done = subprocess.run(
        command, input=stdin, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    assert done.returncode == 0, done.stdout
    return done.stdout.splitlines()


def psql(database: Database, script: str) -> list[str]:
    return output("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", database.url, stdin=script)


def jdbc(database: Database, job: str, stdin: str = "") -> list[str]:
    url = f"jdbc:postgresql://{database.host}:{database.port}/{database.name}"
    program = ["java", "-Duser.timezone=UTC", "-cp", "/usr/share/java/postgresql.jar"]
    return output(
        *program, CLIENTS / "Jdbc.java", url, database.user, database.password, job, stdin=stdin
    )


def odbc(database: Database, options: str = "") -> pyodbc.Connection:
    return pyodbc.connect(
        f"Driver=PostgreSQL Unicode;Server={database.host};Port={database.port};"
        f"Database={database.name};Uid={database.user};Pwd={database.password};{options}"
    )


def install(folder: Path, *packages: str) -> Path:
    """Gives an application a Python of its own, and returns the folder of its programs."""
    output(sys.executable, "-m", "venv", folder)
    output(folder / "bin/pip", "install", "--quiet", "--no-compile", *packages)
    return folder / "bin"
