"""The federation dock, in the real desktop."""

import numpy as np
from safetensors.numpy import load_file

from landsift.tests.helpers import wait_until
from landsift.tests.ui.gestures import (
    click,
    open_dock,
)


def test_a_file_that_cannot_join_is_removed_and_the_rest_aggregated(desktop, tmp_path):
    dock = open_dock(desktop, "federation")
    files = [tmp_path / f"{name}.npz" for name in ("north", "south", "other")]
    for number, file in enumerate(files):
        np.savez(file, w=np.full(2 + number // 2, float(number)))
    dock.add_files(list(map(str, files)))
    wait_until(lambda: "cannot join" in dock.status.label.text())
    assert not dock.run_button.isEnabled()
    assert 'has "w" as [3] floats' in dock.table.topLevelItem(2).toolTip(0)
    dock.table.topLevelItem(2).setSelected(True)
    click(dock.remove_button)
    wait_until(dock.run_button.isEnabled)
    dock.output.setFilePath(str(tmp_path / "joint.safetensors"))
    click(dock.run_button)
    wait_until(dock.report_button.isEnabled)
    assert dock.table.topLevelItem(1).text(2) == "50%"
    assert load_file(tmp_path / "joint.safetensors")["w"].tolist() == [0.5, 0.5]
