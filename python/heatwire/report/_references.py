"""The works that a methods paragraph can cite, by citation key."""

from collections.abc import Iterable
from typing import NamedTuple

from heatwire.errors import InputError

# A report lists its references in this order, which is alphabetical.
REFERENCES = {
    "bassett2011": (
        "Bassett DS, Wymbs NF, Porter MA, Mucha PJ, Carlson JM, Grafton ST (2011). Dynamic "
        "reconfiguration of human brain networks during learning. PNAS 108, 7641-7646."
    ),
    "bell2002": (
        "Bell RM, McCaffrey DF (2002). Bias reduction in standard errors for linear regression "
        "with multi-stage samples. Survey Methodology 28, 169-181."
    ),
    "benjamini1995": (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and "
        "powerful approach to multiple testing. Journal of the Royal Statistical Society B 57, "
        "289-300."
    ),
    "bridgeford2021": (
        "Bridgeford EW et al. (2021). Eliminating accidental deviations to minimize "
        "generalization error and maximize replicability: applications in connectomics and "
        "genomics. PLoS Computational Biology 17, e1009279."
    ),
    "cameron2008": (
        "Cameron AC, Gelbach JB, Miller DL (2008). Bootstrap-based improvements for inference "
        "with clustered errors. Review of Economics and Statistics 90, 414-427."
    ),
    "chung1997": (
        "Chung FRK (1997). Spectral Graph Theory. CBMS Regional Conference Series 92, AMS."
    ),
    "crawford1998": (
        "Crawford JR, Howell DC (1998). Comparing an individual's test score against norms "
        "derived from small samples. The Clinical Neuropsychologist 12, 482-486."
    ),
    "dorfler2013": (
        "Dörfler F, Bullo F (2013). Kron reduction of graphs with applications to electrical "
        "networks. IEEE Transactions on Circuits and Systems I 60, 150-163."
    ),
    "gomez2009": (
        "Gómez S, Jensen P, Arenas A (2009). Analysis of community structure in networks of "
        "correlated data. Physical Review E 80, 016114."
    ),
    "gower1966": (
        "Gower JC (1966). Some distance properties of latent root and vector methods used in "
        "multivariate analysis. Biometrika 53, 325-338."
    ),
    "hammond2013": (
        "Hammond DK, Gur Y, Johnson CR (2013). Graph diffusion distance: a difference measure for "
        "weighted graphs based on the graph Laplacian exponential kernel. IEEE GlobalSIP, "
        "419-422."
    ),
    "holm1979": (
        "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian "
        "Journal of Statistics 6, 65-70."
    ),
    "monfared2019": (
        "Hassani Monfared K, Vasudevan K, Cavers M, Farrell J, Teskey GC (2019). Graph "
        "partitioning problems in neuroscience. CanaDAM 2019."
    ),
    "mcardle2001": (
        "McArdle BH, Anderson MJ (2001). Fitting multivariate models to community data: a comment "
        "on distance-based redundancy analysis. Ecology 82, 290-297."
    ),
    "mucha2010": (
        "Mucha PJ, Richardson T, Macon K, Porter MA, Onnela JP (2010). Community structure in "
        "time-dependent, multiscale, and multiplex networks. Science 328, 876-878."
    ),
    "nichols2002": (
        "Nichols TE, Holmes AP (2002). Nonparametric permutation tests for functional "
        "neuroimaging: a primer with examples. Human Brain Mapping 15, 1-25."
    ),
    "wilson1931": (
        "Wilson EB, Hilferty MM (1931). The distribution of chi-square. PNAS 17, 684-688."
    ),
}


class CitedText(NamedTuple):
    """Part of a methods paragraph, with the keys of the works that it cites."""

    text: str
    citations: tuple[str, ...] = ()


def join_cited_texts(parts: Iterable[CitedText]) -> CitedText:
    """Join sentences into one paragraph that has all of their citations."""
    sentences = []
    citations: list[str] = []
    for part in parts:
        sentences.append(part.text)
        citations += part.citations
    return CitedText(" ".join(sentences), tuple(citations))


def get_references(citations: Iterable[str]) -> list[str]:
    """Return the reference of each distinct citation key, in alphabetical order."""
    cited_keys = set(citations)
    unknown_keys = cited_keys - REFERENCES.keys()
    if unknown_keys:
        raise InputError(
            f"`citations=` has the unknown key {min(unknown_keys)!r}. "
            f"The keys are {', '.join(REFERENCES)}."
        )
    return [reference for key, reference in REFERENCES.items() if key in cited_keys]
