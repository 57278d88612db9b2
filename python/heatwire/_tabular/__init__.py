"""The reader of delimited text and workbooks, for graphs, node tables, signals and participants.

Every table goes through the same three stages:

1. `parser` tokenizes a file into a `table.TextTable`, with the help of `streams` (bytes), `excel`
   (worksheets), `delimiter` and `comments`. `cells` classifies each cell.
2. `header` separates the titles, the header, the body and the footer.
3. One parser for each layout interprets the body: `numeric_block` and `columns` here;
   matrices, edge lists and signals in `heatwire.io`; label lists, lookup tables and coordinates in
   `heatwire.graph`.
"""
