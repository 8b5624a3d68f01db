import sqlite3
from contextlib import closing

from conftest import Branch

from stockroom.schema import STEPS


def test_a_database_of_the_first_release_is_upgraded(empty: Branch) -> None:
    with closing(sqlite3.connect(empty.path)) as db:
        db.executescript(STEPS[0])
        db.executescript("""
            INSERT INTO items VALUES ('MINT', 'Peppermint', 300, 5, 0);
            INSERT INTO orders VALUES (1, 'Corner Cafe', 'shipped', '2024-05-02', '2024-05-03');
            INSERT INTO order_lines VALUES (1, 'MINT', 2, 280);
            PRAGMA user_version = 1;
        """)
    assert empty.run("order list") == [["1", "Corner Cafe", "shipped", "5.60"]]


def test_a_database_of_a_newer_release_is_refused(empty: Branch) -> None:
    with closing(sqlite3.connect(empty.path)) as db:
        db.execute("PRAGMA user_version = 99")
    assert "newer" in empty.refuses("stock")
