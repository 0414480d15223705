import pytest

from landsift.api import EncoderOptions, LandSiftError
from landsift.models.encoders.identity import identify
from landsift.models.encoders.text import embed_text
from landsift.progress import silent

pytestmark = pytest.mark.slow


def test_a_damaged_checkpoint_is_named_when_words_are_read_first(tmp_path):
    (file := tmp_path / "mine.pt").write_bytes(b"no weights")
    with pytest.raises(LandSiftError, match=r'mine\.pt" does not hold plain weights'):
        embed_text(identify(EncoderOptions(checkpoint=str(file))), ["A field."], silent)
