from landsift.cache import Cache, clear_caches


def test_only_missing_values_are_computed_and_the_longest_unused_go_first():
    cache, asked = Cache(3), []

    def upper(keys):
        asked.append("".join(keys))
        return [key.upper() for key in keys]

    assert cache.get_each("abca", upper) == list("ABCA")
    assert cache.get_each("ad", upper) == list("AD")
    assert cache.get_each("abcde", upper) == list("ABCDE")
    assert asked == ["abc", "d", "be"]
    clear_caches()
    assert cache.get("e", lambda: "again") == "again"
