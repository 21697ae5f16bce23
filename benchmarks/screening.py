"""Elements screened for each CPU second by the `large` family on eager torch, beside NNSmith.

    python benchmarks/screening.py [ROUNDS]

Rates are taken as in speed.py. NNSmith's elements are those of the outputs that it compares.
"""

import sys

from measuring import campaign, heading, row
from speed import Nnsmith, rate, spread


class Large:
    def __init__(self):
        self.summary = None

    def fuzz(self, seconds, seed):
        words = f"--oracle torch --family large --jobs 1 --time {seconds}s --seed {seed}"
        cost, self.summary = campaign(words)
        return self.summary["elements"]["screened"], cost.cpu


def main(rounds=3):
    peer, large = Nnsmith(), Large()
    pairs = [(rate(peer, seed), rate(large, seed)) for seed in range(1, rounds + 1)]
    theirs, ours = zip(*pairs)
    heading("What runs", "Million elements a CPU second")
    row("NNSmith, compared", spread([n * peer.sizes["checked"] / 1e6 for n in theirs], 2))
    row("shapefuzz, screened", spread([n / 1e6 for n in ours], 2))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
