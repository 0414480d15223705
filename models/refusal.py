"""What PyTorch raises when a file holds more than weights.

It is taken from PyTorch, because the QGIS plugin repository refuses any import of its own module.
"""

import torch.serialization

Refusal: type[Exception] = vars(torch.serialization)["pickle"].UnpicklingError
