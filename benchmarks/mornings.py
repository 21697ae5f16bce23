"""How often a night on ONNX Runtime is red, once the first night's findings have been promoted.

    python benchmarks/mornings.py [--nights N] [--cases N]

Whether a finding that is called new is a bug that was seen before has to be read from its case.
"""

import argparse
import tempfile

from measuring import SHAPEFUZZ, heading, measured, row, summary_in


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=11)
    parser.add_argument("--cases", type=int, default=3000)
    options = parser.parse_args()
    folder = tempfile.mkdtemp(prefix="mornings-")
    words = f"nightly --oracle onnxruntime --jobs 1 --memory 1GiB --cases {options.cases} --seed"
    heading("Night", "CPU s", "Known or open", "New or regressed")
    for night in range(1, options.nights + 1):
        cost = measured([*SHAPEFUZZ, *words.split(), str(night)], folder)
        findings = summary_in(folder)["findings"]
        red = [f["id"] for f in findings if f["status"] in ("new", "regressed")]
        row(night, f"{cost.cpu:.0f}", len(findings) - len(red), " ".join(red))
        if night == 1 and red:
            measured([*SHAPEFUZZ, "promote", "--known", *red], folder)
    print(f"\nThe nights are in {folder}.")


if __name__ == "__main__":
    main()
