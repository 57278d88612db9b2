"""The Virtual Brain's zip archives."""

import zipfile
from pathlib import Path

from heatwire._tabular.parser import parse_delimited_text
from heatwire._tabular.streams import iter_blocks, strip_compression_suffix, wrap_parse_errors
from heatwire._tabular.table import TextTable
from heatwire._utils.formatting import add_error_context, format_list
from heatwire._utils.notes import NoteKind
from heatwire.errors import InputError
from heatwire.graph._atlas import apply_node_tables
from heatwire.graph._builder import GraphBuilder
from heatwire.graph._edge_list import choose_weight
from heatwire.graph._node_table_parser import parse_node_table
from heatwire.io._text_graph import parse_graph_table

MATRIX_STEMS = ("weights", "tract_lengths")
NODE_TABLE_STEMS = ("centres", "centers")


def read_virtual_brain(path: Path, weight: str | None) -> GraphBuilder:
    """Read the matrix that `weight` selects, with the labels and positions of its nodes."""
    with wrap_parse_errors("zip"), zipfile.ZipFile(path) as archive:
        members = _group_members_by_stem(archive)
        if len(members.get("weights", ())) != 1:
            raise InputError(
                "A zip archive needs exactly one weights.txt, as The Virtual Brain writes it, but "
                f"this has {format_list(archive.namelist()) or 'no files'}. Unpack it first."
            )
        stem = choose_weight([stem for stem in MATRIX_STEMS if stem in members], weight, "matrix")
        matrix_member = members[stem][0]
        with add_error_context(matrix_member.filename):
            builder = parse_graph_table(_read_member(archive, matrix_member), layout="matrix")
        builder.add_note(f"weights from {matrix_member.filename}", NoteKind.DETAIL)

        node_members = [member for stem in NODE_TABLE_STEMS for member in members.get(stem, ())]
        if node_members:
            with add_error_context(node_members[0].filename):
                node_table = parse_node_table(_read_member(archive, node_members[0]))
                apply_node_tables(builder, node_table)
    return builder


def _group_members_by_stem(archive: zipfile.ZipFile) -> dict[str, list[zipfile.ZipInfo]]:
    """Group the files by name, in lower case and without directory or suffixes."""
    members: dict[str, list[zipfile.ZipInfo]] = {}
    for member in archive.infolist():
        if not member.is_dir():
            stem = Path(strip_compression_suffix(Path(member.filename))).stem.lower()
            members.setdefault(stem, []).append(member)
    return members


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> TextTable:
    suffix = Path(member.filename).suffix
    with archive.open(member) as stream:
        blocks = iter_blocks(stream, suffix, member.file_size, member.compress_size)
        return parse_delimited_text(blocks, limit_nodes=True)
