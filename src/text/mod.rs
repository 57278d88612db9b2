//! Conversion between delimited text and numbers, for the table reader and the table writer.

mod cells;
mod rows;

pub use cells::{CellKind, MISSING_VALUES, ParsedCells, parse_cells};
pub use rows::{ColumnBlock, format_rows};
