"""One short run of every command, each on what `PREPARATION` leaves in a folder."""

from dataclasses import dataclass

_INIT = "--series examples/logins-hosts.txt --start 2026-03-02 --window 1h --epsilon 1"
_LOGINS = "examples/logins.csv.gz"

PREPARATION = [
    "keygen site.key",
    "flows traffic.pcap -o flows.csv",
    "anonymize examples/office.pcap --key site.key -o shared.pcap",
    "multiview examples/office.pcap --views 2 -o bundle",
    "views bundle -o views",
    "synth real.csv --epsilon 6.7 -o synthetic.csv --save-model table.model",
    f"outsource init site.ledger {_INIT}",
    "outsource propose client.state site.terms.json",
    f"outsource release site.ledger client.proposal-001.json {_LOGINS}",
    "outsource propose other.state site.terms.json",
    "outsource analyse other.state site.release-001.json",
]


@dataclass(frozen=True)
class Case:
    line: str
    libraries: str
    """The large ones that it uses."""
    outputs: str
    """Groups, parted by semicolons, that appear in this order. Each is whole or absent."""


_TABLES = "numpy pandas pyarrow"
_CAPTURES = "numpy llvmlite cryptography"
_DP = f"{_TABLES} scipy cryptography dp_accounting"
_TENSORFLOW = "tensorflow scipy"  # It imports scipy where it finds it.
_SKLEARN = "scipy sklearn rich"  # scikit-learn imports rich where it finds it.

CASES = {
    "keygen": Case("keygen new.key", "", "new.key"),
    "anonymize": Case(
        "anonymize examples/office.pcap traffic.pcap --key site.key -o out",
        _CAPTURES,
        "out/office.anon.pcap; out/traffic.anon.pcap",
    ),
    "anonymize-table": Case(
        "anonymize flows.csv --key site.key -o out.csv", f"{_TABLES} {_CAPTURES}", "out.csv"
    ),
    "multiview": Case(
        "multiview examples/office.pcap --views 2 -o out",
        _CAPTURES,
        "out.secret.json; out/manifest.json out/seed.pcap",
    ),
    "views": Case("views bundle -o out", _CAPTURES, "out/view-01.pcap out/view-02.pcap"),
    "reveal": Case("reveal bundle.secret.json views -o out.pcap", _CAPTURES, "out.pcap"),
    "flows": Case("flows traffic.pcap -o out.csv", "numpy llvmlite", "out.csv"),
    "schema": Case("schema real.csv -o out.json", _TABLES, "out.json"),
    "synth": Case(
        "synth real.csv --epsilon 6.7 -o out.csv --save-model out.model",
        f"{_DP} tensorflow",
        "out.csv out.csv.privacy.json out.model",
    ),
    "sample": Case(
        "sample table.model -o out.csv", f"{_TABLES} {_TENSORFLOW}", "out.csv out.csv.privacy.json"
    ),
    "evaluate": Case(
        "evaluate real.csv synthetic.csv -o out.html --json out.json",
        f"{_TABLES} {_SKLEARN} xgboost jinja2",
        "out.html out.json",
    ),
    "evaluate-capture": Case(
        "evaluate examples/office.pcap shared.pcap -o out.html",
        f"{_CAPTURES} scapy jinja2",
        "out.html",
    ),
    "detect": Case(
        "detect outliers real.csv -o out.csv", f"{_DP} {_SKLEARN} tensorflow", "out.csv"
    ),
    "outsource-release": Case(
        f"outsource release site.ledger other.proposal-002.json {_LOGINS} -o out.json",
        f"{_TABLES} cryptography",
        "out.json out.json.privacy.json",
    ),
    "outsource-analyse": Case(
        "outsource analyse client.state site.release-001.json",
        f"{_TABLES} scipy",
        "client.findings-001.csv; client.proposal-002.json",
    ),
    "outsource-status": Case("outsource status site.ledger", "numpy", ""),
}
