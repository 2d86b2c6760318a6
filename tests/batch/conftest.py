import oracles
import pytest
import strategies


@pytest.fixture
def models(tmp_path):
    """A directory of six small grids, each with evidence and its true log Z beside it."""
    folder = tmp_path / "models"
    folder.mkdir()
    for seed in range(6):
        network = strategies.grid(2, 3, seed=seed)
        (folder / f"m{seed}.uai").write_text(strategies.as_uai(network))
        (folder / f"m{seed}.uai.evid").write_text("1 0 1")
        first = network.variables[0]
        z = sum(oracles.worlds(network, {first.name: first.states[1]}).values())
        (folder / f"m{seed}.uai.PR").write_text(f"PR\n{oracles.log10(z)}\n")
    return folder
