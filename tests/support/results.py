"""Files such as `opvm test --json` saves, with chosen outcomes."""

import json
from pathlib import Path


def saved_results(path, backend="mine.py", message="it is wrong", **ops):
    """Each op is given the status of each dtype that was tested: "pass", "fail" or "unsupported"."""

    def tally(status):
        return {"status": status, "counts": {"wrong" if status == "fail" else status: 1}}

    def finding(dtype):
        words = {"verdict": "wrong", "kind": "value", "message": message, "shown": f"a call\n{message}"}
        return words | {"fails": True, "dtypes": {dtype: 1}, "case": {"dtype": dtype}}

    results = {
        op: {
            "dtypes": {dtype: tally(status) for dtype, status in statuses.items()},
            "findings": [finding(dtype) for dtype, status in statuses.items() if status == "fail"],
            "unsupported": {},
            "replay": None,
        }
        for op, statuses in ops.items()
    }
    content = {
        "format": "opvm test",
        "version": 1,
        "backend": backend,
        "has": dict.fromkeys(ops),
        "ops": results,
    }
    Path(path).write_text(json.dumps(content))
    return path
