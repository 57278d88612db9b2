//! Polynomial interpolation on [−1, 1].

use std::f64::consts::PI;

/// Returns the Chebyshev point of the first kind with this `index`, out of `count` descending ones.
pub(crate) fn compute_point(index: usize, count: usize) -> f64 {
    (PI * (index as f64 + 0.5) / count as f64).cos()
}

/// Returns a function `evaluate(x, values)` that sets `values[j]` to ℓⱼ(x), the Lagrange basis
/// polynomial that is 1 at `nodes[j]` and 0 at the other nodes.
pub(crate) fn build_lagrange_basis(nodes: &[f64]) -> impl Fn(f64, &mut [f64]) {
    let compute_weight = |j: usize| {
        let other_nodes = nodes[..j].iter().chain(&nodes[j + 1..]);
        other_nodes.map(|other| nodes[j] - other).product::<f64>().recip()
    };
    let barycentric_weights: Vec<f64> = (0..nodes.len()).map(compute_weight).collect();
    // Prefix and suffix products need no division by x − nodes[j], which may be zero.
    move |x, values| {
        let mut prefix_product = 1.0;
        for j in 0..nodes.len() {
            values[j] = prefix_product * barycentric_weights[j];
            prefix_product *= x - nodes[j];
        }
        let mut suffix_product = 1.0;
        for j in (0..nodes.len()).rev() {
            values[j] *= suffix_product;
            suffix_product *= x - nodes[j];
        }
    }
}

/// Returns the coefficients of 1, x, x², … of the interpolant of `values` at the Chebyshev points.
///
/// Fitting in the Chebyshev basis first keeps the rounding error as small as that of `values`.
pub(crate) fn fit_monomial_coefficients(values: &[f64]) -> Vec<f64> {
    let mut coefficients = fit_chebyshev_coefficients(values);
    // Rewrite xᵏ·Tⱼ as 2xᵏ⁺¹·Tⱼ₋₁ − xᵏ·Tⱼ₋₂ until only powers of x are left.
    for power in 0..values.len() {
        for j in (power + 2..values.len()).rev() {
            coefficients[j - 2] -= coefficients[j];
            coefficients[j] *= 2.0;
        }
    }
    coefficients
}

/// Returns the interpolant's coefficients of T₀, T₁, …, by a discrete cosine transform.
fn fit_chebyshev_coefficients(values: &[f64]) -> Vec<f64> {
    let count = values.len();
    let mut coefficients = vec![0.0; count];
    for (index, value) in values.iter().enumerate() {
        let polynomials = evaluate_chebyshev_polynomials(compute_point(index, count));
        for (degree, (coefficient, term)) in coefficients.iter_mut().zip(polynomials).enumerate() {
            let normalization = if degree == 0 { 1.0 } else { 2.0 };
            *coefficient += term * normalization / count as f64 * value;
        }
    }
    coefficients
}

/// Yields T₀(x), T₁(x), …, by the three-term recurrence.
fn evaluate_chebyshev_polynomials(x: f64) -> impl Iterator<Item = f64> {
    let advance = move |&(current, next): &(f64, f64)| Some((next, 2.0 * x * next - current));
    std::iter::successors(Some((1.0, x)), advance).map(|(current, _)| current)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn evaluate_polynomial(coefficients: &[f64], x: f64) -> f64 {
        coefficients.iter().rfold(0.0, |sum, coefficient| sum * x + coefficient)
    }

    #[test]
    fn fit_monomial_coefficients_recovers_polynomial() {
        let expected = [0.5, -1.0, 2.0, 0.0, 3.0, -0.25, 1.5];
        let points = (0..expected.len()).map(|index| compute_point(index, expected.len()));
        let values: Vec<f64> = points.map(|x| evaluate_polynomial(&expected, x)).collect();
        let actual = fit_monomial_coefficients(&values);
        for x in (-10..=10).map(|step| f64::from(step) / 10.0) {
            let error = evaluate_polynomial(&actual, x) - evaluate_polynomial(&expected, x);
            assert!(error.abs() < 1e-13, "x = {x}");
        }
    }
}
