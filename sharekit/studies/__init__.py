"""The papers' experiments. Each module has a `run(setting)` that returns `Results`."""

STUDIES = (
    "nsl-kdd",
    "membership",
    "multiview",
    "outliers",
    "backdoor",
    "logs",
    "convergence",
    "outsourcing",
)
