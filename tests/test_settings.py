import os
from dataclasses import replace

import pytest

from keepwell.exceptions import InvalidInput
from keepwell.settings import config_file, load_settings


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("KEEPWELL_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_flags_win_over_variables_and_those_over_the_file(monkeypatch, encoding):
    config_file().parent.mkdir(parents=True)
    config_file().write_text(
        "KEEPWELL_PORT=1\r\nKEEPWELL_BANK=file\r\nKEEPWELL_HOST=file\r\n", encoding=encoding
    )
    monkeypatch.setenv("KEEPWELL_BANK", "variable")
    monkeypatch.setenv("KEEPWELL_HOST", "variable")
    settings = load_settings(host="flag", port=None)
    assert (settings.port, settings.bank, settings.host) == (1, "variable", "flag")


def test_a_file_in_the_working_directory_counts_only_when_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("KEEPWELL_PORT=1")
    assert (load_settings().port, load_settings(tmp_path / ".env").port) == (8888, 1)


@pytest.mark.parametrize("name", ["KEEPWELL_DATABSE_URL", "KEEPWELL_DB_URL", "KEEPWEL_DATABASE_URL"])
def test_a_misspelt_setting_is_refused_with_the_nearest_name(monkeypatch, name):
    monkeypatch.setenv(name, "postgresql://db/shop")
    with pytest.raises(InvalidInput, match=rf"{name}\. Did you mean KEEPWELL_\w*URL"):
        load_settings()


def test_a_bad_value_is_refused_by_name(monkeypatch):
    monkeypatch.setenv("KEEPWELL_PORT", "tcp://10")
    with pytest.raises(InvalidInput, match="KEEPWELL_PORT"):
        load_settings()


def test_values_are_taken_as_written_and_an_empty_one_counts_as_unset(tmp_path, monkeypatch):
    (tmp_path / "file.env").write_text("KEEPWELL_API_KEY=a${HOME}b\nKEEPWELL_PORT=1\nEDITOR=vi")
    monkeypatch.setenv("KEEPWELL_PORT", "")
    monkeypatch.setenv("keepwell_allowed_hosts", "memory.example, [::1]")
    settings = load_settings(tmp_path / "file.env")
    assert (settings.api_key, settings.port) == ("a${HOME}b", 1)
    assert settings.allowed_hosts == ("memory.example", "[::1]")


@pytest.mark.parametrize(
    "wrong",
    [{"port": 70000}, {"worker": "maybe"}, {"llm_timeout": 0}, {"log_level": "loud"}, {"model_cache": 3}],
)
def test_a_value_outside_a_settings_range_is_refused(wrong):
    with pytest.raises(InvalidInput, match=f"KEEPWELL_{next(iter(wrong)).upper()}"):
        load_settings(**wrong)


def test_a_programs_misspelt_setting_is_refused():
    with pytest.raises(InvalidInput, match=r"llm_modle\. Did you mean llm_model"):
        load_settings(llm_modle="small")


def test_settings_reach_a_child_process_unchanged_and_never_show_a_secret(monkeypatch):
    settings = load_settings(
        worker="off", port=8888, allowed_hosts=["a", "b"], llm_api_key="hush", log_level="INFO"
    )
    for variable, value in settings.as_environment().items():
        monkeypatch.setenv(variable, value)
    assert load_settings() == replace(settings, given=settings.given | {"data_dir"})
    assert (settings.worker, settings.log_level) == (False, "info")
    assert "hush" not in repr(settings)
