"""The options `method`, `mark` and `sort` that the plots of a track share."""

from collections.abc import Sequence

import numpy as np

from heatwire._utils.types import BoolArray, IntArray
from heatwire._utils.validation import check_choice
from heatwire.communities import CommunityTrack, MethodTrack
from heatwire.communities._registry import METHOD_NAMES
from heatwire.errors import InputError
from heatwire.timeseries._channels import pick_channels

ChannelSelection = str | Sequence[str] | Sequence[bool] | BoolArray
MIN_CHANNELS_TO_SORT = 3  # fewer channels are adjacent in any order


def get_method_track(track: CommunityTrack, method: str | None) -> tuple[str, MethodTrack]:
    """Return the display name and the results of `method`, by default the track's first."""
    check_choice("method", method, tuple(track.methods))
    method = method or next(iter(track.methods))
    return METHOD_NAMES[method], track.methods[method]


def resolve_marked_channels(track: CommunityTrack, mark: ChannelSelection | None) -> BoolArray:
    """Convert a mask, names or patterns to a mask. A contact selects its bipolar channels."""
    names = track.node_labels
    if mark is None:
        return np.zeros(len(names), dtype=np.bool_)
    mask = np.asarray(mark)
    if mask.dtype == np.bool_:
        if mask.shape != (len(names),):
            raise InputError(
                f"`mark=` takes names, or True or False for {len(names)} channels, "
                f"but has shape {mask.shape}."
            )
        return mask
    is_bipolar = track.settings.get("reference") == "bipolar"
    aliases_by_channel = [[name, *name.split("-")] if is_bipolar else [name] for name in names]
    all_aliases = list(dict.fromkeys(alias for aliases in aliases_by_channel for alias in aliases))
    indices, _ = pick_channels(mark, all_aliases, "mark")
    selected = {all_aliases[index] for index in indices}
    return np.array([not selected.isdisjoint(aliases) for aliases in aliases_by_channel])


def compute_channel_order(track: CommunityTrack, *, sort: bool) -> IntArray:
    """Return the channel indices in recorded order or, with `sort`, by consensus community."""
    channel_count = len(track.node_labels)
    if not sort or channel_count < MIN_CHANNELS_TO_SORT:
        return np.arange(channel_count)
    from scipy.cluster.hierarchy import leaves_list, linkage

    # Average linkage puts channels that move together side by side within each community.
    distances = 1 - np.nan_to_num(track.coassignment)[np.triu_indices(channel_count, 1)]
    leaves: IntArray = leaves_list(linkage(distances, "average"))
    consensus = track.consensus[leaves]
    return leaves[np.lexsort((consensus, consensus < 0))]  # flat channels come last
