//! The distance caused by changing each edge by itself, computed from one eigendecomposition.
//!
//! [`changes`] splits the list of changes into tasks, and [`solver`] runs these steps on each.
//!
//! | Module | Step |
//! |---|---|
//! | [`task`] | Groups the edges into SIMD lanes, so that consecutive groups read the same nodes |
//! | [`spectral_weights`] | Decomposes each edge's effective resistance by eigenvalue |
//! | [`bands`] | Compresses those weights onto a few interpolation points |
//! | [`near_bridge`] | Recomputes them for an edge where rounding error would dominate |
//! | [`resolvent`], [`rational`] | Evaluate ξ around one time from the spectral weights |
//! | [`search`] | Maximizes ξ over time |
//! | [`late_time`] | Factors out the decay of the slowest mode, at a late fixed time |
//! | [`tail`] | Evaluates √ξ for one edge, at a fixed time at which it is still very small |
//!
//! [`mod@edp`] derives the edge deletion perturbation from the results.

pub(crate) mod bands;
mod changes;
mod edp;
mod late_time;
mod near_bridge;
pub(crate) mod rational;
pub(crate) mod resolvent;
pub(crate) mod search;
mod solver;
mod spectral_weights;
mod tail;
mod task;

pub use changes::{EdgeEffects, reweight_edges};
pub use edp::{CohortEdp, Edp, cohort_edp, edp};
