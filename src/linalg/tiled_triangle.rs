//! The lower triangle of a symmetric matrix, stored in the order in which a reduction reads it.
//!
//! The columns form groups. A group is a sequence of tiles of `MAX_WIDTH` rows, from the tile that
//! contains its diagonal entries to the last row. A pass over the trailing columns is therefore one
//! sequential stream, which the processor prefetches.

use crate::simd::{AlignedBuffer, MAX_WIDTH};

/// The number of columns that share each load of a vector's entries.
pub(super) const COLUMNS_PER_GROUP: usize = 4;
const GROUPS_PER_TILE_ROW: usize = MAX_WIDTH / COLUMNS_PER_GROUP;

/// `MAX_WIDTH` rows of each column of a group.
pub(super) type Tile = [[f64; MAX_WIDTH]; COLUMNS_PER_GROUP];

pub(super) struct TiledTriangle {
    entries: AlignedBuffer,
    /// The number of rows, which is a multiple of `MAX_WIDTH`.
    size: usize,
}

/// Consecutive groups of columns, borrowed from a [`TiledTriangle`] of `size` rows.
pub(super) struct ColumnGroups<'a> {
    tiles: &'a mut [Tile],
    pub first_column: usize,
    size: usize,
}

/// Counts the tiles from the group that contains `column` to the end of a matrix of `size` rows.
#[inline(always)]
fn count_trailing_tiles(size: usize, column: usize) -> usize {
    let height = size / MAX_WIDTH - column / MAX_WIDTH;
    let skipped_groups = column % MAX_WIDTH / COLUMNS_PER_GROUP;
    GROUPS_PER_TILE_ROW * height * (height + 1) / 2 - skipped_groups * height
}

impl TiledTriangle {
    /// Allocates a matrix whose every column must then be written. `size` must be a multiple of `MAX_WIDTH`.
    pub fn new(size: usize) -> Self {
        let length = count_trailing_tiles(size, 0) * COLUMNS_PER_GROUP * MAX_WIDTH;
        Self { entries: AlignedBuffer::scratch(length), size }
    }

    /// Borrows the group that contains `column`, and all later ones.
    pub fn borrow_groups_from(&mut self, column: usize) -> ColumnGroups<'_> {
        let (tiles, _) = self.entries.as_chunks_mut().0.as_chunks_mut();
        let start = tiles.len() - count_trailing_tiles(self.size, column);
        let first_column = column - column % COLUMNS_PER_GROUP;
        ColumnGroups { tiles: &mut tiles[start..], first_column, size: self.size }
    }

    /// Copies the stored rows of column `j` from `values`, which has an entry for every row.
    pub fn write_column(&mut self, j: usize, values: &[f64]) {
        let chunks = &values.as_chunks().0[j / MAX_WIDTH..];
        for (tile, chunk) in self.borrow_groups_from(j).tiles.iter_mut().zip(chunks) {
            tile[j % COLUMNS_PER_GROUP] = *chunk;
        }
    }

    /// Copies the stored rows of column `j` to `values`, which has an entry for every row.
    pub fn read_column(&mut self, j: usize, values: &mut [f64]) {
        let chunks = &mut values.as_chunks_mut().0[j / MAX_WIDTH..];
        for (tile, chunk) in self.borrow_groups_from(j).tiles.iter().zip(chunks) {
            *chunk = tile[j % COLUMNS_PER_GROUP];
        }
    }
}

impl<'a> ColumnGroups<'a> {
    /// Removes the first group, and returns the index of its first column and its tiles.
    #[inline(always)]
    pub fn take_first_group(&mut self) -> Option<(usize, &'a mut [Tile])> {
        if self.tiles.is_empty() {
            return None;
        }
        let group = self.take_groups(1);
        Some((group.first_column, group.tiles))
    }

    /// Splits the groups into chunks of `group_count`. The last chunk may be shorter.
    pub fn split_into_chunks(mut self, group_count: usize) -> Vec<Self> {
        let mut chunks = Vec::new();
        while !self.tiles.is_empty() {
            chunks.push(self.take_groups(group_count));
        }
        chunks
    }

    /// Removes and returns the first `group_count` groups, or all up to the matrix's last column.
    #[inline(always)]
    fn take_groups(&mut self, group_count: usize) -> Self {
        let Self { first_column, size, .. } = *self;
        self.first_column = size.min(first_column + group_count * COLUMNS_PER_GROUP);
        let tile_count = count_trailing_tiles(size, first_column)
            - count_trailing_tiles(size, self.first_column);
        let (tiles, remaining_tiles) = std::mem::take(&mut self.tiles).split_at_mut(tile_count);
        self.tiles = remaining_tiles;
        Self { tiles, first_column, size }
    }
}
