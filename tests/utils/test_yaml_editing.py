import pytest
import yaml

from mlrl.utils.yaml_editing import REMOVED, differences, edit

UNEVEN = """\
# Before the start
---
one:
    rate:   3.0e-4   # tuned by hand
    steps: 5.0e5\x20
    list:
    - True
    - { x: null }

# The second one
two:
  size: 1
  size: 2
  empty:
  name: "No"
"""
SHARED = "a: &a\n  inner: {x: 1, y: 2}\n  z: &z 3\nb: *a\nc:\n  <<: *a\n  w: *z\n"


@pytest.mark.parametrize(
    ("path", "value", "old", "new"),
    [
        (("one", "rate"), 1e-5, "rate:   3.0e-4   #", "rate: 1.0e-05    #"),
        (("one", "list", 0), False, "True", "false"),
        (("one", "new"), "12", "null }\n", "null }\n    new: '12'\n"),
        (("two", "size"), 7, "size: 2", "size: 7"),
        (("two", "empty", "x"), 1, "empty:\n", "empty:\n      x: 1\n"),
        (("two", "name"), REMOVED, '  name: "No"\n', ""),
    ],
)
def test_only_the_changed_line_differs(path, value, old, new):
    assert edit(UNEVEN, {path: value}) == UNEVEN.replace(old, new)


@pytest.mark.parametrize(("name", "reached"), [("a", "abc"), ("b", "b"), ("c", "c")])
def test_a_change_reaches_the_aliases_of_an_anchor_but_not_the_reverse(name, reached):
    edited = edit(SHARED, {(name, "inner", "x"): 9})
    changes = differences(yaml.safe_load(SHARED), yaml.safe_load(edited))
    assert dict(changes) == {(each, "inner", "x"): 9 for each in reached}
    assert "&a" in edited and "w: *z" in edited
