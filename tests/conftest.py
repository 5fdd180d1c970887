import hypothesis
import jax
import matplotlib
import pytest
from matplotlib import pyplot

jax.config.update("jax_numpy_dtype_promotion", "strict")
jax.config.update("jax_numpy_rank_promotion", "raise")
matplotlib.use("Agg")
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")
ON_GPU = jax.default_backend() == "gpu"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not ON_GPU:
        pytest.skip("needs a GPU")


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(params=["scan", "fused"])
def engine(request):
    return request.param


@pytest.fixture
def on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.fixture(
    params=["native"] + [pytest.param("no-avx512", marks=pytest.mark.slow)] * (not ON_GPU)
)
def features(request, monkeypatch):
    """Compile kernels for this processor, and for one without AVX-512."""
    monkeypatch.setenv("JAXBANDIT_CPU_FEATURES", "" if request.param == "native" else "-avx512f")


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run the command line in an empty folder. Gives its status, output and errors."""
    from jaxbandit.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["jaxbandit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return run
