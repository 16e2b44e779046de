"""On small data, the benchmarks' queries take the routes and give the answers that they must."""

from pathlib import Path

import pytest

from orthant_bench import lake, raw, rest, shapes, tpch
from orthant_bench.setup import Setup


def test_tpch(binary: Path, tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    tpch.run(Setup(binary, tmp_path, rounds=1), 0.01)
    assert "all 22 equal DuckDB's" in capfd.readouterr().out


def test_shapes(binary: Path, tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    shapes.run(Setup(binary, tmp_path, rounds=1), 0.001)
    assert "| approx_top_n | cube |" in capfd.readouterr().out


def test_ssb_with_no_cube(binary: Path, tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    raw.ssb(Setup(binary, tmp_path, rounds=1), 0.05)
    assert "| Q4.3 |" in capfd.readouterr().out


def test_lake(binary: Path, tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    lake.run(Setup(binary, tmp_path, rounds=1), 0.01)
    assert "| 100 files |" in capfd.readouterr().out


def test_http(binary: Path, tmp_path: Path, capfd: pytest.CaptureFixture[str]) -> None:
    rest.run(Setup(binary, tmp_path, rounds=1), 0.001)
    assert "| long result |" in capfd.readouterr().out
