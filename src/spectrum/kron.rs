//! The spectrum after Kron reduction by one node, from the intact spectrum.
//!
//! Eliminating node x leaves L − llᵀ/lₓ, where l is column x of L. That is a rank-one update, whose
//! eigenpairs cost a third of an eigensolve.

use super::Spectrum;
use super::component::SLOW_MODE_RATIO;
use crate::buffer_pool::release_matrix;
use crate::linalg::{
    Eigenpairs, RankOneUpdate, allocate_zeros, argsort, as_view, as_view_mut, compute_norm,
    floor_power_of_two,
};
use crate::{Graph, Job, Result};

/// The rounding error of a Laplacian that is scaled so that its largest eigenvalue is about 1.
const DEFLATION_TOLERANCE: f64 = 4.0 * f64::EPSILON;

impl Spectrum {
    /// Computes the spectrum of `reduced`, which is `graph` after Kron reduction by `node`.
    ///
    /// `self` must be the spectrum of `graph`.
    pub(crate) fn eliminate_node(
        &self,
        graph: &Graph,
        node: usize,
        reduced: &Graph,
        job: &Job,
    ) -> Result<Self> {
        let components = reduced.list_components();
        // The update's error is proportional to the largest eigenvalue, which is too much for slow
        // modes. It also needs a non-zero pivot, and one null vector for each component.
        let has_slow_modes =
            self.min_nonzero_eigenvalue() < SLOW_MODE_RATIO * self.max_eigenvalue();
        let is_isolated = graph.strengths()[node] == 0.0;
        let has_zero_normalizer = graph.normalizers().contains(&0.0);
        let has_other_nullity = components.len() != self.nullity;
        if has_slow_modes || is_isolated || has_zero_normalizer || has_other_nullity {
            return Self::new(reduced, job);
        }

        let scale = floor_power_of_two(self.max_eigenvalue());
        let negated = self.compute_negated_update(node, scale, job)?;
        // The update creates one zero eigenvalue, which belongs to `node` and is skipped.
        let order: Vec<usize> = argsort(&negated.values).into_iter().rev().skip(1).collect();
        let mut eigenvalues = vec![0.0; self.nullity];
        eigenvalues.extend(order.iter().map(|&mode| -negated.values[mode] * scale));

        let intact_size = graph.node_count();
        let reduced_size = intact_size - 1;
        let mut eigenvectors = allocate_zeros(reduced_size, reduced_size);
        let null_entries = reduced.compute_null_vector_entries();
        for (component, nodes) in components.iter().enumerate() {
            for &member in nodes {
                eigenvectors[(component, member)] = null_entries[member];
            }
        }
        let intact_nodes = (0..intact_size).filter(|&intact_node| intact_node != node);
        let columns = eigenvectors.as_mut_slice().chunks_exact_mut(reduced_size);
        for (column, intact_node) in columns.zip(intact_nodes) {
            let strided_row = &negated.vectors.as_slice()[intact_node..];
            for (entry, &mode) in column[self.nullity..].iter_mut().zip(&order) {
                *entry = strided_row[mode * intact_size];
            }
        }
        release_matrix(negated.vectors);
        Ok(Self { eigenvalues, eigenvectors: eigenvectors.into(), ..*self })
    }

    /// Computes the eigenpairs of (−L + llᵀ/lₓ) / `scale` outside L's null space, for x = `node`.
    ///
    /// The matrix is negated because [`RankOneUpdate`] needs a positive update.
    fn compute_negated_update(&self, node: usize, scale: f64, job: &Job) -> Result<Eigenpairs> {
        let mut values: Vec<f64> =
            self.nonzero_eigenvalues().iter().map(|value| -value / scale).collect();
        // In the basis of eigenvectors, l is Λ times their entries at `node`.
        let entries = self.nonzero_eigenvectors_at(node);
        let column: Vec<f64> =
            values.iter().zip(entries).map(|(value, entry)| value * entry).collect();
        let norm = compute_norm(&column);
        let pivot: f64 = column.iter().zip(entries).map(|(term, entry)| -term * entry).sum();
        let update = RankOneUpdate {
            z: column.iter().map(|term| term / norm).collect(),
            rho: norm * norm / pivot,
            deflation_tolerance: DEFLATION_TOLERANCE,
        };
        let size = self.eigenvalues.len();
        let mut vectors =
            as_view(&self.eigenvectors).submatrix(self.nullity..size, 0..size).to_transposed();
        update.update_eigenpairs(&mut values, as_view_mut(&mut vectors), None, job)?;
        Ok(Eigenpairs { values, vectors })
    }
}
