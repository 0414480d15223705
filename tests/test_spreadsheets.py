import pytest

from landsift.api import LandSiftError
from landsift.models.landcover.legend import load_legend


def legend(tmp_path, text):
    (path := tmp_path / "legend.csv").write_text(text)
    return {code: entry.name for code, entry in load_legend(str(path)).entries.items()}


@pytest.mark.parametrize("third", ["3,Town", '3,"Town"'])
def test_an_unclosed_quote_does_not_swallow_the_later_rows(tmp_path, third):
    with pytest.raises(LandSiftError, match=r"Line 2 .* opens a quote"):
        legend(tmp_path, f'code,name\n1,"Forest\n2,Water\n{third}\n')


def test_a_closed_quote_may_span_lines(tmp_path):
    assert legend(tmp_path, 'code,name\n1,"Old\nforest"\n2,Sea\n') == {1: "Old forest", 2: "Sea"}


def test_a_colour_or_a_name_in_the_first_column_is_no_comment(tmp_path):
    assert legend(tmp_path, "colour,code,name\n# Mine, new\n#006400,1,Forest\n") == {1: "Forest"}
    assert legend(tmp_path, "name,code\n#1 zone,1\n") == {1: "#1 zone"}
    assert legend(tmp_path, "code,name\n#1,Forest\n2,Sea\n") == {2: "Sea"}


@pytest.mark.parametrize("error", ["#N/A", "#REF!", "#DIV/0!"])
def test_a_spreadsheets_error_is_no_comment(tmp_path, error):
    with pytest.raises(LandSiftError, match=r"Line 2 .* give a whole number"):
        legend(tmp_path, f"code,name\n{error},Forest\n2,Sea\n")
