"""Each single-volume NIfTI file gets its own row of the conditions, or the order is refused."""

from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest

from objdims import ObjdimsError, api
from recordings import design, noisy, write_category_model, write_nifti
from support import objdims

TRIALS = design(n_conditions=12, n_runs=3).sample(frac=1, random_state=0)
TRIALS = TRIALS.sort_values("run", kind="stable", ignore_index=True)
SHUFFLED = np.random.default_rng(0).permutation(len(TRIALS))
BY_CONDITION = TRIALS.sort_values(["condition", "run"]).index.to_numpy()


def get_responses(trials):
    return noisy(trials, 6).astype(np.float32)


def write_betas(pattern, trials=TRIALS):
    """Write a file for each row. `pattern` may use its columns, `row` and `trial` (in its run)."""
    numbered = trials.assign(row=trials.index + 1, trial=trials.groupby("run").cumcount() + 1)
    paths = [pattern.format(**fields) for fields in numbered.to_dict("records")]
    for path, values in zip(paths, get_responses(trials), strict=True):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        write_nifti(path, values.reshape(3, 2, 1))
    return np.array(paths)


def assert_correct_rdm(paths, sheet, trials=TRIALS):
    sheet.to_csv("trials.csv", index=False)
    actual = api.rdm(responses=list(paths), conditions="trials.csv", distance="correlation")
    expected = api.rdm(responses=get_responses(trials), conditions=trials, distance="correlation")
    np.testing.assert_allclose(actual, np.tile(expected, (len(actual), 1)), atol=1e-5)
    return actual


def assert_refused(paths, sheet, message="order.*Add a column"):
    with pytest.raises(ObjdimsError, match=message):
        api.rdm(responses=list(paths), conditions=sheet)


@pytest.mark.parametrize("arrange", [list, sorted])
@pytest.mark.parametrize(
    "pattern",
    [
        "beta_{row}.nii",
        "run{run}/beta_{trial:04}.nii",
        "run{run}/beta_{trial}.nii.gz",
        "run{run}/beta_{row}.nii",
        "block{run}/beta_{trial:04}.nii",
        "sub-01_run-{run}_trial-{trial}_beta.nii",
        "run{run}_beta_{trial}.nii",
    ],
)
def test_numbered_files_are_read_from_a_list_or_a_glob(pattern, arrange):
    assert_correct_rdm(arrange(write_betas(pattern)), TRIALS)


@pytest.mark.parametrize("pattern", ["run{run}/beta_{trial:02}.nii", "run-{run}_b{trial}.nii"])
def test_run_10_follows_run_2_unless_the_sheet_has_it_first(pattern):
    trials = design(n_conditions=4, n_runs=11)
    assert_correct_rdm(sorted(write_betas(pattern, trials)), trials, trials)
    paths = write_betas(pattern, trials)
    rows = trials.sort_values("run", key=lambda runs: runs.astype(str), kind="stable").index
    assert_correct_rdm(paths[rows], trials.loc[rows], trials)


def test_directories_out_of_order_are_refused_without_runs_to_settle_it():
    paths = write_betas("run{run}/beta_{trial:04}.nii")
    assert_refused(np.roll(paths, 12), TRIALS[["condition"]])
    assert_correct_rdm(np.roll(paths, 12), TRIALS)


@pytest.mark.parametrize("pattern", ["beta_{row:04}.nii", "run{run}/beta_{trial:04}.nii"])
def test_an_arbitrary_order_is_refused_and_one_that_follows_the_sheet_is_kept(pattern):
    paths = write_betas(pattern)
    assert_refused(paths[SHUFFLED], TRIALS)
    assert_correct_rdm(paths[BY_CONDITION], TRIALS.loc[BY_CONDITION])


def test_paths_whose_runs_contradict_the_sheet_are_refused():
    paths = write_betas("run{run}/beta_{trial:04}.nii")
    assert_refused(paths, TRIALS.loc[BY_CONDITION], "order.*runs in their paths")


def test_numbers_that_cross_the_directories_are_refused():
    assert_refused(sorted(write_betas("part{trial}/beta_{row:04}.nii")), TRIALS[["condition"]])


@pytest.mark.parametrize("pattern", ["run{run}/b_{condition}.nii", "b_{condition}_{run}.nii"])
def test_files_named_by_condition_must_agree_with_the_sheet(pattern):
    paths = write_betas(pattern)
    assert_correct_rdm(paths, TRIALS)
    assert_refused(sorted(paths), TRIALS, "order.*row 1 of conditions.csv has 'obj")


def test_named_directories_keep_their_order_unless_it_is_alphabetical():
    trials = TRIALS.assign(phase=TRIALS["run"].map({1: "pre", 2: "mid", 3: "post"}))
    paths = write_betas("{phase}/beta_{trial:04}.nii", trials)
    assert_correct_rdm(paths, TRIALS)
    assert_refused(sorted(paths), TRIALS)


SPELLINGS = {
    "relative": lambda path: path,
    "absolute": lambda path: str(Path(path).absolute()),
    "another machine": lambda path: "D:\\study\\" + path.replace("/", "\\").upper(),
    "no suffix": lambda path: path.removesuffix(".nii"),
    "SPM": lambda path: f"./{path},1",
    "base name and run": lambda path: Path(path).name,
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("title", ["file", "image", "anything"])
def test_a_column_that_names_the_files_is_followed(title, spelling):
    paths = write_betas("glm/run{run}/beta_{trial:04}.nii")
    sheet = TRIALS.assign(**{title: list(map(SPELLINGS[spelling], paths))})
    assert_correct_rdm(sorted(paths), sheet.loc[SHUFFLED])


def test_a_column_of_beta_numbers_or_of_conditions_names_files_too():
    paths = write_betas("beta_{row:04}.nii")
    assert_correct_rdm(paths, TRIALS.assign(beta=TRIALS.index + 1).loc[SHUFFLED])
    assert_correct_rdm(sorted(write_betas("run{run}/{condition}.nii")), TRIALS)


def test_files_that_the_column_omits_are_set_aside_and_check_shows_each_row():
    paths = write_betas("beta_{row:04}.nii")
    extra_paths = [write_nifti(name, np.ones((3, 2, 1))) for name in ("beta_0099.nii", "mask.nii")]
    sheet = TRIALS.assign(file=paths).loc[SHUFFLED]
    sheet = pd.concat([sheet, pd.DataFrame({"condition": ["n/a"], "run": 1})])
    assert_correct_rdm([*paths, *extra_paths], sheet)
    write_category_model(sorted(set(TRIALS["condition"])))
    flags = "--conditions", "trials.csv", "--model-rdms", "kind.csv"
    output = " ".join(objdims("check", "--responses", *paths, *extra_paths, *flags).split())
    assert f"as 'file' names them: row 1 is {paths[SHUFFLED[0]]}, row 2 is" in output
    assert "2 response files, which are set aside: beta_0099.nii, mask.nii" in output


def test_a_faulty_file_column_is_refused():
    paths = write_betas("run{run}/beta_{trial:04}.nii")
    names = [Path(path).name for path in paths]
    assert_refused(paths[1:], TRIALS.assign(file=paths), "row 1: 'file' has .* not among")
    assert_refused(paths, TRIALS.assign(file=[paths[1], *paths[1:]]), "several rows.*order")
    assert_refused(paths, TRIALS.assign(file=paths, copy=paths[::-1]), "different orders")
    assert_refused(paths, TRIALS.assign(file=names)[["condition", "file"]][::-1], "order")
    assert_refused(paths, pd.DataFrame({"file": paths}), "--condition-column")
    assert_refused([*paths, paths[0]], TRIALS, "more than once")
    renamed = [f"old_{row}.nii" for row in SHUFFLED]
    assert_refused(paths, TRIALS.assign(file=renamed), "order.*lists other files")


def test_two_series_in_one_directory_are_two_regions():
    paths = [*write_betas("beta_{row:04}.nii"), *write_betas("spmT_{row:04}.nii")]
    actual = assert_correct_rdm(paths, TRIALS.assign(file=paths[:36]))
    assert actual.index.get_level_values("region").tolist() == ["beta", "spmT"]


@pytest.mark.parametrize("layout", ["shared sheet", "full paths", "subject column"])
def test_one_sheet_serves_several_subjects(layout):
    paths = [write_betas(f"sub-0{n}/run{{run}}/beta_{{trial}}.nii") for n in (1, 2)]
    relative_paths = [path.partition("/")[2] for path in paths[0]]
    sheets = {
        "shared sheet": [TRIALS.assign(file=relative_paths)],
        "full paths": [TRIALS.assign(file=subject_paths) for subject_paths in paths],
        "subject column": [TRIALS.assign(file=relative_paths, subject=n) for n in (1, 2)],
    }
    sheet = pd.concat(sheets[layout]).sample(frac=1, random_state=0)
    assert len(assert_correct_rdm(sorted(np.concatenate(paths)), sheet)) == 2


def test_paths_and_loaded_images_in_python_follow_the_column():
    paths = write_betas("run{run}/beta_{trial:04}.nii.gz")
    sheet = TRIALS.assign(file=paths).loc[SHUFFLED]
    expected = api.rdm(responses=get_responses(TRIALS), conditions=TRIALS)
    images = list(map(nibabel.load, paths))
    for responses in (Path().glob("run*/*"), sheet["file"], images, {"V1": list(paths)}):
        actual = api.rdm(responses=responses, conditions=sheet)
        np.testing.assert_allclose(actual, expected, atol=1e-4)
    assert actual.index.get_level_values("region").tolist() == ["V1"]


@pytest.mark.parametrize("has_column", [True, False])
def test_a_study_file_and_its_repository_read_the_same_rows(has_column, monkeypatch):
    paths = write_betas("glm/sub-01/run{run}/beta_{trial}.nii")
    sheet = TRIALS.assign(file=paths).loc[SHUFFLED] if has_column else TRIALS
    sheet.to_csv("trials.csv", index=False)
    api.rdm(responses=get_responses(TRIALS), conditions=TRIALS, out="truth.csv")
    Path("study.yaml").write_text(
        f"responses: [{', '.join(sorted(paths))}]\nconditions: trials.csv\n"
        "model_rdms: truth.csv\nmodel_rdm_kind: dissimilarity\nn_permutations: 19\n"
    )
    objdims("init", "repo", "study.yaml")
    monkeypatch.chdir("repo")
    objdims("stage", "prepare", "repo")
    objdims("stage", "analyse", "repo")
    subjects = pd.read_csv("tables/repo/brain_subjects.csv")
    assert subjects["subject"].tolist() == ["sub-01"]
    assert subjects["r"].min() > 0.999
