//! Fills a distance matrix one tile at a time, which bounds the working memory.

use std::ops::Range;

use crate::graph::require_same_size;
use crate::{DiffusionDistance, Graph, Job, Result};

/// The distances between two lists of graphs, and their times, in row-major order.
#[derive(Debug, Clone, PartialEq)]
pub struct PairwiseDistances {
    pub distance: Vec<f64>,
    pub time: Vec<f64>,
}

impl PairwiseDistances {
    fn store_entry(&mut self, index: usize, entry: DiffusionDistance) {
        self.distance[index] = entry.distance;
        self.time[index] = entry.time;
    }
}

/// The graphs of the rows and columns of a distance matrix.
pub(super) struct Cohort<'a> {
    /// The row graphs, followed by the column graphs unless the matrix is symmetric.
    pub graphs: Vec<&'a Graph>,
    row_count: usize,
    is_symmetric: bool,
}

impl<'a> Cohort<'a> {
    /// Without `columns`, the `rows` are compared with each other.
    pub fn new(rows: &'a [Graph], columns: Option<&'a [Graph]>) -> Result<Self> {
        let graphs: Vec<_> = rows.iter().chain(columns.unwrap_or_default()).collect();
        for graph in &graphs {
            require_same_size(graphs[0], graph)?;
        }
        Ok(Self { graphs, row_count: rows.len(), is_symmetric: columns.is_none() })
    }

    /// The indices of the column graphs in `graphs`.
    fn column_range(&self) -> Range<usize> {
        let start = if self.is_symmetric { 0 } else { self.row_count };
        start..self.graphs.len()
    }

    pub fn count_pairs(&self) -> usize {
        let entry_count = self.row_count * self.column_range().len();
        if self.is_symmetric { (entry_count - self.row_count) / 2 } else { entry_count }
    }

    /// Calls `solve_tile` on the pairs of each tile of at most `max_side` rows and columns. A pair
    /// holds two indices into `graphs`, the lower one first.
    pub fn fill_matrix(
        &self,
        max_side: usize,
        job: &Job,
        solve_tile: impl Fn(&[[usize; 2]]) -> Result<Vec<DiffusionDistance>>,
    ) -> Result<PairwiseDistances> {
        let columns = self.column_range();
        let entry_count = self.row_count * columns.len();
        let mut matrix =
            PairwiseDistances { distance: vec![0.0; entry_count], time: vec![0.0; entry_count] };
        let tile_height = choose_tile_side(self.row_count, max_side);
        let tile_width = choose_tile_side(columns.len(), max_side);
        for top in (0..self.row_count).step_by(tile_height) {
            let bottom = self.row_count.min(top + tile_height);
            for left in (columns.start.max(top)..columns.end).step_by(tile_width) {
                job.check_cancelled()?;
                let right = columns.end.min(left + tile_width);
                let pairs = list_upper_pairs(top..bottom, left..right);
                if pairs.is_empty() {
                    continue;
                }
                for (&[row, column], entry) in pairs.iter().zip(solve_tile(&pairs)?) {
                    matrix.store_entry(row * columns.len() + column - columns.start, entry);
                    if self.is_symmetric {
                        matrix.store_entry(column * columns.len() + row, entry);
                    }
                }
            }
        }
        Ok(matrix)
    }
}

/// Returns the side that divides `length` evenly into the fewest tiles of at most `max_side`.
fn choose_tile_side(length: usize, max_side: usize) -> usize {
    let tile_count = length.div_ceil(max_side).max(1);
    length.div_ceil(tile_count).max(1)
}

/// Returns the pairs of a tile whose row index is less than their column index.
fn list_upper_pairs(rows: Range<usize>, columns: Range<usize>) -> Vec<[usize; 2]> {
    let mut pairs = Vec::new();
    for row in rows {
        pairs.extend((columns.start.max(row + 1)..columns.end).map(|column| [row, column]));
    }
    pairs
}
