"""Copy a thin slice of the recorded calls of some ops into tests/data/FOLDER.

    python tests/data/slice_cases.py FOLDER CORPUS OP...

The folder `cases` has MindSpore's answers, and `torch_cases` has PyTorch's for ops that have none of those.
For each op it keeps every independently worked case, and an even spread of the small recordings.
"""

import json
import sys
from pathlib import Path

HERE = Path(__file__).parent
BYTES_PER_OP = 3200


def spread(lines, budget):
    """Lines from all over the list that fit the budget, and at least the shortest."""
    small = [line for line in lines if len(line) <= budget / 3] or sorted(lines, key=len)[:1]
    for step in range(1, len(small) + 1):
        if sum(map(len, small[step // 2 :: step])) <= budget:
            return small[step // 2 :: step]
    return small[:1]


def main(folder, corpus, names):
    disputed = {json.loads(line)["id"] for line in (HERE / "disputed.jsonl").read_text().splitlines()}
    worked = [line for path in sorted(corpus.glob("reported/*.jsonl")) for line in path.open()]
    for name in names:
        lines = [line for path in corpus.glob(f"*/{name}.jsonl") for line in path.open()]
        lines = [line for line in lines if json.loads(line)["id"] not in disputed]
        kept = spread([line for line in lines if '"raises"' not in line], BYTES_PER_OP * 0.85)
        kept += spread([line for line in lines if '"raises"' in line], BYTES_PER_OP * 0.15)
        kept += [line for line in worked if json.loads(line)["op"] == name]
        if kept:
            (HERE / folder / f"{name}.jsonl").write_text("".join(kept))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), sys.argv[3:])
