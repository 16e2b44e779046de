"""dbt builds a table from a cube and a view over it, and then builds them again."""

import json
from pathlib import Path

from drivers import install, output
from servers import Database
from shop import Pair

MODELS = {
    "totals": "{{ config(materialized='table') }} "
    "select channel, sum(amount) as total from sales group by 1",
    "large": "select channel, total from {{ ref('totals') }} where total > 0",
}


def test_builds_twice(pair: Pair, cache: Path, tmp_path: Path) -> None:
    dbt = install(cache / "dbt", "dbt-postgres", "dbt-core==1.10.*") / "dbt"
    (tmp_path / "dbt_project.yml").write_text(json.dumps({"name": "shop", "profile": "shop"}))
    (tmp_path / "models").mkdir()
    for name, sql in MODELS.items():
        (tmp_path / "models" / f"{name}.sql").write_text(sql)

    def use(database: Database) -> list[object]:
        target = {"type": "postgres", "schema": "marts", "dbname": database.name}
        target |= {key: getattr(database, key) for key in ["host", "port", "user", "password"]}
        (tmp_path / "profiles.yml").write_text(
            json.dumps({"shop": {"target": "own", "outputs": {"own": target}}})
        )
        for _ in range(2):
            output(
                dbt,
                "--no-send-anonymous-usage-stats",
                "run",
                "--project-dir",
                tmp_path,
                "--profiles-dir",
                tmp_path,
            )
        with database.connect() as connection:
            tables = "SELECT table_name, table_type FROM information_schema.tables"
            tables += " WHERE table_schema = 'marts' ORDER BY 1"
            return [
                connection.execute(sql.encode()).fetchall()
                for sql in [tables, "SELECT * FROM marts.large ORDER BY 1"]
            ]

    assert pair.same(use, cube_reads=2)[0] == [("large", "VIEW"), ("totals", "BASE TABLE")]
