"""A flag that would do nothing is refused, and nothing is written."""

import shutil

import pytest

from tests.bundles import EXAMPLE_CALLS
from utterly.cli import main


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("analyze calls.jsonl -o out.html --rows utterances", "--rows is for CSV"),
        ("analyze calls.jsonl -o out.jsonl --rows calls", "--rows is for CSV"),
        ("analyze calls.jsonl -o out.HTM --json", "--json does not go with out.HTM"),
        ("analyze calls.jsonl -o out.htm.gz", "cannot write out.htm.gz"),
        ("analyze calls.jsonl -o out.html --restart", "--restart has no use"),
        ("route tickets.csv --restart", "--restart has no use"),
        ("analyze calls.jsonl -o out.csv --timeout 0", "--timeout is for a server"),
        ("route tickets.csv --tls", "--tls is for a server"),
        ("route tickets.csv --tls-cert cert.pem", "--tls-cert is for a server"),
        ("replay calls.jsonl --tls-ca ca.pem", "--tls-ca is for a server"),
        ("eval calls.jsonl --plot out.png", "--plot has no use with calls"),
        ("check tickets.csv --time-column at", "--time-column has no use with tickets"),
        ("check tickets.csv --features ages.csv --roles a=agent", "--roles has no use with"),
        # The address is not even valid: these are refused before any connection.
        ("verify --url nowhere --sheet calls", "--sheet says how to read a FILE"),
        ("verify --url nowhere --text-column gist", "--text-column says how to read a FILE"),
    ],
)
def test_it_is_named_in_one_line(tmp_path, monkeypatch, capsys, command, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(EXAMPLE_CALLS, "calls.jsonl")
    (tmp_path / "tickets.csv").write_text("id,subject\n1,My parcel is late\n")
    (tmp_path / "ages.csv").write_text("id,age\n1,31\n")
    status, (out, err) = main(command.split()), capsys.readouterr()
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert err.startswith(f"utterly: {message}")
    assert not list(tmp_path.glob("out*"))
