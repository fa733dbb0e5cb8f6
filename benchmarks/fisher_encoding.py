"""One improved Fisher vector of 25,000 real descriptors, 512 wide, with 16 components: ours, scikit-image, VLFeat."""

import ctypes
import ctypes.util
import sys
import timeit
from pathlib import Path

import numpy as np
import skimage.feature
from numpy.typing import NDArray
from sklearn.mixture import GaussianMixture

import replicate
from common import SCALES, arguments, drawn, report, vocabulary
from replicate.coding.gmm import Mixture
from replicate.datasets.images import open_image
from replicate.features.network import Network
from replicate.features.pyramid import crop

VL_TYPE_FLOAT, VL_FISHER_FLAG_IMPROVED = 1, 3


def main() -> None:
    """The best of seven turns each. All three get float32."""
    options = arguments(__doc__, samples=25_000)
    network, sets = Network("vgg16", device="cpu"), []
    for sample in drawn("stanford40", options.data, options.samples):
        if sum(map(len, sets)) < options.samples:
            maps = network.descriptors(crop(open_image(sample.image), sample.box), SCALES)
            sets += [level.flatten(0, 1).numpy() for level in maps]
    x = np.concatenate(sets)[: options.samples]
    weights, means, variances = mixture = Mixture(*(part.astype(np.float32) for part in vocabulary()))
    model = GaussianMixture(len(weights), covariance_type="diag")
    model.weights_, model.means_, model.covariances_, model.precisions_cholesky_ = *mixture, variances**-0.5
    library = ctypes.CDLL(str(next(Path(sys.prefix, "lib").glob("libvl.*"), None) or ctypes.util.find_library("vl")))

    def vlfeat() -> NDArray:
        vector = np.empty(2 * means.size, np.float32)
        width, components, count = map(ctypes.c_size_t, (x.shape[1], len(weights), len(x)))
        inputs = (means.ctypes, width, components, variances.ctypes, weights.ctypes, x.ctypes, count)
        library.vl_fisher_encode(vector.ctypes, VL_TYPE_FLOAT, *inputs, VL_FISHER_FLAG_IMPROVED)
        return vector

    contenders = {
        "ours": lambda: replicate.fisher_vector(x, *mixture),
        "scikit-image": lambda: skimage.feature.fisher_vector(x, model, improved=True),
        "VLFeat": vlfeat,
    }
    turns = np.array([[timeit.timeit(each, number=1) for each in contenders.values()] for _ in range(7)])
    seconds = dict(zip(contenders, turns.min(axis=0).round(4).tolist(), strict=True))
    report(options, {"descriptors": len(x), "seconds": seconds, "cosine": float(contenders["ours"]() @ vlfeat())})


if __name__ == "__main__":
    main()
