#!/usr/bin/env bash
# Installs the wheel $1 in a new environment outside the checkout, and tests it there.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"${PYTHON:-python3}" -m venv "$scratch/env"
PATH=$scratch/env/bin:$scratch/env/Scripts:$PATH
python -m pip install --quiet "$1"
cd "$scratch"

# With NumPy alone.
sor --version
python -c 'import sor; y = sor.datasets.lorenz(500); sor.Forecaster(3).fit(y).forecast(y)'

python -m pip install --quiet -r "$root/python/requirements.txt"
python -m mypy.stubtest sor._sor
python -m pytest --quiet -p no:cacheprovider --import-mode importlib "$root/python/tests"
