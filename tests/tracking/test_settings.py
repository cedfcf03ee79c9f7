from pathlib import Path

import pytest

from mlrl.core.errors import InputError
from mlrl.core.settings import as_data, parse
from mlrl.tracking.settings import TrackingSettings


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("http://ada:hunter2@localhost:5000/team", "http://localhost:5000/team"),
        ("https://hunter2@localhost", "https://localhost"),
        ("postgresql://ada:a/b@hunter2@localhost/db", "postgresql://localhost/db"),
        (
            "postgresql://localhost/db?password=a@hunter2&sslmode=require",
            "postgresql://localhost/db?sslmode=require",
        ),
        ("https://localhost/?access_token=hunter2&sig=hunter2", "https://localhost/"),
        ("http://ada:two words hunter2@localhost:5000", "http://localhost:5000"),
        ("postgresql://localhost/db?user=ada&password=two hunter2", "postgresql://localhost/db?user=ada"),
        ("sqlite:////home/a@b/runs.db", "sqlite:////home/a@b/runs.db"),
    ],
)
def test_secrets_are_used_but_never_shown(uri, shown):
    settings = TrackingSettings(uri=uri)
    assert settings.address() == uri
    assert as_data(settings)["uri"] == settings.place(Path("outputs")) == shown
    assert "hunter2" not in repr(settings)


def test_the_setting_wins_over_the_environment_which_wins_over_the_local_store(monkeypatch):
    assert TrackingSettings().address() is None
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "http://localhost:1")
    assert TrackingSettings().address() == "http://localhost:1"
    assert TrackingSettings(uri="http://localhost:2").address() == "http://localhost:2"


def test_a_saved_config_gets_its_secrets_back_from_the_environment(monkeypatch):
    uri = "http://ada:hunter2@localhost:5000"
    saved = parse(TrackingSettings, as_data(TrackingSettings(uri=uri)))
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert saved.address() == uri


def test_a_uri_without_a_scheme_is_refused_without_repeating_it():
    with pytest.raises(InputError, match=r"tracking\.uri: should be a URI") as error:
        parse(TrackingSettings, {"uri": "ada:hunter2@localhost:5000"}, "tracking")
    assert "hunter2" not in str(error.value)
