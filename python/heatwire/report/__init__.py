"""Reports on results: one self-contained HTML page, or a file for each figure."""

from heatwire.report._cohort import cohort_section
from heatwire.report._communities import communities_section, epochs_section, track_section
from heatwire.report._diffusion import edp_section, gdd_section, lesion_section
from heatwire.report._page import write_figures, write_report
from heatwire.report._section import Picture, Section

__all__ = [
    "Picture",
    "Section",
    "cohort_section",
    "communities_section",
    "edp_section",
    "epochs_section",
    "gdd_section",
    "lesion_section",
    "track_section",
    "write_figures",
    "write_report",
]
