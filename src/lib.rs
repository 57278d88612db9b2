//! Graph diffusion distance (GDD) and edge deletion perturbation (EDP), after Hammond, Gur and
//! Johnson (2013).
//!
//! | Hammond et al. (2013) | Here |
//! |---|---|
//! | A, L = D − A | [`Graph::weights`], [`Graph::laplacian`] |
//! | exp(−tL) | [`Spectrum::compute_heat_kernels`] |
//! | ξ(t) = ‖exp(−tL₁) − exp(−tL₂)‖² | [`Pair::compute_curve`] |
//! | d_gdd = sup √ξ(t) | [`gdd`], [`pairwise_gdd`] |
//! | d_edd = ‖A₁ − A₂‖ | [`edd`], [`pairwise_edd`] |
//! | χ(m, n) | [`edp`] |
//!
//! The normalized [`Laplacian`], a fixed [`Time`] and [`compute_lesion_distances`] are
//! extensions of that paper.
//!
//! Work runs on the rayon pool it is called from, and on the calling thread outside one. Results
//! do not depend on the number of threads.

#![forbid(unsafe_code)]
// Vector kernels index several arrays in step; closures there would not be compiled for the
// instruction set that is chosen at run time.
#![allow(clippy::needless_range_loop)]

mod buffer_pool;
mod chebyshev;
mod cohort;
mod edges;
mod error;
mod graph;
mod laplacian_product;
mod lesions;
mod linalg;
mod maximize;
mod pair;
mod parallel;
#[cfg(feature = "python")]
mod python;
mod simd;
mod small_matrix;
mod spectrum;
#[cfg(test)]
mod tests;
pub mod text;

pub use cohort::{PairwiseDistances, pairwise_edd, pairwise_gdd};
pub use edges::{CohortEdp, EdgeEffects, Edp, cohort_edp, edp, reweight_edges};
pub use error::{Error, Result};
pub use graph::{Graph, Laplacian, edd};
pub use lesions::{Lesion, compute_lesion_distances};
pub use linalg::{Eigenpairs, compute_eigenpairs};
pub use pair::{DiffusionDistance, Pair, gdd};
pub use parallel::{Job, run_cancellable};
pub use simd::SimdLevel;
pub use spectrum::{Spectrum, Time};
