import pytest

from mlrl.core.errors import InputError
from mlrl.search import grammar
from mlrl.search.grammar import NumericRange
from mlrl.search.space import Space, described_entries, entry_keys


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("1,2", (1, 2)),
        ("choice(a, 'b c', null, [x,y], a)", ("a", "b c", None, ["x", "y"])),
        ("interval(1, 2)", NumericRange(1.0, 2.0, None, False)),
        ("int(interval(1, 9))", NumericRange(1, 9, 1, False)),
        ("tag(log, int(interval(16, 512)))", NumericRange(16, 512, 1, True)),
        ("tag(log, interval(1e-5, 1e-2))", NumericRange(1e-5, 1e-2, None, True)),
        ("range(1, 10, 4)", NumericRange(1, 9, 4, False)),
        ("range(9, 0, -4)", NumericRange(1, 9, 4, False)),
        ("range(0, 0.4, 0.1)", NumericRange(0.0, 0.3, 0.1, False)),
        ("[1,2]", None),
        ("C:\\Games\\bäll (x86)\\a.exe", None),
    ],
)
def test_the_grammar_tells_several_values_from_one(text, values):
    assert repr(grammar.parse_multiple("key", text)) == repr(values)


def test_a_glob_lists_a_groups_files():
    assert grammar.parse_multiple("env", "glob(3dball*)") == ("3dball", "3dball_hard")


@pytest.mark.parametrize(
    "value", [1e-05, 3, True, None, "ppo", "1.10", "true", "a,b", "it's \\", "é ${x}", ["a", 1], {"k": [1.5]}]
)
def test_a_value_is_formatted_so_that_it_reads_back(value):
    assert repr(grammar.parse_single("key", grammar.format_value(value))) == repr(value)


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"a": "interval(2, 1)"}, "is empty"),
        ({"a": "interval(1, 1)"}, "is empty"),
        ({"a": "range(5, 5)"}, "is empty"),
        ({"a": "range(1, 5, 0)"}, "is empty"),
        ({"a": "choice()"}, "empty choice"),
        ({"a": []}, "is empty"),
        ({"a": "interval(0, inf)"}, "finite"),
        ({"a": "interval(1, 2"}, r"a='interval\(1, 2': "),
        ({"a": "tag(log, interval(0, 1))"}, "above 0"),
        ({"a": "tag(log, range(1, 9, 2))"}, "no step"),
        ({"a": "tag(lgo, interval(1, 2))"}, "no tag 'lgo'"),
        ({"a": 3}, "one value"),
        ({"a": "x,y", "a=z": {"b": "1,2"}}, "not among the choices"),
        ({"a": "x,y", "c=x": {"b": "1,2"}}, "no choice of 'c'"),
        ({"a": "x,y", "b": "1,2", "a=x": {"b": "3,4"}}, "both under a=x and under every choice"),
        ({"a": "x,y", "a=x": "b"}, "should hold the keys"),
    ],
)
def test_a_bad_space_is_named(entries, message):
    with pytest.raises(InputError, match=message) as raised:
        Space(entries)
    assert raised.value.key in entry_keys(entries)


def test_keys_apply_only_under_their_choice():
    space = Space({"t=x": {"rate": "1,2"}, "t": "x,y", "t=y": {"rate": [3, "1e-4"], "n": {"fixed": 7}}})
    assert space.grid(10) == [
        {"t": "x", "rate": 1},
        {"t": "x", "rate": 2},
        {"t": "y", "rate": 3, "n.fixed": 7},
        {"t": "y", "rate": 1e-4, "n.fixed": 7},
    ]
    assert [each.name for each in space.dimensions] == ["t", "t=x/rate", "t=y/rate", "n.fixed"]


def test_a_grid_is_counted_before_it_is_listed():
    with pytest.raises(InputError, match="over 10,000 combinations"):
        Space({"a": "range(1000000000000)"}).grid(10_000)
    with pytest.raises(InputError, match="Use choice or range"):
        Space({"a": "interval(0, 1)"}).grid(10_000)


def test_optuna_gets_a_value_as_it_is_or_not_at_all():
    space = Space({"a": "tag(log, interval(1, 9))", "b": "range(0, 20, 5)", "c": "64,256", "d": "[x],[x,y]"})
    values = {"a": 0, "b": 7, "c": 200, "d": ["x", "y"]}
    assert space.encode(values) == {"b": 7, "d": "[x,y]"}
    assert space.inside(values) == {"d": ["x", "y"]}
    assert space.encode({"a": "auto", "c": 64}) == {"c": 64}


def test_a_saved_description_gives_the_space_back():
    entries = {"a": "tag(log, interval(1e-5, 9))", "b": "range(-5, 20, 5)", "c": "range(0, 1, 0.1)"}
    entries |= {"d": "tag(log, int(interval(2, 64)))", "e": [None, "auto", "a b", [1, 2]], "f": "x/y,z"}
    space = Space(entries | {"f=x/y": {"g": 3, "h": "interval(0, 1)"}, "f=z": {"g": "1,2"}})
    assert Space(described_entries(space.as_data())).dimensions == space.dimensions


def test_sampled_values_are_rounded_to_the_width_of_their_interval():
    space = Space({"rate": "tag(log, interval(1e-5, 1))", "gamma": "interval(0.999, 0.9999)"})
    sampled = {"rate": 0.000123456, "gamma": 0.99912345678}
    assert space.sample(lambda each: sampled[each.name]) == {"rate": 0.0001235, "gamma": 0.9991235}
