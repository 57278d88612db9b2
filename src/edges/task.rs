//! A contiguous chunk of the list of changes, and its partition into groups of SIMD lanes.
//!
//! The nodes are divided into panels of one SIMD width. The edges from one source node to every
//! node of a panel form a contiguous group, which needs no gather or transposition.

use pulp::Simd;

use crate::simd::Lanes;

/// Avoids the first reallocations of each panel's index list.
const INITIAL_PANEL_CAPACITY: usize = 64;

/// New weights for some node pairs, and the outputs for their effects. All have the same length.
#[derive(Default)]
pub(super) struct Task<'a> {
    pub pairs: &'a [[usize; 2]],
    pub old_weights: &'a mut [f64],
    /// Equal to the old weight where the solver has nothing to compute.
    pub new_weights: Vec<f64>,
    pub distances: &'a mut [f64],
    pub times: &'a mut [f64],
    pub distances_per_weight: &'a mut [f64],
}

impl Task<'_> {
    /// Loads the old weight minus the new one, for each change at `indices`.
    #[inline(always)]
    pub fn load_removed_weights<S: Simd>(&self, simd: S, indices: LaneIndices) -> Lanes<S> {
        indices.load(simd, self.old_weights) - indices.load(simd, &self.new_weights)
    }
}

/// For each lane of a group, the index of its edge in the task.
#[derive(Clone, Copy)]
pub(super) enum LaneIndices<'a> {
    /// Consecutive indices from this one. The edges join one source to a panel of targets.
    Contiguous(usize),
    /// At most one index for each lane.
    Scattered(&'a [usize]),
}

impl LaneIndices<'_> {
    /// Iterates over the index of each lane that is in use.
    #[inline(always)]
    pub fn iter<S: Simd>(self) -> impl Iterator<Item = usize> {
        let (range, scattered) = match self {
            Self::Contiguous(start) => (start..start + Lanes::<S>::WIDTH, &[][..]),
            Self::Scattered(indices) => (0..0, indices),
        };
        range.chain(scattered.iter().copied())
    }

    #[inline(always)]
    pub fn load<S: Simd>(self, simd: S, values: &[f64]) -> Lanes<S> {
        match self {
            Self::Contiguous(start) => Lanes::load(simd, &values[start..]),
            Self::Scattered(indices) => Lanes::gather(simd, values, indices),
        }
    }

    #[inline(always)]
    pub fn store<S: Simd>(self, lanes: Lanes<S>, values: &mut [f64]) {
        match self {
            Self::Contiguous(start) => lanes.store(&mut values[start..]),
            Self::Scattered(indices) => {
                for (&index, &value) in indices.iter().zip(lanes.as_slice()) {
                    values[index] = value;
                }
            }
        }
    }
}

/// The unsolved changes of a task, ordered so that consecutive groups read the same panel.
pub(super) struct LaneGroups {
    contiguous_starts: Vec<usize>,
    scattered_indices: Vec<usize>,
    width: usize,
}

impl LaneGroups {
    #[inline(always)]
    pub fn new(task: &Task, node_count: usize, width: usize) -> Self {
        let allocate_panel_lists = || -> Vec<Vec<usize>> {
            (0..=node_count / width).map(|_| Vec::with_capacity(INITIAL_PANEL_CAPACITY)).collect()
        };
        let mut starts_by_panel = allocate_panel_lists();
        let mut scattered_by_panel = allocate_panel_lists();
        let mut index = 0;
        while let Some(&[_, target]) = task.pairs.get(index) {
            // Panels are aligned to the last node, which is the target of the most edges.
            let panel = (node_count - 1 - target) / width;
            let is_panel_start = (node_count - target).is_multiple_of(width);
            if is_panel_start && is_contiguous_group(task, index, width) {
                starts_by_panel[panel].push(index);
                index += width;
            } else {
                if task.old_weights[index] != task.new_weights[index] {
                    scattered_by_panel[panel].push(index);
                }
                index += 1;
            }
        }
        Self {
            contiguous_starts: starts_by_panel.concat(),
            scattered_indices: scattered_by_panel.concat(),
            width,
        }
    }

    pub fn edge_count(&self) -> usize {
        self.contiguous_starts.len() * self.width + self.scattered_indices.len()
    }

    /// Iterates over the groups. Only the last one can have unused lanes.
    pub fn iter(&self) -> impl Iterator<Item = LaneIndices<'_>> {
        let contiguous = self.contiguous_starts.iter().map(|&start| LaneIndices::Contiguous(start));
        let scattered = self.scattered_indices.chunks(self.width).map(LaneIndices::Scattered);
        contiguous.chain(scattered)
    }
}

/// Whether the `width` changes from `start` are unsolved and join one source to consecutive targets.
#[inline(always)]
fn is_contiguous_group(task: &Task, start: usize, width: usize) -> bool {
    let Some(pairs) = task.pairs.get(start..start + width) else { return false };
    let old_weights = &task.old_weights[start..start + width];
    let new_weights = &task.new_weights[start..start + width];
    let [source, first_target] = pairs[0];
    // Without short-circuit evaluation, the loop is vectorized.
    let mut is_contiguous = true;
    for lane in 0..width {
        is_contiguous &= pairs[lane][0] == source;
        is_contiguous &= pairs[lane][1] == first_target + lane;
        is_contiguous &= old_weights[lane] != new_weights[lane];
    }
    is_contiguous
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lane_groups_find_full_panels_and_list_each_change_once() {
        let pairs: Vec<_> = (0..11).flat_map(|m| (m + 1..11).map(move |n| [m, n])).collect();
        let old_weights: Vec<f64> = pairs.iter().map(|&pair| f64::from(pair != [1, 8])).collect();
        let task = Task {
            pairs: &pairs,
            old_weights: &mut old_weights.clone(),
            new_weights: vec![0.0; pairs.len()],
            ..Task::default()
        };
        let groups = LaneGroups::new(&task, 11, 4);

        let first_pairs: Vec<_> =
            groups.contiguous_starts.iter().map(|&start| pairs[start]).collect();
        let expected = [[0, 7], [2, 7], [3, 7], [4, 7], [5, 7], [6, 7], [0, 3], [1, 3], [2, 3]];
        assert_eq!(first_pairs, expected);

        let mut actual = groups.scattered_indices;
        actual.extend(groups.contiguous_starts.iter().flat_map(|&start| start..start + 4));
        actual.sort();
        let expected: Vec<_> = (0..pairs.len()).filter(|&index| old_weights[index] > 0.0).collect();
        assert_eq!(actual, expected);
    }
}
