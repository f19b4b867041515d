"""Status tables and accounts as users have them."""
import subprocess

from servers import LOOPBACK

TABLE = "script_statuses_redis"
COLUMNS = {
    "script_name": "VARCHAR(255)",
    "script_id": "VARCHAR(191)",
    "schedule_time": "DATETIME",
    "schedule_platform": "VARCHAR(64)",
    "status": "VARCHAR(64)",
    "exec_time": "DATETIME",
}
KEY = "UNIQUE (script_id)"
AUTO_ID = "id INT AUTO_INCREMENT PRIMARY KEY"
PASSWORD = "open-sesame"


def create_table(site, *more, options="", charset="utf8mb4", **types):
    """The usual six columns, unless `types` say otherwise, and `more` columns or keys."""
    columns = [f"{name} {kind}" for name, kind in {**COLUMNS, **types}.items() if kind]
    site.sql(f"CREATE TABLE {TABLE} ({', '.join([*columns, *more])}) CHARSET={charset} {options}")


def insert(site, *rows):
    """Each row is (script_id, status, exec_time)."""
    site.sql(f"INSERT INTO {TABLE} (script_id, status, exec_time) VALUES "
             + ", ".join(["%s"] * len(rows)), *rows)


def statuses(site, table=TABLE):
    rows = site.sql(f"SELECT script_id, status FROM {table}")
    assert len(dict(rows)) == len(rows), rows
    return dict(rows)


def report(script_id, status="complete", **fields):
    return {"script_id": script_id, "status": status, **fields}


def migrate(bridge, *arguments):
    result = bridge.command("migrate", *arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def create_account(site, rights=None, on="*"):
    """Returns the [mysql] keys of a new account, which has the database's name."""
    site.sql(f"CREATE USER {site.database} IDENTIFIED BY '{PASSWORD}'")
    if rights:
        site.sql(f"GRANT {rights} ON {site.database}.{on} TO {site.database}")
    return {"user": site.database, "password": PASSWORD}


def run_as_dba(site, script):
    """Feeds SQL to the command-line client, with no database selected."""
    result = subprocess.run(["mariadb", "--no-defaults", "--protocol=tcp", f"--host={LOOPBACK}",
                             f"--port={site.mysql.port}", "--user=root"],
                            input=script, capture_output=True, text=True, timeout=60)
    assert result.returncode == 0, result.stderr
