//! The rank-one update of an eigendecomposition (Bunch, Nielsen and Sorensen, 1978).
//!
//! Given d and V, it finds the eigenpairs of V (diag(d) + ρzzᵀ) Vᵀ for the cost of one matrix
//! product. Deflation first removes the eigenpairs that the update does not change. The others are
//! called active, and are found from the secular equation.

use super::product::PackedMatrix;
use super::rotation::Rotation;
use super::secular::SecularSolution;
use super::view::MatrixViewMut;
use super::{argsort, rotate_columns};
use crate::{Job, Result};

/// The term ρzzᵀ, with ‖z‖ = 1 and ρ ≥ 0.
pub(crate) struct RankOneUpdate {
    pub z: Vec<f64>,
    pub rho: f64,
    /// A change of the matrix up to this size is ignored, as it is within the rounding error.
    pub deflation_tolerance: f64,
}

/// The row blocks in which an eigenvector may be non-zero. The order is that of the sort.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Support {
    Top,
    Both,
    Bottom,
}

/// A partition of the indices of the eigenpairs.
struct Deflation {
    /// The eigenpairs that the update changes. Their values are distinct and ascending.
    active: Vec<usize>,
    /// The eigenpairs that are already final.
    deflated: Vec<usize>,
}

impl RankOneUpdate {
    /// Replaces `values` and `vectors` by the updated eigenpairs, in no particular order.
    ///
    /// If `vectors` is block diagonal with two blocks, `top_block_size` is the size of the first.
    pub fn update_eigenpairs(
        mut self,
        values: &mut [f64],
        mut vectors: MatrixViewMut,
        top_block_size: Option<usize>,
        job: &Job,
    ) -> Result<()> {
        let row_count = vectors.row_count;
        let top_size = top_block_size.unwrap_or(row_count);
        let mut supports = vec![Support::Top; top_size];
        supports.resize(values.len(), Support::Bottom);
        let deflation = self.deflate_eigenpairs(values, &mut supports, &mut vectors);
        let active = &deflation.active;
        let poles = active.iter().map(|&j| values[j]).collect();
        let active_z: Vec<f64> = active.iter().map(|&j| self.z[j]).collect();
        let mut solution = SecularSolution::new(poles, &active_z, self.rho, job)?;

        // Sorting the old vectors by support lets the products skip their zero blocks.
        let mut order: Vec<usize> = (0..active.len()).collect();
        order.sort_by_key(|&i| supports[active[i]]);
        solution.permute_rows(&order);
        let count_support = |support| active.iter().filter(|&&j| supports[j] == support).count();
        // Each block holds a range of rows, and the range of `order` that is non-zero in them.
        let blocks = [
            (0..top_size, 0..active.len() - count_support(Support::Bottom)),
            (top_size..row_count, count_support(Support::Top)..active.len()),
        ];
        let packed_blocks = job.try_map(&blocks, |(rows, terms)| {
            let get_column =
                |k| &vectors.as_view().column(active[order[terms.start + k]])[rows.clone()];
            Ok(PackedMatrix::from_columns(rows.len(), terms.len(), get_column, job))
        })?;

        // The active vectors have been copied, so the first columns can receive the new ones.
        deflation.move_deflated_to_end(values, &mut vectors);
        for (value, eigenvalue) in values.iter_mut().zip(solution.iter_eigenvalues()) {
            *value = eigenvalue;
        }
        let (new_vectors, _) = vectors.split_at_column(active.len());
        job.try_map(new_vectors.split_into_tasks(), |(first_root, mut output)| {
            let root_count = output.column_count;
            let rotation = Rotation::new(&solution, first_root..first_root + root_count, job);
            for (packed, (rows, terms)) in packed_blocks.iter().zip(&blocks) {
                let output_block = output.submatrix_mut(rows.clone(), 0..root_count);
                rotation.multiply_rows(packed, terms.clone(), output_block, job);
            }
            job.report_fraction(root_count as f64 / active.len() as f64);
            Ok(())
        })?;
        Ok(())
    }

    /// Deflates each eigenpair with a negligible entry of z, and one of each two nearly equal ones.
    fn deflate_eigenpairs(
        &mut self,
        values: &mut [f64],
        supports: &mut [Support],
        vectors: &mut MatrixViewMut,
    ) -> Deflation {
        let z = &mut self.z;
        let mut active: Vec<usize> = Vec::with_capacity(z.len());
        let mut deflated = Vec::new();
        for j in argsort(values) {
            if self.rho * z[j].abs() <= self.deflation_tolerance {
                deflated.push(j);
                continue;
            }
            if let Some(&i) = active.last() {
                // The rotation that zeroes z[i] creates the off-diagonal entry gap · cos · sin.
                let gap = values[j] - values[i];
                let norm_squared = z[i] * z[i] + z[j] * z[j];
                if (gap * z[i] * z[j]).abs() <= self.deflation_tolerance * norm_squared {
                    let norm = norm_squared.sqrt();
                    let cos = z[j] / norm;
                    let sin = z[i] / norm;
                    rotate_columns(vectors.column_pair_mut(i, j), cos, sin);
                    values[i] += sin * sin * gap;
                    values[j] -= sin * sin * gap;
                    z[j] = norm;
                    if supports[i] != supports[j] {
                        supports[j] = Support::Both;
                    }
                    active.pop();
                    deflated.push(i);
                }
            }
            active.push(j);
        }
        Deflation { active, deflated }
    }
}

impl Deflation {
    /// Moves the deflated eigenpairs out of the first `active.len()` columns, over active ones.
    fn move_deflated_to_end(&self, values: &mut [f64], vectors: &mut MatrixViewMut) {
        let active_count = self.active.len();
        let sources = self.deflated.iter().filter(|&&j| j < active_count);
        let targets = self.active.iter().filter(|&&j| j >= active_count);
        for (&source, &target) in sources.zip(targets) {
            let [source_column, target_column] = vectors.column_pair_mut(source, target);
            target_column.copy_from_slice(source_column);
            values[target] = values[source];
        }
    }
}
