# The development environment. `python3 dev.py` builds it on first use and after any change here.
name: landsift
channels:
  - conda-forge
dependencies:
  - python=3.11
  - qgis=3.44.7
  # qgis_process and qgis.analysis link it without declaring it.
  - libopenblas
  # Otherwise a solver may pick an old sqlite, whose files overwrite the newer libsqlite.
  - sqlite>=3.50
  # Set up installs 2.13, whose conda build needs a newer protobuf than this QGIS allows.
  - pytorch-cpu=2.10.0
  - torchvision=0.26.0
  - open-clip-torch=3.3.0
  - timm=1.0.27
  - huggingface_hub=1.32.0
  - safetensors=0.8.0
  - affine>=3
  - numpy=2.4.6
  - pillow=12.3.0
  - psutil
  - scikit-image=0.26.0
  - scikit-learn
  - scipy
  - rasterio=1.4.4
  - pip
  - pip:
      - onnx==1.24.0
      - onnxruntime==1.32.0
      - pydantic==2.14.4
      - shapely==2.2.0
      - faiss-cpu==1.16.1
      - distributed==2026.11.0
      - flwr==1.42.0
      - truststore==0.10.4
      - PyQt6
      - bandit
      - detect-secrets
      - build==1.6.1
      - hypothesis==6.179.0
      - import-linter==2.18
      - mypy==2.5.0
      - pytest==9.2.0
      - pytest-qgis==5.0.2
      - pytest-xdist==3.9.0
      - ruff==0.17.8
