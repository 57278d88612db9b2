//! Transposition of matrix rows into [`Lanes`], one square tile of registers at a time.

use pulp::Simd;

use super::{Lanes, MAX_REGISTER_WIDTH, MAX_WIDTH};

/// Sets lane `lane` of `columns[j]` to `rows[lane][j]`.
#[inline(always)]
pub(crate) fn transpose_rows<S: Simd>(
    simd: S,
    rows: &[&[f64]; MAX_WIDTH],
    columns: &mut [Lanes<S>],
) {
    let tile_count = columns.len() / S::F64_LANES;
    let mut row_registers = [&[][..]; MAX_WIDTH];
    for lane in 0..Lanes::<S>::WIDTH {
        row_registers[lane] = &S::as_simd_f64s(rows[lane]).0[..tile_count];
    }
    // Slicing to `tile_count` again lets the compiler remove the bounds check.
    fill_columns(
        simd,
        columns,
        #[inline(always)]
        |lane, tile| row_registers[lane][..tile_count][tile],
    );
    for j in tile_count * S::F64_LANES..columns.len() {
        columns[j] = Lanes::gather_column(simd, rows, j);
    }
}

/// Sets lane `lane` of `columns[j]` to `rows[0][lane][k] - rows[1][lane][k]`, where
/// k = `first_column` + j.
///
/// `first_column` and `columns.len()` must be multiples of [`MAX_REGISTER_WIDTH`].
#[inline(always)]
pub(crate) fn transpose_differences<S: Simd>(
    simd: S,
    rows: &[[&[f64]; MAX_WIDTH]; 2],
    first_column: usize,
    columns: &mut [Lanes<S>],
) {
    let first_tile = first_column / S::F64_LANES;
    let tile_count = columns.len() / S::F64_LANES;
    let mut row_registers = [[&[][..]; MAX_WIDTH]; 2];
    for operand in 0..2 {
        for lane in 0..Lanes::<S>::WIDTH {
            let (registers, _) = S::as_simd_f64s(rows[operand][lane]);
            row_registers[operand][lane] = &registers[first_tile..first_tile + tile_count];
        }
    }
    fill_columns(
        simd,
        columns,
        #[inline(always)]
        |lane, tile| {
            let minuend = row_registers[0][lane][..tile_count][tile];
            let subtrahend = row_registers[1][lane][..tile_count][tile];
            simd.sub_f64s(minuend, subtrahend)
        },
    );
}

/// Fills `columns`, in complete tiles, with the columns of a matrix that has one row for each lane.
///
/// `load_register(lane, tile)` returns the entries of row `lane` that lie in that tile.
#[inline(always)]
fn fill_columns<S: Simd>(
    simd: S,
    columns: &mut [Lanes<S>],
    load_register: impl Fn(usize, usize) -> S::f64s,
) {
    let tile_size = S::F64_LANES;
    for tile in 0..columns.len() / tile_size {
        let mut low = [simd.splat_f64s(0.0); MAX_REGISTER_WIDTH];
        let mut high = low;
        for lane in 0..tile_size {
            low[lane] = load_register(lane, tile);
            high[lane] = load_register(tile_size + lane, tile);
        }
        transpose_tile(simd, &mut low);
        transpose_tile(simd, &mut high);
        let tile_columns = &mut columns[tile * tile_size..][..tile_size];
        for j in 0..tile_size {
            tile_columns[j] = Lanes { simd, halves: [low[j], high[j]] };
        }
    }
}

/// Transposes the first `S::F64_LANES` registers in place, by Eklundh's algorithm.
#[inline(always)]
fn transpose_tile<S: Simd>(simd: S, registers: &mut [S::f64s; MAX_REGISTER_WIDTH]) {
    swap_off_diagonal_blocks::<S, 1>(simd, registers);
    swap_off_diagonal_blocks::<S, 2>(simd, registers);
    swap_off_diagonal_blocks::<S, 4>(simd, registers);
}

/// Swaps the two off-diagonal `SIZE` × `SIZE` blocks within each block of twice that size.
#[inline(always)]
fn swap_off_diagonal_blocks<S: Simd, const SIZE: usize>(
    simd: S,
    registers: &mut [S::f64s; MAX_REGISTER_WIDTH],
) {
    for i in 0..S::F64_LANES {
        if i & SIZE == 0 && SIZE < S::F64_LANES {
            [registers[i], registers[i + SIZE]] =
                interleave_blocks::<S, SIZE>(simd, [registers[i], registers[i + SIZE]]);
        }
    }
}

/// Swaps the odd blocks of `SIZE` values in the first register with the even ones in the second.
#[inline(always)]
#[allow(unused_variables, reason = "only the x86 branches use `simd`")]
fn interleave_blocks<S: Simd, const SIZE: usize>(simd: S, mut pair: [S::f64s; 2]) -> [S::f64s; 2] {
    // pulp has no shuffle of two registers, and on x86 the compiler does not find one reliably.
    #[cfg(target_arch = "x86_64")]
    {
        use pulp::bytemuck::cast;
        use pulp::x86::{V3, V4};
        let simd: &dyn std::any::Any = &simd;
        if let Some(&V4 { avx512f, .. }) = simd.downcast_ref() {
            let [first, second] = cast(pair);
            // Source indices 0 to 7 select from `first`, and 8 to 15 from `second`.
            let mut sources = [[0; MAX_REGISTER_WIDTH]; 2];
            for i in 0..MAX_REGISTER_WIDTH {
                sources[0][i] = if i & SIZE == 0 { i } else { MAX_REGISTER_WIDTH + i - SIZE };
                sources[1][i] = sources[0][i] + SIZE;
            }
            let [first_sources, second_sources] = cast(sources);
            return cast([
                avx512f._mm512_permutex2var_pd(first, first_sources, second),
                avx512f._mm512_permutex2var_pd(first, second_sources, second),
            ]);
        }
        if let Some(&V3 { avx, .. }) = simd.downcast_ref() {
            const LOW_HALVES: i32 = 0x20;
            const HIGH_HALVES: i32 = 0x31;
            let [first, second] = cast(pair);
            return cast(match SIZE {
                1 => [avx._mm256_unpacklo_pd(first, second), avx._mm256_unpackhi_pd(first, second)],
                _ => [
                    avx._mm256_permute2f128_pd::<LOW_HALVES>(first, second),
                    avx._mm256_permute2f128_pd::<HIGH_HALVES>(first, second),
                ],
            });
        }
    }
    let values: &mut [f64] = pulp::bytemuck::cast_slice_mut(&mut pair);
    for i in (0..S::F64_LANES).filter(|i| i & SIZE == 0) {
        values.swap(i + SIZE, S::F64_LANES + i);
    }
    pair
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::vectorized;
    use crate::{Job, SimdLevel};

    fn assert_transposes_match_indexing<S: Simd>(simd: S) {
        const TILE: usize = MAX_REGISTER_WIDTH;
        let length = 2 * TILE + 3;
        let matrix: Vec<f64> = (0..3 * MAX_WIDTH * length).map(|i| (i * i) as f64).collect();
        let rows = [1, 2].map(|step| std::array::from_fn(|lane| &matrix[step * lane * length..]));
        let mut columns = vec![Lanes::splat(simd, 0.0); length];
        transpose_rows(simd, &rows[0], &mut columns);
        transpose_differences(simd, &rows, TILE, &mut columns[..TILE]);
        for j in 0..length {
            for lane in 0..Lanes::<S>::WIDTH {
                let expected = if j < TILE {
                    rows[0][lane][TILE + j] - rows[1][lane][TILE + j]
                } else {
                    rows[0][lane][j]
                };
                assert_eq!(columns[j].as_slice()[lane], expected);
            }
        }
    }

    #[test]
    fn transpose_rows_and_differences_match_indexing() {
        for job in SimdLevel::list_available().map(Job::with_simd_level) {
            vectorized!(job, |simd| assert_transposes_match_indexing(simd));
        }
        // This has the width of NEON, and runs on any processor.
        assert_transposes_match_indexing(pulp::Scalar128b);
    }
}
