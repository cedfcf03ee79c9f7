import tarfile

from mlrl.config.settings import JobSettings
from mlrl.core.settings import as_data, flatten, parse
from mlrl.report.configs import comparable_config
from mlrl.runs.lookup import find_runs
from tests.formats.make import ARCHIVE, CURRENT


def test_a_stored_run_has_the_same_settings_as_its_repeat_today():
    """If this fails, add the new setting and its default to `_ADDED_SETTINGS`."""
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall("stored", filter="data")
    configs = [folder.config() for folder in find_runs("stored", CURRENT) if not folder.kind()]
    assert len(configs) > 20
    for config in configs:
        today = as_data(parse(JobSettings, config))
        assert flatten(comparable_config(config)) == flatten(comparable_config(today))
