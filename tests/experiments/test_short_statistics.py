import numpy as np

import replicate
from replicate.coding import scale_coding
from replicate.experiments.studies import short_statistics as study


def test_they_are_the_first_training_persons_of_every_second_class_and_survive_rounding(data, tmp_path):
    dataset = replicate.read_dataset("stanford40", data)
    variants = {"short": {"method": "fv", "vocabulary": {"components": 2, "pca": 8}}}
    short = study.measure_short_statistics(dataset, 2, profile="quick", scales=[1, 2], variants=variants)
    training = [dataset.samples[row].id for row in dataset.splits[0].train]
    expected = [id for name in dataset.classes[::2] for id in [id for id in training if id.startswith(name)][:2]]
    assert list(short.ids) == expected and short.statistics.shape == (len(expected), 2, 2, 17)
    np.testing.assert_allclose(short.statistics[..., 0].sum(axis=-1), short.descriptors, rtol=1e-4)

    study.save_short_statistics(tmp_path / "short.npz", short)
    again = study.load_short_statistics(tmp_path / "short.npz")
    weights = scale_coding.absolute_weights(short.scales)
    for exact, rounded in zip(short.statistics, again.statistics, strict=True):
        first, second = (scale_coding.scale_coded(each, weights, again.mixture) for each in (exact, rounded))
        assert first @ second > 0.99
