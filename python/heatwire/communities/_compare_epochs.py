"""`compare_epochs`, which validates two tracks and tests one against the other."""

from heatwire.communities._epochs import (
    MIN_EPOCH_FRAMES,
    EpochComparison,
    compare_frames,
    find_differing_settings,
    read_epoch,
)
from heatwire.communities._track_results import CommunityTrack
from heatwire.errors import InputError

MATCHING_SETTINGS = ("measure", "band", "reference", "resolution")  # each changes the communities


def compare_epochs(first: CommunityTrack, second: CommunityTrack) -> EpochComparison:
    """Test whether two epochs have different communities.

    Each epoch is partitioned on half of its data. The epochs differ if the other half of each fits
    its own partition better than the other epoch's. Stronger or weaker correlations within the
    same communities are therefore no difference. The inputs of both tracks are read again, so they
    must still exist, unchanged.

    Parameters
    ----------
    first, second : CommunityTrack
        Results of `track_communities`, or of their `between`, with the same measure, band,
        reference and resolution. Channels are matched by name. Choose the epochs by an event, not
        by looking at the communities; `CommunityTrack.changes` searches for the times.

    Returns
    -------
    EpochComparison
        With `p_value`, the partitions `first_labels` and `second_labels`, and the `channels` that
        move.

    Examples
    --------
    >>> from heatwire import compare_epochs, synthetic, track_communities
    >>> track = track_communities(synthetic.planted_recording(16, changes=[20], duration=40))
    >>> comparison = compare_epochs(track.between(0, 20), track.between(20, 40))
    >>> comparison.significant, len(comparison.channels)
    (True, 4)
    """
    _check_tracks(first, second)
    first_name = _describe_epoch(first)
    second_name = _describe_epoch(second)
    if first_name == second_name:  # such as two arrays of one file
        first_name = f"first: {first_name}"
        second_name = f"second: {second_name}"
    epochs = [read_epoch(first_name, first), read_epoch(second_name, second)]
    for epoch in epochs:
        if len(epoch.frames) < MIN_EPOCH_FRAMES:
            raise InputError(
                f'The epoch "{epoch.name}" is too short to test: it has {len(epoch.frames)} '
                f"independent frames, and needs {MIN_EPOCH_FRAMES}. Give a longer epoch."
            )
    return compare_frames(*epochs)


def _check_tracks(first: CommunityTrack, second: CommunityTrack) -> None:
    """Raise `InputError` unless both arguments are tracks with the same `MATCHING_SETTINGS`."""
    for track in (first, second):
        if not isinstance(track, CommunityTrack):
            raise InputError(
                f"compare_epochs takes two tracks, not {type(track).__name__}. Pass each epoch "
                "to track_communities first."
            )
    differences = find_differing_settings(first, second)
    for name in MATCHING_SETTINGS:
        if name in differences:
            first_value, second_value = differences[name].values()
            raise InputError(
                f"The epochs differ in `{name}=`: {first_value!r} and {second_value!r}. Track "
                "both from the same kind of input, with the same options."
            )


def _describe_epoch(track: CommunityTrack) -> str:
    """Return the name of a track with the times of its first and last window."""
    first_time, last_time = track.times[[0, -1]].round(1)
    span = f"{first_time:.10g} to {last_time:.10g} s"
    return f"{track.name}, {span}" if track.name else span
