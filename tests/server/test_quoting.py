import sys

import pytest

from tau_server.shell import quote


@pytest.mark.parametrize(
    ("platform", "word", "written"),
    [
        ("linux", "my run.db", "'my run.db'"),
        ("win32", r"C:\runs\é-001.db", r"C:\runs\é-001.db"),
        ("win32", r"runs\Ada's run & co.db", '"runs\\Ada\'s run & co.db"'),
        ("win32", "my runs\\", r'"my runs\\"'),
        ("win32", '{"a": 1}', '"{""a"": 1}"'),
        ("win32", "", '""'),
    ],
)
def test_a_word_is_quoted_for_the_platform(platform, word, written, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    assert quote("show", word) == f"show {written}"


def test_a_dollar_is_kept_from_powershell(monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.setenv("PROMPT", "$P$G")
    assert quote("Ada's $5") == '"Ada\'s $5"'
    monkeypatch.delenv("PROMPT")
    assert quote("Ada's $5") == "'Ada''s $5'"
