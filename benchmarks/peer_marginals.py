"""Read a network and compute all its marginals with a peer. As a script: PEER MODEL EVIDENCE.json."""

import json
import sys
from pathlib import Path

Marginals = dict[str, list[float]]


def pyagrum(path: Path, evidence: dict[str, str]) -> Marginals:
    import pyagrum as gum

    gum.setNumberOfThreads(1)
    network = gum.loadBN(str(path))
    engine = gum.LazyPropagation(network)
    engine.setNumberOfThreads(1)
    engine.setEvidence(evidence)
    engine.makeInference()
    return {name: engine.posterior(name).tolist() for name in network.names()}


def pgmpy(path: Path, evidence: dict[str, str]) -> Marginals:
    from pgmpy import readwrite
    from pgmpy.inference import VariableElimination

    reader = {".bif": readwrite.BIFReader, ".bifxml": readwrite.XMLBIFReader, ".net": readwrite.NETReader}[path.suffix]
    network = reader(str(path)).get_model()
    engine, hidden = VariableElimination(network), [name for name in network if name not in evidence]
    return {name: engine.query([name], evidence, show_progress=False).values.tolist() for name in hidden}


if __name__ == "__main__":
    peer = {"pyagrum": pyagrum, "pgmpy": pgmpy}[sys.argv[1]]
    print(json.dumps(peer(Path(sys.argv[2]), json.loads(Path(sys.argv[3]).read_text()))))
