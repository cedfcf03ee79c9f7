from mlrl.report.comparison.labels import number_duplicates, short_labels
from mlrl.report.configs import differences


def labels(*configs):
    return number_duplicates(short_labels([differences(config, configs) for config in configs]))


def test_another_choice_hides_the_keys_that_come_with_it():
    assert labels(
        {"trainer": {"name": "ppo", "rate": 0.1, "epsilon": 0.2}},
        {"trainer": {"name": "ppo", "rate": 0.3, "epsilon": 0.2}},
        {"trainer": {"name": "sac", "rate": 0.5, "tau": 0.01}},
    ) == ["trainer=ppo rate=0.1", "trainer=ppo rate=0.3", "trainer=sac"]


def test_a_section_that_only_some_have():
    plain = {"extrinsic": {"name": "extrinsic", "strength": 1}}
    curious = {**plain, "curiosity": {"name": "curiosity", "strength": 0.02}}
    assert labels({"reward_signal": plain}, {"reward_signal": curious}) == ["curiosity=none", "curiosity=on"]


def test_keys_stay_whole_where_their_ends_match():
    assert labels({"a": {"size": 1}, "b": {"size": [2]}}, {"a": {"size": 3}, "b": {"size": [4]}}) == [
        "a.size=1 b.size=[2]",
        "a.size=3 b.size=[4]",
    ]


def test_labels_are_short_and_never_equal():
    assert labels(dict.fromkeys("abcde", 1), dict.fromkeys("abcde", 2))[0] == "a=1 b=1 c=1 and 2 more"
    assert labels({"a": 0.123451}, {"a": 0.123452}) == ["a=0.1235 (1)", "a=0.1235 (2)"]


def test_paths_lose_the_folder_that_they_share():
    builds = [{"env": {"path": rf"C:\builds\v{number}\Game.exe"}} for number in (1, 2)]
    assert labels(*builds) == [r"path=v1\Game.exe", r"path=v2\Game.exe"]
