import pytest
from PIL import Image

from landsift.imagery.datasets import open_raster


@pytest.mark.parametrize("others", [0, 3000])
@pytest.mark.parametrize("name", ["Scene.pgw", "Scene.PGW", "scene.pgw", "SCENE.Pgw"])
def test_a_world_file_is_found_in_any_letter_case_among_any_number_of_files(tmp_path, name, others):
    for number in range(others):
        (tmp_path / f"{number}.png").touch()
    Image.new("RGB", (4, 4)).save(tmp_path / "Scene.png")
    (tmp_path / name).write_text("2\n0\n0\n-2\n101\n199\n")
    with open_raster(str(tmp_path / "Scene.png")) as dataset:
        assert dataset.bounds == (100, 192, 108, 200)
