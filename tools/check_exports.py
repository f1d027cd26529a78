"""Load an evaluation's exports in bob.bio.base and pyeer, and compare what they find with metrics.json.

Usage: python tools/check_exports.py REPORT_FOLDER DATA_SET_FOLDER

Run it in an environment of its own; docs/metrics.md gives the versions.
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import bob.measure
import numpy as np
from bob.bio.base.database import CSVDatabase, FileSampleLoader
from bob.bio.base.score.load import split_csv_scores
from pyeer.eer_info import get_eer_stats

report, dataset = (Path(argument).resolve() for argument in sys.argv[1:])
runs = json.loads((report / "metrics.json").read_text())["runs"]

for folder in sorted(path.parent for path in report.glob("scores/*/*/bob.csv")):
    score, view = folder.name.split("-")
    ours = runs[folder.parent.name][view][score]["repeats"][0]
    impostor, genuine = split_csv_scores(str(folder / "bob.csv"))
    assert (len(genuine), len(impostor)) == (ours["genuine"], ours["impostor"])
    pyeer = get_eer_stats(*(np.loadtxt(folder / f"{kind}.txt").tolist() for kind in ("genuine", "impostor")))
    with tempfile.TemporaryDirectory() as out:
        command = [Path(sys.executable).with_name("geteerinf"), "-p", folder, "-sp", out, "-np", "-e", "periroi"]
        subprocess.run([*command, "-g", "genuine.txt", "-i", "impostor.txt"], check=True, stdout=subprocess.DEVNULL)
    print(f"{folder.name}: EER {ours['eer']:.5f}, bob {bob.measure.eer(impostor, genuine):.5f}, pyeer {pyeer.eer:.5f}")

with (dataset / "manifest.csv").open(encoding="utf-8", newline="") as file:
    manifest = {row["path"]: row for row in csv.DictReader(file)}
loader = FileSampleLoader(data_loader=lambda path: Path(path).read_bytes(), dataset_original_directory=str(dataset))
database = CSVDatabase(name="bob", protocol="default", dataset_protocols_path=str(report / "bob"), transformer=loader)
print("train:", len(database.background_model_samples()), "samples")
for group in sorted({"dev", "eval"} & set(database.groups())):
    references, probes = database.references(group), database.probes(group)
    assert all(sample.data.startswith(b"\x89PNG") for template in references + probes for sample in template)
    # In the open world a probe meets only its own side, and never its own photograph.
    samples = {reference.template_id: manifest[reference.samples[0].path] for reference in references}
    pairs = [(manifest[probe.samples[0].path], samples[name]) for probe in probes for name in probe.references]
    if not database.score_all_vs_all:
        assert all(probe["side"] == reference["side"] for probe, reference in pairs)
        assert all(probe["photo"] != reference["photo"] for probe, reference in pairs)
    print(f"{group}: {len(references)} references, {len(probes)} probes and {len(pairs)} pairs, all read")
