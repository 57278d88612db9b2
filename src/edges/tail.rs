//! The distance of one change at one time, where ξ is too small for a sum with cancellation.
//!
//! With exp(−x) ≈ Σ cₖ/(x − pₖ) and the vectors rₖ = z/(x − pₖ), the Sherman–Morrison formula gives
//! the difference of the heat kernels as
//!
//! ```text
//! Δ = wt Σₖ cₖ rₖ rₖᵀ / (1 − wt zᵀrₖ)
//! ```
//!
//! In an orthonormal basis of the rₖ this is a small matrix. Its terms cancel before they are
//! squared, so the rounding error is that of the distance and not that of ξ.

use nalgebra::Complex;
use pulp::Simd;

use crate::linalg::dot_product;
use crate::simd::Lanes;

const PAIR_COUNT: usize = 7;
/// The real and the imaginary part of each rₖ are adjacent columns.
const COLUMN_COUNT: usize = 2 * PAIR_COUNT;
/// One pole pₖ of each conjugate pair, from `tools/fit_poles.py`.
const EXPONENTIAL_POLES: [(f64, f64); PAIR_COUNT] = [
    (-5.6245814604618145, 1.1940977574088842),
    (-5.091004255284823, 3.5888825587715405),
    (-3.9954643875277855, 6.004833844155939),
    (-2.272512563399227, 8.461532504981301),
    (0.20523254356144416, 10.990628378748116),
    (3.6988372507675438, 13.655038852537022),
    (8.892281048302827, 16.62861962815209),
];
/// The residue cₖ at each of those poles.
const EXPONENTIAL_RESIDUES: [(f64, f64); PAIR_COUNT] = [
    (27.917751592747337, -102.29560290724022),
    (-47.012152206399406, 45.714478578341556),
    (23.545207739493794, -5.816394921850829),
    (-4.818787863671748, -1.3258287534501192),
    (0.3773653353708229, 0.3365334111528085),
    (-0.009456188766231919, -0.017269128258801537),
    (7.15911467273775e-05, 0.0001445327043030482),
];
/// The largest tλ or wt whose powers stay within the range of `f64`.
pub(super) const MAX_SCALED_RATE: f64 = 1e60;
/// A column with a smaller squared norm is close to underflow, and is treated as zero.
const MIN_SQUARED_COLUMN_NORM: f64 = 1e-290;

/// One row of the matrix of the rₖ in each lane.
type RowBlock<S> = [Lanes<S>; COLUMN_COUNT];
type SquareMatrix = [[f64; COLUMN_COUNT]; COLUMN_COUNT];

/// A rank-one change −w zzᵀ of a diagonal matrix.
pub(super) struct RankOneChange<'a> {
    /// The diagonal, in ascending order.
    pub eigenvalues: &'a [f64],
    pub z: &'a [f64],
    /// w, which is negative if the edge weight increases.
    pub removed_weight: f64,
    /// 1 − ρ. It is read only if w is positive, and then no eigenvalue is zero.
    pub rho_complement: f64,
}

impl RankOneChange<'_> {
    /// Returns √ξ / |w| at `time`, or `None` if an intermediate value could overflow.
    #[inline(always)]
    pub fn compute_distance_per_weight<S: Simd>(&self, simd: S, time: f64) -> Option<f64> {
        let Self { eigenvalues, z, removed_weight, rho_complement } = *self;
        // `shift` is a lower bound on tλ in both graphs. Factoring out exp(−shift) preserves the
        // relative accuracy at late times.
        let mut shift = time * eigenvalues[0];
        if removed_weight > 0.0 {
            shift *= rho_complement;
        }
        let decay = (-shift).exp();
        let z_norm = dot_product(simd, z, z).sqrt();
        if decay == 0.0 || z_norm == 0.0 {
            return Some(0.0);
        }
        let change_eigenvalue = removed_weight * z_norm * z_norm;
        let max_rate = change_eigenvalue.abs().max(eigenvalues[eigenvalues.len() - 1]);
        if time * max_rate > MAX_SCALED_RATE {
            return None;
        }

        let poles = EXPONENTIAL_POLES.map(|(re, im)| Complex::new(re + shift, im));
        let (mut rows, projections) = self.build_resolvent_vectors(simd, &poles, z_norm, time);
        let coordinates = orthogonalize_columns(&mut rows);
        let mut difference: SquareMatrix = [[0.0; COLUMN_COUNT]; COLUMN_COUNT];
        for k in 0..PAIR_COUNT {
            let projection =
                Complex::new(projections[2 * k].reduce_sum(), projections[2 * k + 1].reduce_sum())
                    * change_eigenvalue;
            // 1 − wt zᵀrₖ, in a form without cancellation for a near-bridge.
            let denominator = if removed_weight > 0.0 {
                rho_complement - poles[k] * projection
            } else {
                1.0 - projection
            };
            // A conjugate pair of poles contributes twice the real part of one.
            let (residue_re, residue_im) = EXPONENTIAL_RESIDUES[k];
            let coefficient = Complex::new(2.0 * residue_re, 2.0 * residue_im) / denominator;
            let real_part = &coordinates[2 * k];
            let imaginary_part = &coordinates[2 * k + 1];
            for i in 0..2 * k + 2 {
                let scaled = coefficient * Complex::new(real_part[i], imaginary_part[i]);
                for j in 0..COLUMN_COUNT {
                    difference[i][j] += scaled.re * real_part[j] - scaled.im * imaginary_part[j];
                }
            }
        }
        let entries = difference.as_flattened();
        Some(dot_product(simd, entries, entries).sqrt() * z_norm * time * z_norm * decay)
    }

    /// Returns the matrix of the rₖ for z scaled to unit norm, and the lane-wise partial sums of
    /// its product with z/λ if w is positive, or with tz otherwise.
    #[inline(always)]
    fn build_resolvent_vectors<S: Simd>(
        &self,
        simd: S,
        poles: &[Complex<f64>; PAIR_COUNT],
        z_norm: f64,
        time: f64,
    ) -> (Vec<RowBlock<S>>, RowBlock<S>) {
        let zero = Lanes::splat(simd, 0.0);
        let mut rows = Vec::with_capacity(self.z.len().div_ceil(Lanes::<S>::WIDTH));
        let mut projections = [zero; COLUMN_COUNT];
        for start in (0..self.z.len()).step_by(Lanes::<S>::WIDTH) {
            let z = Lanes::load(simd, &self.z[start..]) * z_norm.recip();
            let eigenvalue = Lanes::load(simd, &self.eigenvalues[start..]);
            let x = eigenvalue * time;
            let weighted_z = if self.removed_weight > 0.0 {
                // The lower limit avoids 0/0 in the padding lanes.
                z / eigenvalue.max(Lanes::splat(simd, f64::MIN_POSITIVE))
            } else {
                z * time
            };
            let mut row = [zero; COLUMN_COUNT];
            for k in 0..PAIR_COUNT {
                let real_gap = x - Lanes::splat(simd, poles[k].re);
                let pole_im = Lanes::splat(simd, poles[k].im);
                let scale = z / real_gap.mul_add(real_gap, pole_im * pole_im);
                row[2 * k] = real_gap * scale;
                row[2 * k + 1] = pole_im * scale;
            }
            for i in 0..COLUMN_COUNT {
                projections[i] = weighted_z.mul_add(row[i], projections[i]);
            }
            rows.push(row);
        }
        (rows, projections)
    }
}

/// Runs modified Gram–Schmidt in place, and returns the coordinates of each column in the
/// orthonormal basis: the transposed R factor.
#[inline(always)]
fn orthogonalize_columns<S: Simd>(rows: &mut [RowBlock<S>]) -> SquareMatrix {
    let zero = rows[0][0].splat_like(0.0);
    let mut coordinates = [[0.0; COLUMN_COUNT]; COLUMN_COUNT];
    let mut projection_factors = [0.0; COLUMN_COUNT];
    for i in 0..COLUMN_COUNT {
        // One pass subtracts the projection on column i − 1 and takes the product with column i.
        let previous = i.saturating_sub(1);
        let mut inner_products = [0.0; COLUMN_COUNT];
        for j in i..COLUMN_COUNT {
            let negated_factor = zero.splat_like(-projection_factors[j]);
            let mut sum = zero;
            for row in &mut *rows {
                row[j] = row[previous].mul_add(negated_factor, row[j]);
                sum = row[i].mul_add(row[j], sum);
            }
            inner_products[j] = sum.reduce_sum();
        }
        let squared_norm = inner_products[i];
        let inverse_norm =
            if squared_norm > MIN_SQUARED_COLUMN_NORM { squared_norm.sqrt().recip() } else { 0.0 };
        for j in i..COLUMN_COUNT {
            coordinates[j][i] = inner_products[j] * inverse_norm;
            projection_factors[j] = coordinates[j][i] * inverse_norm;
        }
    }
    coordinates
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The change moves the second eigenvalue from 3 to 3 − w, and leaves the first at 1.
    #[test]
    fn distance_per_weight_matches_single_mode_formula() {
        for removed_weight in [3.0, 2.0, 1e-3, -1e-3, -50.0] {
            let rho_complement = 1.0 - removed_weight / 3.0;
            let change = RankOneChange {
                eigenvalues: &[1.0, 3.0],
                z: &[0.0, 1.0],
                removed_weight,
                rho_complement,
            };
            for time in [1e-9, 0.1, 1.0, 5.0, 20.0, 200.0] {
                let actual = change.compute_distance_per_weight(pulp::Scalar::new(), time).unwrap();
                let gap = removed_weight.abs();
                let decay = (-time * f64::min(3.0, 3.0 - removed_weight)).exp();
                let expected = -(-time * gap).exp_m1() / gap * decay;
                let tolerance = 1e-10 * expected + 1e-12 * (-time * rho_complement.min(1.0)).exp();
                assert!(
                    (actual - expected).abs() < tolerance,
                    "actual {actual}, expected {expected}, weight {removed_weight}, time {time}"
                );
            }
        }
    }
}
