import pytest

from studies import SURVIVAL
from support import DATA, write_table


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public test data are not at ../shared/data")
    return DATA


@pytest.fixture(autouse=True)
def skip_figure_encoding(request, monkeypatch):
    """Build a report's figures, but write blank ones, in the tests that check only its numbers."""
    if request.path.parent.name in ("estimators", "io", "model", "preprocessing", "workflows"):
        from matplotlib.figure import Figure

        from radiomics_outcome.reporting import figures

        encode = figures._encode_for_print
        monkeypatch.setattr(figures, "_encode_for_print", lambda _: encode(Figure((0.1, 0.1))))


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """The command line, in a temporary directory. It returns the combined stdout and stderr."""
    from radiomics_outcome.cli.main import main

    def run(*arguments, succeeds=True):
        monkeypatch.setattr("sys.argv", ["radiomics-outcome", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = "".join(capsys.readouterr()) + str(exit_info.value.code or "")
        assert (not exit_info.value.code) == succeeds, output
        return output

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def train(run, tmp_path):
    """Trains m.romodel on these columns. `recipe` is a name, or the text of a file."""

    def train(columns, *options, outcome=SURVIVAL, recipe="cox", succeeds=True):
        write_table(tmp_path / "table.csv", columns)
        if ":" in recipe:
            (tmp_path / "recipe.yaml").write_text(recipe)
            recipe = "recipe.yaml"
        files = ("--features", "table.csv", "--out", "m.romodel", "--report", "report")
        return run("train", *files, "--recipe", recipe, *outcome, *options, succeeds=succeeds)

    return train
