"""What is measured, by the title of its table. Each job is made from the store and a count."""

from benchmarks.features import captures, cluster, detection, outsourcing, synthesis, vetting

GROUPS = {
    "Synthesis": synthesis.FEATURES,
    "Vetting": vetting.FEATURES,
    "Anonymizing and flows": captures.FEATURES,
    "Detection": detection.FEATURES,
    "Outsourcing": outsourcing.FEATURES,
    "On a loopback cluster of two workers": cluster.FEATURES,
}
