from tests.formats.public import current, pinned


def test_the_public_names_keys_and_flags_are_the_pinned_ones():
    now, promised = current(), pinned()
    assert not sorted(promised - now), (
        "these were removed or changed, which breaks users' scripts and configs. Keep them working. "
        "If the break is meant, delete their lines from tests/formats/public.txt."
    )
    assert not sorted(now - promised), "these are new. Pin them with `python -m tests.formats.public`."
