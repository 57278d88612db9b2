//! Parses the cells of delimited text as correctly rounded numbers, in any common notation.

/// The lower-case spellings of a missing value.
pub const MISSING_VALUES: [&str; 13] =
    ["-", "--", "–", "—", "na", "n/a", "nan", "<na>", "null", "none", "#n/a", "#div/0!", "#num!"];

/// The first letters of "true", "false", "inf" and the alphabetic [`MISSING_VALUES`].
const KEYWORD_INITIALS: &[u8] = b"ntfi";
/// The spaces and apostrophes that can separate groups of thousands, besides a point or a comma.
const GROUP_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
const DIGITS_PER_GROUP: usize = 3;
/// A number of fewer bytes than this is parsed with integer arithmetic, which is faster.
const SHORT_NUMBER_LIMIT: usize = 10;
/// One entry for each number of decimals that a short number can have.
const POWERS_OF_TEN: [f64; SHORT_NUMBER_LIMIT - 2] = [1., 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7];

/// The content of a cell. The Python table reader depends on these discriminants.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CellKind {
    Empty = 0,
    /// One of the [`MISSING_VALUES`].
    Missing = 1,
    Text = 2,
    /// A number without a point or a comma, or a Boolean.
    NoSeparator = 3,
    /// A number whose decimal separator must be the point.
    DecimalPoint = 4,
    /// A number whose decimal separator must be the comma.
    DecimalComma = 5,
    /// A number such as 1.234, whose point may separate thousands. It is parsed as a decimal.
    AmbiguousPoint = 6,
    /// A number such as 1,234, whose comma may separate thousands. It is parsed as a decimal.
    AmbiguousComma = 7,
}

/// The cells of all lines, in reading order.
#[derive(Debug, Clone, Default)]
pub struct ParsedCells {
    /// NaN where a cell is not a number.
    pub values: Vec<f64>,
    /// The discriminant of each cell's [`CellKind`].
    pub kinds: Vec<u8>,
    /// The number of cells in each line.
    pub row_lengths: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Cell {
    value: f64,
    kind: CellKind,
}

impl Cell {
    fn non_numeric(kind: CellKind) -> Self {
        Self { value: f64::NAN, kind }
    }
}

/// Splits `lines` at `delimiter` and parses every cell. A space as the delimiter stands for any
/// run of spaces and tabs.
pub fn parse_cells(lines: &[impl AsRef<[u8]>], delimiter: u8) -> ParsedCells {
    let mut cells = ParsedCells::default();
    for line in lines {
        let previous_count = cells.values.len();
        cells.append_line(line.as_ref(), delimiter);
        if previous_count == 0 {
            cells.reserve_estimate(cells.values.len() * (lines.len() - 1));
        }
        cells.row_lengths.push(cells.values.len() - previous_count);
    }
    cells
}

impl ParsedCells {
    #[inline(always)]
    fn append_line(&mut self, line: &[u8], delimiter: u8) {
        let mut remainder = line;
        loop {
            if delimiter == b' ' {
                remainder = remainder.trim_ascii_start();
                if remainder.is_empty() {
                    return;
                }
            }
            let (cell, length) = parse_next_cell(remainder, delimiter);
            self.values.push(cell.value);
            self.kinds.push(cell.kind as u8);
            match remainder.get(length + 1..) {
                Some(after_delimiter) => remainder = after_delimiter,
                None => return,
            }
        }
    }

    /// Reserves `additional` cells. The estimate is far too high if the first line is unusually
    /// long, so a failure is ignored and the vectors then grow on demand.
    fn reserve_estimate(&mut self, additional: usize) {
        let _ = self.values.try_reserve(additional);
        let _ = self.kinds.try_reserve(additional);
    }
}

/// Returns the first cell of `text` and its length in bytes.
#[inline(always)]
fn parse_next_cell(text: &[u8], delimiter: u8) -> (Cell, usize) {
    let is_delimiter = |&byte: &u8| byte == delimiter || (delimiter == b' ' && byte == b'\t');
    let allow_decimal_comma = delimiter != b',';
    if let Some((cell, length)) = parse_number_prefix(text, allow_decimal_comma)
        && text.get(length).is_none_or(is_delimiter)
    {
        return (cell, length);
    }
    let length = text.iter().position(is_delimiter).unwrap_or(text.len());
    (parse_formatted_cell(&text[..length]), length)
}

/// Returns the number without thousands separators at the start of `text`, and its length.
#[inline(always)]
fn parse_number_prefix(text: &[u8], allow_decimal_comma: bool) -> Option<(Cell, usize)> {
    let has_exponent_at = |index: usize| matches!(text.get(index), Some(b'e' | b'E'));
    let sign_length = usize::from(matches!(text.first()?, b'-' | b'+'));
    let (mut mantissa, mut end) = accumulate_digits(text, sign_length, 0);
    let integer_digits = end - sign_length;

    let mut kind = CellKind::NoSeparator;
    let mut decimals = 0;
    if let Some(&separator) = text.get(end)
        && (separator == b'.' || (allow_decimal_comma && separator == b','))
    {
        let fraction_start = end + 1;
        (mantissa, end) = accumulate_digits(text, fraction_start, mantissa);
        decimals = end - fraction_start;
        let may_separate_thousands = decimals == DIGITS_PER_GROUP
            && (1..=DIGITS_PER_GROUP).contains(&integer_digits)
            && text[sign_length] != b'0'
            && !has_exponent_at(end);
        kind = match (separator, may_separate_thousands) {
            (b'.', false) => CellKind::DecimalPoint,
            (b'.', true) => CellKind::AmbiguousPoint,
            (_, false) => CellKind::DecimalComma,
            (_, true) => CellKind::AmbiguousComma,
        };
    }

    if integer_digits > 0 && end < SHORT_NUMBER_LIMIT && !has_exponent_at(end) {
        // Clinger's fast path: both operands are exact, so their quotient is correctly rounded.
        let magnitude = mantissa as f64 / POWERS_OF_TEN[decimals];
        let value = if text[0] == b'-' { -magnitude } else { magnitude };
        return Some((Cell { value, kind }, end));
    }
    let (value, length) = fast_float2::parse_partial::<f64, _>(text).ok()?;
    if value.is_nan() {
        kind = CellKind::Missing;
    } else if kind == CellKind::NoSeparator && text[..length].contains(&b'.') {
        kind = CellKind::DecimalPoint;
    }
    Some((Cell { value, kind }, length))
}

/// Appends the digits from `text[start]` to `mantissa`, stopping at `SHORT_NUMBER_LIMIT`. Returns
/// the new mantissa and the index after the last digit.
#[inline(always)]
fn accumulate_digits(text: &[u8], start: usize, mut mantissa: i64) -> (i64, usize) {
    let mut end = start;
    while end < SHORT_NUMBER_LIMIT
        && let Some(digit @ b'0'..=b'9') = text.get(end)
    {
        mantissa = 10 * mantissa + i64::from(digit - b'0');
        end += 1;
    }
    (mantissa, end)
}

/// Parses all of `text` as one number with an optional decimal point.
fn parse_simple_number(text: &[u8]) -> Option<Cell> {
    let allow_decimal_comma = false;
    let (cell, length) = parse_number_prefix(text, allow_decimal_comma)?;
    (length == text.len()).then_some(cell)
}

/// Parses a cell that may hold padding, a keyword, thousands separators or text.
fn parse_formatted_cell(bytes: &[u8]) -> Cell {
    let bytes = bytes.trim_ascii();
    let Some(initial) = bytes.first() else { return Cell::non_numeric(CellKind::Empty) };
    if let Some(cell) = parse_simple_number(bytes) {
        return cell;
    }
    if initial.is_ascii_alphabetic() && !KEYWORD_INITIALS.contains(&initial.to_ascii_lowercase()) {
        return Cell::non_numeric(CellKind::Text);
    }

    let text = String::from_utf8_lossy(bytes);
    let text = text.trim();
    let equals_keyword = |keyword: &str| text.eq_ignore_ascii_case(keyword);
    if text.is_empty() || MISSING_VALUES.into_iter().any(equals_keyword) {
        return Cell::non_numeric(CellKind::Missing);
    }
    if equals_keyword("true") {
        return Cell { value: 1.0, kind: CellKind::NoSeparator };
    }
    if equals_keyword("false") {
        return Cell { value: 0.0, kind: CellKind::NoSeparator };
    }
    parse_localized_number(text).unwrap_or(Cell::non_numeric(CellKind::Text))
}

/// Parses a number whose decimal separator is unknown. A point or a comma is taken to separate
/// thousands only if it cannot be the decimal separator.
fn parse_localized_number(text: &str) -> Option<Cell> {
    let has_comma = text.contains(',');
    if has_comma && let Some(cell) = parse_grouped_number(text, ',', '.') {
        let kind = match cell.kind {
            CellKind::AmbiguousPoint => CellKind::AmbiguousComma,
            _ => CellKind::DecimalComma,
        };
        return Some(Cell { kind, ..cell });
    }
    if let Some(cell) = parse_grouped_number(text, '.', ',') {
        let kind = if has_comma { CellKind::DecimalPoint } else { cell.kind };
        return Some(Cell { kind, ..cell });
    }
    // Points between thousands, as in 1.234.567, imply a decimal comma.
    let cell = parse_grouped_number(text, ',', '.')?;
    Some(Cell { kind: CellKind::DecimalComma, ..cell })
}

/// Rewrites `text` with a decimal point and without thousands separators, and parses the result.
fn parse_grouped_number(
    text: &str,
    decimal_separator: char,
    thousands_separator: char,
) -> Option<Cell> {
    let (integer_part, fraction) = match text.split_once(decimal_separator) {
        Some((integer_part, fraction)) => (integer_part, Some(fraction)),
        None => (text, None),
    };
    let is_separator = |c: char| c == thousands_separator || GROUP_SEPARATORS.contains(&c);
    let mut groups = integer_part.split(is_separator);
    let mut normalized = groups.next()?.replace('−', "-");
    let allows_more_groups = is_leading_group(normalized.trim_start_matches(['-', '+']));
    for group in groups {
        if !allows_more_groups || !is_full_group(group) {
            return None;
        }
        normalized.push_str(group);
    }
    if let Some(fraction) = fraction {
        normalized.push('.');
        normalized.push_str(fraction);
    }
    parse_simple_number(normalized.as_bytes())
}

fn is_leading_group(digits: &str) -> bool {
    matches!(digits.parse::<u16>(), Ok(1..=999)) && !digits.starts_with('0')
}

fn is_full_group(digits: &str) -> bool {
    digits.len() == DIGITS_PER_GROUP && digits.bytes().all(|byte| byte.is_ascii_digit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_cell(text: &str, expected_value: f64, expected_kind: CellKind) {
        let actual = parse_cells(&[text], b';');
        assert_eq!(actual.kinds, [expected_kind as u8], "{text:?}");
        if expected_value.is_nan() {
            assert!(actual.values[0].is_nan(), "{text:?}");
        } else {
            assert_eq!(actual.values[0].to_bits(), expected_value.to_bits(), "{text:?}");
        }
    }

    #[test]
    fn parse_cells_classifies_number_notations() {
        for (text, value, kind) in [
            ("12", 12.0, CellKind::NoSeparator),
            ("-0", -0.0, CellKind::NoSeparator),
            (" +1e3 ", 1000.0, CellKind::NoSeparator),
            ("-inf", f64::NEG_INFINITY, CellKind::NoSeparator),
            ("TRUE", 1.0, CellKind::NoSeparator),
            ("false", 0.0, CellKind::NoSeparator),
            ("1'234", 1234.0, CellKind::NoSeparator),
            ("0.125", 0.125, CellKind::DecimalPoint),
            ("−2.5", -2.5, CellKind::DecimalPoint),
            ("1.234e2", 123.4, CellKind::DecimalPoint),
            ("12345678901.5", 12345678901.5, CellKind::DecimalPoint),
            ("1,234.5", 1234.5, CellKind::DecimalPoint),
            ("1,234,567", 1234567.0, CellKind::DecimalPoint),
            ("0,125", 0.125, CellKind::DecimalComma),
            ("1\u{a0}234,5", 1234.5, CellKind::DecimalComma),
            ("1.234.567", 1234567.0, CellKind::DecimalComma),
            ("1.234", 1.234, CellKind::AmbiguousPoint),
            ("1,234", 1.234, CellKind::AmbiguousComma),
            (" 1,234", 1.234, CellKind::AmbiguousComma),
        ] {
            assert_cell(text, value, kind);
        }
    }

    #[test]
    fn parse_cells_classifies_non_numeric_cells() {
        assert_cell("", f64::NAN, CellKind::Empty);
        assert_cell("  ", f64::NAN, CellKind::Empty);
        for text in MISSING_VALUES {
            assert_cell(text, f64::NAN, CellKind::Missing);
            assert_cell(&text.to_uppercase(), f64::NAN, CellKind::Missing);
        }
        for text in ["insula", "left", "12a", "1.2.3", "1,23,456", "0 123"] {
            assert_cell(text, f64::NAN, CellKind::Text);
        }
    }

    #[test]
    fn parse_cells_rounds_like_standard_library() {
        for decimals in 0..18 {
            for index in 1..200 {
                let text = format!("{:.decimals$}", f64::from(index).powf(2.7) / 7.0);
                let expected: f64 = text.parse().unwrap();
                assert_eq!(parse_cells(&[&text], b',').values, [expected], "{text}");
            }
        }
    }

    #[test]
    fn parse_cells_keeps_empty_cells_between_commas() {
        let actual = parse_cells(&["1,234", ",5,", ""], b',');
        assert_eq!(actual.row_lengths, [2, 3, 1]);
        assert_eq!(actual.values[..2], [1.0, 234.0]);
    }

    #[test]
    fn parse_cells_merges_runs_of_whitespace() {
        let actual = parse_cells(&["", "  1 \t 2\t3 ", "4"], b' ');
        assert_eq!(actual.row_lengths, [0, 3, 1]);
        assert_eq!(actual.values, [1.0, 2.0, 3.0, 4.0]);
    }
}
