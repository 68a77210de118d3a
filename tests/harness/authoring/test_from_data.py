"""`new --data` makes a Python domain from CSV, SQLite and JSON files."""

import json
from pathlib import Path

import pytest

from support.commands import harness
from support.shop import make_database, played
from tau_domains.catalog import find_source
from tau_domains.errors import InputError, InputWarning
from tau_domains.folder.csv_file import read_csv

CLEAN = 'order_id,box,card,total,paid,note\n7,02134,12345678901234567,1234.5,true,"a, b"\n8,10,2,3,false,\n'
RECORDS = [
    {"order_id": "7", "box": "02134", "card": "12345678901234567", "total": 1234.5, "paid": True, "note": "a, b"},
    {"order_id": "8", "box": "10", "card": "2", "total": 3.0, "paid": False, "note": None},
]
SEMICOLONS = "order_id;box;card;total;paid;note\n7;02134;12345678901234567;1.234,5;TRUE;a, b\n8;10;2;3;FALSE;\n"


def read(text, encoding="utf-8"):
    Path("orders.csv").write_bytes(text.encode(encoding))
    return read_csv(Path("orders.csv"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8"),
        (CLEAN.replace("\n", "\r\n"), "utf-8-sig"),
        (SEMICOLONS, "utf-8"),
        (f"sep=;\n{SEMICOLONS}", "utf-8"),
        (SEMICOLONS.replace(";", "\t"), "utf-16"),
        (f"Orders, by day\n\n{SEMICOLONS}", "utf-8"),
        (f"Orders,,,,,\nExported,today,,,,\n,,,,,\n{CLEAN},,,,,\n\n", "utf-8"),
        (CLEAN.replace("\n", ",,\n").replace("1234.5", '"1,234.50"').replace("02134", '="02134"'), "utf-8"),
    ],
)
def test_csv_as_spreadsheets_save_it_reads_like_a_clean_file(text, encoding):
    assert json.dumps(read(text, encoding)) == json.dumps(RECORDS)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a;b\nx;1,234\ny;5\n", "line 2: b is 1,234, which may have decimals or thousands"),
        ("a,b\nx,1\ny,1.23457E+16\n", "line 3: b is 1.23457E.16, a long number"),
        ("a,b\nx,1\ny,2\nz,3,4\n", "line 4: the row has 3 cells"),
        ("a,a\nx,1\n", "line 1: the header has 'a' twice"),
        ("a,,c\nx,1,2\n", "line 1: column 2 has values, but no name"),
        ('a,b\nx,"1\ny,2\n', "line 2: this is not valid CSV"),
        ("a,b,c\nx,1,2\nTotal,,2\n", "line 3: the row looks like a total"),
        ("1,x\n2,y\n", "line 1: the first row starts with 1"),
    ],
)
def test_what_is_ambiguous_is_refused_with_its_place(text, message):
    with pytest.raises(InputError, match=f"orders.csv, {message}"):
        read(text)


def test_negative_amounts_are_numbers_and_a_word_among_numbers_is_reported():
    assert [record["b"] for record in read("a,b\nw,(4.50)\nx,4.5-\ny,\u22124.5\nz,-4.5E+00\n")] == [-4.5] * 4
    with pytest.warns(InputWarning, match="line 4: b is 'n/a'"):
        assert [record["b"] for record in read("a,b\nx,1\ny,2\nz,n/a\n")] == ["1", "2", "n/a"]


def test_a_domain_from_three_kinds_of_file_runs_at_once():
    Path("Past Sales.csv").write_text(CLEAN)
    Path("people.json").write_text('{"customers": [{"id": 5, "e-mail \\"x\\"": "a@x"}, {"id": 6, "tags": ["new"]}]}')
    assert harness("new", "shop", "--data", "Past Sales.csv", "people.json", make_database()).status == 0
    assert harness("check", "shop", "--json").json["findings"] == []
    assert [played("--agent", agent)[0].outcome for agent in ("oracle", "null")] == ["passed", "failed"]
    domain = find_source("shop").domain()
    assert list(domain.tables) == ["past_sales", "customers", "orders", "tickets", "tags"]
    assert domain.tables["past_sales"] == {"7": RECORDS[0], "8": RECORDS[1]}
    found = domain.call(domain.open(), "find_past_sales", {"field": "total", "value": "3"})
    assert json.loads(found.text) == {"count": 1, "records": {"8": RECORDS[1]}}


def test_bad_data_is_refused_and_leaves_no_folder():
    Path("orders.csv").write_text("id,item\na,x\na,y\n")
    assert harness("new", "shop", "--data", "orders.csv").refused("orders.csv", "record 2", "of record 1")
    assert harness("new", "shop", "--data", "none.csv").refused("does not exist")
    assert not Path("shop").exists()
