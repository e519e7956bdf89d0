"""The works that a report's methods may cite."""

import re
from collections.abc import Iterable

_WORKS = {
    "Dekker et al. 2007": "Dekker, D., Krackhardt, D., & Snijders, T. A. B. (2007). Sensitivity of "
    "MRQAP tests to collinearity and autocorrelation conditions. Psychometrika, 72(4), 563-581.",
    "Dupré la Tour et al. 2022": "Dupré la Tour, T., Eickenberg, M., Nunez-Elizalde, A. O., & "
    "Gallant, J. L. (2022). Feature-space selection with banded ridge regression. NeuroImage, 264, "
    "119728.",
    "Freedman and Lane 1983": "Freedman, D., & Lane, D. (1983). A nonstochastic interpretation of "
    "reported significance levels. Journal of Business & Economic Statistics, 1(4), 292-298.",
    "Kaniuth and Hebart 2022": "Kaniuth, P., & Hebart, M. N. (2022). Feature-reweighted "
    "representational similarity analysis: A method for improving the fit between computational "
    "models, brains, and behavior. NeuroImage, 257, 119294.",
    "Lee 2021": "Lee, D. (2021). Which deep learning model can best explain object representations "
    "of within-category exemplars? Journal of Vision, 21(10), 12.",
    "Nadeau and Bengio 2003": "Nadeau, C., & Bengio, Y. (2003). Inference for the generalization "
    "error. Machine Learning, 52(3), 239-281.",
    "Nili et al. 2014": "Nili, H., Wingfield, C., Walther, A., Su, L., Marslen-Wilson, W., & "
    "Kriegeskorte, N. (2014). A toolbox for representational similarity analysis. PLoS "
    "Computational Biology, 10(4), e1003553.",
    "Peterson et al. 2018": "Peterson, J. C., Abbott, J. T., & Griffiths, T. L. (2018). Evaluating "
    "(and improving) the correspondence between deep neural networks and human representations. "
    "Cognitive Science, 42(8), 2648-2669.",
    "St-Yves and Naselaris 2018": "St-Yves, G., & Naselaris, T. (2018). The feature-weighted "
    "receptive field: An interpretable encoding model for complex feature spaces. NeuroImage, 180, "
    "188-202.",
    "Sundararajan et al. 2017": "Sundararajan, M., Taly, A., & Yan, Q. (2017). Axiomatic "
    "attribution for deep networks. Proceedings of Machine Learning Research, 70, 3319-3328.",
    "Walbrin et al. 2024": "Walbrin, J., Sossounov, N., Mahdiani, M., Vaz, I., & Almeida, J. "
    "(2024). Fine-grained knowledge about manipulable objects is well-predicted by contrastive "
    "language image pre-training. iScience, 27, 110297.",
    "Walther et al. 2016": "Walther, A., Nili, H., Ejaz, N., Alink, A., Kriegeskorte, N., & "
    "Diedrichsen, J. (2016). Reliability of dissimilarity measures for multi-voxel pattern "
    "analysis. NeuroImage, 137, 188-200.",
}


def cited_in(paragraphs: Iterable[str]) -> list[str]:
    text = re.sub(r"[(),]", "", " ".join(paragraphs))
    return [work for citation, work in _WORKS.items() if citation in text]
