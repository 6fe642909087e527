import subprocess
import sys

import pytest

from toolreel import ToolreelError
from toolreel.config import load_config


def test_an_argument_beats_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    assert load_config().store == str(tmp_path / "traces")
    (tmp_path / "toolreel.toml").write_text('store = "filed"', encoding="utf-8-sig")
    assert load_config().store == str(tmp_path / "filed")
    monkeypatch.setenv("TOOLREEL_STORE", "set/")
    assert (load_config().store, load_config().state) == (str(tmp_path / "set"), str(tmp_path / "set.state"))
    assert load_config(store="given").store == str(tmp_path / "given")


def test_a_path_in_a_file_is_relative_to_it_but_the_default_is_not(tmp_path):
    file = tmp_path / "conf" / "a.toml"
    file.parent.mkdir()
    file.write_text('state = "ledger"')
    assert (load_config(file).store, load_config(file).state) == (str(tmp_path / "traces"), str(file.parent / "ledger"))
    file.write_text('store = "traces"')
    assert load_config(file).store == str(file.parent / "traces")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[tools.pay]\nside_effect = 'extrenal'", "pay.*extrenal"),
        ("[tools.pay]\nidentiy = []", "identiy"),
        ("store =", "line 1|end of"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, text, cause):
    (tmp_path / "toolreel.toml").write_text(text)
    with pytest.raises(ToolreelError, match=rf"toolreel\.toml.*({cause})"):
        load_config()


def test_importing_toolreel_loads_nothing_heavy():
    heavy = {"anthropic", "pyarrow", "duckdb", "polars", "streamlit", "pydantic", "httpx2", "opentelemetry"}
    heavy |= {"toolreel.store.journal", "toolreel.state.ledger", "toolreel.loop.batch", "tempfile", "tomllib"}
    code = "import sys; from toolreel import *; print(*sys.modules)"
    assert not heavy & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())
