"""dbt builds a table from a cube, a view, an incremental model and a snapshot, twice."""

import json
from pathlib import Path

from drivers import install, output
from orthant_bench.postgres import Database
from shop import Pair

MODELS = {
    "totals": "{{ config(materialized='table') }} "
    "select channel, sum(amount) as total from sales group by 1",
    "large": "select channel, total from {{ ref('totals') }} where total > 0",
    "daily": "{{ config(materialized='incremental', incremental_strategy='delete+insert', "
    "unique_key=['day', 'channel']) }} "
    "select day, channel, {{ is_incremental() }} as again from sales "
    "where channel is not null {% if is_incremental() %} and extract(day from day) > 15 "
    "{% endif %} group by 1, 2",
}

SNAPSHOT = """{% snapshot history %}
{{ config(schema='old', unique_key='id', strategy='check', check_cols=['again']) }}
select day || channel as id, again from {{ ref('daily') }}
{% endsnapshot %}"""


def test_builds_twice(pair: Pair, cache: Path, tmp_path: Path) -> None:
    dbt = install(cache / "dbt", "dbt-postgres", "dbt-core==1.10.*") / "dbt"
    (tmp_path / "dbt_project.yml").write_text(json.dumps({"name": "shop", "profile": "shop"}))
    (tmp_path / "models").mkdir()
    for name, sql in MODELS.items():
        (tmp_path / "models" / f"{name}.sql").write_text(sql)

    (tmp_path / "snapshots").mkdir()
    (tmp_path / "snapshots" / "history.sql").write_text(SNAPSHOT)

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
                "build",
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
                for sql in [
                    tables,
                    "SELECT * FROM marts.large ORDER BY 1",
                    "SELECT * FROM marts.daily ORDER BY 1, 2",
                    "SELECT id, again, dbt_valid_to IS NULL FROM marts_old.history ORDER BY 1, 2",
                ]
            ]

    tables = [("daily", "BASE TABLE"), ("large", "VIEW"), ("totals", "BASE TABLE")]
    assert pair.same(use, cube_reads=4)[0] == tables
