//! Products of a small scalar matrix with a vector whose entries are [`Lanes`].
//!
//! Each lane holds an independent vector, so one call computes `Lanes::WIDTH` products.

use pulp::Simd;

use crate::simd::{
    AlignedBuffer, Lanes, MAX_WIDTH, has_32_registers, run_vectorized, transpose_rows,
};

/// The number of sums that stay in registers. Six [`Lanes`] take 12 of AVX2's 16 registers.
pub(crate) const ACCUMULATOR_COUNT: usize = 6;

/// Returns Σᵢ `coefficients[row][i]` · `load_term(i)` over i < `term_count`, for each row.
///
/// This is the microkernel of the matrix products.
#[inline(always)]
pub(crate) fn compute_linear_combinations<S: Simd>(
    simd: S,
    mut coefficients: [&[f64]; ACCUMULATOR_COUNT],
    term_count: usize,
    load_term: impl Fn(usize) -> Lanes<S>,
) -> [Lanes<S>; ACCUMULATOR_COUNT] {
    // Slicing first removes the bounds checks from the inner loop.
    for row in &mut coefficients {
        *row = &row[..term_count];
    }
    let mut sums = [Lanes::splat(simd, 0.0); ACCUMULATOR_COUNT];
    for i in 0..term_count {
        let term = load_term(i);
        for row in 0..ACCUMULATOR_COUNT {
            sums[row] = term.mul_add(Lanes::splat(simd, coefficients[row][i]), sums[row]);
        }
    }
    sums
}

/// A small constant matrix that multiplies the vector in every lane.
pub(crate) struct SmallMatrix {
    /// In column-major order.
    entries: AlignedBuffer,
    row_count: usize,
}

impl SmallMatrix {
    /// Builds the matrix by calling `fill_column(j, column)` for each column j.
    pub fn from_fn(
        row_count: usize,
        column_count: usize,
        mut fill_column: impl FnMut(usize, &mut [f64]),
    ) -> Self {
        let mut entries = AlignedBuffer::zeros(row_count * column_count);
        for (j, column) in entries.chunks_exact_mut(row_count).enumerate() {
            fill_column(j, column);
        }
        Self { entries, row_count }
    }

    /// Builds the matrix from its `columns`, which must have equal lengths.
    pub fn from_columns(columns: &[Vec<f64>]) -> Self {
        Self::from_fn(columns[0].len(), columns.len(), |j, column| {
            column.copy_from_slice(&columns[j]);
        })
    }

    /// Returns the columns of a matrix with `ROWS` rows.
    #[inline(always)]
    pub fn as_columns<const ROWS: usize>(&self) -> &[[f64; ROWS]] {
        assert_eq!(self.row_count, ROWS);
        self.entries.as_chunks().0
    }

    /// Sets `output` to this matrix times `input`.
    #[inline(always)]
    pub fn multiply_vector<S: Simd>(&self, simd: S, input: &[Lanes<S>], output: &mut [Lanes<S>]) {
        self.multiply_lazy_vector::<S, false>(
            simd,
            #[inline(always)]
            move |j| input[j],
            output,
        );
    }

    /// Sets `output` to this matrix times the vector whose entry j is `compute_input(j)`.
    ///
    /// `compute_input` runs again for each block of rows, so it must be cheap. With `APPEND_SUM`,
    /// `output[row_count]` receives the sum of the input, which saves a row of multiplications.
    // As a separate function the loop keeps its sums in registers. In a large kernel it may not.
    #[inline(never)]
    pub fn multiply_lazy_vector<S: Simd, const APPEND_SUM: bool>(
        &self,
        simd: S,
        compute_input: impl Fn(usize) -> Lanes<S> + Copy,
        output: &mut [Lanes<S>],
    ) {
        run_vectorized(
            simd,
            #[inline(always)]
            move || {
                let max_height = compute_max_block_height::<S, APPEND_SUM>();
                let mut first_row = 0;
                while first_row < self.row_count {
                    let height = choose_block_height(self.row_count - first_row, max_height);
                    // Turns `height` into a const generic. The guard removes the unused arms.
                    macro_rules! dispatch_on_height {
                        ($($height:literal)*) => {
                            match height {
                                $($height if $height <= max_height => {
                                    self.multiply_row_block::<S, $height, APPEND_SUM>(
                                        simd, compute_input, first_row, output,
                                    )
                                })*
                                _ => unreachable!(),
                            }
                        };
                    }
                    dispatch_on_height!(1 2 3 4 5 6 7 8 9 10 11 12);
                    first_row += height;
                }
            },
        );
    }

    /// Multiplies this matrix, which must have `MAX_WIDTH` rows, by vectors from separate sources.
    ///
    /// If `inputs[lane]` is `(source, source_lane)`, the vector for that lane of `output` is lane
    /// `source_lane % WIDTH` of `source`. The products are transposed into lanes afterwards, which
    /// is cheaper than gathering the longer inputs.
    // As a separate function the loop keeps its sums in registers.
    #[inline(never)]
    pub fn multiply_gathered_vectors<S: Simd>(
        &self,
        simd: S,
        inputs: &[(&[Lanes<S>], usize); MAX_WIDTH],
        output: &mut [Lanes<S>],
    ) {
        run_vectorized(
            simd,
            #[inline(always)]
            || {
                let products = self.compute_gathered_products(simd, inputs);
                let rows = products.each_ref().map(|row| &row[..]);
                transpose_rows(simd, &rows, &mut output[..MAX_WIDTH]);
            },
        );
    }

    /// Returns the product with each of the first `Lanes::WIDTH` `inputs`.
    #[inline(always)]
    fn compute_gathered_products<S: Simd>(
        &self,
        simd: S,
        inputs: &[(&[Lanes<S>], usize); MAX_WIDTH],
    ) -> [[f64; MAX_WIDTH]; MAX_WIDTH] {
        let width = Lanes::<S>::WIDTH;
        let zero = Lanes::splat(simd, 0.0);
        let columns = self.as_columns::<MAX_WIDTH>();
        let batch_size = compute_gather_batch_size::<S>();
        let chunks_per_column = MAX_WIDTH / width;
        let mut products = [[0.0; MAX_WIDTH]; MAX_WIDTH];
        for first_input in (0..width).step_by(batch_size) {
            let mut batch = [inputs[0]; MAX_WIDTH];
            for k in 0..batch_size {
                let (source, source_lane) = inputs[first_input + k];
                batch[k] = (&source[..columns.len()], source_lane % width);
            }
            // The `chunks_per_column` sums of each input are adjacent.
            let mut sums = [zero; MAX_WIDTH / 2];
            for j in 0..columns.len() {
                for k in 0..batch_size {
                    let (source, source_lane) = batch[k];
                    let term = zero.splat_like(source[j].as_slice()[source_lane]);
                    for chunk in 0..chunks_per_column {
                        let entries = Lanes::load(simd, &columns[j][chunk * width..]);
                        let index = k * chunks_per_column + chunk;
                        sums[index] = entries.mul_add(term, sums[index]);
                    }
                }
            }
            for index in 0..batch_size * chunks_per_column {
                let product = &mut products[first_input + index / chunks_per_column];
                sums[index].store(&mut product[index % chunks_per_column * width..]);
            }
        }
        products
    }

    /// Computes the `HEIGHT` entries of `output` from `first_row` on.
    #[inline(always)]
    fn multiply_row_block<S: Simd, const HEIGHT: usize, const APPEND_SUM: bool>(
        &self,
        simd: S,
        compute_input: impl Fn(usize) -> Lanes<S>,
        first_row: usize,
        output: &mut [Lanes<S>],
    ) {
        let mut sums = [Lanes::splat(simd, 0.0); HEIGHT];
        let mut input_sum = Lanes::splat(simd, 0.0);
        for (j, column) in self.entries.chunks_exact(self.row_count).enumerate() {
            let factors = &column[first_row..][..HEIGHT];
            let term = compute_input(j);
            input_sum += term;
            for row in 0..HEIGHT {
                sums[row] = term.mul_add(term.splat_like(factors[row]), sums[row]);
            }
        }
        let output_block = &mut output[first_row..first_row + HEIGHT];
        #[expect(clippy::manual_memcpy, reason = "a copy would spill the sums to the stack first")]
        for row in 0..HEIGHT {
            output_block[row] = sums[row];
        }
        if APPEND_SUM {
            output[self.row_count] = input_sum;
        }
    }
}

/// Returns the most rows whose sums stay in registers, beside that of the input if `APPEND_SUM`.
const fn compute_max_block_height<S: Simd, const APPEND_SUM: bool>() -> usize {
    if has_32_registers::<S>() {
        2 * ACCUMULATOR_COUNT
    } else if APPEND_SUM {
        ACCUMULATOR_COUNT - 1
    } else {
        ACCUMULATOR_COUNT
    }
}

/// Returns the height of the next block of rows.
///
/// The last two blocks are balanced, because a block of fewer than four rows has too few
/// independent sums to hide the latency of a multiply-add.
#[inline(always)]
fn choose_block_height(remaining_rows: usize, max_height: usize) -> usize {
    if remaining_rows > 2 * max_height {
        max_height
    } else if remaining_rows > max_height {
        remaining_rows / 2
    } else {
        remaining_rows
    }
}

/// Returns how many products of `MAX_WIDTH` entries fill half of the registers.
const fn compute_gather_batch_size<S: Simd>() -> usize {
    (S::REGISTER_COUNT * S::F64_LANES).div_ceil(2 * MAX_WIDTH).next_power_of_two()
}
