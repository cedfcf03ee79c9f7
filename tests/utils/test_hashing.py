from pathlib import Path

from mlrl.utils.hashing import hash_files


def test_small_files_are_read_whole_and_a_large_one_is_sampled():
    files = {"small": Path("small"), "large": Path("large"), "missing": Path("missing")}
    sizes = {"small": 200_000, "large": 10_000_000}

    def with_change(changed, position):
        for name, size in sizes.items():
            files[name].write_bytes(
                bytes(position) + b"1" + bytes(size - position - 1) if name == changed else bytes(size)
            )
        return hash_files(files, budget=1_000_000)

    unchanged = with_change(None, 0)
    assert with_change("large", 100_000) == unchanged, "it is not read whole"
    for change in (("small", 100_000), ("large", 0), ("large", sizes["large"] - 1)):
        assert with_change(*change) != unchanged
