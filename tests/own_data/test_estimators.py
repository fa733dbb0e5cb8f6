import csv
import io
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.utils import estimator_checks, get_tags

import replicate
from miniatures import SMALL, SMALL_OPTIONS, small
from replicate import MopCNN, PooledFeature, ReplicateError, ScaleCodedFisher, fisher_vector
from replicate.cli import main
from replicate.evaluation.balanced import balanced_classifiers
from replicate.features.network import Network
from replicate.features.pyramid import crop

ESTIMATORS = {
    "fc": PooledFeature("resnet18"),
    "absolute": ScaleCodedFisher(**SMALL),
    "mop-spp": MopCNN(backbone="resnet18"),
}


@pytest.mark.parametrize("method", ESTIMATORS)
def test_commands_estimators_and_run_give_the_same_scores(folder, tmp_path, capsys, method):
    for path in list(folder.glob("*/*")):
        target = tmp_path / "sorted" / ("test" if "2" in path.name else "train") / path.parent.name
        target.mkdir(parents=True, exist_ok=True)
        shutil.move(path, target)
    source, dataset = str(tmp_path / "sorted"), replicate.read_dataset(tmp_path / "sorted")
    (expected,) = replicate.run(dataset, [method], **small(method)).scores(method)
    options = SMALL_OPTIONS if method == "absolute" else SMALL_OPTIONS[:2]

    for command in ("run", "evaluate"):
        assert main([command, source, "--methods", method, "--out", str(tmp_path / command), *options]) == 0
        np.testing.assert_array_equal(replicate.load_record(tmp_path / command).scores(method)[0], expected)

    assert main(["fit", source, "--method", method, "--out", str(tmp_path / "model"), *options]) == 0
    capsys.readouterr()
    assert main(["predict", str(tmp_path / "model"), f"{source}/test"]) == 0
    predicted = [row[3:6] for row in csv.reader(io.StringIO(capsys.readouterr().out))][1:]
    np.testing.assert_allclose(np.array(predicted, float), expected, atol=1e-3)

    train, test = ([dataset.samples[row].image for row in side] for side in dataset.splits[0])
    estimator = clone(ESTIMATORS[method])
    known, new = estimator.fit_transform(train), estimator.transform(test)
    coefficients, biases, _ = balanced_classifiers(known @ known.T, dataset.labels[dataset.splits[0].train])
    np.testing.assert_allclose(new @ known.T @ coefficients + biases, expected, atol=1e-3)


def test_estimators_give_the_vectors_of_evaluates_default_methods(folder):
    dataset = replicate.read_dataset(folder)
    record, (train, test) = replicate.run(dataset), dataset.splits[0]
    paths = np.array([sample.image for sample in dataset.samples])
    for method, estimator in {
        "fc-area": PooledFeature(settings={"fc_view": {"size": "area"}}),
        "fv-area": ScaleCodedFisher("fv-area"),
        "one-pass": ScaleCodedFisher("one-pass"),
    }.items():
        known, new = estimator.fit_transform(paths[train][::-1])[::-1], estimator.transform(paths[test])
        coefficients, biases, _ = balanced_classifiers(known @ known.T, dataset.labels[train])
        np.testing.assert_allclose(new @ known.T @ coefficients + biases, record.scores(method)[0][test], atol=1e-3)


def test_the_fisher_estimator_gives_the_papers_vector_for_any_kind_of_input(folder):
    paths = sorted(folder.glob("*/*"))
    estimator = ScaleCodedFisher(**SMALL, n_components=2)
    with pytest.raises(NotFittedError):
        estimator.transform(paths)
    image = Image.open(paths[0])
    (vector, *others) = estimator.fit(paths).transform([paths[0], str(paths[0]), image, np.asarray(image)])
    others += [*estimator.transform(np.asarray(image)), *estimator.transform(str(paths[0]))]
    assert len(others) == 5 and all(np.allclose(vector, other, atol=1e-6) for other in others)
    maps = Network("resnet18", "layer3", "cpu").descriptors(crop(image, longer_side=500), SMALL["scales"])
    (fitted,) = estimator.coders_[0].vocabularies.values()
    expected = [fisher_vector(level.half().flatten(0, 1).numpy(), *fitted.mixture) for level in maps]
    np.testing.assert_allclose(vector, np.concatenate(expected) / 3**0.5, atol=2e-4)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).transform(paths[:1])[0], others[-1])
    with pytest.raises(ReplicateError, match="needs boxes"):
        clone(estimator).set_params(coding="relative").fit(paths)


@pytest.mark.parametrize(
    ("estimator", "grid"),
    [
        (ScaleCodedFisher(**SMALL, n_components=2), {"scalecodedfisher__coding": ["fv", "absolute"]}),
        (MopCNN(backbone="resnet18", patch_dimensions=8), {"mopcnn__n_centres": [2, 4]}),
    ],
)
def test_a_grid_search_makes_one_network_pass(folder, passes, estimator, grid):
    paths = sorted(folder.glob("*/*"))
    clone(estimator).fit(paths)
    passes.clear()
    search = GridSearchCV(make_pipeline(estimator, LinearSVC()), grid, cv=3, error_score="raise")
    assert search.fit(paths, [path.parent.name for path in paths]).best_score_ > 0.6 and not passes


@pytest.mark.parametrize("estimator", ESTIMATORS.values(), ids=ESTIMATORS)
@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_estimator_tags_renamed",
        "check_valid_tag_types",
        "check_no_attributes_set_in_init",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_parameters_default_constructible",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_transformers_unfitted",
    ],
)
def test_scikit_learns_checks_that_need_no_table_of_numbers(estimator, check):
    assert not get_tags(estimator).input_tags.two_d_array
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


def test_tables_go_in_and_come_out(table, folder):
    frame = pd.read_csv(table()).iloc[::-2]
    frame["path"] = [str(folder / path) for path in frame["path"]]
    columns = ["path", "left", "top", "right", "bottom"]
    both = make_column_transformer((PooledFeature("resnet18"), columns), ("passthrough", ["left"]))
    found = both.set_output(transform="pandas").fit_transform(frame)
    assert found.index.equals(frame.index) and found.columns[0] == "pooledfeature__pooledfeature0"
    pairs = [(path, box) for path, *box in frame[columns].to_numpy()]
    np.testing.assert_array_equal(found.iloc[:, :512], PooledFeature("resnet18").fit_transform(pairs))


def test_a_random_state_decides_the_vocabulary(folder):
    paths = sorted(folder.glob("*/*"))
    first, same, other = (
        ScaleCodedFisher(**SMALL, random_state=np.random.RandomState(seed)).fit_transform(paths) for seed in (1, 1, 2)
    )
    assert np.array_equal(first, same) and not np.array_equal(first, other)


@pytest.mark.parametrize("method", ["absolute", "mop-spp"])
def test_the_order_of_the_images_does_not_change_what_is_fitted(folder, method):
    paths = sorted(folder.glob("*/*"))
    few = {"absolute": {"vocabulary": {"images": 4}}, "mop-spp": {"mop_sizes": {"fitting_patches": 90}}}
    estimator = clone(ESTIMATORS[method]).set_params(settings=few[method])
    forwards, backwards = (estimator.fit(order).transform(paths[:2]) for order in (paths, paths[::-1]))
    np.testing.assert_array_equal(forwards, backwards)
