//! Formats the rows of a result table as delimited text.

use std::ops::Range;

use pulp::bytemuck;

use crate::buffer_pool::{acquire_scratch, release_buffer};

/// The digits of this many cells fit in the L1 cache, and in blocks that the allocator reuses.
const CELLS_PER_CHUNK: usize = 512;
/// The length of the longest number, such as "-2.2250738585072014e-308".
const MAX_NUMBER_BYTES: usize = 24;

/// One or more adjacent columns of a table.
#[derive(Debug, Clone, Copy)]
pub enum ColumnBlock<'a> {
    /// Numeric columns, in row-major order.
    Numbers(&'a [f64]),
    /// One column of cells that are already quoted. Row i is `bytes[starts[i]..ends[i]]`.
    Text { bytes: &'a [u8], starts: &'a [i64], ends: &'a [i64] },
}

impl ColumnBlock<'_> {
    fn count_cells(self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len(),
            Self::Text { starts, .. } => starts.len(),
        }
    }

    /// Returns an upper bound on the size of the cells, each with a delimiter or a newline.
    fn bound_byte_count(self) -> usize {
        match self {
            Self::Numbers(numbers) => numbers.len() * (MAX_NUMBER_BYTES + 1),
            Self::Text { starts, ends, .. } => {
                starts.iter().zip(ends).map(|(start, end)| (end - start) as usize + 1).sum()
            }
        }
    }

    /// Returns these `rows` of a block that has `row_count` rows.
    fn slice_rows(self, rows: Range<usize>, row_count: usize) -> Self {
        match self {
            Self::Numbers(numbers) => {
                let column_count = numbers.len() / row_count;
                Self::Numbers(&numbers[rows.start * column_count..rows.end * column_count])
            }
            Self::Text { bytes, starts, ends } => {
                Self::Text { bytes, starts: &starts[rows.clone()], ends: &ends[rows] }
            }
        }
    }
}

/// Formats the `blocks` side by side, and calls `callback` with the text, which is in a pooled
/// buffer. `row_count` must be positive, and every block must have that many rows.
pub fn format_rows<T>(
    blocks: &[ColumnBlock],
    row_count: usize,
    delimiter: u8,
    callback: impl FnOnce(&[u8]) -> T,
) -> T {
    let capacity: usize = blocks.iter().map(|block| block.bound_byte_count()).sum();
    let mut storage = acquire_scratch(capacity.div_ceil(size_of::<f64>()));
    let text: &mut [u8] = bytemuck::cast_slice_mut(&mut storage);
    let cell_count: usize = blocks.iter().map(|block| block.count_cells()).sum();
    let rows_per_chunk = (CELLS_PER_CHUNK * row_count).div_ceil(cell_count.max(1));
    let mut buffers = FloatBuffers::default();
    let mut length = 0;
    for first_row in (0..row_count).step_by(rows_per_chunk) {
        let rows = first_row..row_count.min(first_row + rows_per_chunk);
        let chunk: Vec<_> =
            blocks.iter().map(|block| block.slice_rows(rows.clone(), row_count)).collect();
        let cells = FormattedCells::new(&chunk, &mut buffers);
        length += cells.write_rows(rows.len(), delimiter, &mut text[length..]);
    }
    let result = callback(&text[..length]);
    release_buffer(storage);
    result
}

/// Owns the digits that [`FormattedCells`] borrows: one buffer for each number of each block.
#[derive(Default)]
struct FloatBuffers(Vec<Vec<zmij::Buffer>>);

/// The text of every cell of some rows.
struct FormattedCells<'a> {
    blocks: Vec<Vec<&'a [u8]>>,
}

impl<'a> FormattedCells<'a> {
    /// Formats one block at a time, because similar numbers make the branches predictable.
    fn new(blocks: &[ColumnBlock<'a>], buffers: &'a mut FloatBuffers) -> Self {
        buffers.0.resize_with(blocks.len(), Vec::new);
        let blocks = blocks.iter().zip(&mut buffers.0);
        Self { blocks: blocks.map(|(&block, buffers)| format_block(block, buffers)).collect() }
    }

    /// Writes the blocks side by side to the start of `output`, and returns the number of bytes.
    fn write_rows(&self, row_count: usize, delimiter: u8, output: &mut [u8]) -> usize {
        let mut rows_by_block: Vec<_> =
            self.blocks.iter().map(|cells| cells.chunks(cells.len() / row_count)).collect();
        let mut end = 0;
        for _ in 0..row_count {
            for rows in &mut rows_by_block {
                for cell in rows.next().unwrap_or_default() {
                    output[end..][..cell.len()].copy_from_slice(cell);
                    end += cell.len() + 1;
                    output[end - 1] = delimiter;
                }
            }
            output[end - 1] = b'\n';
        }
        end
    }
}

fn format_block<'a>(block: ColumnBlock<'a>, buffers: &'a mut Vec<zmij::Buffer>) -> Vec<&'a [u8]> {
    match block {
        ColumnBlock::Numbers(numbers) => {
            buffers.resize_with(numbers.len(), zmij::Buffer::new);
            let numbers = numbers.iter().zip(buffers);
            numbers.map(|(&number, buffer)| format_float(number, buffer)).collect()
        }
        ColumnBlock::Text { bytes, starts, ends } => {
            let spans = starts.iter().zip(ends);
            spans.map(|(&start, &end)| &bytes[start as usize..end as usize]).collect()
        }
    }
}

/// Returns the shortest text that parses to the same bits, without a trailing ".0".
fn format_float(number: f64, buffer: &mut zmij::Buffer) -> &[u8] {
    if number.is_nan() {
        return b"nan";
    }
    let text = buffer.format(number);
    text.strip_suffix(".0").unwrap_or(text).as_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn format_table(blocks: &[ColumnBlock], row_count: usize) -> String {
        format_rows(blocks, row_count, b',', |text| String::from_utf8(text.to_vec()).unwrap())
    }

    #[test]
    fn format_rows_joins_chunks_of_longest_numbers() {
        for text in ["-2.2250738585072014e-308", "-0.000012345678901234568"] {
            let row_count = CELLS_PER_CHUNK + 1;
            let numbers = vec![text.parse().unwrap(); 2 * row_count];
            let actual = format_table(&[ColumnBlock::Numbers(&numbers)], row_count);
            assert_eq!(actual, format!("{text},{text}\n").repeat(row_count));
        }
    }

    #[test]
    fn format_rows_joins_blocks_side_by_side() {
        let labels = ColumnBlock::Text { bytes: b"leftright", starts: &[4, 0], ends: &[9, 0] };
        let numbers = ColumnBlock::Numbers(&[1.0, 0.25, f64::NAN, f64::NEG_INFINITY]);
        assert_eq!(format_table(&[labels, numbers], 2), "right,1,0.25\n,nan,-inf\n");
    }

    #[test]
    fn format_float_round_trips() {
        let expected = [0.1 + 0.2, -0.0, 1e22, 5e-324, f64::MAX, 1.0 / 3.0, 100.0];
        let text = format_table(&[ColumnBlock::Numbers(&expected)], expected.len());
        let actual: Vec<u64> =
            text.lines().map(|line| line.parse::<f64>().unwrap().to_bits()).collect();
        assert_eq!(actual, expected.map(f64::to_bits));
    }
}
