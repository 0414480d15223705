import pytest

from landsift.errors import LandSiftError
from landsift.models.words.catalogue import Catalogue


@pytest.mark.parametrize(
    ("typed", "name"),
    [
        ("Land_slide", "landslide"),
        ("LANDSLIDES", "landslide"),
        ("landslid", "landslide"),
        ("CollapsedBuilding", "collapsed building"),
        ("fire-burn", "burn scar"),
        ("滑坡", "landslide"),
        ("unflooded", "normal"),
        ("non-landslide", "normal"),
    ],
)
def test_names_match_however_they_are_spelt(typed, name):
    assert Catalogue().describe(typed).name == name


def test_an_unknown_name_gets_templates_and_a_placeholder_nothing():
    severe = Catalogue().describe("severe_flood")
    assert (severe.kind, severe.sentences[0]) == ("anomaly", "A satellite image of severe flood.")
    for name in ("houses without flood", "flood free", "fire station"):
        assert Catalogue().describe(name).kind == "ordinary"
    for name in ("1", "class_a", "Type 12", "c3", "-", "non-residential", "not farmland"):
        assert Catalogue().describe(name).sentences == ()


@pytest.mark.parametrize(
    "text",
    [
        'class,description\nFlood,"Brown water, with trees"\nflood,Wet streets\n',
        "class,description\nFlood,Brown water, with trees\n,Wet streets\n",
        "\ufeffMine;\r\nCLASS;Description\r\nFlood;Brown water, with trees\r\nFlood;Wet streets",
    ],
)
def test_a_users_table_replaces_a_class_under_all_its_names(tmp_path, text):
    (path := tmp_path / "mine.csv").write_text(text, "utf-8")
    found = Catalogue(str(path)).describe("inundation")
    assert (found.kind, found.sentences) == ("anomaly", ("Brown water, with trees", "Wet streets"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class,description,kind\nflood,Brown water, with trees,\n", 'Line 2 .* kind "with trees"'),
        ("class,description\nflood,\n", '0 descriptions of "flood"'),
        ("class,description\n", "describes no class"),
    ],
)
def test_a_faulty_table_names_its_fault(tmp_path, text, message):
    (path := tmp_path / "mine.csv").write_text(text)
    with pytest.raises(LandSiftError, match=message):
        Catalogue(str(path))
