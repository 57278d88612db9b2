//! Evaluates ξ around one time, for a group of edges.
//!
//! Removing a weight w from an edge is a rank-one change of L. Let ρ = wR, let the spectral weights
//! ν sum to one, and let x = tλ. The changed graph has weights ν′ at eigenvalues y = tμ, and
//!
//! ```text
//! ξ = ρ² Σ ν ν′ K(x, y) ≈ ρ² Σᵢⱼ Cᵢⱼ eᵢ e′ⱼ        eᵢ = Σ ν eᵢ(x)        e′ⱼ = Σ ν′ eⱼ(y)
//! ```
//!
//! as in [`rational`](super::rational). The sums e are differences g(p) − g(−σ) of the resolvent
//! g(p) = Σ ν x/(x − p). By the Sherman–Morrison formula the changed graph has g′ = g/(1 − ρg), so
//! its eigenvalues are never needed:
//!
//! ```text
//! e′ = e / ((1 − ρg(p)) (1 − ρg(−σ)))
//! ```
//!
//! The solver works with ξ/ρ², the scaled ξ, which does not underflow for a weak edge.

use pulp::Simd;

use super::rational::{
    FIXED_TIME_ERROR_FACTOR, FIXED_TIME_PAIRS, POLYNOMIAL_TERMS, PoleSet, RationalApproximation,
    SCAN_WINDOW_LENGTH,
};
use crate::simd::{Lanes, MAX_WIDTH, has_32_registers, run_vectorized};
use crate::small_matrix::SmallMatrix;

const MAX_SUM_COUNT: usize = PoleSet::<FIXED_TIME_PAIRS>::VALUE_COUNT;
/// The number of outputs of each window approximation.
const OUTPUT_COUNT: usize = SCAN_WINDOW_LENGTH;
const _: () = assert!(OUTPUT_COUNT == POLYNOMIAL_TERMS);

/// ρ = wR: the fraction of the conductance between an edge's endpoints that the change removes.
#[derive(Clone, Copy)]
pub(crate) struct Rho<S: Simd> {
    pub value: Lanes<S>,
    /// 1 − ρ. For a near-bridge it is more accurate than the subtraction.
    pub complement: Lanes<S>,
}

/// Scratch space for the sums e and e′ of one group.
pub(crate) struct ResolventSums<S: Simd> {
    pub intact: [Lanes<S>; MAX_SUM_COUNT],
    pub changed: [Lanes<S>; MAX_SUM_COUNT],
}

impl<S: Simd> ResolventSums<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        Self { intact: [zero; MAX_SUM_COUNT], changed: [zero; MAX_SUM_COUNT] }
    }

    /// Computes the sums e′ from the sums e.
    #[inline(always)]
    fn apply_sherman_morrison<const PAIRS: usize>(
        &mut self,
        Rho { value: rho, complement }: Rho<S>,
    ) {
        let zero = rho.splat_like(0.0);
        let one = rho.splat_like(1.0);
        let high_pass = self.intact[2 * PAIRS];
        let low_pass = self.intact[2 * PAIRS + 1];
        // 1 − ρg(−σ), in whichever form adds two positive terms.
        let sigma_factor =
            rho.greater_than(zero).select(rho.mul_add(low_pass, complement), one - rho * high_pass);
        for k in 0..PAIRS {
            let re = self.intact[2 * k];
            let im = self.intact[2 * k + 1];
            // The complex conjugate of 1 − ρg(pₖ).
            let conjugate_re = (-rho).mul_add(re, sigma_factor);
            let conjugate_im = rho * im;
            let squared_modulus = conjugate_re.mul_add(conjugate_re, conjugate_im * conjugate_im);
            let scale = one / (squared_modulus * sigma_factor);
            self.changed[2 * k] = (re * conjugate_re - im * conjugate_im) * scale;
            self.changed[2 * k + 1] = im * sigma_factor * scale;
        }
    }
}

/// Maps the spectral weights of an edge to ξ/ρ² around one time.
pub(crate) struct ResolventTable<const PAIRS: usize> {
    approximation: &'static RationalApproximation<PAIRS>,
    /// The basis functions at x = tλ, with one column for each eigenvalue.
    pub basis: SmallMatrix,
}

impl<const PAIRS: usize> ResolventTable<PAIRS> {
    pub fn new(
        approximation: &'static RationalApproximation<PAIRS>,
        eigenvalues: &[f64],
        time: f64,
    ) -> Self {
        let row_count = PoleSet::<PAIRS>::VALUE_COUNT;
        let basis = SmallMatrix::from_fn(row_count, eigenvalues.len(), |index, column| {
            approximation.poles.evaluate_basis(time * eigenvalues[index], column);
        });
        Self { approximation, basis }
    }

    /// Writes the `outputs` of a window approximation: samples of ξ/ρ², or polynomial coefficients.
    #[inline(always)]
    pub fn evaluate_window<S: Simd>(
        &self,
        simd: S,
        weights: &[Lanes<S>],
        rho: Rho<S>,
        sums: &mut ResolventSums<S>,
        outputs: &mut [Lanes<S>],
    ) {
        self.basis.multiply_vector(simd, weights, &mut sums.intact);
        sums.apply_sherman_morrison::<PAIRS>(rho);
        self.apply_window_forms(simd, sums, outputs);
    }

    /// Evaluates a window for edges from different groups. For each output lane, `weights` holds
    /// the spectral weights of a group and the edge's lane in that group.
    #[inline(always)]
    pub fn evaluate_gathered_window<S: Simd>(
        &self,
        simd: S,
        weights: &[(&[Lanes<S>], usize); MAX_WIDTH],
        rho: Rho<S>,
        sums: &mut ResolventSums<S>,
        outputs: &mut [Lanes<S>],
    ) {
        const { assert!(PoleSet::<PAIRS>::VALUE_COUNT == MAX_WIDTH) };
        self.basis.multiply_gathered_vectors(simd, weights, &mut sums.intact);
        sums.apply_sherman_morrison::<PAIRS>(rho);
        self.apply_window_forms(simd, sums, outputs);
    }

    /// Writes the `outputs` of a window approximation, given both `sums`.
    // As a separate function the loop keeps its sums in registers.
    #[inline(never)]
    pub fn apply_window_forms<S: Simd>(
        &self,
        simd: S,
        sums: &ResolventSums<S>,
        outputs: &mut [Lanes<S>],
    ) {
        run_vectorized(
            simd,
            #[inline(always)]
            || {
                // The sums of all outputs take 16 registers.
                let height = if has_32_registers::<S>() { OUTPUT_COUNT } else { OUTPUT_COUNT / 2 };
                for block in 0..OUTPUT_COUNT / height {
                    self.compute_output_block(simd, sums, block * height, height, outputs);
                }
            },
        );
    }

    /// Writes the `height` entries of `outputs` from `first_output` on.
    #[inline(always)]
    fn compute_output_block<S: Simd>(
        &self,
        simd: S,
        ResolventSums { intact, changed }: &ResolventSums<S>,
        first_output: usize,
        height: usize,
        outputs: &mut [Lanes<S>],
    ) {
        let mut remaining_columns = self.approximation.coefficients.as_columns::<OUTPUT_COUNT>();
        let mut totals = [Lanes::splat(simd, 0.0); OUTPUT_COUNT];
        for i in 0..MAX_SUM_COUNT {
            // A run-time exit keeps the compiler from unrolling the loops, which spills the totals.
            let Some(columns) = remaining_columns.split_off(..i + 1) else { break };
            for j in 0..i + 1 {
                let product = (intact[i] + intact[j]) * (changed[i] + changed[j]);
                for row in 0..height {
                    let coefficient = Lanes::splat(simd, columns[j][first_output + row]);
                    totals[row] = product.mul_add(coefficient, totals[row]);
                }
            }
        }
        let output_block = &mut outputs[first_output..][..height];
        #[expect(clippy::manual_memcpy, reason = "a copy would spill the sums to the stack first")]
        for row in 0..height {
            output_block[row] = totals[row];
        }
    }
}

impl ResolventTable<FIXED_TIME_PAIRS> {
    /// Returns ξ/ρ² at the table's time, and a bound on the absolute part of its error.
    #[inline(always)]
    pub fn evaluate_fixed_time<S: Simd>(
        &self,
        simd: S,
        weights: &[Lanes<S>],
        rho: Rho<S>,
        sums: &mut ResolventSums<S>,
    ) -> (Lanes<S>, Lanes<S>) {
        self.basis.multiply_vector(simd, weights, &mut sums.intact);
        sums.apply_sherman_morrison::<FIXED_TIME_PAIRS>(rho);
        self.apply_fixed_time_form(simd, sums)
    }

    /// Returns Σᵢⱼ Cᵢⱼ eᵢ e′ⱼ for the `sums`, and a bound on the absolute part of its error.
    #[inline(always)]
    pub fn apply_fixed_time_form<S: Simd>(
        &self,
        simd: S,
        sums: &ResolventSums<S>,
    ) -> (Lanes<S>, Lanes<S>) {
        let zero = Lanes::splat(simd, 0.0);
        let mut transformed = [zero; MAX_SUM_COUNT];
        self.approximation.coefficients.multiply_vector(simd, &sums.intact, &mut transformed);
        let mut scaled_xi = zero;
        for i in 0..2 * FIXED_TIME_PAIRS {
            scaled_xi = transformed[i].mul_add(sums.changed[i], scaled_xi);
        }
        let error_bound = sums.intact[1] * sums.changed[1] * FIXED_TIME_ERROR_FACTOR;
        (scaled_xi, error_bound)
    }
}

#[cfg(test)]
mod tests {
    use pulp::Scalar;

    use super::*;
    use crate::edges::rational::{
        FIXED_TIME, POLYNOMIAL_TERMS, REFINEMENT, SCAN, SCAN_STEP, SCAN_WINDOW_LENGTH,
        compute_interaction,
    };

    /// A graph with one mode, at x, which the change moves to y = (1 − ρ)x.
    #[derive(Debug, Clone, Copy)]
    struct SingleMode {
        x: f64,
        y: f64,
    }

    impl SingleMode {
        fn list_cases() -> impl Iterator<Item = Self> {
            let values = (-40..=40).map(|k| (f64::from(k) / 7.0).sinh().clamp(-30.0, 30.0).exp());
            values.clone().flat_map(move |x| values.clone().map(move |y| Self { x, y }))
        }

        fn compute_rho(self) -> Rho<Scalar> {
            let complement = self.y / self.x;
            Rho { value: splat_scalar(1.0 - complement), complement: splat_scalar(complement) }
        }

        /// Returns ξ/ρ². The spectral weight of the moved mode is 1/(1 − ρ).
        fn compute_exact(self, time: f64) -> f64 {
            compute_interaction(time * self.x, time * self.y) * self.x / self.y
        }

        fn compute_peak(self) -> f64 {
            let Self { x, y } = self;
            let span = 8.0 * (x / y).max(y / x);
            let times = (0..=200).map(|k| span.powf(f64::from(k) / 200.0) / (2.0 * x.max(y)));
            times.map(|time| self.compute_exact(time)).fold(0.0, f64::max)
        }

        fn evaluate_window<const PAIRS: usize, const OUTPUTS: usize>(
            self,
            approximation: &'static RationalApproximation<PAIRS>,
        ) -> [f64; OUTPUTS] {
            let simd = Scalar::new();
            let table = ResolventTable::new(approximation, &[self.x], 1.0);
            let weights = [splat_scalar(1.0)];
            let sums = &mut ResolventSums::new(simd);
            let mut outputs = [splat_scalar(1.0); OUTPUTS];
            table.evaluate_window(simd, &weights, self.compute_rho(), sums, &mut outputs);
            outputs.map(|output| output.as_slice()[0])
        }
    }

    fn splat_scalar(value: f64) -> Lanes<Scalar> {
        Lanes::splat(Scalar::new(), value)
    }

    #[test]
    fn scan_window_meets_stated_accuracy() {
        for mode in SingleMode::list_cases() {
            let tolerance = 0.02 * mode.compute_peak();
            let samples: [f64; SCAN_WINDOW_LENGTH] = mode.evaluate_window(&SCAN);
            for (k, actual) in samples.into_iter().enumerate() {
                let time = (SCAN_STEP * (k as f64 - 0.5 * (SCAN_WINDOW_LENGTH - 1) as f64)).exp2();
                assert!((actual - mode.compute_exact(time)).abs() < tolerance, "{mode:?}");
            }
        }
    }

    #[test]
    fn refinement_window_meets_stated_accuracy() {
        for mode in SingleMode::list_cases() {
            let peak = mode.compute_peak();
            let coefficients: [f64; POLYNOMIAL_TERMS] = mode.evaluate_window(&REFINEMENT);
            for position in (-4..=4).map(|k| f64::from(k) / 4.0) {
                let actual = coefficients.iter().rfold(0.0, |sum, term| sum * position + term);
                let expected = mode.compute_exact((0.5 * SCAN_STEP * position).exp2());
                let error = (actual - expected).abs() / peak;
                assert!(error < 8e-9, "error {error:e} for {mode:?}");
            }
        }
    }

    #[test]
    fn fixed_time_error_bound_holds() {
        let simd = Scalar::new();
        for mode in SingleMode::list_cases() {
            let table = ResolventTable::new(&FIXED_TIME, &[mode.x], 1.0);
            let sums = &mut ResolventSums::new(simd);
            let (scaled_xi, error_bound) =
                table.evaluate_fixed_time(simd, &[splat_scalar(1.0)], mode.compute_rho(), sums);
            let actual = scaled_xi.as_slice()[0];
            let expected = mode.compute_exact(1.0);
            let tolerance = 6e-9 * expected + error_bound.as_slice()[0];
            assert!((actual - expected).abs() < tolerance, "{actual} != {expected} for {mode:?}");
        }
    }
}
