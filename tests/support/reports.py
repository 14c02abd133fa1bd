"""A report may gain keys within one version of its format."""


def only_keys_of(sample, report):
    """`report` without the keys that `sample` lacks, at any depth."""
    if isinstance(sample, dict) and isinstance(report, dict):
        return {key: only_keys_of(sample[key], value) for key, value in report.items() if key in sample}
    if isinstance(sample, list) and isinstance(report, list) and len(sample) == len(report):
        return list(map(only_keys_of, sample, report))
    return report
