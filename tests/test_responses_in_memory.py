"""Objects in memory are handed over with the values, axes and labels that they hold."""

import mne
import nibabel
import numpy as np
import pandas as pd
import pytest
from rsatoolbox.data import Dataset, TemporalDataset
from rsatoolbox.rdm import RDMs
from scipy.spatial.distance import pdist, squareform

from objdims import ObjdimsError, api
from recordings import AFFINE, design, noisy, write_category_model

TRIALS = design()
VALUES = noisy(TRIALS, 6)
VOLUMES = VALUES.T.reshape(3, 2, 1, -1)
MOVIE = noisy(TRIALS, 6, 4)


def compute_rdm(responses, conditions=TRIALS, **options):
    return api.rdm(responses=responses, conditions=conditions, distance="euclidean", **options)


def assert_same_rdm(responses, expected_values, **options):
    actual = compute_rdm(responses, **options)
    np.testing.assert_allclose(actual, compute_rdm(expected_values), rtol=1e-10)
    return actual


def create_epochs(values, channel_types="eeg"):
    info = mne.create_info(values.shape[1], 1024, channel_types)
    return mne.EpochsArray(values, info, tmin=-102 / 1024, metadata=TRIALS[: len(values)])


@pytest.mark.parametrize(
    "image_class",
    ["Nifti1Image", "Nifti2Image", "Nifti1Pair", "AnalyzeImage", "Spm2AnalyzeImage", "MGHImage"],
)
def test_an_image_of_any_class_is_not_cast_to_its_header(image_class):
    create_image = getattr(nibabel, image_class)
    inside = (np.arange(6) > 0).reshape(3, 2, 1)
    mask = create_image(inside.astype("u1"), AFFINE)
    assert_same_rdm(create_image(VOLUMES, AFFINE, mask.header), VALUES[:, 1:], mask=mask)


def test_a_mask_is_not_cast_to_its_header():
    image = nibabel.Nifti1Image(VOLUMES, AFFINE)
    header = nibabel.Nifti1Image(np.ones((3, 2, 1), "u1"), AFFINE).header
    labels = np.array([1, 1, 1, 2035, 2035, 2035.0]).reshape(3, 2, 1)
    atlas = compute_rdm(image, mask=nibabel.Nifti1Image(labels, AFFINE, header))
    assert atlas.index.get_level_values("region").tolist() == ["responses-1", "responses-2035"]
    assert_same_rdm(image, VALUES[:, 3:], mask=nibabel.Nifti1Image(labels > 1, AFFINE, header))


@pytest.mark.parametrize("image_count", [1, 4, 36])
def test_a_list_of_images_is_joined_in_its_order(image_count):
    blocks = np.split(VOLUMES, image_count, axis=3)
    images = [nibabel.Nifti1Image(b[..., 0] if b.shape[3] == 1 else b, AFFINE) for b in blocks]
    assert_same_rdm(images, VALUES)


def test_a_surface_with_more_vertices_than_nifti_1_allows():
    values = noisy(TRIALS, 40_962).astype(np.float32)
    assert_same_rdm(nibabel.MGHImage(values.T[:, None, None], AFFINE), values)


@pytest.mark.parametrize("shape", [(1, 10), (6, 1), (1, 1), (36, 5), (5, 36), (36, 36)])
def test_epochs_keep_their_axes_and_times(shape):
    values = noisy(TRIALS, *shape)
    epochs = create_epochs(values)
    actual = compute_rdm(epochs, None)
    np.testing.assert_allclose(actual.index.get_level_values("time"), epochs.times, atol=1e-9)
    np.testing.assert_allclose(actual, compute_rdm(values, axes="observation,target,time"))


def test_epochs_of_one_time_bin_are_analysed():
    write_category_model(list(TRIALS["condition"][:9]))
    options = {"model_rdms": "kind.csv", "n_permutations": 19, "track": False}
    results = api.run(responses=create_epochs(MOVIE[..., :1]), out="out", **options)
    assert results["timecourse"]["time"].tolist() == pytest.approx([-102 / 1024], abs=1e-4)


def test_dropped_epochs_take_their_metadata_along():
    epochs = create_epochs(noisy(TRIALS, 36, 3)).drop([3, 20])
    expected = compute_rdm(epochs.get_data(), TRIALS.drop([3, 20]))
    np.testing.assert_allclose(compute_rdm(epochs, None), expected)
    with pytest.raises(ObjdimsError, match=r"34 observations.*36 rows.*epochs\.selection"):
        compute_rdm(epochs)


def test_only_brain_channels_are_targets():
    channel_types = ["mag", "ref_meg", "mag", "eog", "ref_meg", "misc"]
    epochs = create_epochs(MOVIE, channel_types)
    actual = assert_same_rdm(epochs, MOVIE[:, [0, 2]])
    assert set(actual.index.get_level_values("region")) == {"responses"}
    write_category_model(list(TRIALS["condition"][:9]))
    notes = api.check(responses=epochs, model_rdms="kind.csv", distance="euclidean")
    assert "do not record the brain: 1, 3, 4, 5." in " ".join(notes)


def test_each_channel_and_frequency_of_epochs_is_a_target():
    epochs = create_epochs(noisy(TRIALS, 3, 64))
    power = epochs.compute_tfr("morlet", [100, 200], n_cycles=2, decim=16)
    assert_same_rdm(power, power.get_data().reshape(36, 6, 4), conditions=None)
    spectrum = epochs.compute_psd()
    assert_same_rdm(spectrum, spectrum.get_data().reshape(36, -1), conditions=None)


def test_datasets_bring_their_conditions_regions_subjects_and_times():
    observations = {"conds": TRIALS["condition"].to_numpy(), "runs": TRIALS["run"].to_numpy()}
    channels = {"roi": ["V1"] * 3 + ["IT"] * 3}
    datasets = [Dataset(VALUES, {"subj": name}, observations, channels) for name in ("zoë", "al")]
    actual = api.rdm(responses=datasets)
    expected = api.rdm(responses=VALUES[:, 3:], conditions=TRIALS)
    np.testing.assert_allclose(actual.loc["responses-IT", "zoë"], expected.iloc[0])
    times = {"time": [0.0, 0.1, 0.2, 0.3]}
    temporal = TemporalDataset(MOVIE, None, observations, None, times)
    actual = assert_same_rdm(temporal, MOVIE, conditions=None)
    assert actual.index.get_level_values("time").tolist() == times["time"]


TABLES = {
    "named index": lambda: pd.DataFrame(VALUES, pd.Index(np.arange(36) * 7, name="event")),
    "float titles": lambda: pd.DataFrame(VALUES, columns=np.arange(6) / 2),
    "two header rows": lambda: pd.DataFrame(
        VALUES, columns=pd.MultiIndex.from_product([["V1", "IT"], list("abc")])
    ),
    "object dtype": lambda: pd.DataFrame(VALUES).astype(object),
    "nullable": lambda: pd.DataFrame(VALUES).astype("Float64"),
    "with its design": lambda: TRIALS.join(pd.DataFrame(VALUES)).assign(stim_onset=range(36)),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_table_has_a_row_for_each_observation(name):
    assert_same_rdm(TABLES[name](), VALUES)


def test_a_table_keeps_its_precision_and_its_axes():
    half_precision = VALUES.astype(np.float16)
    assert_same_rdm(pd.DataFrame(half_precision), half_precision.astype(float))
    square = noisy(TRIALS, 36)
    expected = compute_rdm(square, axes="observation,target")
    np.testing.assert_allclose(compute_rdm(pd.DataFrame(square)), expected)
    assert_same_rdm(pd.DataFrame(VALUES).T, VALUES, axes="target,observation")
    assert_same_rdm(pd.DataFrame(VALUES, columns=list("abcdef")), VALUES[:, :2], targets="a,b")


@pytest.mark.parametrize("dtype", ["u1", "i2", "f2", "?"])
def test_a_narrow_array_gives_the_rdm_of_its_values(dtype):
    values = (np.abs(VALUES * 50) // 40 * 40).astype(dtype)
    np.testing.assert_allclose(compute_rdm(values), compute_rdm(values.astype(float)), rtol=1e-6)


def test_labels_stay_as_they_are():
    labels = ["NA", "nan", "None", "001", "2.0", "a;b", 'say "x", ok', "condition", "café"]
    for conditions in (labels * 4, TRIALS.assign(condition=labels * 4)):
        actual = compute_rdm(VALUES, conditions)
        assert {label for pair in actual.columns for label in pair} == set(labels)
        np.testing.assert_allclose(np.sort(actual), np.sort(compute_rdm(VALUES)))


def test_rdms_with_descriptors_in_any_script():
    names = [f"größe {letter}" for letter in "abcdefgh"] + ["NA", "猫"]
    distances = pdist(np.random.default_rng(0).normal(size=(10, 3)))
    rdms = RDMs(
        np.array([distances, distances * 2]),
        "euclidean",
        {"lab": "Tübingen", "areas": ["é"]},
        {"subject": np.array(["Zoë", "José"])},
        {"conds": names},
    )
    model = pd.DataFrame(squareform(distances), names, names).iloc[::-1, ::-1]
    options = {"rdm_kind": "dissimilarity", "n_permutations": 19, "track": False}
    results = api.run(rdms=rdms, model_rdms={"true": model}, out="out", **options)
    assert set(results["brain_subjects"]["subject"]) == {"Zoë", "José"}
    assert results["brain_subjects"]["r"].tolist() == [1, 1]
    assert rdms.pattern_descriptors["conds"] == names


def create_image(values=VOLUMES, affine=AFFINE):
    return nibabel.Nifti1Image(values, affine)


REFUSALS = {
    "GiftiImage holds no volumes": lambda: {"responses": nibabel.GiftiImage()},
    "complex128 values": lambda: {"responses": create_image(VOLUMES * 1j)},
    "index 1 lies on another grid": lambda: {
        "responses": [create_image(), create_image(affine=np.eye(4))]
    },
    "72 volumes.*several subjects": lambda: {"responses": [create_image(), create_image()]},
    "mask: give a path or a nibabel image": lambda: {
        "responses": create_image(),
        "mask": np.ones((3, 2, 1)),
    },
    "not this EvokedArray": lambda: {"responses": create_epochs(MOVIE).average()},
    "not this list": lambda: {"responses": [[1, 2], [3]]},
    "no good channel.*misc": lambda: {"responses": create_epochs(MOVIE, "misc")},
    "complex values": lambda: {"responses": create_epochs(MOVIE * 1j)},
    "Leave --axes out": lambda: {"responses": create_epochs(MOVIE), "axes": "target,trial,time"},
    "6 observations, but": lambda: {"responses": pd.DataFrame(VALUES.T)},
    "'oops' is not a number": lambda: {
        "responses": pd.DataFrame(VALUES).astype(object).replace(VALUES[3, 2], "oops")
    },
    "Sort both alike": lambda: {"responses": pd.DataFrame(VALUES, TRIALS["condition"][::-1])},
    "both '001' and '1.0'": lambda: {"responses": VALUES, "conditions": ["001", "1.0", "1.0"] * 12},
    "a label for each observation": lambda: {"responses": VALUES, "conditions": np.ones((36, 2))},
}


@pytest.mark.parametrize("message", REFUSALS)
def test_what_cannot_be_handed_over_is_named(message):
    with pytest.raises(ObjdimsError, match=message):
        compute_rdm(**REFUSALS[message]())
