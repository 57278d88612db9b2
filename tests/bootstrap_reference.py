"""A slow reference for the wild cluster bootstrap, with dense hat matrices and explicit loops."""

import numpy as np
from scipy.linalg import expm, orth


def compute_hat_matrix(columns):
    return columns @ np.linalg.pinv(columns)


def compute_matrix_power(matrix, exponent):
    """Raise a symmetric matrix to a power, on the eigenvectors with positive eigenvalues."""
    eigenvalues, vectors = np.linalg.eigh(matrix)
    kept = eigenvalues > 1e-9
    return vectors[:, kept] * eigenvalues[kept] ** exponent @ vectors[:, kept].T


def compute_reference_scales(graphs):
    """Return the weights and the heat kernels, of shape (times, graphs, n, n)."""
    scale = np.where(graphs.any(axis=2), graphs.sum(axis=2), np.inf) ** -0.5
    laplacians = np.eye(graphs.shape[1]) - scale[:, :, None] * graphs * scale[:, None]
    return np.array([graphs, *(expm(-time * laplacians) for time in (1, 4, 16, 64))])


class ReferenceBootstrap:
    """The test of `tested` given `nuisance`, which includes an intercept.

    `weights`, of shape (graphs, entries), determines the correlation within `clusters`.
    """

    def __init__(self, tested, nuisance, clusters, weights, resample_count, seed):
        identity = np.eye(len(clusters))
        full = np.column_stack([tested, nuisance])
        errors = (identity - compute_hat_matrix(full)) @ weights
        first, second = np.nonzero((clusters[:, None] == clusters) & (identity == 0))
        correlation = 0
        if len(first):
            correlation = np.vdot(errors[first], errors[second]) / np.sum(errors[first] ** 2)
        covariance = identity.copy()
        covariance[first, second] = np.clip(correlation, 0, 0.95)
        whitening = compute_matrix_power(covariance, -0.5)

        reduced_hat = compute_hat_matrix(whitening @ nuisance)
        self.hat = compute_hat_matrix(whitening @ full)
        self.residual_maker = (identity - reduced_hat) @ whitening
        self.tested = orth(self.hat - reduced_hat, 1e-9)
        self.members = [np.flatnonzero(clusters == cluster) for cluster in np.unique(clusters)]
        self.leverages = np.array([np.sum(self.tested[rows] ** 2) for rows in self.members])
        same_cluster = clusters[:, None] == clusters
        self.adjustment = compute_matrix_power((identity - self.hat) * same_cluster, -0.5)
        shape = (len(self.members), resample_count)
        bits = np.random.default_rng(seed).integers(2, size=shape, dtype=np.int8)
        self.signs = (2.0 * bits - 1).T[:, clusters]

    def compute_f(self, values):
        """Return F of the observed `values` (graphs, entries), and then of each resample."""
        residuals = self.residual_maker @ values
        samples = np.array([residuals, *(self.signs[..., None] * (self.adjustment @ residuals))])
        errors = self.adjustment @ (samples - self.hat @ samples)
        variances = np.array(
            [
                np.sum((self.tested[rows].T @ errors[:, rows]) ** 2, axis=(1, 2))
                for rows in self.members
            ]
        )
        pooled = self.leverages.mean() / self.leverages @ variances
        explained = np.sum((self.tested.T @ samples) ** 2, axis=(1, 2))
        return explained / np.maximum(variances.sum(axis=0), pooled)

    def compute_z(self, values):
        """Return Wilson and Hilferty's z for each F."""
        residuals = self.residual_maker @ values
        scores = np.array(
            [(self.tested[rows].T @ residuals[rows]).ravel() for rows in self.members]
        )
        gram = scores @ scores.T / np.sqrt(np.outer(self.leverages, self.leverages))
        pairs = ~np.eye(len(gram), dtype=bool)
        norm_products = np.outer(gram.diagonal(), gram.diagonal())
        variance = 2 / 9 * np.sum(gram[pairs] ** 2) / norm_products[pairs].sum()
        return (np.cbrt(self.compute_f(values)) - 1 + variance) / np.sqrt(variance)


def correct_by_maximum(statistics):
    """Return the family-wise p of each row, whose first column is observed."""
    maxima = np.append(np.max(statistics, axis=0)[1:], np.inf)
    return np.mean(maxima >= np.asarray(statistics)[:, :1], axis=1)


def build_example_model(kind, graph_count):
    """Return the options of a test, and the tested columns, nuisance columns and clusters."""
    rng = np.random.default_rng(graph_count)
    index = np.arange(graph_count)
    age = rng.normal(50, 9, graph_count)
    site = index * 3 // graph_count
    nuisance = np.column_stack([np.eye(3)[site], age])
    if kind == "predictor":
        score = age + rng.exponential(9, graph_count)
        return {"predictor": score, "covariates": age, "blocks": site}, (score, nuisance, index)
    if kind == "interaction":  # subjects have one or two scans, which are not adjacent
        subject_count = graph_count * 3 // 5
        time, subjects = np.divmod(index, subject_count)
        group = subjects % 2
        data = {"group": np.array(["a", "b"])[group], "time": time, "age": age, "id": subjects}
        options = {"formula": "group * time + age", "term": "group:time", "subjects": "id"}
        nuisance = np.column_stack([np.ones(graph_count), group, time, age])
        return options | {"data": data}, (group * time, nuisance, subjects)
    group_count = {"two groups": 2, "three groups": 3, "many groups": 25}[kind]
    groups = index % group_count
    covariates = {"age": age, "site": [f"s{code}" for code in site]}
    tested = np.eye(group_count)[groups]
    return {"groups": groups, "covariates": covariates}, (tested, nuisance, index)
