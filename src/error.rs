//! The crate's error type. Its messages reach Python users unchanged.

/// The reason why a computation failed. Each message names the cause and the remedy.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("The weights must form a square, symmetric matrix of finite, non-negative numbers.")]
    InvalidWeights,

    /// Holds the node counts of the two graphs.
    #[error("The graphs have {0} and {1} nodes. Compare graphs on the same nodes.")]
    SizeMismatch(usize, usize),

    /// Holds two node indices that are equal or out of range.
    #[error("({0}, {1}) is not a pair of two different nodes of the graph.")]
    InvalidPair(usize, usize),

    #[error("Give each pair of nodes one new weight that is finite and not negative.")]
    InvalidNewWeights,

    /// Holds the index of a node that would gain an edge, but whose normalizer is zero.
    #[error(
        "Node {0} has no edges, so the normalised Laplacian has no strength to divide a new edge \
         by. Leave it out, or use the combinatorial Laplacian."
    )]
    IsolatedNode(usize),

    #[error(
        "A lesion must remove some but not all of the nodes, or a fraction from 0 to 1 of each \
         edge's weight."
    )]
    InvalidLesion,

    #[error(
        "`time=\"slow\"` is defined only for changes to an intact graph. Between two graphs, give \
         a number."
    )]
    NoIntactGraph,

    #[error("A diffusion time must be zero or positive, but {0} was given.")]
    InvalidTime(f64),

    /// Holds the eigenvalue, diagonal entry or normalizer that is out of range.
    #[error(
        "The graph diffuses at a rate of {0:.1e}, outside the range from 1e-304 to 1e304 that \
         64-bit numbers allow. Rescale the weights, or set the negligible ones to zero."
    )]
    RateOutOfRange(f64),

    /// The distance is below its own rounding error.
    #[error(
        "The distance, {distance:.0e} or less, is too small to resolve in graphs whose fastest and \
         slowest diffusion rates differ by a factor of {condition:.0e}. Treat it as zero, or \
         narrow the range of the weights."
    )]
    Unresolvable { distance: f64, condition: f64 },

    #[error("HEATWIRE_SIMD is {requested:?}, but this processor supports only: {available}.")]
    UnknownSimdLevel { requested: String, available: String },

    /// Holds rayon's error message.
    #[error("Could not start the thread pool ({0}). Use fewer threads.")]
    ThreadPool(String),

    /// Holds the name of the step that panicked or did not converge.
    #[error("{0} failed. This is a fault in heatwire: please report it, with the input.")]
    Internal(&'static str),

    #[error("The computation was cancelled.")]
    Cancelled,
}

/// The result of a computation that can fail.
pub type Result<T> = std::result::Result<T, Error>;
