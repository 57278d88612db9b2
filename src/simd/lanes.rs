//! The SIMD vector and mask types, with operators.

use std::ops::{Add, AddAssign, BitAnd, BitOr, Div, Mul, Neg, Not, Sub};

use pulp::{Simd, bytemuck};

use super::MAX_WIDTH;

/// A SIMD vector of [`WIDTH`](Self::WIDTH) `f64` values.
///
/// It spans two registers, whose independent instructions hide each other's latency.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(crate) struct Lanes<S: Simd> {
    pub(super) simd: S,
    pub(super) halves: [S::f64s; 2],
}

/// One boolean for each lane.
#[derive(Clone, Copy)]
pub(crate) struct Mask<S: Simd> {
    simd: S,
    halves: [S::m64s; 2],
}

/// Applies one of pulp's operations to both halves of its operands.
macro_rules! apply_to_halves {
    ($result:ident, $operation:ident, $first:expr $(, $other:expr)*) => {{
        let simd = $first.simd;
        let low = simd.$operation($first.halves[0] $(, $other.halves[0])*);
        let high = simd.$operation($first.halves[1] $(, $other.halves[1])*);
        $result { simd, halves: [low, high] }
    }};
}

/// Defines lane-wise methods, each of which forwards to one pulp operation.
macro_rules! define_lane_methods {
    ($($name:ident($($other:ident),*) -> $result:ident = $operation:ident;)*) => {$(
        #[inline(always)]
        pub fn $name(self $(, $other: Self)*) -> $result<S> {
            apply_to_halves!($result, $operation, self $(, $other)*)
        }
    )*};
}

impl<S: Simd> Lanes<S> {
    /// The number of lanes.
    pub const WIDTH: usize = 2 * S::F64_LANES;

    /// Broadcasts `value` to every lane.
    #[inline(always)]
    pub fn splat(simd: S, value: f64) -> Self {
        Self { simd, halves: [simd.splat_f64s(value); 2] }
    }

    /// Broadcasts `value` to every lane. `self` supplies only the instruction set.
    #[inline(always)]
    pub fn splat_like(self, value: f64) -> Self {
        Self::splat(self.simd, value)
    }

    /// Loads the first `WIDTH` entries of `values`. A shorter slice is padded with zeros.
    #[inline(always)]
    pub fn load(simd: S, values: &[f64]) -> Self {
        if let Some(full_vector) = values.get(..Self::WIDTH) {
            let halves = bytemuck::pod_read_unaligned(bytemuck::cast_slice(full_vector));
            return Self { simd, halves };
        }
        let (low, high) = values.split_at(values.len().min(S::F64_LANES));
        Self { simd, halves: [simd.partial_load_f64s(low), simd.partial_load_f64s(high)] }
    }

    /// Wraps two registers.
    #[inline(always)]
    pub fn from_registers(simd: S, halves: [S::f64s; 2]) -> Self {
        Self { simd, halves }
    }

    /// Loads `values[indices[lane]]` into each lane. Lanes past the last index repeat the first.
    #[inline(always)]
    pub fn gather(simd: S, values: &[f64], indices: &[usize]) -> Self {
        let mut lanes = Self::splat(simd, values[indices[0]]);
        for (lane, &index) in lanes.as_mut_slice().iter_mut().zip(indices) {
            *lane = values[index];
        }
        lanes
    }

    /// Loads `rows[lane][column]` into each lane.
    #[inline(always)]
    pub fn gather_column(simd: S, rows: &[&[f64]; MAX_WIDTH], column: usize) -> Self {
        let mut lanes = Self::splat(simd, 0.0);
        for lane in 0..Self::WIDTH {
            lanes.as_mut_slice()[lane] = rows[lane][column];
        }
        lanes
    }

    /// Overwrites the start of `values` with as many lanes as fit.
    #[inline(always)]
    pub fn store(self, values: &mut [f64]) {
        if let Some(full_vector) = values.get_mut(..Self::WIDTH) {
            full_vector.copy_from_slice(self.as_slice());
            return;
        }
        let (low, high) = values.split_at_mut(values.len().min(S::F64_LANES));
        self.simd.partial_store_f64s(low, self.halves[0]);
        self.simd.partial_store_f64s(high, self.halves[1]);
    }

    #[inline(always)]
    pub fn as_slice(&self) -> &[f64] {
        bytemuck::cast_slice(&self.halves)
    }

    #[inline(always)]
    pub fn as_mut_slice(&mut self) -> &mut [f64] {
        bytemuck::cast_slice_mut(&mut self.halves)
    }

    /// Returns the sum of all lanes.
    #[inline(always)]
    pub fn reduce_sum(self) -> f64 {
        self.simd.reduce_sum_f64s(self.simd.add_f64s(self.halves[0], self.halves[1]))
    }

    /// Clears the sign bits directly, because pulp's `abs_f64s` is not always inlined.
    #[inline(always)]
    pub fn abs(self) -> Self {
        const ALL_BUT_SIGN_BIT: f64 = f64::from_bits(u64::MAX >> 1);
        apply_to_halves!(Lanes, and_f64s, self, self.splat_like(ALL_BUT_SIGN_BIT))
    }

    define_lane_methods! {
        mul_add(factor, addend) -> Lanes = mul_add_e_f64s;
        sqrt() -> Lanes = sqrt_f64s;
        min(other) -> Lanes = min_f64s;
        max(other) -> Lanes = max_f64s;
        less_than(other) -> Mask = less_than_f64s;
        greater_than(other) -> Mask = greater_than_f64s;
        equal_to(other) -> Mask = equal_f64s;
    }
}

impl<S: Simd> Mask<S> {
    /// Takes each lane from `if_true` where the mask is set, and from `if_false` elsewhere.
    #[inline(always)]
    pub fn select(self, if_true: Lanes<S>, if_false: Lanes<S>) -> Lanes<S> {
        apply_to_halves!(Lanes, select_f64s, self, if_true, if_false)
    }

    /// Returns whether any lane is set.
    #[inline(always)]
    pub fn any(self) -> bool {
        let either_half = self.simd.or_m64s(self.halves[0], self.halves[1]);
        self.simd.first_true_m64s(either_half) < S::F64_LANES
    }
}

/// Implements operator traits, each of which forwards to one pulp operation.
macro_rules! implement_operators {
    ($($trait:ident::$name:ident($($other:ident)?) on $type:ident = $operation:ident;)*) => {$(
        impl<S: Simd> $trait for $type<S> {
            type Output = Self;

            #[inline(always)]
            fn $name(self $(, $other: Self)?) -> Self {
                apply_to_halves!($type, $operation, self $(, $other)?)
            }
        }
    )*};
}

implement_operators! {
    Add::add(other) on Lanes = add_f64s;
    Sub::sub(other) on Lanes = sub_f64s;
    Mul::mul(other) on Lanes = mul_f64s;
    Div::div(other) on Lanes = div_f64s;
    BitAnd::bitand(other) on Mask = and_m64s;
    BitOr::bitor(other) on Mask = or_m64s;
    Not::not() on Mask = not_m64s;
}

impl<S: Simd> Neg for Lanes<S> {
    type Output = Self;

    /// Flips the sign bits directly, because pulp's `neg_f64s` is not always inlined.
    #[inline(always)]
    fn neg(self) -> Self {
        const SIGN_BIT: f64 = -0.0;
        apply_to_halves!(Lanes, xor_f64s, self, self.splat_like(SIGN_BIT))
    }
}

impl<S: Simd> Mul<f64> for Lanes<S> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, factor: f64) -> Self {
        self * self.splat_like(factor)
    }
}

impl<S: Simd> AddAssign for Lanes<S> {
    #[inline(always)]
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}
