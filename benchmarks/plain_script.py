"""Scale coding as one would write it with torchvision, scikit-image and scikit-learn, for `whole_run.py`.

It keeps all descriptors in memory, which spares it a second pass, and would not fit a real data set.
"""

import numpy as np
import skimage.feature
from numpy.typing import NDArray
from PIL import Image
from sklearn.mixture import GaussianMixture
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from baselines import plain_loop, torchvision_vgg16
from common import SCALES
from replicate.datasets.dataset import Dataset
from replicate.features.sizes import grow


def scores(dataset: Dataset) -> dict[str, NDArray]:
    """Test scores of `fv`, `absolute` and `relative`."""
    model, (train, test), rng = torchvision_vgg16(), dataset.splits[0], np.random.default_rng(0)
    descriptors = []
    for _, path, box in dataset.samples:
        image = Image.open(path).convert("RGB")
        maps = plain_loop(model, image.crop(grow(box, image.size)), SCALES)
        descriptors.append([level[0].flatten(1).T.numpy() for level in maps])
    drawn = np.concatenate([rng.permutation(np.concatenate(descriptors[row]))[:100] for row in train])
    gmm = GaussianMixture(16, covariance_type="diag", reg_covar=1e-4 * drawn.var(axis=0).max(), random_state=0)
    gmm.fit(drawn)

    def vector(sets: list[NDArray], groups: NDArray, count: int) -> NDArray:
        members = ([x for x, own in zip(sets, groups, strict=True) if own == group] for group in range(count))
        empty = np.zeros(gmm.weights_.size + 2 * gmm.means_.size)
        return np.concatenate(
            [skimage.feature.fisher_vector(np.concatenate(x), gmm, improved=True) if x else empty for x in members]
        )

    sizes = np.array([sum(sample.box.size) for sample in dataset.samples])
    results = {}
    for method, cuts in {"fv": [], "absolute": [1.15, 1.85], "relative": [1.15, 1.85]}.items():
        factors = sizes / sizes[train].mean() if method == "relative" else np.ones(len(sizes))
        groups = np.searchsorted(cuts, np.outer(factors, SCALES))
        x = normalize([vector(sets, own, len(cuts) + 1) for sets, own in zip(descriptors, groups, strict=True)])
        svm = LinearSVC(loss="hinge", random_state=0).fit(x[train], dataset.labels[train].argmax(axis=1))
        results[method] = svm.decision_function(x[test])
    return results
