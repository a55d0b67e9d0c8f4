"""Stored results, and resuming."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
from toys import Y, exact_log_z, polynomial

import nestcep
from nestcep import priors
from nestcep.errors import StorageError
from nestcep.parallel.checkpoints import Checkpoints
from nestcep.verification.procedure import WITNESSES


class Counted:
    """A scalar likelihood that can be interrupted."""

    def __init__(self, centre=1.0, stop_at=None, cut=np.inf):
        self.calls, self.centre, self.stop_at, self.cut = 0, centre, stop_at, cut

    def __call__(self, p):
        self.calls += 1
        if self.calls == self.stop_at:
            raise KeyboardInterrupt
        return -50 * (p[0] - self.centre) ** 2 if p[0] < self.cut else -np.inf

    def run(self, folder, **options):
        return nestcep.evidence(nestcep.Model("m", {"x": priors.Uniform(-5, 5)}, self), checkpoint=folder, **options)


def test_a_result_comes_back_whole_and_another_does_not_destroy_it(tmp_path):
    first = nestcep.compare([polynomial(1), polynomial(2)], seed=1, checks="criteria")
    first.save(tmp_path)
    nestcep.compare([polynomial(1)], seed=2).save(tmp_path)
    loaded = nestcep.load(tmp_path / "result-earlier-1.h5")
    assert loaded.as_dict() | {"settings": 0} == first.as_dict() | {"settings": 0}
    np.testing.assert_array_equal(loaded.best.run.log_l_birth, first.best.run.log_l_birth)
    assert len(nestcep.load(tmp_path)) == 1


def test_a_worker_tells_the_jobs_folder_from_another_of_the_same_name(tmp_path):
    with Checkpoints(tmp_path) as held:
        workers = pickle.loads(pickle.dumps(held))
        assert workers.is_visible()
    with Checkpoints(tmp_path):
        assert not workers.is_visible()


def test_format_version_1_still_opens(tmp_path):
    """The file is nestcep 0.1.0's result for toys.polynomial(1), with its samples cut to 200."""
    result = nestcep.load(Path(__file__).parent / "data/result-v1.h5")
    assert result.best.log_z == pytest.approx(exact_log_z(1), abs=0.05)
    assert result.best.samples.shape == (200, 1)
    assert "verified" in result.report(tmp_path).read_text()


def test_format_version_2_still_opens(tmp_path):
    """The file is nestcep 0.2.0's bisector fit of toys.small_star(), which has no evidences, cut to 200 samples."""
    result = nestcep.load(Path(__file__).parent / "data/result-v2.h5")
    assert result.average("distance").median == pytest.approx(1500, rel=0.1)
    assert result.probabilities == {result.best.name: 1}
    assert "unchecked" in result.report(tmp_path).read_text()


@pytest.mark.parametrize("version", [3, 4])
def test_format_versions_3_and_4_still_open(version, tmp_path):
    """The files are results of 0.3.0 and 0.4.0 for toys.polynomial(1) and (2), with their samples cut to 200."""
    result = nestcep.load(Path(__file__).parent / f"data/result-v{version}.h5")
    assert [e.log_z for e in result.values()] == pytest.approx([exact_log_z(1), exact_log_z(2)], abs=0.05)
    assert result.best.search_reach == pytest.approx(0.001)
    assert "verified" in result.report(tmp_path).read_text()


def test_a_damaged_or_newer_file_gives_a_message(tmp_path):
    path = nestcep.load(Path(__file__).parent / "data/result-v1.h5").save(tmp_path)
    with h5py.File(path, "a") as file:
        file.attrs["version"] = 99
    with pytest.raises(nestcep.InputError, match="newer"):
        nestcep.load(tmp_path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(nestcep.InputError, match="damaged"):
        nestcep.load(tmp_path)


def test_an_interrupted_run_resumes_exactly(tmp_path):
    whole = Counted()
    unbroken = whole.run(tmp_path / "a")
    with pytest.raises(KeyboardInterrupt):
        Counted(stop_at=whole.calls // 2).run(tmp_path / "b")
    rest, again = Counted(), Counted()
    assert rest.run(tmp_path / "b").log_z == again.run(tmp_path / "b").log_z == unbroken.log_z
    assert rest.calls < 0.6 * whole.calls
    assert again.calls <= WITNESSES


def test_changed_input_never_reuses_old_work(tmp_path):
    Counted().run(tmp_path)
    assert Counted(centre=2).run(tmp_path).samples["x"].mean() == pytest.approx(2, abs=0.02)
    for y in Y, Y + 1e-6 * (np.arange(20) == 3):
        kept = nestcep.evidence(polynomial(1, y), checkpoint=tmp_path)
        assert kept.log_z == nestcep.evidence(polynomial(1, y), seed=0).log_z


def test_a_change_near_the_peak_alone_is_noticed(tmp_path):
    def run(bump):
        model = nestcep.Model(
            "m",
            {"x": priors.Uniform(-5, 5)},
            lambda p: -50 * (p[:, 0] - 4) ** 2 + bump * (p[:, 0] > 3.4),
            vectorized=True,
        )
        return nestcep.evidence(model, checkpoint=tmp_path).log_z

    assert run(1) - run(0) == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("cuts", [(np.inf, 1.1), (1.1, np.inf), (np.inf, 1.19)], ids=["added", "removed", "small"])
@pytest.mark.parametrize("finished", [True, False])
def test_a_cut_that_changes_a_part_of_the_posterior_is_noticed(cuts, finished, tmp_path):
    """The cuts remove 16% and 3% of it. An unfinished run is stopped near its end."""
    whole = Counted(cut=cuts[0])
    whole.run(tmp_path if finished else None, seed=0)
    if not finished:
        with pytest.raises(KeyboardInterrupt):
            Counted(cut=cuts[0], stop_at=whole.calls - 1000).run(tmp_path)
    assert Counted(cut=cuts[1]).run(tmp_path).log_z == Counted(cut=cuts[1]).run(None, seed=0).log_z


def test_a_truncated_checkpoint_is_reported_and_redone(tmp_path, capsys):
    first = Counted().run(tmp_path)
    (file,) = tmp_path.glob("*.h5")
    file.write_bytes(file.read_bytes()[:1000])
    assert Counted().run(tmp_path).log_z == first.log_z
    assert "damaged or cut short" in capsys.readouterr().err


def test_a_second_job_is_turned_away(tmp_path):
    with Checkpoints(tmp_path), pytest.raises(nestcep.InputError, match="another job"):
        Counted().run(tmp_path)


def test_a_full_disk_gives_a_message_and_keeps_the_old_file(tmp_path, monkeypatch):
    result = nestcep.load(Path(__file__).parent / "data/result-v1.h5")
    before = result.save(tmp_path).read_bytes()

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(StorageError, match="No space left"):
        result.save(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
